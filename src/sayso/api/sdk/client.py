"""An SDK client whose every tool call goes through a gate."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, Self

from mcp import Client, StdioServerParameters
from mcp.shared.dispatcher import ProgressFnT
from mcp.types import CallToolResult, ListToolsResult, RequestParamsMeta, TextContent
from msgspec import structs
from pydantic import BaseModel

from sayso.api.gate import Gate, SubagentGate, access_of, check_name
from sayso.api.host import CallRefused
from sayso.api.registry import ToolRegistry
from sayso.api.sdk.tools import is_hidden, relist, unpacked
from sayso.base.jsontext import Json
from sayso.policy.call import ToolCall
from sayso.state.config.servers import ServerConfig


class GuardedClient:
    """Wraps an `mcp.Client`. Enter this instead of the client, or wrap one that is already connected.

    `name` is what rules call the server. It is yours to give, since a server could claim any name.
    """

    def __init__(
        self, client: Client, gate: Gate | SubagentGate, *, name: str, trust_annotations: bool = False
    ) -> None:
        if not isinstance(client, Client):
            raise TypeError(f"expected an mcp.Client, not {type(client).__name__}")
        self._client, self._access = client, access_of(gate)
        check_name("name", name)
        self._tools = ToolRegistry(
            name, _identity(client) or self._access.host.identity, believed=trust_annotations
        )
        # Named one by one: `session`, `request` and whatever the SDK adds next could call a tool.
        self.list_resources, self.read_resource = client.list_resources, client.read_resource
        self.list_resource_templates = client.list_resource_templates
        self.list_prompts, self.get_prompt = client.list_prompts, client.get_prompt
        self.complete = client.complete

    @property
    def instructions(self) -> str | None:
        return self._client.instructions

    async def list_tools(self, *, cursor: str | None = None) -> ListToolsResult:
        """The server's tools, less those that are denied whatever their arguments."""
        page = await self._client.list_tools(cursor=cursor, cache_mode="refresh")
        shown = [tool for tool in page.tools if not is_hidden(self._access, self._tools, _wire(tool))]
        return page.model_copy(update={"tools": shown})

    async def call_tool(
        self,
        name: str,
        arguments: dict[str, Any] | None = None,
        read_timeout_seconds: float | None = None,
        progress_callback: ProgressFnT | None = None,
        *,
        meta: RequestParamsMeta | None = None,
    ) -> CallToolResult:
        """As the SDK's. A refusal is a result with `is_error`, whose text tells the model why."""
        host, tools = self._access.host, self._tools
        call = self._access.checked(ToolCall(tools.server, name))

        async def fetch(cursor: str | None) -> Json:
            return _wire(await self._client.list_tools(cursor=cursor, cache_mode="refresh"))

        try:
            with host.in_use():
                # Asked each time, because a server need not announce that a tool has changed.
                listed = await relist(tools, fetch)
                args = unpacked({} if arguments is None else arguments, listed.get(name))
                record = await host.admit(
                    structs.replace(call, args=args),
                    tools,
                    self._access.conversation,
                    lambda: relist(tools, fetch),
                )
                with host.gate.running(record) as report:
                    judged = dict(record.request.call.args)
                    result = await self._client.call_tool(
                        name, judged, read_timeout_seconds, progress_callback, meta=meta
                    )
                    report(result)
                    return result
        except CallRefused as refused:
            return CallToolResult(content=[TextContent(type="text", text=str(refused))], is_error=True)

    async def __aenter__(self) -> Self:
        await self._client.__aenter__()
        return self

    async def __aexit__(self, *details: Any) -> None:
        await self._client.__aexit__(*details)


def _wire(model: BaseModel) -> Json:
    return model.model_dump(mode="json", by_alias=True, exclude_unset=True)


def _identity(client: Client) -> str | None:
    """The same as a gateway's for this server, so that they share grants."""
    server, folder = client.server, Path(os.path.realpath(os.curdir))
    if isinstance(server, str):
        return ServerConfig(name="", url=server).identity(folder)
    if isinstance(server, StdioServerParameters):
        cwd = str(server.cwd) if server.cwd else None
        return ServerConfig(name="", command=server.command, args=tuple(server.args), cwd=cwd).identity(
            folder
        )
    return None
