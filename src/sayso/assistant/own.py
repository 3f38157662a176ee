"""This server's own tools, behind the gate."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import msgspec
from msgspec.structs import replace

from sayso.assistant.gating import SERVER, CallOrigin
from sayso.assistant.tools.tool import AssistantTool
from sayso.base import log
from sayso.base.errors import SaysoError
from sayso.base.jsontext import Json
from sayso.base.wire.results import tool_error
from sayso.gate.definitions import ToolList
from sayso.gate.gate import Gate
from sayso.gate.options import ApprovalOptions
from sayso.gate.record import CallRecord, Outcome
from sayso.gate.request import AskedUpstream, Request, ToolContext
from sayso.inbox import desktop, webhook
from sayso.state.catalogs import CachedToolList
from sayso.state.config.parent_gateway import ParentGateway
from sayso.state.config.servers import ServerConfig
from sayso.state.config.snapshot import Snapshot


class OwnTools:
    """The tools under one snapshot. `latest` gives them under the present one."""

    def __init__(
        self, gate: Gate, tools: Sequence[AssistantTool], snapshot: Snapshot, latest: Callable[[], OwnTools]
    ) -> None:
        self.snapshot = snapshot
        self.targets = {tool.name: OwnTarget(gate, tool, latest) for tool in tools}
        server = snapshot.with_settings(ServerConfig(name=SERVER))
        self.overrides = server.annotations
        self._server = replace(server, trust_annotations=True)
        self._gateway = ParentGateway.of_this_process()
        definitions = {tool.name: tool.definition for tool in tools}
        self._listing = ToolList(SERVER, "sayso assistant", definitions, server.annotations)
        self.catalog = CachedToolList(
            server=SERVER,
            identity=self._listing.identity,
            hello={},
            tools=[*definitions.values()],
            trust_annotations=True,
            overrides=server.annotations,
        )

    def request(self, name: str, args: Json, origin: CallOrigin) -> Request:
        """Raises SaysoError."""
        origin.check_not_revoked()
        if name not in self.targets:
            raise SaysoError(f"{name} is no longer configured")
        shown_as = self.targets[name].alias if origin.subagent else None
        tool = ToolContext.under(self.snapshot, self._server, self._listing, name, shown_as)
        request = tool.request(args, origin.caller, origin.subagent, origin.conversation)
        return replace(request, asked_upstream=self._asked_upstream(origin))

    def _asked_upstream(self, origin: CallOrigin) -> AskedUpstream:
        snapshot, gateway = self.snapshot, self._gateway
        if gateway is None:
            may_answer = origin.caller.principal is None or snapshot.team.client_approvals
            return AskedUpstream(by_client=may_answer and not snapshot.headless)
        same_rules = replace(gateway.options, wait=None) == replace(snapshot.options, wait=None)
        return AskedUpstream(by_client=True, gateway_name=gateway.name if same_rules else None)


class OwnTarget:
    def __init__(self, gate: Gate, tool: AssistantTool, latest: Callable[[], OwnTools]) -> None:
        self.server, self.tool, self.definition = SERVER, tool.name, tool.definition
        self.alias = tool.name.replace(".", "_")  # model providers refuse dots
        self._gate, self._tool, self._latest = gate, tool, latest

    def is_offered_to(self, origin: CallOrigin) -> bool:
        try:
            tool = self._latest().request(self.tool, {}, origin).tool
        except SaysoError:
            return False
        return not tool.is_hidden_from(origin.caller, origin.subagent)

    async def call(self, args: Json, origin: CallOrigin) -> tuple[Outcome, Json]:
        # Models often send null for an argument that they mean to leave out.
        args = {name: value for name, value in args.items() if value is not None}

        async def request() -> Request:
            return self._latest().request(self.tool, args, origin)

        first = None
        try:
            first = await request()
            self._tool.parse(args)
        except SaysoError as problem:  # nobody is asked about a call that could not run
            if first:
                await self._gate.refuse(first, str(problem))
            return "denied", tool_error(str(problem))
        snapshot = self._latest().snapshot
        options = ApprovalOptions(
            refresh=request,
            wait=snapshot.wait,
            max_questions=snapshot.limits.max_open_questions,
            on_question=webhook.announcer(snapshot.team),
            on_unseen=desktop.announce if snapshot.inbox.notify else None,
            progress=origin.report,
            while_waiting=origin.clocks_stopped,
        )
        record = await self._gate.admit(first, options)
        if record.outcome != "allowed":
            return record.outcome, tool_error(record.refusal())
        try:
            with self._gate.running(record) as report:
                return "allowed", report(await self._run(record, origin))
        except Exception as error:
            log.bug(self.tool, error)
            return "allowed", tool_error(f"{self.tool} failed ({type(error).__name__}).")

    async def _run(self, record: CallRecord, origin: CallOrigin) -> Json:
        try:
            result = await self._tool.run(self._tool.parse(record.request.call.args), origin)
        except SaysoError as problem:
            return tool_error(str(problem))
        return {
            "content": [{"type": "text", "text": msgspec.json.encode(result).decode()}],
            "structuredContent": msgspec.to_builtins(result),
            "isError": getattr(result, "failed", False),
        }
