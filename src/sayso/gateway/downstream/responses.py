"""One HTTP response: plain JSON if the answer comes first and soon, and an event stream otherwise."""

from __future__ import annotations

import asyncio
from collections import deque

from sayso.base.jsontext import Json, dumps
from sayso.base.wire import jsonrpc, sse
from sayso.net import asgi
from sayso.net.asgi import RawHeaders, Receive, Send
from sayso.state.config.limits import Limits

_WATCH_SECONDS = 0.05  # most answers come sooner, and save the task that watches for a disconnect
_QUIET_SECONDS = 15.0  # proxies drop a connection that says nothing for long
_STREAM = [
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
]
_MODERN_STATUS = {
    jsonrpc.METHOD_NOT_FOUND: 404,
    jsonrpc.HEADER_MISMATCH: 400,
    jsonrpc.MISSING_CAPABILITY: 400,
    jsonrpc.UNSUPPORTED_VERSION: 400,
    jsonrpc.INVALID_PARAMS: 400,
}


class Response:
    _status = 200
    _answered = _closed = False
    _backlog = 0
    _woken: asyncio.Future[None] | None = None
    _watcher: asyncio.Task[None] | None = None

    def __init__(
        self,
        receive: Receive,
        send: Send,
        limits: Limits,
        *,
        modern: bool,
        headers: RawHeaders = (),
        stream: bool = False,
    ) -> None:
        self._receive, self._send, self._limits = receive, send, limits
        self._modern, self._headers, self._stream = modern, headers, stream
        self._queue: deque[bytes] = deque()

    def put(self, message: Json) -> None:
        if self._closed:
            return
        if "method" not in message:
            self._answered = True
            if self._modern and "error" in message:
                self._status = _MODERN_STATUS.get(message["error"]["code"], 200)
        elif "id" not in message and self._backlog > self._limits.max_message_bytes // 16:
            return  # a server that others share cannot be paused for one slow reader, so its news is dropped
        self._queue.append(dumps(message))
        self._backlog += len(self._queue[-1])
        self._wake()

    def close(self) -> None:
        """No more is coming."""
        self._closed = True
        self._wake()

    async def deliver(self) -> None:
        try:
            if not (self._queue or self._stream):
                await self._wait(_WATCH_SECONDS)
                if not (self._queue or self._closed):
                    self._watcher = asyncio.create_task(self._watch())
                    await self._wait(_QUIET_SECONDS)
            if self._answered and len(self._queue) == 1:
                await asgi.respond(
                    self._send, self._status, self._queue[0], b"application/json", self._headers
                )
            else:
                await self._deliver_events()
        finally:
            self._closed = True
            if self._watcher:
                self._watcher.cancel()

    async def _deliver_events(self) -> None:
        self._watcher = self._watcher or asyncio.create_task(self._watch())
        await self._send(
            {"type": "http.response.start", "status": 200, "headers": [*_STREAM, *self._headers]}
        )
        while True:
            body = b"".join(map(sse.encode, self._queue)) or sse.KEEP_ALIVE
            self._queue.clear()
            self._backlog, last = 0, self._answered or self._closed
            await self._send({"type": "http.response.body", "body": body, "more_body": not last})
            if last:
                return
            if not (self._queue or self._closed):
                await self._wait(_QUIET_SECONDS)

    async def _wait(self, seconds: float) -> None:
        loop = asyncio.get_running_loop()
        self._woken, timer = loop.create_future(), loop.call_later(seconds, self._wake)
        try:
            await self._woken
        finally:
            timer.cancel()

    def _wake(self) -> None:
        if self._woken and not self._woken.done():
            self._woken.set_result(None)

    async def _watch(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass
        self.close()
