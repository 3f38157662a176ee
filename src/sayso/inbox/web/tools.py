"""The tools of one folder, and what a call of each would meet. The gate's own `preview` says that."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from msgspec import structs

from sayso.base.errors import FileError
from sayso.base.jsontext import Json, loads
from sayso.base.text import visible
from sayso.base.wire.revisions import table
from sayso.gate.answers import live_grants
from sayso.gate.bus import MessageBus
from sayso.gate.decide import Evaluation
from sayso.gate.definitions import ToolList
from sayso.gate.gate import Gate
from sayso.gate.request import Caller, Request, ToolContext
from sayso.gate.summary import tool_effect
from sayso.inbox.readable import tone
from sayso.inbox.web.projects import Projects, Server
from sayso.inbox.web.views import spelt_out
from sayso.policy.bound_rule import BoundRule
from sayso.policy.call import ToolCall
from sayso.policy.match import NO
from sayso.policy.places import PROJECT
from sayso.policy.touches.inspection import touches_of
from sayso.state.config.snapshot import Snapshot
from sayso.state.grants import Grant
from sayso.state.store import Store

_FATES = {"allow": "run", "ask_user": "ask", "deny": "are denied"}
_PATH_ARGUMENT = re.compile(r"(?:path|file|filename|dir|directory|folder|^source|^destination)s?$", re.I)
_URL_ARGUMENT = re.compile(r"ur[li]s?$", re.I)
_FILE, _URL = "example.txt", "https://example.com/"
_ELSEWHERE = os.path.join("~", _FILE)
# A built-in tool has no verdict of its own, so the table shows one call of each common kind.
_BUILT_IN_CALLS = (
    ("read", "a file in the project", {"file_path": _FILE}),
    ("read", "a file in your home", {"file_path": _ELSEWHERE}),
    ("read", "a secret, such as .env", {"file_path": ".env"}),
    ("search", "the project", {"pattern": "x"}),
    ("edit", "a file in the project", {"file_path": _FILE, "old_string": "a", "new_string": "b"}),
    ("write", "a file in the project", {"file_path": _FILE, "content": ""}),
    ("write", "a file in your home", {"file_path": _ELSEWHERE, "content": ""}),
    ("shell", "a command that only reads: ls", {"command": "ls"}),
    ("shell", "another command: ./example", {"command": "./example"}),
    ("fetch", "a page: example.com", {"url": _URL}),
    ("web_search", "the web", {"query": "example"}),
)


def tools_table(store: Store, projects: Projects, folder: str | None, principal: str | None) -> Json:
    """Blocks. Nothing is run, recorded or spent."""
    folder = projects.chosen(folder)
    answer: Json = {"folder": folder, "folders": projects.folders}
    try:
        snapshot, servers = projects.snapshot(folder), projects.servers(folder)
    except FileError as error:
        stays = "Running gateways keep their last good policy, and new ones do not start."
        return answer | {"warnings": [visible(f"{error} {stays}")], "servers": None}
    preview = _Preview(store, principal)
    notices = [
        notice for one in (snapshot, *(server.snapshot for server in servers)) for notice in one.notices
    ]
    warnings = dict.fromkeys(filter(None, (projects.source.problem, *notices)))
    panels = [preview.server(server, snapshot) for server in servers]
    if not projects.source.in_force:  # a replica sees no client's own tools
        panels.append(preview.built_in(snapshot))
    basis = {"mode": snapshot.mode, "trust": snapshot.folder}
    return (
        answer
        | basis
        | {"warnings": [visible(one[0].upper() + one[1:]) for one in warnings], "servers": panels}
    )


class _Preview:
    def __init__(self, store: Store, principal: str | None) -> None:
        self._gate, self._caller = Gate(store, MessageBus()), Caller("inbox", "inbox", principal)
        self._grants = [
            one
            for one in live_grants(store)
            if not one.subagent and (one.everyone or one.principal == principal)
        ]

    def server(self, server: Server, base: Snapshot) -> Json:
        settings = server.settings
        if server.disabled or server.catalog is None:
            about = ["disabled, so it has no tools" if server.disabled else "not started yet"]
        else:
            belief = "believe" if settings.trust_annotations else "do not believe"
            about = [f"you {belief} what it says of its tools"]
            about += ["trust = true"] * settings.trust
            about += [f"runs in {server.snapshot.mode} mode"] * (server.snapshot.mode != base.mode)
        return {"name": visible(settings.name), "about": about, "tools": [*map(self._tool, server.tools())]}

    def built_in(self, snapshot: Snapshot) -> Json:
        context, rows = snapshot.context(), []
        if context.mode == "yolo":  # sayso's own yolo never reaches a client's tools
            context = structs.replace(context, mode="default")
        for name, kind, args in _BUILT_IN_CALLS:
            tool = ToolContext(
                snapshot.engine, context, ToolList(None, "built-in", {name: {"name": name}}, {}), name
            )
            request = Request(ToolCall.builtin(name, args, cwd=snapshot.options.folder), self._caller, tool)
            evaluation = self._gate.preview(request)
            is_left = evaluation.decision == "ask_user" and evaluation.verdict.is_default
            why = "No rule matches, so the client's own rules decide." if is_left else _why(evaluation)
            row = {
                "name": name,
                "effect": kind,
                "decision": "client" if is_left else evaluation.decision,
                "why": why,
            }
            rows.append(
                spelt_out(row) | {"exceptions": [*map(visible, self._narrow_grants(request, evaluation))]}
            )
        about = ["a client's own tools, where sayso's hooks are installed"]
        about += ["their mode follows the client's"] * (not snapshot.mode_is_set)
        return {"name": "Built-in tools", "about": about, "tools": rows}

    def _tool(self, tool: ToolContext) -> Json:
        request = tool.request({}, self._caller)
        evaluation, claimed = self._gate.preview(request), tool.listing.claimed(tool.name)
        belief = tool.rules.chain_for(request.call, tool.context).belief(request.call)
        stated = tool.overrides or (
            (tool.hints or tool.context.known_server) and tool.context.trust_annotations
        )
        believed = belief == claimed and bool(stated)
        sample = tool.request(_sample_arguments(tool), self._caller)
        exceptions = [*self._rules_on_arguments(sample, evaluation), *self._narrow_grants(sample, evaluation)]
        why = f"Other calls {_FATES[evaluation.decision]}." if exceptions else _why(evaluation)
        row = {
            "name": tool.name,
            "effect": tool_effect(*claimed, believed=believed),
            "tone": tone(claimed.effect, believed),
            "decision": "depends" if exceptions else evaluation.decision,
            "why": why,
        }
        return spelt_out(row) | {"exceptions": [*map(visible, exceptions)]}

    def _rules_on_arguments(self, sample: Request, usual: Evaluation) -> Iterator[str]:
        """Those that come before the rule for a call without arguments, and would end some call otherwise."""
        call, tool = sample.call, sample.tool
        chain = tool.rules.chain_for(call, tool.context)
        for bound in chain.bound_rules:
            if bound.match_hints(call, chain.belief(call)) == NO:
                continue
            if not bound.tests:
                if bound.rule is usual.verdict.rule:
                    return
            elif bound.decision != usual.decision and self._can_match(bound, sample):
                yield f"Calls that match {bound.rule.source} {_FATES[bound.decision]}."

    def _can_match(self, bound: BoundRule, sample: Request) -> bool:
        tool = sample.tool
        if bound.rule.tier == "default" and bound.rule.raw.get("only") == "vouched":
            return tool.context.trust_annotations or bool(tool.overrides)
        if bound.rule.tier == "default":
            return tool.rules.check(sample.call, tool.context).rule is bound.rule
        if tool.name in (bound.when.tools or ()):  # its author knows what the tool takes
            return True
        names = {name.casefold() for name in _properties(tool)}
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

    def _narrow_grants(self, sample: Request, usual: Evaluation) -> Iterator[str]:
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


def _why(evaluation: Evaluation) -> str:
    if evaluation.grants:
        return f"Grant {evaluation.grants[0].id} allows it."
    return evaluation.reason or evaluation.verdict.message


def _properties(tool: ToolContext) -> Json:
    return table(table(tool.definition, "inputSchema"), "properties")


def _sample_arguments(tool: ToolContext) -> Json:
    """A file in the project for each argument that takes a path, and a page for each that takes a URL."""
    folder = tool.context.project or tool.context.workspace or ""
    args: Json = {}
    for name in _properties(tool):
        value = (
            os.path.join(folder, _FILE)
            if _PATH_ARGUMENT.search(name)
            else _URL
            if _URL_ARGUMENT.search(name)
            else None
        )
        if value:
            args[name] = [value] if table(_properties(tool), name).get("type") == "array" else value
    return args
