"""One open link to a server, and the requests that are out on it."""

from __future__ import annotations

import asyncio
import itertools
from collections.abc import Callable, Mapping
from typing import Protocol

from msgspec import Struct, field

from sayso.base import jsontext
from sayso.base.errors import SaysoError
from sayso.base.jsontext import Json
from sayso.base.wire.jsonrpc import INTERNAL_ERROR, Message, RequestId, RpcError
from sayso.base.wire.revisions import (
    CAPABILITIES_KEY,
    CLIENT_KEY,
    LOG_LEVEL_KEY,
    MODERN,
    SAYSO,
    VERSION_KEY,
    table,
)
from sayso.gateway.upstream.idless import IdlessErrors
from sayso.gateway.upstream.pages import Pages
from sayso.net.transport import Transport
from sayso.state.config.limits import Limits
from sayso.state.config.parent_gateway import with_parent_env
from sayso.state.config.servers import ServerConfig
from sayso.state.config.sources import Options

_ERA_KEYS = (VERSION_KEY, CAPABILITIES_KEY, CLIENT_KEY, LOG_LEVEL_KEY)
_MOST_PAGES = 10_000


class ServerError(RpcError, SaysoError):
    """A server cannot be reached, or gave no usable answer."""

    def __init__(self, server: str, reason: str) -> None:
        super().__init__(INTERNAL_ERROR, f"sayso: server {server}: {reason}")
        self.reason = reason


class ClientInfo(Struct, gc=False):
    """What a server is told of the client."""

    version: str = MODERN
    capabilities: Json = {}
    info: Json = field(default_factory=SAYSO.copy)
    log_level: str | None = None
    modern: bool = True  # follows from the version

    def __post_init__(self) -> None:
        self.modern = self.version == MODERN


class Pending(Protocol):
    def resolve(self, response: Message) -> None: ...

    def fail(self, reason: str, unsent: bool) -> None: ...


