"""The calls of a tool that would end in another way than the one that its row shows."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from msgspec import structs

from sayso.base.jsontext import Json, dumps, loads
from sayso.base.text import cut
from sayso.base.wire.revisions import table
from sayso.gate.decide import Evaluation
from sayso.gate.gate import Gate
from sayso.gate.request import Caller, Request, ToolContext
from sayso.gate.summary import shorten
from sayso.policy.bound_rule import BoundRule
from sayso.policy.match import NO
from sayso.policy.places import PROJECT
from sayso.policy.touches.inspection import touches_of
from sayso.state.grants import Grant

FATES = {"allow": "run", "ask_user": "ask", "deny": "are denied"}
FILE, URL = "example.txt", "https://example.com/"
_PATH_ARGUMENT = re.compile(r"(?:path|file|filename|dir|directory|folder|^source|^destination)s?$", re.I)
_URL_ARGUMENT = re.compile(r"ur[li]s?$", re.I)
_CONDITIONS = ("args", "argsPattern", "commandPrefix", "commandRegex", "reads", "writes", "hosts", "vouched")
_MOST_NAMED = 6


class OtherCalls:
    def __init__(self, gate: Gate, caller: Caller, grants: list[Grant]) -> None:
        self._gate, self._caller, self._grants = gate, caller, grants

    def of(self, sample: Request, usual: Evaluation) -> list[str]:
        """A sentence for each rule, grant or kind of argument that sets some calls apart."""
        found = [
            *self._by_effect(sample, usual),
            *self._by_rules(sample, usual),
            *self._by_grants(sample, usual),
        ]
        more = len(found) - _MOST_NAMED
        return found if more <= 1 else [*found[:_MOST_NAMED], f"And {more:,} more rules and grants."]

    def _by_effect(self, sample: Request, usual: Evaluation) -> Iterator[str]:
        """Some tools of a known server read or change data, as their arguments say."""
        call, context = sample.call, sample.tool.context
        server = context.known_server
        if not (server and context.trust_annotations and server.effect_varies(call.tool)):
            return
        described = server.tool(call.tool)
        queries = dict.fromkeys(described.sql if described else (), "SELECT 1")
        claims = {**(call.annotations or {}), "readOnlyHint": False, "destructiveHint": True}
        kinds = {"change data": structs.replace(call, args={}, annotations=claims)}
        if queries:
            kinds["only read"] = structs.replace(call, args=queries)
        for kind, other in kinds.items():
            decision = self._gate.preview(structs.replace(sample, call=other)).decision
            if decision != usual.decision:
                yield f"Calls that {kind} {FATES[decision]}."

    def _by_rules(self, sample: Request, usual: Evaluation) -> Iterator[str]:
        """Rules with conditions before the usual one. If that has conditions too, also those after it."""
        call, tool = sample.call, sample.tool
        chain = tool.rules.chain_for(call, tool.context)
        missed: BoundRule | None = None  # the usual rule, which other calls may not match
        for bound in chain.bound_rules:
            if bound.match_hints(call, chain.belief(call)) == NO:
                continue
            if bound.rule is usual.verdict.rule:
                if not bound.tests:
                    return
                missed = None if call.is_builtin else bound
            elif bound.tests:
                if bound.decision != usual.decision and self._can_match(bound, sample):
                    yield f"Calls that match {_named(bound)} {FATES[bound.decision]}."
            elif missed:
                if bound.decision != usual.decision:
                    yield f"Calls that do not match {_named(missed)} {FATES[bound.decision]}."
                return

    def _can_match(self, bound: BoundRule, sample: Request) -> bool:
        tool = sample.tool
        if bound.rule.tier == "default" and bound.rule.raw.get("only") == "vouched":
            return tool.context.trust_annotations or bool(tool.overrides) or sample.call.is_builtin
        if bound.rule.tier == "default":
            return tool.rules.check(sample.call, tool.context).rule is bound.rule
        if tool.name in (bound.when.tools or ()):  # its author knows what the tool takes
            return True
        names = {name.casefold() for name in (*_properties(tool), *sample.call.args)}
        touches = touches_of(sample.call, tool.context)
        has = {
            "reads": any(not use.changes for use in touches.files) or "command" in names,
            "writes": any(use.changes for use in touches.files) or "command" in names,
            "hosts": bool(touches.urls) or "command" in names,
            "commandPrefix": "command" in names,
            "commandRegex": "command" in names,
        }
        arguments = [str(name).partition(".")[0].casefold() for name in bound.rule.raw.get("args", ())]
        return names.issuperset(arguments) and all(has[key] for key in has if key in bound.rule.raw)

    def _by_grants(self, sample: Request, usual: Evaluation) -> Iterator[str]:
        """Grants that serve one session, or some arguments."""
        if usual.decision == "allow" or usual.verdict.is_final_deny:
            return
        for grant in self._grants:
            if grant.session and self._serves(grant, sample):
                yield f"Calls of one session run, by grant {grant.id}."
            elif grant.conditions and grant.project == sample.project and self._may_serve(grant, sample):
                yield f"Grant {grant.id} allows: {grant.sentence}"

    def _serves(self, grant: Grant, request: Request) -> bool:
        caller = structs.replace(self._caller, session=grant.session, name=grant.client or self._caller.name)
        used = self._gate.preview(structs.replace(request, caller=caller)).grants
        return grant.id in [one.id for one in used]

    def _may_serve(self, grant: Grant, sample: Request) -> bool:
        if not grant.any_tool:
            listing = sample.tool.listing
            return (grant.server, grant.identity, grant.tool) == (
                listing.server or "",
                listing.identity,
                sample.call.tool,
            )
        if self._serves(grant, sample):
            return True
        # Its command, folder or host may be another than the sample's.
        touches = touches_of(sample.call, sample.tool.context)
        tables = loads(grant.conditions or "[]")
        if touches.is_command:
            return any("toolName" in one for one in tables)
        key = "hosts" if touches.urls else "writes" if any(use.changes for use in touches.files) else "reads"
        return touches.is_plain and any(key in one and PROJECT not in str(one[key]) for one in tables)


def _named(bound: BoundRule) -> str:
    """What it looks for, and where it stands."""
    rule = bound.rule
    said = ", ".join(f"{key} = {dumps(rule.raw[key]).decode()}" for key in _CONDITIONS if key in rule.raw)
    return f"{cut(said, 80)} ({shorten(rule.source, 30)})" if said else rule.source


def _properties(tool: ToolContext) -> Json:
    return table(table(tool.definition, "inputSchema"), "properties")


def sample_arguments(tool: ToolContext) -> Json:
    """A file in the project for each argument that takes a path, and a page for each that takes a URL."""
    file = os.path.join(tool.context.project or tool.context.workspace or "", FILE)
    args: Json = {}
    for name in _properties(tool):
        if _PATH_ARGUMENT.search(name) or _URL_ARGUMENT.search(name):
            value = file if _PATH_ARGUMENT.search(name) else URL
            args[name] = [value] if table(_properties(tool), name).get("type") == "array" else value
    return args
