"""What both wrappers do with a server's list of tools."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from sayso.api.gate import GateAccess
from sayso.api.registry import ToolRegistry
from sayso.base.errors import SaysoError
from sayso.base.jsontext import Json, loads
from sayso.policy.call import ToolCall

_MOST_PAGES = 1000

Fetch = Callable[[str | None], Awaitable[Json]]  # from a cursor to a page of `tools/list`


async def relist(tools: ToolRegistry, fetch: Fetch) -> dict[str, Json]:
    """Give `tools` the server's definitions as they are now."""
    listed: list[Json] = []
    cursor = None
    for _ in range(_MOST_PAGES):
        page = await fetch(cursor)
        listed += page["tools"]
        if not (cursor := page.get("nextCursor")):
            tools.declare(listed)
            return {tool["name"]: tool for tool in listed}
    raise SaysoError(f"the list of tools of {tools.server} has more than {_MOST_PAGES} pages")


def is_hidden(
    access: GateAccess, tools: ToolRegistry, definition: Json, principal: str | None = None
) -> bool:
    call = ToolCall(tools.server, definition["name"], {}, definition.get("annotations"), principal=principal)
    return access.host.hides(access.checked(call), ToolRegistry(tools.server, "", believed=tools.believed))


def unpacked(args: Any, definition: Json | None) -> Any:
    """SDK servers read `'["a"]'` as a list where the schema takes no text, so judge and send it as one."""
    properties = (definition or {}).get("inputSchema", {}).get("properties")
    if not (isinstance(args, dict) and isinstance(properties, dict)):
        return args
    plain = dict(args)
    for name, value in args.items():
        packed = isinstance(value, str) and value.lstrip().startswith(("[", "{"))
        if packed and name in properties and _wants_structure(properties[name]):
            with suppress(ValueError, RecursionError):
                plain[name] = loads(value)
    return plain


def _wants_structure(schema: Any) -> bool:
    if not isinstance(schema, dict):
        return False
    choices = [one for one in schema.get("anyOf") or schema.get("oneOf") or [schema] if isinstance(one, dict)]
    kinds = [one.get("type", "object" if "$ref" in one else None) for one in choices]
    return "string" not in kinds and ("array" in kinds or "object" in kinds)
