"""An OIDC issuer's signing keys: found by discovery, kept, and fetched again as they rotate."""

from __future__ import annotations

import asyncio
import math
import time
from urllib.parse import urlsplit

from sayso.base import log
from sayso.base.jsontext import Json
from sayso.net.outbound import Unreachable, request
from sayso.state.config.team import is_protected

_FRESH_SECONDS = 300.0
_STALE_SECONDS = 3600.0  # how long keys outlive an issuer that cannot be reached
_GAP_SECONDS = 3.0  # anyone can send a JWT that names an unknown key


class Issuer:
    def __init__(self, url: str) -> None:
        self.url = url
        self._keys: list[Json] = []
        self._fetched = self._tried = -math.inf
        self._lock = asyncio.Lock()
        self._trouble = ""

    @property
    def keys(self) -> list[Json]:
        """The same list for as long as they are unchanged."""
        return self._keys if time.monotonic() < self._fetched + _STALE_SECONDS else []

    async def keys_named(self, kid: object) -> list[Json]:
        """Raises Unreachable if there is no telling."""
        if not self._named(kid):
            await self._refresh()
            if self._trouble and not self._named(kid):
                raise Unreachable(self._trouble)
        return self._named(kid)

    async def follow(self) -> None:
        while True:
            await self._refresh()
            await asyncio.sleep(_GAP_SECONDS * 5 if self._trouble else _FRESH_SECONDS)

    def _named(self, kid: object) -> list[Json]:
        return [key for key in self.keys if kid is None or key.get("kid") == kid]

    async def _refresh(self) -> None:
        async with self._lock:
            if time.monotonic() < self._tried + _GAP_SECONDS:
                return
            try:
                keys = await self._fetch()
                self._keys = self._keys if keys == self._keys else keys
                self._fetched, self._trouble = time.monotonic(), ""
            except Unreachable as problem:
                if self._trouble != (trouble := f"cannot get the keys of {self.url}: {problem}"):
                    log.warn(trouble)
                self._trouble = trouble
            self._tried = time.monotonic()

    async def _fetch(self) -> list[Json]:
        parts = urlsplit(self.url.rstrip("/"))
        metadata = await _get(f"{parts.geturl()}/.well-known/openid-configuration") or await _get(
            f"{parts.scheme}://{parts.netloc}/.well-known/oauth-authorization-server{parts.path}"
        )
        if not metadata:
            raise Unreachable("it serves no /.well-known/openid-configuration")
        if metadata.get("issuer") != self.url:
            raise Unreachable(f"it calls itself {metadata.get('issuer')!r}, and oidcIssuer must be the same")
        address = metadata.get("jwks_uri")
        if not (isinstance(address, str) and is_protected(address)):
            raise Unreachable("its jwks_uri is missing, or does not use https")
        keys = (await _get(address)).get("keys")
        if not isinstance(keys, list):
            raise Unreachable("its jwks_uri serves no list of keys")
        return [key for key in keys if isinstance(key, dict) and key.get("use", "sig") == "sig"]


async def _get(url: str) -> Json:
    reply = await request("GET", url)
    value = reply.json() if reply.status == 200 else None
    return value if isinstance(value, dict) else {}
