"""What sayso subscribes to at one server: its list changes, and whatever its listeners name."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Protocol

from sayso.base.jsontext import Json
from sayso.base.wire.jsonrpc import Message, RpcError
from sayso.base.wire.revisions import SUBSCRIPTION_KEY, table
from sayso.gateway.upstream.connection import ClientInfo, Connection

LISTS = ("tools", "prompts", "resources")
RESOURCES = "resourceSubscriptions"
Topic = tuple[str, str]  # a list in the modern filter, and one of its values
_ACK_SECONDS = 2.0


class Subscriber(Protocol):
    def deliver(self, method: str, params: Json | None) -> None: ...


class Stream:
    """A modern `subscriptions/listen`, opened again if the server drops it."""

    def __init__(
        self, connection: Connection, client: ClientInfo, wanted: Json, on_gap: Callable[[], None]
    ) -> None:
        self._connection, self._on_gap = connection, on_gap
        self._params = connection.in_its_era({"notifications": wanted}, client)
        self.topic: Topic | None = None
        self.answered = asyncio.Event()
        self.error: RpcError | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._open()

    def resolve(self, response: Message) -> None:
        if response.error is None:
            self.fail("it ended the stream", False)
        else:
            self.error = RpcError.from_peer(response.error)
            self.answered.set()

    def fail(self, reason: str, unsent: bool) -> None:
        self.answered.set()
        self._on_gap()
        if not self._connection.ended:
            self._timer = asyncio.get_running_loop().call_later(1, self._open)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._connection.cancel(self._id)

    async def settled(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self.answered.wait(), _ACK_SECONDS)

    def _open(self) -> None:
        self._id = self._connection.new_id()
        self._connection.start(self._id, "subscriptions/listen", self._params, self)


class Subscriptions:
    """It outlives connections, and subscribes again on each new one."""

    def __init__(self, on_gap: Callable[[], None]) -> None:
        self._on_gap = on_gap  # a change may have gone unheard
        self._link: tuple[Connection, ClientInfo] | None = None
        self.listeners: dict[Topic, set[Subscriber]] = {}
        self._streams: dict[Topic | None, Stream] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def attach(self, connection: Connection, client: ClientInfo) -> None:
        self._link = connection, client
        wanted = {f"{kind}ListChanged": True for kind in LISTS if connection.offers(kind, "listChanged")}
        if connection.modern and wanted:
            self._streams[None] = Stream(connection, client, wanted, self._on_gap)
        for topic in self.listeners:
            self._in_background(self._subscribe(topic))

    def detach(self) -> None:
        for stream in self._streams.values():
            stream.close()
        self._link, self._streams = None, {}

    async def listening(self) -> None:
        """Returns once list changes are being heard."""
        if stream := self._streams.get(None):
            await stream.settled()

    async def add(self, topic: Topic, listener: Subscriber) -> None:
        """Raises RpcError if the server refuses."""
        first = topic not in self.listeners
        self.listeners.setdefault(topic, set()).add(listener)
        try:
            if first:
                await self._subscribe(topic)
        except BaseException:
            self.remove(topic, listener)
            raise

    def remove(self, topic: Topic, listener: Subscriber) -> None:
        if listener not in self.listeners.get(topic, ()):
            return
        self.listeners[topic].remove(listener)
        if self.listeners[topic]:
            return
        del self.listeners[topic]
        if stream := self._streams.pop(topic, None):
            stream.close()
        elif self._link and topic[0] == RESOURCES:
            self._in_background(self._link[0].call("resources/unsubscribe", {"uri": topic[1]}))

    def stream_of(self, connection: Connection, params: Json | None) -> Stream | None:
        id = table(params, "_meta").get(SUBSCRIPTION_KEY)
        pending = connection.pending.get(id) if isinstance(id, int) else None
        return pending if isinstance(pending, Stream) else None

    def audience(self, stream: Stream | None, uri: Any) -> set[Subscriber]:
        """An update may be for something below the resource that was subscribed to."""
        if stream and stream.topic:
            return set(self.listeners.get(stream.topic, ()))
        below = (topic for topic in self.listeners if isinstance(uri, str) and uri.startswith(topic[1]))
        return {listener for topic in below for listener in self.listeners[topic]}

    async def _subscribe(self, topic: Topic) -> None:
        if not self._link:
            return
        connection, client = self._link
        if connection.modern:
            stream = self._streams[topic] = Stream(connection, client, {topic[0]: [topic[1]]}, lambda: None)
            stream.topic = topic
            await stream.settled()
            if stream.error:
                raise stream.error
        elif topic[0] == RESOURCES:
            await connection.call("resources/subscribe", {"uri": topic[1]})

    def _in_background(self, work: Any) -> None:
        async def quietly() -> None:
            with suppress(RpcError):
                await work

        task = asyncio.create_task(quietly())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
