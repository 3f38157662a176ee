"""A client inside the gateway's own process. Its calls take the same way as any other client's."""

from __future__ import annotations

import asyncio
import itertools
from collections.abc import Callable

from msgspec import Raw

from sayso.base.jsontext import Json, loads
from sayso.base.wire.results import tool_error
from sayso.gate.record import Outcome
from sayso.gateway.downstream.request import ClientRequest
from sayso.gateway.downstream.session import Session
from sayso.gateway.gateway import Gateway
from sayso.gateway.methods.calls import call_tool
from sayso.gateway.upstream.connection import ClientInfo

CLIENT = ClientInfo()  # with no capabilities: no person is here to fill in a server's form
_MOST_ROUNDS = 100
_ids = itertools.count(1)


async def call_locally(
    gateway: Gateway, session: Session, name: str, args: Json, progress: Callable[[str], None]
) -> tuple[Outcome, Json]:
    """What the gate said, and a tools/call result."""
    params: Json = {"name": name, "arguments": args, "_meta": {"progressToken": f"local-{next(_ids)}"}}
    for number in range(_MOST_ROUNDS):
        outcome, result = await _one_round(gateway, session, params, progress)
        if result.get("resultType") != "input_required":
            return outcome, result
        if result.get("inputRequests"):
            break
        params = {**params, "requestState": result["requestState"]}
        await asyncio.sleep(min(0.05 * number, 1))
    return "allowed", tool_error(f"{name} wants more input, which a sub-agent cannot give.")


async def _one_round(
    gateway: Gateway, session: Session, params: Json, progress: Callable[[str], None]
) -> tuple[Outcome, Json]:
    answer: asyncio.Future[Json] = asyncio.get_running_loop().create_future()

    def receive(message: Json) -> None:
        if "method" not in message:
            answer.set_result(message)
        elif incoming.holding:
            progress(message["params"]["message"])

    incoming = ClientRequest(gateway, session, next(_ids), "tools/call", params, CLIENT, receive)
    try:
        call_tool(incoming)
        message = await asyncio.shield(answer)
    finally:
        incoming.cancel("the caller has gone")
    outcome = incoming.record.outcome if incoming.record else "denied"
    if "error" in message:
        return outcome, tool_error(message["error"]["message"])
    result = loads(message["result"]) if isinstance(message["result"], Raw) else message["result"]
    return outcome, result if isinstance(result, dict) else tool_error(
        "The server's answer is no JSON object."
    )
