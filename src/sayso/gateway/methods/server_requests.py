"""A server's own elicitation, sampling and roots requests, on their way to a client."""

from __future__ import annotations

import os
from typing import Any

from sayso.base.jsontext import Json
from sayso.base.wire import jsonrpc
from sayso.base.wire.jsonrpc import INTERNAL_ERROR, METHOD_NOT_FOUND, Message, RpcError
from sayso.gateway.downstream.request import ClientRequest
from sayso.gateway.marks import marked_params
from sayso.gateway.upstream.connection import ClientInfo, Connection
from sayso.gateway.upstream.supervisor import Supervisor
from sayso.inbox import elicitation

_NEEDS = {elicitation.METHOD: "elicitation", "sampling/createMessage": "sampling", "roots/list": "roots"}


def check_supported(client: ClientInfo, method: str) -> None:
    """A legacy client refuses an unknown request itself. A modern one may be sent only the three."""
    needed = _NEEDS.get(method)
    if needed not in client.capabilities and (needed or client.modern):
        raise RpcError(METHOD_NOT_FOUND, f"the client does not support {method}")


async def ask_legacy(incoming: ClientRequest, requests: Json) -> Json:
    """The answers of a legacy client to a modern server's `inputRequests`."""
    answers = {}
    for key, request in requests.items():
        method, params = (
            (request.get("method"), request.get("params")) if isinstance(request, dict) else (None, None)
        )
        try:
            if not (isinstance(method, str) and method in _NEEDS):
                raise RpcError(INTERNAL_ERROR, "it is of no known kind")
            check_supported(incoming.client, method)
            if isinstance(params, dict) and params.get("mode") == "url":
                params = {"elicitationId": os.urandom(8).hex(), **params}  # the legacy era requires one
            answers[key] = await incoming.ask(method, params)
        except RpcError as error:
            raise RpcError(INTERNAL_ERROR, f"sayso: the server's request for input failed: {error}") from None
    return answers


async def relay_request(connection: Connection, request: Message, client: ClientInfo, ask: Any) -> None:
    """Put a legacy server's request through `ask`, and answer the server whatever comes of it."""
    assert request.id is not None and request.method
    try:
        check_supported(client, request.method)
        result = await ask(request.method, marked_params(connection.name, request.method, request.params))
        connection.send(jsonrpc.response(request.id, result))
    except RpcError as error:
        connection.send(jsonrpc.failure(request.id, error))


async def ask_deferred(upstream: Supervisor, connection: Connection, incoming: ClientRequest) -> None:
    """A modern client can be asked for its roots only within a call, so that is done before the first."""
    while upstream.deferred and incoming.can_ask:
        await relay_request(connection, upstream.deferred.popitem()[1], incoming.client, incoming.ask)
