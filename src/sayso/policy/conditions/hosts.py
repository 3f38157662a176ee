"""`host`: where a URL leads. A URL that two parsers could read differently is not judged."""

from __future__ import annotations

import re
from typing import Any

from sayso.policy.match import NO, UNKNOWN, YES, Invalid
from sayso.policy.match_input import MatchInput

_ADDRESS = r"(\[[0-9a-fA-F:.]{2,45}\]|[^\x00-\x20\x7f/?#\\@:%\[\]]{1,253})(?::([0-9]{0,5}))?"
_URL = re.compile(
    rf"([a-zA-Z][a-zA-Z0-9+.-]{{0,31}})://(?:[\w.~%!$&'()*+,=:-]{{0,2048}}@)?{_ADDRESS}(?=[/?#]|\Z)", re.A
)
_NAME = re.compile(r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)*")
_ENDS_IN_NUMBER = re.compile(r"(?:^|\.)(?:[0-9]+|0x[0-9a-f]*)\Z")
_BYTE = r"(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
_IPV4 = re.compile(rf"{_BYTE}(?:\.{_BYTE}){{3}}")
# Only for these is the host where the request goes: file://localhost/etc/passwd is not a visit to localhost.
_PORTS = {"http": 80, "https": 443, "ws": 80, "wss": 443, "ftp": 21, "sftp": 22, "ssh": 22, "git": 9418}


class Hosts:
    def __init__(self, patterns: tuple[str, ...]) -> None:
        self._hosts = [_pattern(pattern) for pattern in patterns]

    def check(self, value: Any, _: MatchInput) -> int:
        url = _URL.match(value) if isinstance(value, str) else None
        if url is None or (host := _canonical(url[2])) is None:
            return UNKNOWN
        usual_port = _PORTS.get(url[1].lower())
        if usual_port is None:
            return UNKNOWN
        port = int(url[3]) if url[3] else usual_port
        for name, wanted_port in self._hosts:
            if (host.endswith(name) if name[0] == "." else host == name) and wanted_port in (None, port):
                return YES
        return NO


def host_pattern(url: str) -> str | None:
    """The pattern that takes a URL's host, or None if the URL cannot be judged."""
    found = _URL.match(url)
    host = found and _canonical(found[2])
    if not found or not host or found[1].lower() not in _PORTS:
        return None
    # On a machine that has no public name, each port is another service.
    is_one_machine = "." not in host or bool(_IPV4.fullmatch(host))
    port = int(found[3]) if found[3] else _PORTS[found[1].lower()] if is_one_machine else None
    return host if port is None else f"{host}:{port}"


def _pattern(pattern: str) -> tuple[str, int | None]:
    """The host, with a leading dot if it stands for its subdomains, and the port if one is given."""
    text = pattern.removeprefix("*.")
    if text.count(":") > 1 and "[" not in text and "/" not in text:
        text = f"[{text}]"
    address = re.fullmatch(_ADDRESS, text)
    host = address and _canonical(address[1])
    if not address or not host:
        raise Invalid(
            f"{pattern!r} is not a host. Leave out the scheme and the path:"
            ' write "example.com", "*.example.com" or "localhost:3000".'
        )
    return ("." if pattern.startswith("*.") else "") + host, int(address[2]) if address[2] else None


def _canonical(host: str) -> str | None:
    """The one spelling of a host, or None if it is disguised or malformed."""
    host = host.lower().removesuffix(".")
    try:
        if host.startswith("["):
            import ipaddress

            address = ipaddress.IPv6Address(host[1:-1])
            return None if address.ipv4_mapped else f"[{address.compressed}]"
        if not host.isascii():
            encoded = host.encode("idna")
            if encoded.decode("idna") != host:
                return None
            host = encoded.decode()
    except ValueError:
        return None
    if not _NAME.fullmatch(host) or (_ENDS_IN_NUMBER.search(host) and not _IPV4.fullmatch(host)):
        return None
    return host
