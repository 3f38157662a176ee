"""One HTTP exchange with a service that the user configured."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from sayso._version import __version__
from sayso.base.errors import SaysoError

_MAX_BYTES = 16 * 1024 * 1024


class Reply(NamedTuple):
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


def place(url: str) -> str:
    """Enough of a URL to recognise it by, without any password or key in it."""
    return urlsplit(url).netloc.rpartition("@")[2]


async def fetch(
    service: str, method: str, url: str, *, seconds: float | None, headers: Mapping[str, str], **request: Any
) -> Reply:
    import aiohttp

    where = f"{service} at {place(url)}"
    local = urlsplit(url).hostname in ("localhost", "127.0.0.1", "::1")
    timeout = aiohttp.ClientTimeout(total=seconds, sock_connect=10)
    headers = {"User-Agent": f"sayso/{__version__}", **headers}
    try:
        async with (
            aiohttp.ClientSession(timeout=timeout, trust_env=not local) as session,
            # No redirects: a query can make SearXNG redirect to any site, and a key must go nowhere else.
            session.request(method, url, headers=headers, allow_redirects=False, **request) as response,
        ):
            body = bytearray()
            async for piece in response.content.iter_any():
                body += piece
                if len(body) > _MAX_BYTES:
                    raise SaysoError(f"{where} sent more than {_MAX_BYTES >> 20} MiB.")
            return Reply(response.status, response.headers, bytes(body))
    except TimeoutError:
        raise SaysoError(f"{where} did not answer in time.") from None
    except (aiohttp.ClientError, ValueError) as problem:
        reason = problem if isinstance(problem, OSError) else type(problem).__name__
        raise SaysoError(f"{where} cannot be reached: {reason}") from None
