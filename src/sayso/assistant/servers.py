"""The user's configured servers, for sub-agents. A gateway in this process guards them."""

from __future__ import annotations

import asyncio
from contextlib import AbstractContextManager

from sayso.assistant.gating import IMPLEMENTATION, SERVER, CallableTool, CallOrigin
from sayso.base.errors import SaysoError
from sayso.base.jsontext import Json
from sayso.base.wire.jsonrpc import RpcError
from sayso.base.wire.results import tool_error
from sayso.base.wire.revisions import table
from sayso.gate.definitions import ToolList, hints_of
from sayso.gate.record import Outcome
from sayso.gate.request import Caller, ToolContext
from sayso.gateway import names
from sayso.gateway.downstream.session import Session
from sayso.gateway.gateway import Gateway
from sayso.gateway.local_client import CLIENT, call_locally
from sayso.gateway.upstream.connection import ClientInfo
from sayso.gateway.upstream.pool import UpstreamPool
from sayso.policy.hints import with_overrides
from sayso.state.config.own_command import sayso_arguments
from sayso.state.config.servers import ServerConfig
from sayso.state.config.snapshot import Snapshot

_PATIENCE_SECONDS = 20


class SubagentServers(Gateway):
    """None is started until a sub-agent, or a question about sub-agents, needs them."""

    _needed = False

    async def targets(self, origin: CallOrigin) -> tuple[list[CallableTool], list[str]]:
        """Their tools, and a sentence on each server that could not be listed."""
        snapshot = self.snapshot()
        if not self._needed:
            self._needed = True
            self.start()
        problems = []
        for name in snapshot.server_names():
            try:
                snapshot.server(name)
            except SaysoError as error:
                problems.append(str(error))

        async def listed(server: UpstreamPool) -> list[CallableTool]:
            try:
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    upstream, connection = await server.ready(CLIENT, origin.caller.principal)
                    listing = await upstream.tools(CLIENT, anew=True)
            except (RpcError, TimeoutError) as error:
                reason = getattr(error, "reason", str(error)) or "it is still starting"
                problems.append(f"The server {server.name} is left out: {reason.rstrip('.')}.")
                return []
            if table(connection.hello, "serverInfo").get("name") == IMPLEMENTATION:
                return []  # behind a URL or a script, so that `_wanted` could not tell
            return [_Remote(self, server, listing, tool) for tool in listing.tools]

        found = await asyncio.gather(*map(listed, self.servers.values()))
        return [target for targets in found for target in targets], problems

    def _wanted(self, snapshot: Snapshot, *, strict: bool) -> list[ServerConfig]:
        configs = super()._wanted(snapshot, strict=False) if self._needed else []
        return [config for config in configs if not _is_the_assistant(config)]


def _is_the_assistant(config: ServerConfig) -> bool:
    """Through a second assistant, a sub-agent's calls would lose its name and its depth."""
    given = sayso_arguments(config.command or "", config.args) or ()
    return config.name == SERVER or list(given[:2]) == ["assistant", "serve"]


class _Remote:
    def __init__(self, gateway: Gateway, server: UpstreamPool, listing: ToolList, tool: str) -> None:
        self.server, self.tool, self.alias = server.name, tool, names.exposed(server.name, tool)
        definition = listing.tools[tool]
        hints = with_overrides(hints_of(definition), listing.overrides.get(tool, {}))
        self.definition: Json = {**definition, "annotations": hints}
        self._gateway, self._pool, self._listing = gateway, server, listing

    def is_offered_to(self, origin: CallOrigin) -> bool:
        snapshot = self._gateway.snapshot()
        tool = ToolContext.under(snapshot, self._pool.config, self._listing, self.tool, self.alias)
        return not tool.is_hidden_from(origin.caller, origin.subagent)

    async def call(self, args: Json, origin: CallOrigin) -> tuple[Outcome, Json]:
        try:
            origin.check_not_revoked()
        except SaysoError as problem:
            return "denied", tool_error(str(problem))
        return await call_locally(self._gateway, _SubagentSession(origin), self.alias, args, origin.report)


class _SubagentSession(Session):
    """It calls as whoever started the sub-agent, and can answer no question."""

    def __init__(self, origin: CallOrigin) -> None:
        super().__init__(None, id=origin.caller.session, place="", principal=origin.caller.principal)
        self.subagent, self.conversation, self._origin = origin.subagent, origin.conversation, origin

    def caller(self, client: ClientInfo) -> Caller:
        return self._origin.caller

    def waiting_for_person(self) -> AbstractContextManager[object]:
        return self._origin.clocks_stopped()

    def check_still_welcome(self) -> None:
        self._origin.check_not_revoked()
