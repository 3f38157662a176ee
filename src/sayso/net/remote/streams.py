"""A remote server's event streams: following them, and taking them up again when they break."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Callable, Mapping

from aiohttp import ClientResponse
from yarl import URL

from sayso.base.wire.headers import SESSION
from sayso.base.wire.jsonrpc import RequestId
from sayso.base.wire.sse import EventReader, SseEvent
from sayso.net.remote.bodies import EVENT_STREAM, Bodies, Refusal
from sayso.net.remote.http_client import Failure, HttpClient, NotListening

_FIRST_DELAY, _LONGEST_DELAY = 0.1, 30
_RESUME_ATTEMPTS = 5
_ENDPOINT_SECONDS = 10
_DRAIN_SECONDS = 1
_MOST_EARLY = 100
_NOT_OLD = 'try without --sse or type = "sse"'


class SessionEnded(Failure):
    def __init__(self, origin: HttpClient) -> None:
        super().__init__(f"{origin.name} no longer knows the session")


class Unanswered(Failure):
    """A request's own response is over, and held no answer."""


class OldTransport(Failure):
    """It took a POST for the start of an HTTP+SSE stream."""


class _Refused(Failure):
    def __init__(self, origin: HttpClient, refusal: Refusal) -> None:
        super().__init__(f"{origin.name} gave no event stream: {refusal}")
        self.status, self.ends_session = refusal.status, refusal.ends_session
        # 409: the server has not yet noticed that our last stream is dead.
        self.lasting = refusal.status == 501 or (
            refusal.status < 500 and refusal.status not in (408, 409, 429)
        )


