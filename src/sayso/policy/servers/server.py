"""A server that has been recognised."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import Any

from msgspec import Struct

from sayso.policy.servers import files
from sayso.policy.servers.calls import KnownCall, Mounts, describe


class KnownServer(Struct, frozen=True):
    id: str  # the name of its data file
    mounts: Mounts | None = None  # None where the server sees this machine's own files

    @property
    def title(self) -> str:
        return files.head(self.id).title

    def tool(self, name: str) -> files.ToolDescription | None:
        return files.body(self.id).tools.get(name)

    def describe(self, tool: str, args: Mapping[str, Any]) -> KnownCall | None:
        """What this call does, or None for a tool that the data file does not list."""
        body = files.body(self.id)
        if tool not in body.tools:
            return None
        cases = [case for case in body.case if tool in case.tools]
        return describe(body.tools[tool], cases, args, self.mounts)

    def effect_varies(self, tool: str) -> bool:
        """Whether a call's arguments decide if it reads, adds or destroys."""
        return self.tool(tool) is not None and _effect_varies(self.id, tool)

    def hints(
        self, tool: str, claims: Mapping[str, Any] | None, args: Mapping[str, Any] | None = None
    ) -> Mapping[str, Any] | None:
        """The server's claims, with gaps filled from the data file. Where both speak, the stricter wins.

        The result is still a claim: it loosens a decision only if the user believes the server.
        """
        known = self.tool(tool)
        if known is None:
            return claims
        # Most tools do the same whatever their arguments, which then need not be read.
        call = self.describe(tool, args) if args is not None and _effect_varies(self.id, tool) else None
        effect = call.effect if call else known.effect
        open_world = files.head(self.id).open_world if known.open_world is None else known.open_world

        hints = dict(claims or {})
        claims_read_only = hints.get("readOnlyHint") is True
        # By the specification, destructiveHint means nothing beside a claim of read-only.
        claims_destructive = hints.get("destructiveHint") is True and not claims_read_only
        claims_change = claims_destructive or hints.get("readOnlyHint") is False
        hints["readOnlyHint"] = effect == "read" and not claims_change
        hints["destructiveHint"] = effect == "destructive" or claims_destructive
        hints["openWorldHint"] = open_world or hints.get("openWorldHint") is True
        return hints


@cache
def _effect_varies(server: str, name: str) -> bool:
    body = files.body(server)
    tool = body.tools[name]
    may_save = tool.effect == "read" and bool(tool.writes or tool.deletes)
    return may_save or bool(tool.sql) or any(case.effect and name in case.tools for case in body.case)
