"""The tools of one folder, and what a call of each would meet. The gate's own `preview` says that."""

from __future__ import annotations

import os

from msgspec import structs

from sayso.base.errors import FileError
from sayso.base.jsontext import Json
from sayso.base.text import visible
from sayso.gate.answers import live_grants
from sayso.gate.bus import MessageBus
from sayso.gate.decide import Evaluation
from sayso.gate.definitions import ToolList
from sayso.gate.gate import Gate
from sayso.gate.request import Caller, Request, ToolContext
from sayso.gate.summary import tool_effect
from sayso.inbox.readable import tone
from sayso.inbox.web.other_calls import FATES, FILE, URL, OtherCalls, sample_arguments
from sayso.inbox.web.projects import Projects, Server
from sayso.inbox.web.views import spelt_out
from sayso.policy.call import ToolCall
from sayso.state.config.snapshot import Snapshot
from sayso.state.store import Store

_ELSEWHERE = os.path.join("~", FILE)
# A built-in tool has no verdict of its own, so the table shows one call of each common kind.
_BUILT_IN_CALLS = (
    ("read", "a file in the project", {"file_path": FILE}),
    ("read", "a file in your home", {"file_path": _ELSEWHERE}),
    ("read", "a secret, such as .env", {"file_path": ".env"}),
    ("search", "the project", {"pattern": "x"}),
    ("edit", "a file in the project", {"file_path": FILE, "old_string": "a", "new_string": "b"}),
    ("write", "a file in the project", {"file_path": FILE, "content": ""}),
    ("write", "a file in your home", {"file_path": _ELSEWHERE, "content": ""}),
    ("shell", "a command that only reads: ls", {"command": "ls"}),
    ("shell", "another command: ./example", {"command": "./example"}),
    ("fetch", "a page: example.com", {"url": URL}),
    ("web_search", "the web", {"query": "example"}),
)


def tools_table(store: Store, projects: Projects, folder: str | None, principal: str | None) -> Json:
    """Blocks. Nothing is run, recorded or spent."""
    folder = projects.chosen(folder)
    answer: Json = {"folder": folder, "folders": projects.folders}
    try:
        snapshot, servers = projects.snapshot(folder), projects.servers_of_project(folder)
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
        grants = [
            one
            for one in live_grants(store)
            if not one.subagent and (one.everyone or one.principal == principal)
        ]
        self._others = OtherCalls(self._gate, self._caller, grants)

    def server(self, server: Server, base: Snapshot) -> Json:
        settings = server.settings
        if server.disabled or server.catalog is None:
            about = ["disabled, so it has no tools" if server.disabled else "not started yet"]
        else:
            belief = "believe" if settings.trust_annotations else "do not believe"
            about = [f"you {belief} what it says of its tools"]
            about += ["trust = true"] * settings.trust
            about += [f"runs in {server.snapshot.mode} mode"] * (server.snapshot.mode != base.mode)
            start = server.snapshot.options.folder
            about += [visible(f"started in {start}")] * (start != base.options.folder)
        return {"name": visible(settings.name), "about": about, "tools": [*map(self._tool, server.tools())]}

    def built_in(self, snapshot: Snapshot) -> Json:
        context, rows = snapshot.context(), []
        if context.mode == "yolo":  # sayso's own yolo never reaches a client's tools
            context = structs.replace(context, mode="default")
        last_example = {name: kind for name, kind, _ in _BUILT_IN_CALLS}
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
            others = self._others.of(request, evaluation) if kind == last_example[name] else []
            rows.append(spelt_out(row) | {"exceptions": [*map(visible, others)]})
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
        sample = tool.request(sample_arguments(tool), self._caller)
        exceptions = self._others.of(sample, evaluation)
        why = f"Other calls {FATES[evaluation.decision]}." if exceptions else _why(evaluation)
        row = {
            "name": tool.name,
            "effect": tool_effect(*claimed, believed=believed),
            "tone": tone(claimed.effect, believed),
            "decision": "depends" if exceptions else evaluation.decision,
            "why": why,
        }
        return spelt_out(row) | {"exceptions": [*map(visible, exceptions)]}


def _why(evaluation: Evaluation) -> str:
    if evaluation.grants:
        return f"Grant {evaluation.grants[0].id} allows it."
    return evaluation.reason or evaluation.verdict.message
