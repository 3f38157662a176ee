"""The little that a gateway must know of a result, and the little that it must change between eras."""

from __future__ import annotations

import re
from typing import Any

import msgspec
from msgspec import Raw, Struct

from sayso.base.jsontext import Json, dumps, loads

CACHEABLE = {"tools/list", "prompts/list", "resources/list", "resources/templates/list", "resources/read"}
_EMPTY = re.compile(rb"\s*\}")
UNCACHED: Json = {"ttlMs": 0, "cacheScope": "private"}


class Head(Struct, gc=False, rename="camel"):
    result_type: Any = None
    is_error: Any = None
    task: Any = None
    task_id: Any = None
    ttl_ms: Any = None
    structured_content: Raw = Raw()


_decode_head = msgspec.json.Decoder(Head).decode


def head_of(result: Raw) -> Head:
    try:
        return _decode_head(result)
    except (msgspec.DecodeError, RecursionError):
        value = loads(result)  # a lone surrogate, or no object at all
        if not isinstance(value, dict):
            return Head(result_type=False)
        return Head(value.get("resultType"), value.get("isError"), value.get("task"), value.get("taskId"))


def as_modern(result: Raw, head: Head, method: str) -> Raw:
    """A legacy result with the fields that the modern revision requires. The rest stays byte for byte."""
    if head.result_type is not None:
        return result
    added = dumps(
        {"resultType": "complete", **(UNCACHED if method in CACHEABLE and head.ttl_ms is None else {})}
    )
    body = memoryview(result)[1:]
    return Raw(added if _EMPTY.fullmatch(body) else b"".join((added[:-1], b",", body)))


def as_legacy(result: Raw, head: Head) -> Raw | Json:
    """Legacy clients reject structured content that is no object. The text content says the same."""
    if bytes(memoryview(head.structured_content)[:1]) in (b"", b"{"):
        return result
    return {key: value for key, value in loads(result).items() if key != "structuredContent"}


def tool_error(text: str) -> Json:
    return {"content": [{"type": "text", "text": text}], "isError": True}
