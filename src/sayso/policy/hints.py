"""The four hints, the specification's defaults, and what follows from them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from sayso.policy.call import ToolCall
    from sayso.policy.servers import KnownServer

Effect = Literal["read", "write", "destructive"]
EFFECTS: tuple[Effect, ...] = ("read", "write", "destructive")  # mildest first

# Each default is also the worst case, which is why a server that is not believed gets exactly these.
DEFAULTS = {"readOnlyHint": False, "destructiveHint": True, "idempotentHint": False, "openWorldHint": True}


class EffectiveHints(NamedTuple):
    """What sayso takes a tool to do."""

    effect: Effect
    open_world: bool


_MADE_ONCE = {effect: (EffectiveHints(effect, False), EffectiveHints(effect, True)) for effect in EFFECTS}
WORST_CASE = EffectiveHints("destructive", True)


def resolve_hints(
    claims: Mapping[str, Any] | None, overrides: Mapping[str, Any] | None = None, *, believed: bool = True
) -> EffectiveHints:
    """The user's overrides always count, the server's claims only if believed, and only real booleans."""
    hints = claims if believed else None
    if overrides:
        hints = with_overrides(hints, overrides)
    if not hints:
        return WORST_CASE
    open_world = hints.get("openWorldHint") is not False
    if hints.get("readOnlyHint") is True:
        return _MADE_ONCE["read"][open_world]
    return _MADE_ONCE["write" if hints.get("destructiveHint") is False else "destructive"][open_world]


def tool_hints(call: ToolCall, believed: bool, known_server: KnownServer | None) -> EffectiveHints:
    """For one call of an MCP tool. A known server's data file fills the gaps in its claims."""
    claims = call.annotations if believed and hasattr(call.annotations, "get") else None
    if believed and known_server is not None:
        claims = known_server.hints(call.tool, claims, call.args or {})
    return resolve_hints(claims, call.overrides)


def with_overrides(claims: Mapping[str, Any] | None, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """The hints as clients see them."""
    merged = {**(claims or {}), **overrides}
    if overrides.get("destructiveHint") is True and "readOnlyHint" not in overrides:
        # Otherwise the server's claim of read-only would silence the user's warning.
        merged["readOnlyHint"] = False
    return merged
