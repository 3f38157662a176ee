"""What the lint is told, and what it reports."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from sayso.policy.match import UNKNOWN, YES
from sayso.policy.names import Names
from sayso.policy.rule import PolicyRule

Kind = Literal["shadowed", "unknown-name", "never-matches", "too-wide", "misses-unannotated", "test-failed"]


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


class Known(NamedTuple):
    """`servers` maps each name to its tools, or to None if they have never been listed."""

    servers: Mapping[str, Sequence[KnownTool] | None] = {}
    overrides: Mapping[tuple[str | None, str], Mapping[str, Any]] = {}

    def tools(self) -> list[KnownTool]:
        return [tool for tools in self.servers.values() for tool in tools or ()]

    def named_by(self, rule: PolicyRule) -> list[KnownTool]:
        when, least = rule.conditions, YES if rule.decision == "allow" else UNKNOWN
        return [tool for tool in self.tools() if tool.names.match(when.servers, when.tools) >= least]


def known_tool(server: str, listed: Mapping[str, Any], display_name: str | None = None) -> KnownTool:
    """From an entry of tools/list."""
    hints, schema = listed.get("annotations"), listed.get("inputSchema")
    fields = schema.get("properties") if isinstance(schema, Mapping) else None
    return KnownTool(
        Names(server, listed["name"], display_name),
        hints if isinstance(hints, Mapping) else {},
        list(fields) if isinstance(fields, Mapping) else None,
    )


def some(tools: Sequence[KnownTool]) -> str:
    shown = ", ".join(f"{tool.names.server}/{tool.names.tool}" for tool in tools[:3])
    return shown + (f" and {len(tools) - 3} more" if len(tools) > 3 else "")
