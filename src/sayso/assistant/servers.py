"""The user's configured servers, for sub-agents. The relay keeps the connections, as for a gateway."""

from __future__ import annotations

import asyncio
from pathlib import Path

from sayso.assistant.gating import IMPLEMENTATION, SERVER, CallableTool, CallOrigin
from sayso.base.errors import SaysoError
from sayso.base.jsontext import Json
from sayso.base.wire.headers import param_headers
from sayso.base.wire.jsonrpc import RpcError
from sayso.base.wire.revisions import table
from sayso.gate.definitions import ToolList, hints_of
from sayso.gate.request import Request, ToolContext
from sayso.gateway import names
from sayso.gateway.gateway import Gateway
from sayso.gateway.upstream.connection import ClientInfo, Connection, _Waiter
from sayso.gateway.upstream.pool import UpstreamPool
from sayso.policy.hints import with_overrides
from sayso.state.config.servers import ServerConfig
from sayso.state.config.snapshot import Snapshot

_CLIENT = ClientInfo()  # with no capabilities: a sub-agent has no person to fill in a server's form
_PATIENCE_SECONDS = 20
_MOST_ROUNDS = 100


class Servers(Gateway):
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
                    connection, listing = await _reach(server, origin, anew=True)
            except (RpcError, TimeoutError) as error:
                reason = getattr(error, "reason", str(error)) or "it is still starting"
                problems.append(f"The server {server.name} is left out: {reason.rstrip('.')}.")
                return []
            if table(connection.hello, "serverInfo").get("name") == IMPLEMENTATION:
                return []  # behind a URL or a script, so that `_wanted` could not tell
            return [_Remote(self, server.name, listing, tool) for tool in listing.tools]

        found = await asyncio.gather(*map(listed, self.servers.values()))
        return [target for targets in found for target in targets], problems

    def _wanted(self, snapshot: Snapshot, *, strict: bool) -> list[ServerConfig]:
        configs = super()._wanted(snapshot, strict=False) if self._needed else []
        return [config for config in configs if not _is_the_assistant(config)]


def _is_the_assistant(config: ServerConfig) -> bool:
    """Through a second assistant, a sub-agent's calls would lose its name and its depth."""
    words = {Path(word).stem for word in (config.command or "", *config.args)}
    return config.name == SERVER or words >= {"sayso", "assistant", "serve"}


async def _reach(server: UpstreamPool, origin: CallOrigin, *, anew: bool) -> tuple[Connection, ToolList]:
    upstream, _ = await server.ready(_CLIENT, origin.caller.principal)
    listing = await upstream.tools(_CLIENT, anew=anew)
    return await upstream.ready(_CLIENT), listing


class _Remote:
    def __init__(self, servers: Servers, server: str, listing: ToolList, tool: str) -> None:
        self.server, self.tool, self.alias = server, tool, names.exposed(server, tool)
        definition = listing.tools[tool]
        hints = with_overrides(hints_of(definition), listing.overrides.get(tool, {}))
        self.definition: Json = {**definition, "annotations": hints}
        self._servers = servers

    async def terms(self, origin: CallOrigin, *, anew: bool = False) -> ToolContext:
        return (await self._route(origin, anew=anew))[1]

    def check(self, args: Json) -> Json:
        return args

    async def run(self, case: Request, origin: CallOrigin) -> Json:
        params: Json = {"name": self.tool, "arguments": case.call.args}
        for number in range(_MOST_ROUNDS):
            connection, terms = await self._route(origin, anew=False)
            if terms.case(params["arguments"], case.caller, case.call.subagent).key() != case.key():
                raise SaysoError("The tool changed while the call was under way. Call it again.")
            result = await _send(connection, params, terms.listing.tools[self.tool])
            if result.get("resultType") != "input_required":
                return result
            if result.get("inputRequests") or "requestState" not in result:
                break
            params["requestState"] = result["requestState"]
            await asyncio.sleep(min(0.05 * number, 1))
        raise SaysoError(f"The server {self.server} wants more input, which a sub-agent cannot give.")

    async def _route(self, origin: CallOrigin, *, anew: bool) -> tuple[Connection, ToolContext]:
        self._servers.snapshot()
        if server := self._servers.servers.get(self.server):
            try:
                connection, listing = await _reach(server, origin, anew=anew)
            except RpcError as error:
                raise SaysoError(error.message) from None
            snapshot, config = self._servers.snapshot(), server.config
            if self.tool in listing.tools:
                context = snapshot.context(trust_annotations=config.trust_annotations, trust=config.trust)
                return connection, ToolContext(snapshot.engine, context, listing, self.tool, self.alias)
        raise SaysoError(f"The tool {self.alias} is no longer there.")


async def _send(connection: Connection, params: Json, definition: Json) -> Json:
    headers = param_headers(definition, params["arguments"]) if connection.modern else None
    id, waiter = connection.new_id(), _Waiter(connection.name)
    connection.start(id, "tools/call", connection.in_its_era(params, _CLIENT), waiter, headers)
    try:
        return await waiter.future
    except RpcError as error:
        raise SaysoError(error.message) from None
    finally:
        connection.cancel(id)
