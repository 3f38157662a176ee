"""A server that is kept running: started, restarted with back-off, and its tools kept current."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Coroutine, Mapping
from functools import partial
from typing import Any, Protocol, TypeVar

from sayso.base import log
from sayso.base.jsontext import Json, dumps
from sayso.base.wire.headers import annotation_problem
from sayso.base.wire.jsonrpc import METHOD_NOT_FOUND, Message, RequestId, RpcError
from sayso.gate.definitions import ToolList
from sayso.gateway.upstream.connection import ClientInfo, Connection, Pending, ServerError
from sayso.gateway.upstream.initialize import shake_hands
from sayso.gateway.upstream.subscriptions import Subscriptions
from sayso.net.transport import TransportError
from sayso.state.config.limits import Limits
from sayso.state.config.servers import ServerConfig
from sayso.state.config.sources import Options

T = TypeVar("T")
_LIST_SECONDS = 60.0
_FRESH_SECONDS = 30.0
_SILENT_FRESH_SECONDS = 1.0  # for a local server that does not say when its tools change
_STEADY_SECONDS = 10.0
_EAGER_RESTARTS = 5


class Owner(Protocol):
    def on_message(
        self, upstream: Supervisor, connection: Connection, message: Message, parent: Pending | None
    ) -> None: ...

    def on_tools(self, upstream: Supervisor, listing: ToolList, unannounced: bool) -> None:
        """A listing that differs from the one before. `unannounced`: the server did not say so itself."""

    def on_trouble(self, upstream: Supervisor, reason: str) -> None:
        """It would not start, or it died."""


class Supervisor:
    def __init__(self, config: ServerConfig, limits: Limits, options: Options, owner: Owner) -> None:
        self.config, self._limits, self._options, self._owner = config, limits, options, owner
        self.identity = config.identity(options.folder)
        self.known_server = config.recognized(options.folder)
        self._folders = config.local_folders(options.folder)
        self.client = ClientInfo()  # as told in the handshake
        self.connection: Connection | None = None  # once the handshake is done
        self.listing: ToolList | None = None
        self.tools_page: Json = {}  # the whole answer to tools/list
        self.fresh_until = 0.0
        self.started = self.used = time.monotonic()
        self.subscriptions = Subscriptions(self.tools_changed)
        self.log_level: str | None = None
        self.key: str | None = None  # the caller that it is for, where each has its own
        self.routes: dict[str, Any] = {}  # the relay's cache, emptied whenever it may be out of date
        self.progress: dict[Any, Any] = {}  # token → request
        self.asking: dict[RequestId, asyncio.Task[None]] = {}  # the server's requests to a client
        self.deferred: dict[RequestId, Message] = {}  # those that wait for a call to ride on
        self._opened: Connection | None = None
        self._connecting: asyncio.Task[Connection] | None = None
        self._fetching: asyncio.Task[ToolList] | None = None
        self._tasks: set[asyncio.Task[Any]] = set()
        self._changes = self._failures = 0
        self._retry_at, self._trouble = 0.0, ""
        self._announced = self._legacy_only = self._paused = self._closed = False

    def launch(self) -> None:
        """Start the process now. The handshake waits until a client says who it is."""
        if self.config.command:
            self.spawn(self._open())

    async def ready(self, client: ClientInfo) -> Connection:
        """Raises RpcError."""
        if self.connection:
            return self.connection
        if not self._connecting:
            if self._closed or self._retry_at - time.monotonic() > 2:
                raise ServerError(self.config.name, self._trouble or "it was shut down")
            self.client = client
            self._connecting = self.spawn(self._connect())
        return await self._join(self._connecting)

    async def tools(self, client: ClientInfo, *, anew: bool = False) -> ToolList:
        """The live definitions. Raises RpcError."""
        if self.listing and not anew and time.monotonic() < self.fresh_until:
            return self.listing
        self._fetching = self._fetching or self.spawn(self._fetch(client))
        return await self._join(self._fetching)

    @property
    def idle(self) -> bool:
        busy = (
            self._connecting or self.subscriptions.listeners or (self.connection and self.connection.pending)
        )
        return not busy and time.monotonic() - self.used > 1

    @property
    def starting(self) -> bool:
        """Whether its first handshake or its first list of tools is under way."""
        return self.listing is None and not self._failures and bool(self._connecting or self._fetching)

    @property
    def busy(self) -> bool:
        """Whether it is working on a client's request. Some servers answer nothing else meanwhile."""
        return self.connection is not None and self.connection.has_client_requests()

    def tools_changed(self, *, announced: bool = False) -> None:
        self._announced |= announced
        self._changes += 1
        self.fresh_until = 0.0

    def reconfigure(self, config: ServerConfig) -> None:
        """New trust or overrides, for the same connection."""
        self.config, self.routes = config, {}
        if old := self.listing:
            self.listing = self._listing_of(old.tools)
            self.listing.loosened = old.loosened

    def pause(self, paused: bool) -> None:
        self._paused = paused
        if self._opened:
            self._opened.link.pause(paused)

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        """A task that ends when the upstream is closed."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._reap)
        return task

    async def close(self) -> None:
        self._closed, self.connection, self.fresh_until = True, None, 0.0
        self.subscriptions.detach()
        tasks = list(self._tasks)
        for task in tasks:
            task.cancel()
        await asyncio.gather(
            *tasks, *([self._opened.close()] if self._opened else []), return_exceptions=True
        )

    async def _join(self, task: asyncio.Task[T]) -> T:
        """Wait for work that others share, so that one caller's cancellation leaves it running."""
        await asyncio.wait([task])
        if task.cancelled():
            raise ServerError(self.config.name, "it was shut down")
        return task.result()

    def _reap(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()) and not isinstance(error, RpcError):
            log.bug(f"the connection to {self.config.name}", error)

    async def _open(self) -> Connection:
        if self._opened and not self._opened.ended:
            return self._opened
        self.started = time.monotonic()
        on_message = partial(self._owner.on_message, self)
        connection = Connection(self.config, self._limits, self._options, on_message, self._on_closed)
        try:
            await connection.link.open()
        except TransportError as problem:
            raise ServerError(self.config.name, str(problem)) from None
        connection.link.pause(self._paused)
        self._opened = connection
        return connection

    async def _connect(self) -> Connection:
        seconds = self.config.start_timeout or self._limits.start_timeout
        try:
            await asyncio.sleep(max(self._retry_at - time.monotonic(), 0))
            async with asyncio.timeout(seconds):
                connection = await self._greet()
        except (RpcError, TimeoutError) as error:
            reason = getattr(error, "reason", str(error)) or (
                f"it did not start within {seconds:g} s. If it needs longer, raise --start-timeout, "
                "or startTimeout under [limits] in config.toml"
            )
            if self._opened:
                self.spawn(self._opened.close(reason))
                self._opened = None
            self._back_off(reason)
            raise ServerError(self.config.name, reason) from None
        finally:
            self._connecting = None
        self.connection, self._trouble = connection, ""
        self.subscriptions.attach(connection, self.client)
        if self.log_level and not connection.modern and connection.offers("logging"):
            self.spawn(connection.call("logging/setLevel", {"level": self.log_level}))
        if self.listing:
            self.spawn(self.tools(self.client))  # it may have come back with other tools
        return connection

    async def _greet(self) -> Connection:
        connection, probing = await self._open(), self.client.modern and not self._legacy_only
        try:
            await shake_hands(connection, self.client, modern_first=probing)
        except ServerError:
            if not (probing and connection.ended):
                raise
            # Some legacy servers exit on any first message but `initialize`.
            connection = await self._open()
            await shake_hands(connection, self.client, modern_first=False)
            self._legacy_only = True
        if connection.ended:
            raise ServerError(self.config.name, connection.ended)
        return connection

    def _on_closed(self, connection: Connection) -> None:
        self.spawn(connection.link.close())
        if connection is not self.connection:
            return
        self.connection = None
        self.tools_changed()
        self.subscriptions.detach()
        self.deferred.clear()
        for task in self.asking.values():
            task.cancel()
        if time.monotonic() - self.started > _STEADY_SECONDS:
            self._failures = 0
        self._back_off(connection.ended or "")

    def _back_off(self, reason: str) -> None:
        if reason != self._trouble:
            self._owner.on_trouble(self, reason)
        delay = min(0.1 * 2 ** min(self._failures, 10), 2.0 if self.config.url else 30.0)
        self._failures, self._trouble, self._retry_at = self._failures + 1, reason, time.monotonic() + delay
        # After a few tries it is started only when something needs it.
        if self._failures <= _EAGER_RESTARTS:
            self.spawn(self._restart(delay))

    async def _restart(self, delay: float) -> None:
        await asyncio.sleep(delay)
        await self.tools(self.client)

    async def _fetch(self, client: ClientInfo) -> ToolList:
        try:
            for tries_left in (2, 1, 0):
                connection = await self.ready(client)
                changes = self._changes
                try:
                    page = await self._list(connection, client)
                except ServerError:
                    if connection.ended and tries_left == 2:
                        continue  # listing is safe to repeat
                    raise
                listing = self._adopt(page)
                if changes == self._changes:
                    silent = self.config.command and not connection.offers("tools", "listChanged")
                    self.fresh_until = time.monotonic() + (
                        _SILENT_FRESH_SECONDS if silent else _FRESH_SECONDS
                    )
                    break
            return listing
        finally:
            self._fetching = None

    async def _list(self, connection: Connection, client: ClientInfo) -> Json:
        try:
            page = await self._unless_silent(connection.all_pages("tools/list", "tools", client))
        except RpcError as error:
            if error.code != METHOD_NOT_FOUND and (
                connection.offers("tools") or isinstance(error, ServerError)
            ):
                raise
            return {"tools": []}
        mirrored = connection.modern and self.config.url
        usable = [tool for tool in page["tools"] if isinstance(tool.get("name"), str)]
        for tool in usable if mirrored else ():
            if problem := annotation_problem(tool):
                log.warn(f"server {self.config.name}: leaving out the tool {tool['name']}: {problem}")
                usable = [other for other in usable if other is not tool]
        return {**page, "tools": usable}

    async def _unless_silent(self, listing: Coroutine[Any, Any, Json]) -> Json:
        """Time spent on a client's request does not count: the server is busy then, and not dead."""
        # Some servers answer the handshake at once, and finish starting before their first list.
        allowed = self.config.start_timeout or self._limits.start_timeout
        seconds = left = allowed if self.listing is None else min(allowed, _LIST_SECONDS)
        task = asyncio.create_task(listing)
        try:
            while left > 0:
                was_busy, step = self.busy, min(left, 1)
                if (await asyncio.wait([task], timeout=step))[0]:
                    return task.result()
                left = seconds if was_busy else left - step
        finally:
            task.cancel()
        raise ServerError(self.config.name, f"it did not list its tools within {seconds:g} s")

    def _adopt(self, page: Json) -> ToolList:
        announced, self._announced = self._announced, False
        # Compared as JSON, because Python takes true for 1 and a hint does not.
        if self.listing and dumps(page["tools"]) == dumps(self.tools_page["tools"]):
            self.tools_page = page
            return self.listing
        tools: dict[str, Json] = {}
        for tool in page["tools"]:
            # Of two tools with one name, nobody knows which will run, so neither's hints count.
            twin = tools.get(tool["name"], tool)
            tools[tool["name"]] = tool if twin == tool else {**tool, "annotations": {}, "twin": twin}
        listing = self._listing_of(tools)
        unannounced = self.listing is not None and not announced
        self.listing, self.tools_page, self.routes = listing, page, {}
        self._owner.on_tools(self, listing, unannounced)
        return listing

    def _listing_of(self, tools: Mapping[str, Json]) -> ToolList:
        config = self.config
        described = config.name, self.identity, tools, config.annotations, self.known_server
        return ToolList(*described, folders=self._folders)
