"""The transport to a remote server: Streamable HTTP of either era, or the old HTTP+SSE transport."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Coroutine, Mapping
from dataclasses import dataclass
from pathlib import Path

from aiohttp import ClientResponse

from sayso.base import jsontext, log
from sayso.base.jsontext import Json
from sayso.base.text import cut
from sayso.base.wire import jsonrpc
from sayso.base.wire.headers import SESSION, VERSION, is_token, request_headers
from sayso.base.wire.jsonrpc import BadMessage, Message, RequestId
from sayso.base.wire.sse import EventReader, SseEvent
from sayso.net.loop import allow_connections
from sayso.net.remote.bodies import EVENT_STREAM, WRONG_PATH, Bodies
from sayso.net.remote.http_client import Failure, HttpClient
from sayso.net.remote.streams import OldTransport, SessionEnded, Streams, Unanswered
from sayso.net.transport import Transport, TransportEvents
from sayso.state.config.limits import Limits
from sayso.state.config.servers import ServerConfig

_POST = {"Content-Type": "application/json", "Accept": f"application/json, {EVENT_STREAM}"}
_GRACE_SECONDS = 1  # for what is polite to wait for, and never worth a hang
_ORDER_SECONDS = 5
_NOTICE_SECONDS = 60
_STRAY_ANSWER_SECONDS = 10


def remote_transport(config: ServerConfig, events: TransportEvents, limits: Limits, home: Path) -> Transport:
    return _RemoteTransport(config, events, limits, home)


@dataclass(eq=False, slots=True)
class _Post:
    """One outgoing message. Only a request has an id here."""

    id: RequestId | None
    method: str | None
    body: bytes
    modern_headers: dict[str, str]
    unsent: bool = True
    accepted: bool = False  # the head of the response has come
    task: asyncio.Task[None] | None = None


class _RemoteTransport:
    _origin: HttpClient
    _streams: Streams

    def __init__(self, config: ServerConfig, events: TransportEvents, limits: Limits, home: Path) -> None:
        self._config, self._events, self._limits, self._home = config, events, limits, home
        self._bodies = Bodies(limits)
        self._session: dict[str, str] = {}  # the headers of the legacy session
        self._pending: dict[RequestId, _Post] = {}  # each gets one response or one `failed`, unless abandoned
        self._tasks: set[asyncio.Task[None]] = set()
        self._handshake: asyncio.Task[None] | None = None
        self._last_notice: asyncio.Task[None] | None = None
        self._expired = False
        self._closing: asyncio.Task[None] | None = None

    async def open(self) -> None:
        if self._closing:
            raise Failure("the transport is closed")
        allow_connections(2 * self._limits.max_calls_in_flight + 1024)
        self._origin = HttpClient(self._config, self._home, self._congested)
        self._streams = Streams(self._origin, self._bodies, self._session, self._take)
        if self._config.sse:
            try:
                await self._open_old()
            except BaseException:
                await self.close()
                raise

    def send(self, message: Json, headers: Mapping[str, str] | None = None) -> None:
        if self._closing:
            return
        method = message.get("method")
        id = message.get("id") if method else None
        try:
            body = jsontext.dumps(message)
        except (ValueError, RecursionError) as error:
            reason = f"the message cannot be encoded: {error}"
            self._warn(reason)
            if id is not None:
                self._pending[id] = _Post(id, method, b"", {})
                asyncio.get_running_loop().call_soon(lambda: self._fail(id, reason, unsent=True))
            return
        if modern := request_headers(message):
            modern = {**(headers or {}), **modern}
        post = _Post(id, method, body, modern)
        if post.id is not None:
            self._pending[post.id] = post
            post.task = self._spawn(self._request(post, self._handshake))
        elif method is None:  # a response waits for nothing: the server may be holding all else for it
            self._spawn(self._notify(post, None))
        elif method == "notifications/cancelled":
            self._spawn(self._notify(post, self._handshake))
        else:
            self._last_notice = self._spawn(self._notify(post, self._last_notice))
            if method == "notifications/initialized":
                self._handshake = self._last_notice

    def abandon(self, id: RequestId, reason: str | None = None) -> None:
        post = self._pending.pop(id, None)
        if not (post and post.task):
            return
        if (
            post.unsent
            or post.method == "initialize"
            or (post.modern_headers and not self._streams.old_endpoint)
        ):
            post.task.cancel()  # in the modern era, hanging up is the cancellation
            return
        # A request still on its way is stopped first, or the notice could overtake it.
        asyncio.get_running_loop().call_later(_GRACE_SECONDS if post.accepted else 0, post.task.cancel)
        params = {"requestId": id} | ({"reason": reason} if reason else {})
        self.send(jsonrpc.notification("notifications/cancelled", params))

    def pause(self, paused: bool) -> None:
        (self._bodies.flowing.clear if paused else self._bodies.flowing.set)()

    async def close(self) -> None:
        await asyncio.shield(self._start_closing())

    async def _request(self, post: _Post, after: asyncio.Task[None] | None) -> None:
        await _wait(after)
        try:
            await self._exchange(post)
        except SessionEnded as ended:
            self._expire(str(ended))
        except Failure as failure:
            self._fail(post.id, str(failure), unsent=post.unsent)
        except Exception as bug:
            self._fail(post.id, f"sayso failed while it spoke to the server ({type(bug).__name__})")
            log.bug(f"a request to {self._config.name}", bug)

    async def _notify(self, post: _Post, after: asyncio.Task[None] | None) -> None:
        await _wait(after)
        try:
            async with asyncio.timeout(_NOTICE_SECONDS):
                await self._exchange(post)
        except SessionEnded as ended:
            self._expire(str(ended))
            return
        except (Failure, TimeoutError) as failure:
            self._warn(f"{post.method or 'a response'} was not delivered: {str(failure) or 'no answer'}")
        if post.method == "notifications/initialized" and not self._streams.old_endpoint:
            # Later calls wait for the stream, since a server drops what it has nowhere to send.
            tried = asyncio.Event()
            self._spawn(self._listen(tried))
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(tried.wait(), _GRACE_SECONDS)

    async def _exchange(self, post: _Post) -> None:
        if self._expired:
            return  # it is reported as unsent when the transport ends
        opening = post.method == "initialize"
        if opening:
            self._session.clear()
        headers = _POST | (post.modern_headers or self._session)
        post.unsent, endpoint = False, self._streams.old_endpoint
        try:
            response = await self._origin.request(
                "POST", headers, post.body, url=endpoint, follow=post.method != "tools/call"
            )
        except Failure as failure:
            post.unsent = failure.unsent
            raise
        async with response:
            if response.status < 300:
                if endpoint and endpoint is self._streams.old_endpoint:
                    self._streams.old_endpoint = response.url  # so that calls meet no redirect
                await self._accept(post, response)
                return
            refusal = await self._bodies.refusal(response, post.id)
        in_session = SESSION in headers or (self._streams.old_endpoint and not post.modern_headers)
        if in_session and refusal.ends_session:
            post.unsent = True
            raise SessionEnded(self._origin)
        if opening and not refusal.is_from_mcp and await self._fall_back():
            await self._exchange(post)
        elif post.id is not None and refusal.error and (refusal.status < 500 or refusal.addressed):
            self._deliver(Message("2.0", post.id, error=refusal.error), post.id)
        else:
            raise Failure(f"{self._origin.name} answered {refusal}{refusal.advice if opening else ''}")

    async def _accept(self, post: _Post, response: ClientResponse) -> None:
        body, post.body, post.accepted = post.body, b"", True
        # Some servers name the session only after the handshake, or rename it.
        if not post.modern_headers and (session := response.headers.get(SESSION)):
            self._session[SESSION] = session
        if post.id is None or self._streams.old_endpoint:
            return
        try:
            await self._read_answer(post, response)
        except (OldTransport, Unanswered) as failure:
            if post.method == "initialize":
                if not await self._fall_back():
                    raise Failure(f"{failure}; {WRONG_PATH}") from None
                post.body = body
                await self._exchange(post)
                return
            # The answer may come on the session's own stream instead, and a 202 promises that it will.
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(None if response.status == 202 else _STRAY_ANSWER_SECONDS):
                    await self._streams.deaf.wait()
            raise

    async def _read_answer(self, post: _Post, response: ClientResponse) -> None:
        assert post.id is not None
        if response.content_type == EVENT_STREAM:
            await self._streams.answer(
                response, post.id, lambda: self._awaits(post), resumable=not post.modern_headers
            )
            return
        messages = self._bodies.messages(SseEvent("message", await self._bodies.whole(response)))
        for message in messages:
            if isinstance(message, Message):
                self._deliver(message, post.id)
            elif "json" in response.content_type and response.status == 200:
                raise Failure(f"the server's answer cannot be used: {message.message}")
        if self._awaits(post):
            what = f"HTTP {response.status} ({cut(response.content_type, 40)})"
            raise Unanswered(f"{self._origin.name} answered {what} with no response to the request")

    async def _fall_back(self) -> bool:
        """Whether the server turns out to speak the HTTP+SSE transport."""
        if self._streams.old_endpoint:
            return False
        try:
            await self._open_old()
        except Failure as failure:
            if failure.unsent:  # a login or a connection is missing, which says more than the refusal
                raise
            return False
        return True

    async def _open_old(self) -> None:
        response, reader = await self._streams.open_old(certain=self._config.sse)
        self._spawn(self._read_old(response, reader))

    async def _read_old(self, response: ClientResponse, reader: EventReader) -> None:
        await self._streams.read(response, reader)
        self._end(f"{self._origin.name} ended its event stream")

    async def _listen(self, tried: asyncio.Event) -> None:
        try:
            await self._streams.listen(tried)
        except SessionEnded as ended:
            self._expire(str(ended))

    def _take(self, event: SseEvent, parent: RequestId | None) -> None:
        for message in self._bodies.messages(event):
            if isinstance(message, Message):
                self._deliver(message, parent)
            else:
                self._reject(message, parent)

    def _deliver(self, message: Message, parent: RequestId | None) -> None:
        if self._closing:
            return
        if message.method is None:
            if message.id is None and message.error is not None:
                if parent is None and self._streams.old_endpoint:  # its one stream does not say whose it is
                    self._events.received(message, None)
                    return
                message.id = parent
            elif isinstance(message.id, str) and message.id not in self._pending:
                # Some servers give a number back as text.
                message.id = next((id for id in self._pending if str(id) == message.id), None)
            if message.id is None or not (post := self._pending.pop(message.id, None)):
                return
            if post.task and parent != message.id and post.accepted:
                post.task.cancel()  # answered on another stream, so its own need not be kept
            if post.method == "initialize" and message.error is None:
                self._keep_version(message)
        self._events.received(message, parent)

    def _keep_version(self, message: Message) -> None:
        with contextlib.suppress(ValueError, RecursionError):
            result = jsontext.loads(message.result)
            version = result.get("protocolVersion") if isinstance(result, dict) else None
            if isinstance(version, str) and is_token(version):
                self._session[VERSION] = version

    def _reject(self, bad: BadMessage, parent: RequestId | None) -> None:
        if bad.is_response:
            id = parent if bad.id is None else bad.id
            self._fail(id, f"the server's answer cannot be used: {bad.message}")
            return
        self._warn(f"skipped an event: {bad.message}")
        if bad.id is not None:
            self.send(jsonrpc.failure(bad.id, bad))

    def _awaits(self, post: _Post) -> bool:
        return post.id is not None and self._pending.get(post.id) is post

    def _fail(self, id: RequestId | None, reason: str, *, unsent: bool = False) -> None:
        if id is not None and id in self._pending:
            del self._pending[id]
            self._events.failed(id, reason, unsent=unsent)

    def _congested(self, full: bool) -> None:
        if not self._closing:
            self._events.congested(full)

    def _expire(self, reason: str) -> None:
        async def settle() -> None:
            # Calls that crossed the expiry are about to be refused too, and then they can be sent again.
            if posts := [post.task for post in self._pending.values() if post.task and not post.unsent]:
                await asyncio.wait(posts, timeout=_GRACE_SECONDS)
            self._end(reason)

        if not (self._expired or self._closing):
            self._expired = True
            self._spawn(settle())

    def _end(self, reason: str) -> None:
        if self._closing:
            return
        lost = list(self._pending.items())
        self._start_closing()
        for id, post in lost:
            self._events.failed(id, reason, unsent=post.unsent)
        self._events.closed(reason)

    def _start_closing(self) -> asyncio.Task[None]:
        if not self._closing:
            self._pending.clear()
            for task in self._tasks:
                task.cancel()
            self._closing = asyncio.create_task(self._release())
        return self._closing

    async def _release(self) -> None:
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if not hasattr(self, "_origin"):
            return
        if SESSION in self._session and not self._expired:
            with contextlib.suppress(Failure, TimeoutError):
                async with asyncio.timeout(_GRACE_SECONDS):
                    (await self._origin.request("DELETE", self._session)).release()
        await self._origin.close()

    def _spawn(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def _warn(self, text: str) -> None:
        log.warn(f"server {self._config.name}: {text}")


async def _wait(earlier: asyncio.Task[None] | None) -> None:
    if earlier and not earlier.done():
        await asyncio.wait([earlier], timeout=_ORDER_SECONDS)
