"""What the lint is told, and what it reports."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from sayso.policy.hints import Effect, resolve_hints
from sayso.policy.match import UNKNOWN, YES
from sayso.policy.names import Names
from sayso.policy.rule import PolicyRule
from sayso.policy.servers import KnownServer
from sayso.policy.touches.guess import suggests

Kind = Literal[
    "shadowed",
    "unknown-name",
    "never-matches",
    "too-wide",
    "misses-unannotated",
    "misses-arguments",
    "test-failed",
]


class Finding(NamedTuple):
    kind: Kind
    file: str
    line: int
    message: str


def about(rule: PolicyRule, kind: Kind, message: str) -> Finding:
    return Finding(kind, rule.file or rule.source, rule.line or 0, message)


class KnownTool(NamedTuple):
    names: Names
    hints: Mapping[str, Any]
    arguments: Sequence[str] | None  # None where the schema does not list them all
    claimed_effect: Effect
    effect: Effect  # as rules see it, which is the worst unless the server is believed
    touching: Mapping[str, Sequence[str]]  # the arguments that `reads`, `writes` and `hosts` would look at
    is_described: bool  # by a known server's file
    takes_sql: bool


class KnownTools(NamedTuple):
    """`servers` maps each name to its tools, or to None if they have never been listed."""

    servers: Mapping[str, Sequence[KnownTool] | None] = {}
    overrides: Mapping[tuple[str | None, str], Mapping[str, Any]] = {}
    recognized: Mapping[str, KnownServer] = {}
    unwrapped: Sequence[str] = ()  # clients' other servers, which rules reach through hooks

    def tools(self) -> list[KnownTool]:
        return [tool for tools in self.servers.values() for tool in tools or ()]

    def in_scope(self, rule: PolicyRule) -> list[str]:
        return [name for name in self.servers if Names(name, "").match(rule.conditions.servers, None)]

    def has_unlisted(self, rule: PolicyRule) -> bool:
        return any(self.servers[name] is None for name in self.in_scope(rule))

    def named_by(self, rule: PolicyRule) -> list[KnownTool]:
        when, least = rule.conditions, YES if rule.decision == "allow" else UNKNOWN
        return [tool for tool in self.tools() if tool.names.match(when.servers, when.tools) >= least]


def known_tool(
    server: str,
    listed: Mapping[str, Any],
    display_name: str | None = None,
    *,
    believed: bool = True,
    overrides: Mapping[str, Any] | None = None,
    known_server: KnownServer | None = None,
) -> KnownTool:
    """From an entry of tools/list."""
    name, claims, schema = listed["name"], listed.get("annotations"), listed.get("inputSchema")
    fields = schema.get("properties") if isinstance(schema, Mapping) else None
    arguments = list(fields) if isinstance(fields, Mapping) else None
    hints = claims if isinstance(claims, Mapping) else {}
    described = known_server.tool(name) if known_server else None
    if known_server:
        hints = known_server.hints(name, hints) or {}
    claimed = resolve_hints(hints, overrides).effect
    if described:
        reads, writes = described.reads + described.searches, described.writes + described.deletes
        touching = {"reads": reads, "writes": writes, "hosts": described.urls}
    else:
        paths = tuple(each for each in arguments or () if suggests(each, "paths"))
        urls = tuple(each for each in arguments or () if suggests(each, "hosts"))
        # A tool that states nothing may do either.
        writes = () if claimed == "read" else paths
        touching = {"reads": () if writes and hints else paths, "writes": writes, "hosts": urls}
    return KnownTool(
        Names(server, name, display_name),
        hints,
        arguments,
        claimed,
        resolve_hints(hints, overrides, believed=believed).effect,
        touching,
        is_described=described is not None,
        takes_sql=bool(believed and described and described.sql),
    )


def some(tools: Sequence[KnownTool]) -> str:
    shown = ", ".join(f"{tool.names.server}/{tool.names.tool}" for tool in tools[:3])
    return shown + (f" and {len(tools) - 3} more" if len(tools) > 3 else "")
