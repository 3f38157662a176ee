"""A gate in front of all of an SDK server's tools."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import Any

from mcp import MCPError
from mcp.server import MCPServer, Server
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import BaseModel

from sayso.api.gate import Gate, SubagentGate
from sayso.api.host import CallRefused
from sayso.api.registry import ToolRegistry
from sayso.api.sdk.tools import check_gate, is_hidden, relist, unpacked
from sayso.api.values import json_object
from sayso.base.jsontext import Json
from sayso.base.wire.jsonrpc import INVALID_PARAMS
from sayso.gate.definitions import digest_of
from sayso.gate.request import QUESTION_SECONDS, Request
from sayso.policy.call import ToolCall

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
    check_gate(gate, name)
    server.middleware.append(_Guard(gate, name, trust_annotations))


class _Guard:
    def __init__(self, gate: Gate | SubagentGate, name: str, believed: bool) -> None:
        self._gate, self._rounds = gate, _Rounds()
        self._local = ToolRegistry(name, gate._desk.identity, believed=believed)
        # Over HTTP there are many clients, and "this session" must not mean all of them.
        self._http = ToolRegistry(name, gate._desk.identity, believed=believed, has_session=False)

    async def __call__(self, ctx: SdkRequest, call_next: CallNext) -> HandlerResult:
        if ctx.request_id is None or ctx.method not in ("tools/list", "tools/call"):
            return await call_next(ctx)
        tools = self._local if ctx.request is None else self._http
        token = get_access_token()
        principal = (token.subject or token.client_id) if token else None
        if ctx.method == "tools/list":
            page = _wire(await call_next(ctx))
            page["tools"] = [one for one in page["tools"] if not is_hidden(self._gate, tools, one, principal)]
            if principal and "cacheScope" in page:
                page["cacheScope"] = "private"
            return page
        try:
            with self._gate._desk.in_use():
                return await self._call(ctx, call_next, tools, principal)
        except CallRefused as refused:
            result: Json = {"content": [{"type": "text", "text": str(refused)}], "isError": True}
            modern = ctx.protocol_version in MODERN_PROTOCOL_VERSIONS
            return {**result, "resultType": "complete"} if modern else result

    async def _call(
        self, ctx: SdkRequest, call_next: CallNext, tools: ToolRegistry, principal: str | None
    ) -> Json:
        desk, params = self._gate._desk, ctx.params or {}
        name, args = params.get("name"), params.get("arguments")
        if not (name and isinstance(name, str) and isinstance(args, dict | None)):
            raise MCPError(INVALID_PARAMS, "tools/call needs a name, and its arguments must be an object")

        async def fetch(cursor: str | None) -> Json:
            asked = {"cursor": cursor, "_meta": params.get("_meta")}
            asked = {key: value for key, value in asked.items() if value is not None}
            return _wire(await call_next(replace(ctx, method="tools/list", params=asked)))

        args = unpacked(args or {}, (await relist(tools, fetch)).get(name))
        call = self._gate._checked(ToolCall(tools.server, name, args, principal=principal))
        earlier = None
        if params.get("requestState") is not None or params.get("inputResponses") is not None:
            case, flaw = desk.case(call, tools)
            earlier = None if flaw else self._rounds.take(case, params.get("requestState"))
        if earlier:
            passage = await desk.resume(earlier, case)
        else:
            passage = await desk.admit(call, tools, lambda: relist(tools, fetch))
        with desk.running(passage) as report:
            # A copy, so that the next round is recognised whatever the tool does to its arguments.
            judged = json_object(passage.case.call.args, "args")
            result = _wire(await call_next(replace(ctx, params={**params, "arguments": judged})))
            if result.get("resultType") == "input_required":
                self._rounds.expect(passage.case, result.get("requestState"), passage.id)
            report(result)
            return result


class _Rounds:
    """Allowed calls whose tool asked the client for input. Each may come back once without a new question."""

    def __init__(self) -> None:
        self._open: dict[str, tuple[str, float]] = {}  # by call id, oldest first

    def expect(self, case: Request, state: object, id: str) -> None:
        now = time.monotonic()
        self._open = {one: entry for one, entry in self._open.items() if entry[1] > now}
        self._open[id] = digest_of([case.key(), state]), now + QUESTION_SECONDS

    def take(self, case: Request, state: object) -> str | None:
        wanted, now = digest_of([case.key(), state]), time.monotonic()
        for id, (key, expires) in self._open.items():
            if key == wanted and expires > now:
                del self._open[id]
                return id
        return None


def _wire(result: HandlerResult) -> Json:
    if isinstance(result, BaseModel):
        return result.model_dump(mode="json", by_alias=True, exclude_none=True)
    return dict(result or {})
