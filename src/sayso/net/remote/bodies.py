"""Reading a server's HTTP responses: within the size limit, and no faster than our client reads."""

from __future__ import annotations

import asyncio
import contextlib
import re
from typing import NamedTuple

import aiohttp
import msgspec

from sayso.base import jsontext
from sayso.base.jsontext import Json
from sayso.base.text import cut
from sayso.base.wire import jsonrpc
from sayso.base.wire.jsonrpc import BadMessage, Message, RequestId
from sayso.base.wire.sse import EventReader, SseEvent
from sayso.net.remote.http_client import Failure
from sayso.state.config.limits import Limits

EVENT_STREAM = "text/event-stream"
WRONG_PATH = "check the URL's path, which often ends in /mcp or /sse"

_REFUSAL_SECONDS = 5
_STATELESS_ERRORS = (jsonrpc.HEADER_MISMATCH, jsonrpc.MISSING_CAPABILITY, jsonrpc.UNSUPPORTED_VERSION)
# The specification has 404 for an unknown session. Servers built on the TypeScript SDK's examples say 400.
_NO_SESSION = re.compile(
    r"(no valid|invalid|unknown) session|session.{0,60}(not found|expired)|not initialized"
)


class Refusal(NamedTuple):
    """A response with an error status."""

    status: int
    text: str
    error: Json | None  # the JSON-RPC error in its body
    addressed: bool  # that error bears the id of our request

    def __str__(self) -> str:
        detail = str(self.error.get("message", "")) if self.error else self.text
        shown = "" if detail.startswith("<") else cut(detail, 200)  # a web page explains nothing here
        return f"HTTP {self.status}: {shown}" if shown else f"HTTP {self.status}"

    @property
    def is_from_mcp(self) -> bool:
        """Whether the server understood the request as MCP, so that another transport is no cure."""
        return self.error is not None and (self.addressed or self.error["code"] in _STATELESS_ERRORS)

    @property
    def advice(self) -> str:
        """What to add when this is the answer to a handshake."""
        if self.status == 403:
            return "; check the key in its headers, or try `sayso login`"
        if self.status == 407:
            return "; write the proxy as http://USER:PASSWORD@HOST:PORT"
        if self.status >= 500 or self.status in (408, 429):
            return "; the server or a proxy before it is in trouble, so try again later"
        return f"; {WRONG_PATH}"

    @property
    def ends_session(self) -> bool:
        """An error that answers the request itself may come from a call that ran, so it needs more proof."""
        says_so = _NO_SESSION.search(self.text.lower()) is not None
        if self.addressed:
            return self.status == 404 and says_so
        return self.status == 404 or (self.status == 400 and says_so)


class Bodies:
    def __init__(self, limits: Limits) -> None:
        self.flowing = asyncio.Event()
        self.flowing.set()
        self._limits = limits

    def reader(self, last_id: str = "") -> EventReader:
        return EventReader(self._limits.max_message_bytes, last_id)

    async def events(self, response: aiohttp.ClientResponse, reader: EventReader) -> list[SseEvent]:
        """The next events, or none once the stream has ended or broken."""
        with contextlib.suppress(Failure):
            while chunk := await self._chunk(response):
                if events := reader.feed(chunk):
                    return events
        return []

    async def whole(self, response: aiohttp.ClientResponse) -> bytes:
        chunks, size, limit = [], 0, self._limits.max_message_bytes
        while chunk := await self._chunk(response):
            chunks.append(chunk)
            if (size := size + len(chunk)) > limit:
                raise Failure(jsonrpc.too_large(b"", limit).message)
        return b"".join(chunks)

    async def refusal(self, response: aiohttp.ClientResponse, id: RequestId | None = None) -> Refusal:
        data, body = b"", None
        await self.flowing.wait()
        with contextlib.suppress(Failure, TimeoutError, ValueError, RecursionError):
            async with asyncio.timeout(_REFUSAL_SECONDS):
                data = await self.whole(response)
            if response.content_type == EVENT_STREAM:
                data = b"".join(event.data for event in self.reader().feed(data)[-1:])
            body = jsontext.loads(data)
        text = data[:1000].decode(errors="replace").strip()
        error = body.get("error") if isinstance(body, dict) else None
        if isinstance(body, dict) and isinstance(error, dict) and type(error.get("code")) is int:
            return Refusal(response.status, text, error, id is not None and body.get("id") == id)
        return Refusal(response.status, text, None, False)

    def messages(self, event: SseEvent) -> list[Message | BadMessage]:
        if event.oversized:
            return [jsonrpc.too_large(event.data, self._limits.max_message_bytes)]
        if event.data[:64].lstrip().startswith(b"["):  # revision 2025-03-26 lets a server send a batch
            with contextlib.suppress(ValueError, RecursionError):
                parts = msgspec.json.decode(event.data, type=list[msgspec.Raw])
                return [self._decoded(bytes(part)) for part in parts]
        return [self._decoded(event.data)]

    def _decoded(self, data: bytes) -> Message | BadMessage:
        try:
            return jsonrpc.decode(data, self._limits.max_depth, self._limits.max_values)
        except BadMessage as bad:
            return bad

    async def _chunk(self, response: aiohttp.ClientResponse) -> bytes:
        try:
            chunk = await response.content.readany()
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError):
            raise Failure("the connection broke during the server's answer") from None
        # While we wait, aiohttp's small buffer fills and it stops reading the socket.
        await self.flowing.wait()
        return chunk
