"""One connection to one server, whatever carries it. A transport moves messages and knows no routing."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Protocol

from sayso.base.errors import SaysoError
from sayso.base.jsontext import Json
from sayso.base.wire.jsonrpc import Message, RequestId


class TransportError(SaysoError):
    """The server cannot be started or reached."""


class TransportEvents(Protocol):
    """What a transport tells its owner, always on the event loop and never from inside `send`."""

    def received(self, message: Message, parent: RequestId | None) -> None:
        """`parent` is the request on whose response stream the message came, where there is one."""

    def failed(self, id: RequestId, reason: str, *, unsent: bool) -> None:
        """This request will get no response. `unsent` promises that the server did not act on it."""

    def closed(self, reason: str) -> None:
        """The transport is dead: the process ended, or the session expired. Told at most once."""

    def congested(self, full: bool) -> None:
        """The server stopped taking bytes, or takes them again."""


class Transport(Protocol):
    async def open(self) -> None:
        """Raises TransportError."""

    def send(self, message: Json, headers: Mapping[str, str] | None = None) -> None:
        """Never blocks or raises. `headers` are a tool's `Mcp-Param-*` headers, where HTTP is used."""

    def abandon(self, id: RequestId, reason: str | None = None) -> None:
        """Cancel a request, in the way that this transport and the request's era call for."""

    def pause(self, paused: bool) -> None:
        """Stop or resume reading from the server, so that a slow client slows it down."""

    async def close(self) -> None:
        """End the transport and everything that it started. No event follows."""
