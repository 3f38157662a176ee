"""What a server sends of its own accord, and finding the client that it is for."""

from __future__ import annotations

import asyncio
from functools import partial

from sayso.base.jsontext import Json
from sayso.base.wire import jsonrpc
from sayso.base.wire.jsonrpc import INTERNAL_ERROR, Message, RequestId, RpcError
from sayso.gateway.downstream.request import ClientRequest, wants_log
from sayso.gateway.downstream.session import Session
from sayso.gateway.gateway import Gateway
from sayso.gateway.marks import with_marks
from sayso.gateway.methods.forward import UpstreamRequest
from sayso.gateway.methods.server_requests import relay_request
from sayso.gateway.upstream.connection import Connection, Pending
from sayso.gateway.upstream.subscriptions import LISTS, Stream
from sayso.gateway.upstream.supervisor import Supervisor

_CHANGES = {f"notifications/{kind}/list_changed": kind for kind in LISTS}
_MOST_REQUESTS = 1000


def on_message(
    gateway: Gateway, upstream: Supervisor, connection: Connection, message: Message, parent: Pending | None
) -> None:
    assert message.method is not None
    if message.id is None:
        _on_notification(gateway, upstream, connection, message.method, message.params, parent)
    else:
        _on_request(gateway, upstream, connection, message, parent)


def _on_request(
    gateway: Gateway, upstream: Supervisor, connection: Connection, request: Message, parent: Pending | None
) -> None:
    id, method = request.id, request.method
    assert id is not None
    if method == "ping":
        connection.send(jsonrpc.response(id, {}))
        return
    if len(upstream.asking) + len(upstream.deferred) >= _MOST_REQUESTS or id in upstream.asking:
        connection.send(jsonrpc.failure(id, RpcError(INTERNAL_ERROR, "sayso: too many open requests")))
        return
    open_requests = _parents(gateway, upstream, connection, parent)
    sessions = [] if open_requests else _sessions(gateway, upstream)
    incoming = next((one for one in reversed(open_requests) if one.can_ask), None)
    if incoming and _one_client(open_requests):
        work = relay_request(connection, request, incoming.client, incoming.ask)
    elif len(sessions) == 1:
        work = relay_request(
            connection, request, sessions[0].client, partial(sessions[0].request, send_back=sessions[0].send)
        )
    elif method == "roots/list" and not gateway.shared and "roots" in upstream.client.capabilities:
        upstream.deferred[id] = request
        upstream.spawn(_refuse_if_blocking(upstream, connection, id))
        return
    else:
        refusal = RpcError(INTERNAL_ERROR, "sayso cannot tell which client this request is for")
        connection.send(jsonrpc.failure(id, refusal))
        return
    task = upstream.asking[id] = upstream.spawn(work)
    task.add_done_callback(lambda _: upstream.asking.pop(id, None))


def _on_notification(
    gateway: Gateway,
    upstream: Supervisor,
    connection: Connection,
    method: str,
    params: Json | None,
    parent: Pending | None,
) -> None:
    fields = params or {}
    stream = upstream.subscriptions.stream_of(connection, params) or (
        parent if isinstance(parent, Stream) else None
    )
    if method == "notifications/progress":
        token = fields.get("progressToken")
        if isinstance(token, str | int | float) and (incoming := upstream.progress.get(token)):
            incoming.progress(fields)
    elif method in _CHANGES:
        if _CHANGES[method] == "tools":
            upstream.tools_changed(announced=True)
        gateway.announce(_CHANGES[method], upstream, params)
    elif method == "notifications/cancelled":
        _withdraw(upstream, connection, fields.get("requestId"))
    elif method == "notifications/subscriptions/acknowledged":
        if stream:
            stream.answered.set()
    elif stream or method == "notifications/resources/updated":
        listeners = upstream.subscriptions.audience(stream, fields.get("uri"))
        for listener in listeners or (
            [] if stream else [gateway.session_listeners.get(one) for one in _sessions(gateway, upstream)]
        ):
            if listener:
                listener.deliver(method, with_marks(connection.name, fields))
    elif (open_requests := _parents(gateway, upstream, connection, parent)) and _one_client(open_requests):
        # A modern client's level is per request, so any that asked for logs will do.
        next((one for one in open_requests if one.client.log_level), open_requests[-1]).notify(method, params)
    else:
        for session in _sessions(gateway, upstream):
            if method != "notifications/message" or wants_log(session.client, params):
                session.send(jsonrpc.notification(method, params))


async def _refuse_if_blocking(upstream: Supervisor, connection: Connection, id: RequestId) -> None:
    """A server may want its roots before it lists its tools, and no call can come until it has."""
    while id in upstream.deferred:
        waiting = connection.own_requests()
        await asyncio.sleep(1)
        if waiting & connection.own_requests() and id in upstream.deferred:
            del upstream.deferred[id]
            connection.send(
                jsonrpc.failure(id, RpcError(INTERNAL_ERROR, "roots can be had only within a call"))
            )


def _withdraw(upstream: Supervisor, connection: Connection, id: object) -> None:
    if not isinstance(id, int | str):
        return
    if connection.modern and isinstance(connection.pending.get(id), Stream):
        connection.failed(id, "it ended the stream", unsent=False)
    elif task := upstream.asking.get(id):
        task.cancel()
    upstream.deferred.pop(id, None)


def _parents(
    gateway: Gateway, upstream: Supervisor, connection: Connection, parent: Pending | None
) -> list[ClientRequest]:
    """The requests that a message may belong to."""
    if parent is not None:
        return [parent.incoming] if isinstance(parent, UpstreamRequest) else []
    open_requests = [one.incoming for one in connection.pending.values() if isinstance(one, UpstreamRequest)]
    # On a connection that named callers share, it may even belong to a call that has ended.
    return [] if upstream.key is None and gateway.shared and gateway.has_named_callers else open_requests


def _one_client(open_requests: list[ClientRequest]) -> bool:
    return len({one.caller.session or one.caller.id for one in open_requests}) == 1


def _sessions(gateway: Gateway, upstream: Supervisor) -> list[Session]:
    """The legacy sessions to which this connection belongs."""
    if gateway.shared and upstream.key is None:
        return []
    legacy = (one.session for one in gateway.listeners if not one.client.modern)
    return [session for session in legacy if not gateway.shared or (session.principal or "") == upstream.key]
