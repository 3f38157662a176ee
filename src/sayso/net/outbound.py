"""Requests to the issuer and the webhook. They follow no redirect, and errors never quote the URL."""

from __future__ import annotations

from collections.abc import Mapping

import aiohttp
from yarl import URL

from sayso.net.access import is_loopback

_SECONDS = 5.0
_MOST_BYTES = 1 << 20


class Unreachable(Exception):
    pass


async def request(url: str, body: bytes | None = None, headers: Mapping[str, str] = {}) -> tuple[int, bytes]:
    """A GET, or with a body a POST. Raises Unreachable."""
    try:
        proxied, timeout = not is_loopback(URL(url).host or ""), aiohttp.ClientTimeout(total=_SECONDS)
        async with (
            aiohttp.ClientSession(timeout=timeout, trust_env=proxied) as session,
            session.request(
                "POST" if body else "GET", url, data=body, headers=headers, allow_redirects=False
            ) as reply,
        ):
            data = b""
            while len(data) < _MOST_BYTES and (part := await reply.content.readany()):
                data += part
            return reply.status, data
    except TimeoutError:
        raise Unreachable(f"no answer within {_SECONDS:.0f} s") from None
    except aiohttp.ClientSSLError:
        raise Unreachable("its TLS certificate or handshake was not accepted") from None
    except aiohttp.ClientConnectorError:
        raise Unreachable("cannot connect") from None
    except (aiohttp.ClientError, OSError, ValueError) as problem:
        raise Unreachable(type(problem).__name__) from None