class Streams:
    def __init__(
        self,
        origin: HttpClient,
        bodies: Bodies,
        session: Mapping[str, str],
        take: Callable[[SseEvent, RequestId | None], None],
    ) -> None:
        self._origin, self._bodies, self._session, self._take = origin, bodies, session, take
        self.old_endpoint: URL | None = None  # where the HTTP+SSE transport takes messages
        self._opened_at = origin.url
        self.deaf = asyncio.Event()  # set unless the session's own stream is open, or about to be resumed
        self.deaf.set()

    async def read(
        self,
        response: ClientResponse,
        reader: EventReader,
        parent: RequestId | None = None,
        wanted: Callable[[], bool] = lambda: True,
    ) -> None:
        """Hand over the messages of one connection, until it ends or is no longer wanted."""
        async with response:
            while wanted() and (events := await self._bodies.events(response, reader)):
                if events[0].name == "endpoint" and parent is not None:
                    raise OldTransport(f"{self._origin.name} speaks only the HTTP+SSE transport; use --sse")
                self._hand_over(events, parent)
            if not response.content.at_eof():  # read to its end, the connection can serve the next call
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_DRAIN_SECONDS):
                        while events := await self._bodies.events(response, reader):
                            self._hand_over(events, parent)

    async def answer(
        self, response: ClientResponse, id: RequestId, wanted: Callable[[], bool], *, resumable: bool
    ) -> None:
        """Follow a request's stream to its response. Resuming is a GET, so it runs nothing again."""
        reader, retry, idle = self._bodies.reader(), None, 0
        while True:
            before = reader.last_id
            await self.read(response, reader, id, wanted)
            if not wanted():
                return
            if not (resumable and _usable(reader.last_id)):
                raise Unanswered(f"{self._origin.name} ended its stream before it answered")
            retry = retry if reader.retry is None else reader.retry
            idle = idle + 1 if reader.last_id == before else 0
            if idle >= _RESUME_ATTEMPTS and retry is None:  # one that polls on purpose sends `retry`
                raise Failure(f"{self._origin.name} keeps ending its stream before it answers")
            await asyncio.sleep(max(retry or 0, min(_delay(idle), 2)))
            response, reader = await self._resume(reader.last_id, retry), self._bodies.reader(reader.last_id)

    async def listen(self, tried: asyncio.Event) -> None:
        """Keep a legacy session's own stream open, if the server offers one."""
        last_id, retry, misses, offered = "", None, 0, False
        while True:
            started = time.monotonic()
            try:
                response = await self._get(last_id)
            except _Refused as refused:
                self.deaf.set()
                if refused.lasting and last_id:
                    last_id = ""  # it may only be the place in the stream that is forgotten
                    continue
                # At first, a 404 means no more than that the server has no route for GET.
                if refused.ends_session and offered and SESSION in self._session:
                    raise SessionEnded(self._origin) from None
                if refused.lasting:
                    return
            except Failure:
                self.deaf.set()
            else:
                self.deaf.clear()
                tried.set()
                offered, reader = True, self._bodies.reader(last_id)
                await self.read(response, reader)
                if reader.last_id != last_id or time.monotonic() - started > 5:
                    misses = 0
                last_id = reader.last_id if _usable(reader.last_id) else ""
                if not last_id:
                    self.deaf.set()  # what is sent until it is open again is lost
                retry = retry if reader.retry is None else reader.retry
            finally:
                tried.set()
            await asyncio.sleep(max(retry or 0, _delay(misses)))
            misses += 1

    async def open_old(self, *, certain: bool) -> tuple[ClientResponse, EventReader]:
        """The HTTP+SSE transport's one stream, read up to the address for messages.

        Unless it is `certain` that the server speaks this transport, the wait for that address is short.
        """
        reader, name = self._bodies.reader(), self._origin.name
        with contextlib.ExitStack() as unless_opened:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(None if certain else _ENDPOINT_SECONDS):
                    response = await self._get_old()
                    unless_opened.callback(response.close)
                    events = await self._up_to_endpoint(response, reader)
                    if events:
                        self._hand_over(events, None)
                        unless_opened.pop_all()
                        return response, reader
            raise Failure(f"{name} did not open the HTTP+SSE transport with an endpoint; {_NOT_OLD}")

    async def _get_old(self) -> ClientResponse:
        try:
            return await self._get("")
        except _Refused as refused:
            fix = f"; check the URL's path, or {_NOT_OLD}" if refused.status < 500 else ""
            raise Failure(f"{refused}{fix}") from None

    async def _up_to_endpoint(self, response: ClientResponse, reader: EventReader) -> list[SseEvent]:
        """Pings and messages may come first. The messages are kept until they can be answered."""
        early: list[SseEvent] = []
        while events := await self._bodies.events(response, reader):
            if endpoint := next((event for event in events if event.name == "endpoint"), None):
                self._opened_at = response.url
                try:
                    self._move_endpoint(endpoint)
                except Failure as failure:
                    raise Failure(str(failure), unsent=True) from None
                return early + events
            early = [event for event in early + events if event.name == "message"][:_MOST_EARLY]
        return []

    def _move_endpoint(self, event: SseEvent) -> None:
        reference = event.data.decode(errors="replace").strip()
        self.old_endpoint = self._origin.within(self._opened_at, reference, "wants its messages at")

    async def _resume(self, last_id: str, retry: float | None) -> ClientResponse:
        attempt = 0
        while True:
            try:
                return await self._get(last_id)
            except Failure as failure:
                refused = failure if isinstance(failure, _Refused) else None
                attempt += 1
                if (
                    isinstance(failure, NotListening)
                    or (refused and refused.lasting)
                    or attempt == _RESUME_ATTEMPTS
                ):
                    raise Failure(
                        f"the server's stream broke before it answered, and then {failure}"
                    ) from None
            await asyncio.sleep(max(retry or 0, _delay(attempt)))

    async def _get(self, last_id: str) -> ClientResponse:
        headers = {"Accept": EVENT_STREAM, **self._session} | ({"Last-Event-ID": last_id} if last_id else {})
        response = await self._origin.request("GET", headers)
        if response.ok and response.content_type == EVENT_STREAM:
            return response
        async with response:
            raise _Refused(self._origin, await self._bodies.refusal(response))

    def _hand_over(self, events: list[SseEvent], parent: RequestId | None) -> None:
        for event in events:
            if event.name == "message":
                self._take(event, parent)
            elif event.name == "endpoint" and self.old_endpoint:
                with contextlib.suppress(Failure):  # the earlier address stays
                    self._move_endpoint(event)


def _delay(misses: int) -> float:
    return min(_FIRST_DELAY * 2.0 ** min(misses, 10), _LONGEST_DELAY)


def _usable(event_id: str) -> bool:
    return bool(event_id) and event_id.isprintable()
