"""Starting a server only to see what it is. No tool is run."""

from __future__ import annotations

import asyncio
import time

from msgspec import Struct, structs

from sayso.base.errors import SaysoError
from sayso.base.jsontext import Json
from sayso.base.wire import jsonrpc
from sayso.base.wire.jsonrpc import Message, RpcError
from sayso.gate.definitions import ToolList
from sayso.gateway.upstream.connection import ClientInfo, Connection, Pending
from sayso.gateway.upstream.supervisor import Supervisor
from sayso.state.config.limits import Limits
from sayso.state.config.servers import ServerConfig
from sayso.state.config.sources import Options


class Probe(Struct):
    modern: bool
    version: str
    hello: Json  # capabilities, serverInfo and instructions
    tools: list[Json]
    listing: ToolList
    seconds: float


class _Alone:
    """Stands in for a client that can do nothing."""

    def on_message(
        self, upstream: Supervisor, connection: Connection, message: Message, parent: Pending | None
    ) -> None:
        if message.id is not None and message.method == "ping":
            connection.send(jsonrpc.response(message.id, {}))
        elif message.id is not None:
            connection.send(jsonrpc.failure(message.id, RpcError(jsonrpc.METHOD_NOT_FOUND, "not supported")))

    def on_tools(self, upstream: Supervisor, listing: ToolList, unannounced: bool) -> None:
        pass

    def on_trouble(self, upstream: Supervisor, reason: str) -> None:
        pass  # the caller gets it as an error


async def probe(config: ServerConfig, options: Options, timeout: float = 60, *, quiet: bool = False) -> Probe:
    """Raises SaysoError, with the server's name and the cause. `quiet` keeps back the server's stderr."""
    config = structs.replace(config, quiet=quiet)
    timeout = max(timeout, config.start_timeout or 0)
    upstream, started = Supervisor(config, Limits(), options, _Alone()), time.monotonic()
    try:
        async with asyncio.timeout(timeout):
            connection = await upstream.ready(ClientInfo())
            listing = await upstream.tools(ClientInfo())
        seconds, tools = time.monotonic() - started, upstream.tools_page["tools"]
        return Probe(connection.modern, connection.version, connection.hello, tools, listing, seconds)
    except TimeoutError:
        raise SaysoError(f"server {config.name}: no answer within {timeout:g} s") from None
    except RpcError as error:
        raise SaysoError(f"server {config.name}: {getattr(error, 'reason', error.message)}") from None
    finally:
        await upstream.close()
