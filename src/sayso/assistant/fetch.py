"""One HTTP exchange with a service that the user configured."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from sayso.base.errors import SaysoError
from sayso.net import outbound
from sayso.net.outbound import HttpReply as HttpReply

_MAX_BYTES = 16 * 1024 * 1024


def place(url: str) -> str:
    """Enough of a URL to recognise it by, without any password or key in it."""
    return urlsplit(url).netloc.rpartition("@")[2]


async def fetch(
    service: str, method: str, url: str, *, seconds: float | None, headers: Mapping[str, str], **content: Any
) -> HttpReply:
    """It follows no redirect: a query can make SearXNG redirect to any site, and a key must not go there."""
    where = f"{service} at {place(url)}"
    try:
        return await outbound.request(
            method, url, headers=headers, seconds=seconds, most_bytes=_MAX_BYTES, **content
        )
    except outbound.TimedOut:
        raise SaysoError(f"{where} did not answer in time.") from None
    except outbound.ReplyTooLarge:
        raise SaysoError(f"{where} sent more than {_MAX_BYTES >> 20} MiB.") from None
    except outbound.Unreachable as problem:
        raise SaysoError(f"{where} cannot be reached: {problem}") from None
