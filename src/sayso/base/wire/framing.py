"""Newline-delimited messages, cut out of a byte stream in linear time and bounded memory."""

from __future__ import annotations

from typing import cast

_KEPT = 4096


class Oversized(bytes):
    """The two ends of a line that was over the limit, which is enough to find its id."""


class LineSplitter:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.size = 0  # of the unfinished line
        self._line = bytearray()  # grows in place, where joining parts would touch twice the memory

    def feed(self, chunk: bytes) -> list[bytes]:
        """The lines that `chunk` completes. Blank ones are left out."""
        line, newline, rest = chunk.partition(b"\n")
        if not newline:
            self._add(chunk)
            return []
        if not (rest or self.size) and len(line) <= self.limit:  # the usual case: one read, one message
            return [line] if line.strip() else []
        *lines, rest = chunk.split(b"\n")
        done = []
        for line in lines:
            if self.size or len(line) > self.limit:
                self._add(line)
                done += self.finish()
            elif line and not line.isspace():
                done.append(line)
        self._add(rest)
        return done

    def finish(self) -> list[bytes]:
        """The unfinished line, as at the end of the stream."""
        line, size = cast(bytes, self._line), self.size
        self._line, self.size = bytearray(), 0
        if size > self.limit:
            return [Oversized(line)]
        return [line] if line and not line.isspace() else []

    def _add(self, piece: bytes) -> None:
        if piece:
            self._line += piece
            self.size += len(piece)
            if self.size > max(self.limit, 2 * _KEPT):
                self._line = self._line[:_KEPT] + self._line[-_KEPT:]
