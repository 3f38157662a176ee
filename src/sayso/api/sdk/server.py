"""A gate in front of all of an SDK server's tools."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from mcp import MCPError
from mcp.server import MCPServer, Server
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import BaseModel

from sayso.api.gate import Gate, GateAccess, SubagentGate, access_of, check_name
from sayso.api.host import CallRefused, allowed
from sayso.api.registry import ToolRegistry
from sayso.api.sdk.tools import is_hidden, relist, unpacked
from sayso.base.jsontext import Json
from sayso.base.wire.jsonrpc import INVALID_PARAMS
from sayso.policy.call import ToolCall
from sayso.state.continuations import Continuation

SdkRequest = ServerRequestContext[Any, Any]


def guard_server(
    server: MCPServer[Any] | Server[Any],
    gate: Gate | SubagentGate,
    *,
    name: str | None = None,
    trust_annotations: bool = False,
) -> None:
    """Put every call that a client makes to the gate, for today's tools and those added later.

    `name` is what rules call the server; the default is the server's own.
    """
    if not isinstance(server, MCPServer | Server):
        raise TypeError(f"expected an MCPServer or a Server, not {type(server).__name__}")
    name = server.name if name is None else name
    access = access_of(gate)
    check_name("name", name)
    server.middleware.append(_Guard(access, name, trust_annotations))


class _Guard:
    def __init__(self, access: GateAccess, name: str, believed: bool) -> None:
        self._access = access
        self._local = ToolRegistry(name, access.host.identity, believed=believed)
        # Over HTTP there are many clients, and "this session" must not mean all of them.
        self._http = ToolRegistry(name, access.host.identity, believed=believed, has_session=False)

    async def __call__(self, ctx: SdkRequest, call_next: CallNext) -> HandlerResult:
        if ctx.request_id is None or ctx.method not in ("tools/list", "tools/call"):
            return await call_next(ctx)
        tools = self._local if ctx.request is None else self._http
        token = get_access_token()
        principal = (token.subject or token.client_id) if token else None
        if ctx.method == "tools/list":
            page = _wire(await call_next(ctx))
            page["tools"] = [
                one for one in page["tools"] if not is_hidden(self._access, tools, one, principal)
            ]
            if principal and "cacheScope" in page:
                page["cacheScope"] = "private"
            return page
        try:
            with self._access.host.in_use():
                return await self._call(ctx, call_next, tools, principal)
        except CallRefused as refused:
            result: Json = {"content": [{"type": "text", "text": str(refused)}], "isError": True}
            modern = ctx.protocol_version in MODERN_PROTOCOL_VERSIONS
            return {**result, "resultType": "complete"} if modern else result

    async def _call(
        self, ctx: SdkRequest, call_next: CallNext, tools: ToolRegistry, principal: str | None
    ) -> Json:
        host, params = self._access.host, ctx.params or {}
        name, args = params.get("name"), params.get("arguments")
        if not (name and isinstance(name, str) and isinstance(args, dict | None)):
            raise MCPError(INVALID_PARAMS, "tools/call needs a name, and its arguments must be an object")

        async def fetch(cursor: str | None) -> Json:
            asked = {"cursor": cursor, "_meta": params.get("_meta")}
            asked = {key: value for key, value in asked.items() if value is not None}
            return _wire(await call_next(replace(ctx, method="tools/list", params=asked)))

        args = unpacked(args or {}, (await relist(tools, fetch)).get(name))
        call = self._access.checked(ToolCall(tools.server, name, args, principal=principal))
        gate, conversation = host.gate, self._access.conversation
        request, flaw = host.request(call, tools, conversation)
        # An allowed call whose tool asked the client for input may come back once without a new question.
        left_off = (
            None if flaw else await gate.redeem(request.key_across_rounds(), params.get("requestState"))
        )
        if left_off and left_off.key:
            record = allowed(await gate.next_round(left_off.call, left_off.key, request))
            params = {**params, "requestState": left_off.state}
        else:
            record = await host.admit(call, tools, conversation, lambda: relist(tools, fetch))
        key = record.request.key_across_rounds()  # now, since the tool may change its arguments
        with gate.running(record) as report:
            judged = {**params, "arguments": record.request.call.args}
            result: Json = report(_wire(await call_next(replace(ctx, params=judged))))
        if result.get("resultType") == "input_required":
            left_off = Continuation(record.id, key=key, state=result.get("requestState"))
            result["requestState"] = await gate.suspend(key, left_off)
        return result


def _wire(result: HandlerResult) -> Json:
    if isinstance(result, BaseModel):
        return result.model_dump(mode="json", by_alias=True, exclude_none=True)
    return dict(result or {})
