"""A client's messages: checked, told apart by era, and handed to the part that deals with each."""

from __future__ import annotations

from collections.abc import Callable, Coroutine, Mapping
from typing import Any

from sayso.base.jsontext import Json
from sayso.base.wire import jsonrpc
from sayso.base.wire.jsonrpc import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    INVALID_REQUEST,
    METHOD_NOT_FOUND,
    UNSUPPORTED_VERSION,
    Message,
    RpcError,
)
from sayso.base.wire.revisions import (
    CAPABILITIES_KEY,
    CLIENT_KEY,
    LOG_LEVEL_KEY,
    MODERN,
    SAYSO,
    VERSION_KEY,
    table,
)
from sayso.gateway.downstream.request import PARKED, ClientRequest, bad_state
from sayso.gateway.downstream.session import Send, Session
from sayso.gateway.gateway import Gateway
from sayso.gateway.methods import initialize, lists, passthrough, subscribe
from sayso.gateway.methods.calls import call_tool
from sayso.gateway.upstream.connection import ClientInfo

Handler = Callable[[ClientRequest], Coroutine[Any, Any, None] | None]


def _other_list(incoming: ClientRequest) -> Coroutine[Any, Any, None]:
    if incoming.method == "tasks/list" and incoming.session.principal:
        return lists.list_merged(incoming)  # which leaves out connections that callers share
    return passthrough.pass_on(incoming) if incoming.gateway.only else lists.list_merged(incoming)


_BOTH: dict[str, Handler] = {
    "tools/call": call_tool,
    "tools/list": lists.list_tools,
    "prompts/get": passthrough.get_prompt,
    "resources/read": passthrough.read_resource,
    "completion/complete": passthrough.complete,
    **dict.fromkeys(lists.LISTS, _other_list),
    **dict.fromkeys(("tasks/get", "tasks/result", "tasks/update", "tasks/cancel"), passthrough.about_task),
}
_LEGACY: dict[str, Handler] = {
    **_BOTH,
    "initialize": initialize.initialize,
    "ping": lambda incoming: incoming.complete({}),
    "logging/setLevel": subscribe.set_level,
    "resources/subscribe": subscribe.subscribe,
    "resources/unsubscribe": subscribe.subscribe,
}
_MODERN: dict[str, Handler] = {
    **_BOTH,
    "server/discover": initialize.discover,
    "subscriptions/listen": subscribe.listen,
}


def on_message(
    gateway: Gateway,
    session: Session,
    message: Message,
    send_back: Send,
    headers: Mapping[str, str] | None = None,
) -> None:
    """A request is always answered through `send_back`, unless it is cancelled."""
    if message.method is None:
        session.answered(message)
    elif message.id is None:
        _on_notification(gateway, session, message.method, message.params)
    else:
        params = message.params or {}
        try:
            plain = session.initialized and "_meta" not in params
            client = session.client if plain else _client_of(session, message.method, params)
            if message.id in session.open_requests:
                raise RpcError(INVALID_REQUEST, "a request with this id is still in flight")
            if gateway.in_flight >= (limit := gateway.limits.max_calls_in_flight):
                raise RpcError(
                    INTERNAL_ERROR,
                    f"sayso: too many requests are in flight (limits.maxCallsInFlight = {limit})",
                )
        except RpcError as error:
            send_back(jsonrpc.failure(message.id, error))
            return
        incoming = ClientRequest(
            gateway, session, message.id, message.method, params, client, send_back, headers
        )
        try:
            if message.method == "tools/call" and "requestState" not in params:
                call_tool(incoming)
            elif work := _handler(incoming)(incoming):
                incoming.run(work)
        except Exception as error:
            incoming.fail(error)


def _client_of(session: Session, method: str, params: Json) -> ClientInfo:
    meta = params.get("_meta")
    if not (isinstance(meta, dict) and VERSION_KEY in meta):
        if (
            not session.initialized
            and method != "initialize"
            and (session.spoke_modern or method == "server/discover")
        ):
            raise RpcError(INVALID_PARAMS, f'"_meta" must hold {VERSION_KEY}')
        return session.client
    version, capabilities = meta[VERSION_KEY], meta.get(CAPABILITIES_KEY)
    if isinstance(version, str) and version != MODERN:
        raise RpcError(
            UNSUPPORTED_VERSION, "Unsupported protocol version", {"supported": [MODERN], "requested": version}
        )
    if version != MODERN or not isinstance(capabilities, dict):
        raise RpcError(INVALID_PARAMS, f'"_meta" must hold {VERSION_KEY} and {CAPABILITIES_KEY}')
    session.spoke_modern = True
    return ClientInfo(MODERN, capabilities, table(meta, CLIENT_KEY) or SAYSO, meta.get(LOG_LEVEL_KEY))


def _handler(incoming: ClientRequest) -> Handler:
    state = incoming.params.get("requestState")
    if isinstance(state, str) and state.startswith(PARKED):
        parked = incoming.gateway.parked.get(state)
        if not isinstance(parked, ClientRequest) or parked.binding() != incoming.binding():
            raise bad_state()
        return parked.unpark
    if handler := (_MODERN if incoming.client.modern else _LEGACY).get(incoming.method):
        return handler
    if incoming.method in _LEGACY or incoming.method in _MODERN:
        raise RpcError(METHOD_NOT_FOUND, f"{incoming.method} is not part of this revision of MCP")
    return passthrough.unknown_method


def _on_notification(gateway: Gateway, session: Session, method: str, params: Json | None) -> None:
    fields = params or {}
    if method == "notifications/initialized":
        session.start_listening()
    elif method == "notifications/cancelled":
        id, reason = fields.get("requestId"), fields.get("reason")
        if isinstance(id, int | str) and (incoming := session.open_requests.get(id)):
            incoming.cancel(reason if isinstance(reason, str) else None)
    elif method.startswith("notifications/"):  # anything else is a request without an id, and is dropped
        for server in gateway.servers.values():
            upstream = server.running(session.client, session.principal)
            if upstream and upstream.connection and not upstream.connection.modern:
                tools = upstream.listing.tools if upstream.listing else ()
                if not passthrough.names_a_tool(method, params, tools):
                    upstream.connection.send(jsonrpc.notification(method, params))
