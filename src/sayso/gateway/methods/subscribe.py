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


async def listen(exchange: ClientRequest) -> None:
    """A modern stream. It acknowledges what is honoured, and stays open until it is cancelled."""
    wanted, gateway = table(exchange.params, "notifications"), exchange.gateway
    early: list[tuple[str, Json]] | None = []  # nothing may come before the acknowledgement

    def send(method: str, params: Json) -> None:
        if early is not None:
            early.append((method, params))
        else:
            exchange.notify(
                method, {**params, "_meta": {**table(params, "_meta"), SUBSCRIPTION_KEY: exchange.id}}
            )

    async def offered(server: UpstreamPool) -> list[str]:
        upstream, connection = await server.ready(exchange.client, exchange.session.principal)
        await upstream.subscriptions.listening()
        return [kind for kind in LISTS if connection.offers(kind, "listChanged")]

    kinds = [kind for kind in LISTS if wanted.get(f"{kind}ListChanged") is True]
    listener = Listener(gateway.listeners, exchange.session, exchange.client, kinds, send)
    exchange.on_cancel = lambda _: listener.close()
    try:
        heard = [
            found if isinstance(found, list) else LISTS
            for found in (await from_each(exchange, offered)).values()
        ]
        agreed: Json = {
            f"{kind}ListChanged": True
            for kind in kinds
            if kind == "tools" or any(kind in one for one in heard)
        }
        for key, values in wanted.items():
            for value in values if isinstance(values, list) else ():
                with suppress(RpcError):
                    if isinstance(value, str) and (upstream := await _upstream_for(exchange, key, value)):
                        await listener.subscribe((key, value), upstream)
                        agreed.setdefault(key, []).append(value)
    except BaseException:
        listener.close()
        raise
    waiting, early = early or [], None
    for method, params in [("notifications/subscriptions/acknowledged", {"notifications": agreed}), *waiting]:
        send(method, params)


async def subscribe(exchange: ClientRequest) -> None:
    """Legacy `resources/subscribe` and `resources/unsubscribe`."""
    uri, session = exchange.params.get("uri"), exchange.session
    if not isinstance(uri, str):
        raise RpcError(INVALID_PARAMS, f"{exchange.method} needs a uri")
    listener = exchange.gateway.listener_of(session)
    if exchange.method == "resources/unsubscribe":
        listener.unsubscribe((RESOURCES, uri))
    elif upstream := await _upstream_for(exchange, RESOURCES, uri):
        await listener.subscribe((RESOURCES, uri), upstream)
    exchange.complete({})


async def set_level(exchange: ClientRequest) -> None:
    """Legacy `logging/setLevel`. A modern server is told the level with each request."""
    level = exchange.params.get("level")
    if level not in LEVELS:
        raise RpcError(INVALID_PARAMS, f"the level must be one of {', '.join(LEVELS)}")
    exchange.client.log_level = level

    async def tell(server: UpstreamPool) -> None:
        server.upstream(exchange.client, exchange.session.principal).log_level = level
        _, connection = await server.ready(exchange.client, exchange.session.principal)
        if connection.offers("logging") and not connection.modern:
            await connection.call(exchange.method, exchange.params)

    await from_each(exchange, tell)
    exchange.complete({})


async def _upstream_for(exchange: ClientRequest, key: str, value: str) -> Supervisor | None:
    if key != RESOURCES:
        return exchange.gateway.tasks_seen.upstream_of(exchange.session.principal, value)
    server = await resource_server(exchange, value)
    return (await server.ready(exchange.client, exchange.session.principal))[0]