class Connection:
    """It ends with its link. `on_message` gets the server's own requests and notifications."""

    def __init__(
        self,
        config: ServerConfig,
        limits: Limits,
        options: Options,
        on_message: Callable[[Connection, Message, Pending | None], None],
        on_closed: Callable[[Connection], None],
    ) -> None:
        self.name, self._on_message, self._on_closed = config.name, on_message, on_closed
        self.link: Transport
        if config.url:
            from sayso.net.remote.transport import remote_transport

            self.link = remote_transport(config, self, limits, options.home)
        else:
            from sayso.net.stdio.transport import StdioTransport

            self.link = StdioTransport(with_parent_env(config, options), self, limits, options.folder)
        self.pending: dict[RequestId, Pending] = {}
        self._idless = IdlessErrors(lambda: self.pending, self._refuse)
        self._last_id = 0
        self.new_id = itertools.count(1).__next__
        self.ended: str | None = None  # why
        self.drained = asyncio.Event()
        self.drained.set()
        self.is_congested = False  # the same as that event says, for the path of every call
        self.stalled = False  # it has taken too long to drain
        # Set by the handshake.
        self.modern = False
        self.version = ""
        self.hello: Json = {}

    def own_requests(self) -> set[RequestId]:
        return {id for id, pending in self.pending.items() if isinstance(pending, _Waiter)}

    def has_client_requests(self) -> bool:
        return any(not isinstance(pending, _Waiter) for pending in self.pending.values())

    def offers(self, capability: str, feature: str | None = None) -> bool:
        capabilities = table(self.hello, "capabilities")
        return bool(table(capabilities, capability).get(feature)) if feature else capability in capabilities

    def start(
        self,
        id: int,
        method: str,
        params: Json,
        pending: Pending,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        if self.ended:
            asyncio.get_running_loop().call_soon(pending.fail, self.ended, True)
            return
        self.pending[id], self._last_id = pending, id
        self.link.send({"jsonrpc": "2.0", "id": id, "method": method, "params": params}, headers)

    def cancel(self, id: int, reason: str | None = None) -> None:
        if self.pending.pop(id, None) and not self.ended:
            self._idless.notice_sent(self._last_id)
            self.link.abandon(id, reason)

    def send(self, message: Json) -> None:
        if not self.ended:
            self._idless.notice_sent(self._last_id)
            self.link.send(message)

    async def call(self, method: str, params: Json, *, cancellable: bool = True) -> Json:
        """A request of sayso's own. Raises RpcError."""
        id, waiter = self.new_id(), _Waiter(self.name)
        self.start(id, method, params, waiter)
        try:
            return await waiter.future
        finally:
            if cancellable:
                self.cancel(id)
            self.pending.pop(id, None)

    async def all_pages(self, method: str, key: str, client: ClientInfo) -> Json:
        """The first page, with the items of all."""
        pages = Pages(key)
        params: Json | None = {}
        for _ in range(_MOST_PAGES):
            if params is None:
                return pages.whole()
            try:
                page = await self.call(method, self.in_its_era(params, client))
            except RpcError as error:
                # An empty cursor is a cursor like any other, but some servers mean "no more" by it.
                if params.get("cursor") == "" and not isinstance(error, ServerError):
                    return pages.whole()
                raise
            if not isinstance(page.get(key), list):
                if params.get("cursor") == "":
                    return pages.whole()
                raise ServerError(self.name, f"its answer to {method} has no list of {key}")
            params = pages.add(page)
        raise ServerError(self.name, f"its {method} has no last page")

    def in_its_era(self, params: Json, client: ClientInfo) -> Json:
        """`params` with the `_meta` that this server's era needs, and without the other era's."""
        meta = table(params, "_meta")
        if self.modern:
            if VERSION_KEY in meta:
                return params
            added = {VERSION_KEY: MODERN, CAPABILITIES_KEY: client.capabilities, CLIENT_KEY: client.info}
            if not client.modern and self.offers("logging"):
                added[LOG_LEVEL_KEY] = client.log_level or "debug"  # a legacy client gets logs unasked
            # The legacy way to ask for a task means nothing to a modern server.
            return {**{key: params[key] for key in params if key != "task"}, "_meta": {**meta, **added}}
        if VERSION_KEY not in meta:
            return params
        rest = {key: value for key, value in meta.items() if key not in _ERA_KEYS}
        return {**params, "_meta": rest} if rest else {key: params[key] for key in params if key != "_meta"}

    async def close(self, reason: str = "sayso closed the connection") -> None:
        self._end(reason)
        await self.link.close()

    def _end(self, reason: str) -> None:
        self.ended = self.ended or reason
        self.congested(False)
        pending, self.pending = self.pending, {}
        for one in pending.values():
            one.fail(reason, False)

    # What the link tells us.

    def received(self, message: Message, parent: RequestId | None) -> None:
        if message.method is not None:
            self._on_message(self, message, None if parent is None else self.pending.get(parent))
        elif message.id is None:
            self._idless.take(message)
        elif pending := self.pending.pop(message.id, None) or self.pending.pop(_as_number(message.id), None):
            if self._idless.notices:
                self._idless.answered(message.id)
            pending.resolve(message)

    def failed(self, id: RequestId, reason: str, *, unsent: bool) -> None:
        if pending := self.pending.pop(id, None):
            pending.fail(reason, unsent)

    def closed(self, reason: str) -> None:
        self.ended = reason
        self._on_closed(self)
        self._end(reason)

    def congested(self, full: bool) -> None:
        self.is_congested = full and not self.ended
        if self.is_congested:
            self.drained.clear()
        else:
            self.stalled = False
            self.drained.set()

    def _refuse(self, id: RequestId, error: Message) -> None:
        if pending := self.pending.pop(id, None):
            pending.resolve(error)


def _as_number(id: RequestId) -> RequestId:
    """Some servers give a number back as text."""
    return int(id) if isinstance(id, str) and id.isdecimal() and len(id) < 20 else id


class _Waiter:
    def __init__(self, server: str) -> None:
        self._server = server
        self.future: asyncio.Future[Json] = asyncio.get_running_loop().create_future()

    def resolve(self, response: Message) -> None:
        if self.future.done():
            return
        if response.error is not None:
            self.future.set_exception(RpcError.from_peer(response.error))
            return
        try:
            result = jsontext.loads(response.result)
        except (ValueError, RecursionError):
            result = None
        if isinstance(result, dict):
            self.future.set_result(result)
        else:
            self.fail("its answer is not a JSON object", False)

    def fail(self, reason: str, unsent: bool) -> None:
        if not self.future.done():
            self.future.set_exception(ServerError(self._server, reason))
