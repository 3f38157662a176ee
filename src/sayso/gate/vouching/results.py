"""A result in any of the forms that it comes in, as the documents that it holds."""

from __future__ import annotations

from typing import Any, NamedTuple

from msgspec import Raw

from sayso.base.jsontext import dumps, loads

MAX_RESULT = 256 * 1024  # bytes; a larger result is not read, and vouches for nothing


class Contents(NamedTuple):
    documents: list[Any]  # each is JSON data, or text
    failed: bool = False


def contents_of(result: object) -> Contents:
    """`result` is an MCP result (as JSON text, data or the SDK's object), its content, or any other value."""
    try:
        data = _data(result)
        if isinstance(data, dict) and "content" not in data:
            return Contents([data])
        if isinstance(data, dict) and _is_content(data["content"], or_empty=True):
            documents = [_parsed(text) for text in _texts(data["content"])]
            structured = _unwrapped(data.get("structuredContent"))
            if structured is not None and structured not in documents:
                documents.append(structured)
            return Contents(documents, data.get("isError") is True)
        if isinstance(data, list) and _is_content(data):
            return Contents([_parsed(text) for text in _texts(data)])
        return Contents([_parsed(data)])
    except Exception:  # a host's own object may raise anything, and its caller must still get it
        return Contents([])


def _data(result: object) -> Any:
    if isinstance(result, str):
        return result if len(result) <= MAX_RESULT else None
    if callable(dump := getattr(result, "model_dump", None)):
        result = dump(mode="json", by_alias=True, exclude_none=True)
    text = result if isinstance(result, (bytes, Raw)) else dumps(result)
    return loads(text) if len(text) <= MAX_RESULT else None


def _is_content(value: object, *, or_empty: bool = False) -> bool:
    kinds = ("text", "image", "audio", "resource", "resource_link")
    if not isinstance(value, list) or not (value or or_empty):
        return False
    for block in value:
        kind = block.get("type") if isinstance(block, dict) else None
        if kind not in kinds or (kind == "text" and "text" not in block):
            return False
    return True


def _texts(content: list[dict[str, Any]]) -> list[Any]:
    texts = []
    for block in content:
        part = block["resource"] if isinstance(block.get("resource"), dict) else block
        if isinstance(text := part.get("text") or part.get("uri"), str):
            texts.append(text)
    return texts


def _unwrapped(structured: Any) -> Any:
    """The official SDK puts a tool's plain text under "result", which does not make it a field."""
    if isinstance(structured, dict) and structured.keys() == {"result"}:
        return _parsed(structured["result"])
    return structured


def _parsed(text: Any) -> Any:
    if isinstance(text, str) and text.lstrip()[:1] in ("{", "["):
        try:
            return loads(text)
        except (ValueError, RecursionError):
            pass
    return text
