"""This server's own tools, as the gate sees them."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import msgspec

from sayso.assistant.client_asks import ClientAsks
from sayso.assistant.gating import SERVER, CallOrigin
from sayso.assistant.tools.tool import Tool
from sayso.base.errors import SaysoError
from sayso.base.jsontext import Json
from sayso.gate.definitions import ToolList
from sayso.gate.request import Request, ToolContext
from sayso.state.catalogs import CachedToolList
from sayso.state.config.servers import ServerConfig
from sayso.state.config.snapshot import Snapshot


class OwnTools:
    """The tools under one snapshot. `latest` gives them under the present one."""

    def __init__(self, tools: Sequence[Tool], snapshot: Snapshot, latest: Callable[[], OwnTools]) -> None:
        self.snapshot = snapshot
        self.targets = {tool.name: OwnTarget(tool, latest) for tool in tools}
        server = snapshot.with_settings(ServerConfig(name=SERVER))
        self.overrides = server.annotations
        self._engine = ClientAsks(snapshot)
        self._context = snapshot.context(trust_annotations=True, trust=server.trust)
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

    def terms(self, name: str, origin: CallOrigin) -> ToolContext:
        if name not in self.targets:
            raise SaysoError(f"{name} is no longer configured")
        shown_as = self.targets[name].alias if origin.subagent else None
        return ToolContext(self._engine, self._context, self._listing, name, shown_as)


class OwnTarget:
    def __init__(self, tool: Tool, latest: Callable[[], OwnTools]) -> None:
        self.server, self.tool, self.definition = SERVER, tool.name, tool.definition
        self.alias = tool.name.replace(".", "_")  # model providers refuse dots
        self._tool, self._latest = tool, latest

    async def terms(self, origin: CallOrigin, *, anew: bool = False) -> ToolContext:
        return self._latest().terms(self.tool, origin)

    def check(self, args: Json) -> Json:
        # Models often send null for an argument that they mean to leave out.
        args = {name: value for name, value in args.items() if value is not None}
        self._tool.parse(args)
        return args

    async def run(self, case: Request, origin: CallOrigin) -> Json:
        result = await self._tool.run(self._tool.parse(case.call.args), origin)
        return {
            "content": [{"type": "text", "text": msgspec.json.encode(result).decode()}],
            "structuredContent": msgspec.to_builtins(result),
            "isError": getattr(result, "failed", False),
        }
