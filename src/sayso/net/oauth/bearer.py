"""The token for a server's next request. The SDK, which is slow to import, is loaded only to refresh one."""

from __future__ import annotations

import asyncio
import importlib
import math
import os
import re
import shlex
import subprocess
import time
from pathlib import Path

import msgspec

from sayso.base.errors import SaysoError
from sayso.net.oauth.login_file import LoginFile, NewerFormat, NoKey
from sayso.net.oauth.options import LoginNeeded
from sayso.state.config.home import find_home
from sayso.state.config.servers import ServerConfig

_MARGIN_SECONDS = 30
_CLOSE_SECONDS = 5  # for a refresh under way, whose new tokens would otherwise be lost


class _Tokens(msgspec.Struct):
    access_token: str
    issued_at: float = 0
    expires_at: float | None = None

    @property
    def good_until(self) -> float:
        if self.expires_at is None:
            return math.inf
        return self.expires_at - min(_MARGIN_SECONDS, max(self.expires_at - self.issued_at, 0) / 2)


class _State(msgspec.Struct):
    tokens: _Tokens | None = None


class Bearer:
    def __init__(self, config: ServerConfig, home: Path) -> None:
        self._config, self._url, self._home = config, config.url or "", home
        self._file = LoginFile(home, self._url)
        self._stamp: object = None
        self._tokens: _Tokens | None = None
        self._updating: asyncio.Task[str | None] | None = None

    async def token(self, rejected: str | None = None) -> str | None:
        """None without a login. The file is checked each time, so a login or a logout acts at once."""
        while True:
            if self._file.stamp() == self._stamp and not self._needs_refresh(rejected):
                return self._tokens.access_token if self._tokens else None
            joined = self._updating is not None and not self._updating.done()
            if not (joined and self._updating):
                self._updating = asyncio.create_task(self._update(rejected))
                self._updating.add_done_callback(lambda task: task.cancelled() or task.exception())
            # A refresh token may work only once, so a cancelled call must not interrupt its use.
            token = await asyncio.shield(self._updating)
            if not (joined and token and token == rejected):
                return token

    def advice(self, challenge: str = "", *flags: str) -> str:
        """The command that mends a missing login. A URL that may hold a key is not repeated."""
        oauth, is_secret = (
            self._config.oauth,
            re.search("[?@]", self._url) or self._url in os.environ.values(),
        )
        words = ["sayso", "login", self._config.name if is_secret else self._url, *flags]
        words += ["--only-scopes", *(f"--scope={scope}" for scope in oauth.scopes)] if oauth.scopes else []
        words += ["--client-id", oauth.client_id] if oauth.client_id else []
        words += ["--redirect-uri", oauth.redirect_uri] if oauth.redirect_uri else []
        scopes = re.search(r'\bscope=(?:"([\w:/. -]{1,400})"|([\w:/.-]{1,400}))', challenge, re.ASCII)
        if scopes and "insufficient_scope" in challenge:
            words += [f"--scope={scope}" for scope in (scopes[1] or scopes[2]).split()]
        if self._home != find_home("~/.sayso"):
            words += ["--home", str(self._home)]
        command = subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
        secret = " with the client's secret in SAYSO_CLIENT_SECRET" if oauth.client_secret else ""
        return f"run `{command}`{secret}" + (" (its whole URL may stand for the name)" if is_secret else "")

    async def close(self) -> None:
        if self._updating:
            await asyncio.wait([self._updating], timeout=_CLOSE_SECONDS)

    def _needs_refresh(self, rejected: str | None) -> bool:
        tokens = self._tokens
        return tokens is not None and (tokens.access_token == rejected or time.time() >= tokens.good_until)

    async def _update(self, rejected: str | None) -> str | None:
        stamp = self._file.stamp()
        try:
            login = await asyncio.to_thread(self._file.read)
            self._tokens = msgspec.json.decode(login.state, type=_State).tokens if login else None
        except NewerFormat:
            raise
        except NoKey as error:
            raise SaysoError(f"{error}; {self.advice('', '--no-keyring')}") from None
        except (SaysoError, ValueError) as error:
            raise SaysoError(f"{error}; {self.advice()}") from None
        self._stamp = stamp
        if not (login and self._needs_refresh(rejected)):
            return self._tokens.access_token if self._tokens else None
        await asyncio.to_thread(importlib.import_module, "sayso.net.oauth.client")
        from sayso.net.oauth import client

        try:
            return await client.fresh_token(self._config, self._file, login, rejected)
        except LoginNeeded as error:
            raise SaysoError(f"{error}; {self.advice('', *error.flags)}") from None
