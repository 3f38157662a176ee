"""Finding out which era a server speaks. The client's own era is tried first: it needs no bridge."""

from __future__ import annotations

import asyncio

from sayso.base.jsontext import Json
from sayso.base.wire import jsonrpc
from sayso.base.wire.jsonrpc import RpcError
from sayso.base.wire.revisions import (
    CAPABILITIES_KEY,
    CLIENT_KEY,
    LEGACY,
    MODERN,
    SERVER_KEY,
    VERSION_KEY,
    table,
)
from sayso.gateway.upstream.connection import ClientInfo, Connection, ServerError

_PROBE_SECONDS = 2.0  # some legacy servers never answer a method that they do not know


async def shake_hands(connection: Connection, client: ClientInfo, *, modern_first: bool) -> None:
    """Raises RpcError."""
    order = [_discover, _initialize] if modern_first else [_initialize, _discover]
    attempts = {order[0]: asyncio.create_task(order[0](connection, client))}
    try:
        await asyncio.wait(attempts.values(), timeout=_PROBE_SECONDS if modern_first else None)
        while True:
            # Both may succeed, and a server takes its era from the first that it saw.
            for step, task in attempts.items():
                if task.done() and not task.exception():
                    _accept(connection, task.result(), modern=step is _discover)
                    return
            if order[1] not in attempts and not connection.ended:
                attempts[order[1]] = asyncio.create_task(order[1](connection, client))
            if not (waiting := [task for task in attempts.values() if not task.done()]):
                error = attempts.get(_initialize, attempts[order[0]]).exception()
                if isinstance(error, ServerError):
                    raise error
                raise ServerError(connection.name, f"it refused the handshake: {error}")
            await asyncio.wait(waiting, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in attempts.values():
            if not task.cancel() and not task.cancelled():
                task.exception()


async def _discover(connection: Connection, client: ClientInfo) -> Json:
    meta = {VERSION_KEY: MODERN, CAPABILITIES_KEY: client.capabilities, CLIENT_KEY: client.info}
    result = await connection.call("server/discover", {"_meta": meta}, cancellable=False)
    versions = result.get("supportedVersions")
    if not (isinstance(versions, list) and MODERN in versions):
        raise RpcError(jsonrpc.UNSUPPORTED_VERSION, f"it does not speak {MODERN}")
    return result


async def _initialize(connection: Connection, client: ClientInfo) -> Json:
    version = client.version if client.version in LEGACY else LEGACY[0]
    params = {"protocolVersion": version, "capabilities": client.capabilities, "clientInfo": client.info}
    return await connection.call("initialize", params, cancellable=False)


def _accept(connection: Connection, result: Json, *, modern: bool) -> None:
    connection.modern = modern
    connection.version = MODERN if modern else str(result.get("protocolVersion"))
    of_one_era = ("protocolVersion", "supportedVersions", "resultType", "ttlMs", "cacheScope")
    connection.hello = {key: value for key, value in result.items() if key not in of_one_era}
    if modern and SERVER_KEY in table(result, "_meta"):
        connection.hello["serverInfo"] = result["_meta"].pop(SERVER_KEY)
        if not result["_meta"]:
            del connection.hello["_meta"]
    if not modern:
        connection.send(jsonrpc.notification("notifications/initialized"))
