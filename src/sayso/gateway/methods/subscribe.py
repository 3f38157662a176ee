"""The requests with which clients subscribe, in either era."""

from __future__ import annotations

from contextlib import suppress

from sayso.base.jsontext import Json
from sayso.base.wire.jsonrpc import INVALID_PARAMS, RpcError
from sayso.base.wire.revisions import SUBSCRIPTION_KEY, table
from sayso.gateway.downstream.request import LEVELS, ClientRequest
from sayso.gateway.downstream.subscriptions import Listener
from sayso.gateway.methods.lists import from_each
from sayso.gateway.methods.passthrough import resource_server
from sayso.gateway.upstream.pool import UpstreamPool
from sayso.gateway.upstream.subscriptions import LISTS, RESOURCES
from sayso.gateway.upstream.supervisor import Supervisor


async def listen(incoming: ClientRequest) -> None:
    """A modern stream. It acknowledges what is honoured, and stays open until it is cancelled."""
    wanted, gateway = table(incoming.params, "notifications"), incoming.gateway
    early: list[tuple[str, Json]] | None = []  # nothing may come before the acknowledgement

    def send(method: str, params: Json) -> None:
        if early is not None:
            early.append((method, params))
        else:
            incoming.notify(
                method, {**params, "_meta": {**table(params, "_meta"), SUBSCRIPTION_KEY: incoming.id}}
            )

    async def offered(server: UpstreamPool) -> list[str]:
        upstream, connection = await server.ready(incoming.client, incoming.session.principal)
        await upstream.subscriptions.listening()
        return [kind for kind in LISTS if connection.offers(kind, "listChanged")]

    kinds = [kind for kind in LISTS if wanted.get(f"{kind}ListChanged") is True]
    listener = Listener(gateway.listeners, incoming.session, incoming.client, kinds, send)
    incoming.on_cancel = lambda _: listener.close()
    try:
        heard = [
            found if isinstance(found, list) else LISTS
            for found in (await from_each(incoming, offered)).values()
        ]
        agreed: Json = {
            f"{kind}ListChanged": True
            for kind in kinds
            if kind == "tools" or any(kind in one for one in heard)
        }
        for key, values in wanted.items():
            for value in values if isinstance(values, list) else ():
                with suppress(RpcError):
                    if isinstance(value, str) and (upstream := await _upstream_for(incoming, key, value)):
                        await listener.subscribe((key, value), upstream)
                        agreed.setdefault(key, []).append(value)
    except BaseException:
        listener.close()
        raise
    waiting, early = early or [], None
    for method, params in [("notifications/subscriptions/acknowledged", {"notifications": agreed}), *waiting]:
        send(method, params)


async def subscribe(incoming: ClientRequest) -> None:
    """Legacy `resources/subscribe` and `resources/unsubscribe`."""
    uri, session = incoming.params.get("uri"), incoming.session
    if not isinstance(uri, str):
        raise RpcError(INVALID_PARAMS, f"{incoming.method} needs a uri")
    listener = incoming.gateway.listener_of(session)
    if incoming.method == "resources/unsubscribe":
        listener.unsubscribe((RESOURCES, uri))
    elif upstream := await _upstream_for(incoming, RESOURCES, uri):
        await listener.subscribe((RESOURCES, uri), upstream)
    incoming.complete({})


async def set_level(incoming: ClientRequest) -> None:
    """Legacy `logging/setLevel`. A modern server is told the level with each request."""
    level = incoming.params.get("level")
    if level not in LEVELS:
        raise RpcError(INVALID_PARAMS, f"the level must be one of {', '.join(LEVELS)}")
    incoming.client.log_level = level

    async def tell(server: UpstreamPool) -> None:
        server.upstream(incoming.client, incoming.session.principal).log_level = level
        _, connection = await server.ready(incoming.client, incoming.session.principal)
        if connection.offers("logging") and not connection.modern:
            await connection.call(incoming.method, incoming.params)

    await from_each(incoming, tell)
    incoming.complete({})


async def _upstream_for(incoming: ClientRequest, key: str, value: str) -> Supervisor | None:
    if key != RESOURCES:
        return incoming.gateway.tasks_seen.upstream_of(incoming.session.principal, value)
    server = await resource_server(incoming, value)
    return (await server.ready(incoming.client, incoming.session.principal))[0]
