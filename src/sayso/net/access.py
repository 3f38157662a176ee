"""Who may talk to an HTTP endpoint: the address, the Host and Origin checks, and the bearer token."""

from __future__ import annotations

import hmac
import ipaddress
import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from sayso.base.errors import SaysoError
from sayso.state.config.home import make_private, write_private
from sayso.state.locks import locked

Headers = Mapping[str, str]  # with names in lower case
_AUTHORITY = re.compile(r"(\[[0-9a-fA-F:.]+\]|[\w.-]+)(?::(\d{1,5}))?", re.ASCII)


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Address:
        """HOST:PORT; a bare PORT or :PORT is on loopback. For use as an option's `type`."""
        match = _AUTHORITY.fullmatch(f"127.0.0.1:{text.lstrip(':')}" if text.lstrip(":").isdigit() else text)
        if not match or not match[2] or int(match[2]) > 65535:
            raise ValueError(f"{text!r} is not HOST:PORT; write it like 127.0.0.1:8000")
        return cls(match[1].strip("[]"), int(match[2]))

    @property
    def is_loopback(self) -> bool:
        return is_loopback(self.host)

    @property
    def url(self) -> str:
        return f"http://[{self.host}]:{self.port}" if ":" in self.host else f"http://{self.host}:{self.port}"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Origins:
    """Keeps web pages out, also those that point their own name at this machine.

    On loopback only loopback names are served. Elsewhere any Host is, unless `hosts` lists some, since a
    token is required there. A browser's Origin must be the served host itself, or one of `origins`.
    """

    def __init__(self, address: Address, hosts: Collection[str] = (), origins: Collection[str] = ()) -> None:
        self._any_host = not address.is_loopback and not hosts
        self._hosts = {host.lower() for host in hosts}
        self._origins = {origin.lower().rstrip("/") for origin in origins}
        self._last_good: str | None = None

    def problem(self, headers: Headers) -> str | None:
        host = headers.get("host", "").lower()
        if host != self._last_good:
            match = _AUTHORITY.fullmatch(host)
            if not (match and (self._any_host or is_loopback(match[1]) or self._hosts & {host, match[1]})):
                return "this Host is not served"
            self._last_good = host
        origin = headers.get("origin")
        if origin is None or origin.lower() in (f"http://{host}", f"https://{host}", *self._origins):
            return None
        return "this Origin is not allowed"


def bearer(headers: Headers) -> str | None:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return token.strip() or None if scheme.lower() == "bearer" else None


def same_token(given: str | None, expected: str) -> bool:
    return given is not None and hmac.compare_digest(given.encode(errors="replace"), expected.encode())


def gateway_token(home: Path) -> tuple[str, str]:
    """The token from SAYSO_TOKEN, or else the home's, which is made on first use. Also says where it is."""
    if token := os.environ.get("SAYSO_TOKEN", "").strip():
        return token, "$SAYSO_TOKEN"
    path = make_private(home) / "token"
    try:
        with locked(home / "token.lock"):
            if not (path.exists() and (token := path.read_text("utf-8-sig").strip())):
                token = f"sayso_{os.urandom(24).hex()}"
                write_private(path, f"{token}\n".encode())
    except (OSError, UnicodeDecodeError) as problem:
        raise SaysoError(f"cannot use {path}: {problem}") from None
    return token, str(path)
