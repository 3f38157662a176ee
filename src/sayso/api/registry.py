"""What a gate knows of one server's tools."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from msgspec.structs import replace

from sayso.api.values import json_object
from sayso.base.jsontext import Json
from sayso.gate.definitions import ToolList
from sayso.gate.request import ToolContext
from sayso.policy.call import Context, ToolCall
from sayso.policy.engine import PolicyEngine
from sayso.state.config.limits import Limits
from sayso.state.config.team import Team

_MOST_LEARNED = 1024  # models invent tool names


class Setting(NamedTuple):
    """The policy as it stands now, for one server."""

    engine: PolicyEngine
    context: Context
    wait: float
    overrides: Mapping[str, Json] = {}
    limits: Limits = Limits()
    notify: bool = False
    team: Team = Team()


class ToolRegistry:
    """Until its tools are declared, each is known only by the hints that come with its calls."""

    def __init__(
        self, server: str | None, identity: str, *, believed: bool = False, has_session: bool = True
    ) -> None:
        self.server, self.identity, self.believed = server, identity, believed
        self.has_session = has_session  # whether all of its callers are one user's one session
        self._declared: dict[str, Json] | None = None
        # Replaced, never changed, so that each thread judges on the listing that it looked at.
        self._listing = ToolList(server, identity, {}, {})

    def declare(self, definitions: Iterable[Mapping[str, Any]]) -> None:
        tools: dict[str, Json] = {}
        for given in definitions:
            definition = json_object(given, "a tool's definition")
            if not isinstance(name := definition.get("name"), str):
                raise ValueError("a tool's definition needs a name")
            if tools.setdefault(name, definition) != definition:
                tools[name] = {"name": name}  # listed twice, so neither claim can be relied on
        if repr(tools) != repr(self._declared):
            self._declared = tools

    def knows(self, tool: str) -> bool:
        return self._declared is None or tool in self._declared

    def tool_context(self, call: ToolCall, setting: Setting) -> ToolContext:
        listing, tool = self._listing, call.tool
        tools = self._declared
        if tools is None or tool not in tools:
            tools = _learn(listing.tools, call)
        own = {**(call.overrides or {}), **setting.overrides.get(tool, {})}
        if tools is not listing.tools or repr(own) != repr(listing.overrides.get(tool, {})):
            overrides = {**setting.overrides, **listing.overrides, tool: own}
            overrides = {name: hints for name, hints in overrides.items() if hints and name in tools}
            listing = self._listing = ToolList(self.server, self.identity, tools, overrides)
        context = replace(setting.context, trust_annotations=True) if self.believed else setting.context
        return ToolContext(setting.engine, context, listing, tool, call.display_name)


def _learn(tools: Any, call: ToolCall) -> dict[str, Json]:
    definition: Json = {"name": call.tool}
    if call.annotations:
        definition["annotations"] = call.annotations
    # By repr, since True == 1 and only a real boolean is a hint.
    if repr(tools.get(call.tool)) != repr(definition):
        return {**(tools if len(tools) < _MOST_LEARNED else {}), call.tool: definition}
    known: dict[str, Json] = tools
    return known
