"""One HTTP request and its whole answer: for webhooks, OIDC, logins and the assistant.

It follows no redirect, sends no credentials but the caller's, and never quotes more of a URL than its origin.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from sayso._version import __version__
from sayso.base.errors import SaysoError

_CONNECT_SECONDS = 10


class Unreachable(SaysoError):
    """There is no usable answer. The message gives the cause, and a fix where there is one."""


class TimedOut(Unreachable):
    pass


class ReplyTooLarge(Unreachable):
    pass


class HttpReply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes

    def json(self) -> Any:
        """None if it is not JSON."""
        try:
            # The round trip replaces lone surrogates, which cannot be sent on.
            text = json.dumps(json.loads(self.body), ensure_ascii=False)
            return json.loads(text.encode(errors="replace"))
        except (ValueError, RecursionError):
            return None

    def retry_after(self) -> int | None:
        value = self.headers.get("Retry-After", "")
        return int(value) if value.isdecimal() and len(value) < 10 else None


async def request(
    method: str,
    address: str,
    *,
    headers: Mapping[str, str] = {},
    seconds: float | None = 5,
    most_bytes: int = 1 << 20,
    **content: Any,
) -> HttpReply:
    """`content` is aiohttp's `data`, `json` or `params`. With `most_bytes` 0, the body is left unread."""
    import aiohttp

    from sayso.net import routing

    try:
        url = routing.parse_url(address)
        proxy = routing.proxy_for(url)
    except SaysoError as problem:
        raise Unreachable(str(problem)) from None
    uses_tls = "https" in (url.scheme, proxy and proxy.scheme)
    try:
        async with (
            aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(ssl=routing.authorities() if uses_tls else True),
                timeout=aiohttp.ClientTimeout(total=seconds, sock_connect=_CONNECT_SECONDS),
                headers={"User-Agent": f"sayso/{__version__}"},
                proxy=proxy,
                max_field_size=65536,
            ) as session,
            session.request(method, url, headers=headers, allow_redirects=False, **content) as response,
        ):
            body = bytearray()
            while most_bytes and (piece := await response.content.readany()):
                body += piece
                if len(body) > most_bytes:
                    raise ReplyTooLarge(f"it sent more than {most_bytes >> 20} MiB")
            return HttpReply(response.status, response.headers, bytes(body))
    except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError, ValueError) as problem:
        if reason := routing.why_unreachable(problem, url, proxy):
            raise Unreachable(reason) from None
        if isinstance(problem, TimeoutError):
            raise TimedOut(f"no answer within {seconds or _CONNECT_SECONDS:g} s") from None
        raise Unreachable(f"the exchange with {url.origin()} failed ({type(problem).__name__})") from None
