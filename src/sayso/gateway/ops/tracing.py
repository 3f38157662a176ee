"""W3C trace context. MCP carries it in `_meta`, while proxies and HTTP clients put it in headers."""

from __future__ import annotations

import re
from contextvars import ContextVar

from sayso.base.wire.jsonrpc import Message
from sayso.base.wire.revisions import table
from sayso.net.access import Headers

trace_id: ContextVar[str | None] = ContextVar("trace_id", default=None)
_PARENT = re.compile(r"(?!ff)[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}")


def carry_over(headers: Headers, request: Message) -> None:
    """Copy the headers' context into a request that has none of its own."""
    params = request.params or {}
    meta = params.get("_meta", {})
    if isinstance(meta, dict) and "traceparent" not in meta and _PARENT.fullmatch(headers["traceparent"]):
        context = {key: headers[key] for key in ("traceparent", "tracestate", "baggage") if key in headers}
        request.params = {**params, "_meta": context | meta}


def note(request: Message) -> None:
    """For the log lines of this request."""
    parent = table(request.params, "_meta").get("traceparent")
    match = _PARENT.fullmatch(parent) if isinstance(parent, str) else None
    trace_id.set(match[1] if match else None)
