"""Server-sent events, read from chunks of any size and written whole."""

from __future__ import annotations

from typing import NamedTuple

KEEP_ALIVE = b":\n\n"

_END = 8192  # how much of each end of an oversized event is kept, so that its id can be found


class SseEvent(NamedTuple):
    name: str
    data: bytes
    oversized: bool = False  # then `data` holds only the two ends, for `jsonrpc.too_large`


class EventReader:
    """One connection's stream. Time is linear in its length, and memory is bounded by `limit`."""

    def __init__(self, limit: int, last_id: str = "") -> None:
        self.last_id = last_id  # moves only when an event is complete, so that resuming loses nothing
        self.retry: float | None = None  # seconds that the server wants before a reconnection
        self._id = last_id
        self._name = ""
        self._line = _Bounded(limit + len(b"\xef\xbb\xbfdata: "))
        self._data = _Bounded(limit)
        self._has_data = False
        self._first_line = True
        self._after_cr = False

    def feed(self, chunk: bytes) -> list[SseEvent]:
        """The events that `chunk` completes. Those with no data, which only carry an id, are left out."""
        if not chunk:
            return []
        pieces = chunk.splitlines()
        if self._after_cr and chunk.startswith(b"\n"):
            del pieces[0]
        self._after_cr = chunk.endswith(b"\r")
        unfinished = b"" if chunk.endswith((b"\n", b"\r")) else pieces.pop()
        events = []
        for piece in pieces:
            self._line.add(piece)
            line, oversized = self._line.take()
            if self._first_line:
                line, self._first_line = line.removeprefix(b"\xef\xbb\xbf"), False
            if line:
                self._field(line, oversized)
            elif (event := self._finish()).data:
                events.append(event)
        self._line.add(unfinished)
        return events

    def _field(self, line: bytes, oversized: bool) -> None:
        name, _, value = line.partition(b":")
        value = value.removeprefix(b" ")
        if name == b"data":
            if self._has_data:
                self._data.add(b"\n")
            self._has_data = True
            self._data.oversized |= oversized
            self._data.add(value)
        elif name == b"event":
            self._name = value.decode(errors="replace")
        elif name == b"id" and b"\0" not in value and not oversized:
            self._id = value.decode(errors="replace")
        elif name == b"retry" and value.isdigit() and len(value) < 12:
            self.retry = int(value) / 1000

    def _finish(self) -> SseEvent:
        event = SseEvent(self._name or "message", *self._data.take())
        self.last_id, self._name, self._has_data = self._id, "", False
        return event


def encode(data: bytes, *, name: str = "message", id: str | None = None) -> bytes:
    """One event. `name` and `id` are our own, and hold no line end."""
    if b"\n" in data or b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n").replace(b"\n", b"\ndata: ")
    head = f"event: {name}\n" if id is None else f"event: {name}\nid: {id}\n"
    return b"".join((head.encode(), b"data: ", data, b"\n\n"))


class _Bounded:
    """A buffer that keeps only its two ends once it has passed a limit."""

    def __init__(self, limit: int) -> None:
        self.oversized = False
        self._limit = limit
        self._bytes = bytearray()

    def add(self, piece: bytes) -> None:
        self._bytes += piece
        if self.oversized or len(self._bytes) > self._limit:
            self.oversized = True
            del self._bytes[_END:-_END]

    def take(self) -> tuple[bytes, bool]:
        taken = bytes(self._bytes), self.oversized
        self._bytes.clear()
        self.oversized = False
        return taken
