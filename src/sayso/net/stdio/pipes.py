"""Lines in and out of file descriptors, with as little between the two system calls as can be."""

from __future__ import annotations

import asyncio
import os
import stat
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from sayso.base.jsontext import Json, dumps
from sayso.base.wire.framing import LineSplitter
from sayso.base.wire.jsonrpc import large_pieces

_HIGH_WATER = 1 << 20
_SMALL_READ = 1 << 16
_BATCH_LINES = 12  # more would save system calls, but leave the other end idle meanwhile


class _Batch(threading.local):
    """While one read is handled, its many answers are gathered into one write for each pipe."""

    writers: list[LineWriter] | None = None


_batch = _Batch()


def _pollable(fd: int) -> bool:
    """Windows pipes, files and terminals get a thread instead."""
    mode = os.fstat(fd).st_mode
    if sys.platform == "win32" or not (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)):
        return False
    os.set_blocking(fd, False)
    return True


def _widen(fd: int) -> None:
    """Only once a large message comes: a user's pipes share a quota."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(fd, fcntl.F_SETPIPE_SZ, _HIGH_WATER)


class LineReader:
    def __init__(
        self, fd: int, limit: int, on_line: Callable[[bytes], None], on_end: Callable[[], None]
    ) -> None:
        self._fd, self._on_line, self._on_end = fd, on_line, on_end
        self._lines = LineSplitter(limit)
        self._loop = asyncio.get_running_loop()
        self._open, self._wide = True, False
        self._polled = _pollable(fd)
        self._may_read = threading.Event()
        self.pause(False)
        if not self._polled:
            threading.Thread(target=self._read_in_thread, name="sayso-read", daemon=True).start()

    def pause(self, paused: bool) -> None:
        if not self._open or paused != self._may_read.is_set():
            return
        if paused:
            self._may_read.clear()
        else:
            self._may_read.set()
        if self._polled and paused:
            self._loop.remove_reader(self._fd)
        elif self._polled:
            self._loop.add_reader(self._fd, self._read)

    def close(self) -> None:
        if self._open:
            self.pause(True)
            self._open = False
            self._may_read.set()
            if self._polled:
                os.close(self._fd)

    def _read(self) -> None:
        try:
            chunk = os.read(self._fd, _SMALL_READ if self._lines.size < _SMALL_READ else self._large_read())
        except BlockingIOError:
            return
        except OSError:
            chunk = b""
        self._handle(chunk)

    def _large_read(self) -> int:
        if not self._wide:
            self._wide = True
            _widen(self._fd)
        return _HIGH_WATER

    def _handle(self, chunk: bytes) -> None:
        if not self._open:
            return
        if not chunk:
            self._handle_together(self._lines.finish())
            self.close()
            self._on_end()
        elif len(lines := self._lines.feed(chunk)) == 1:
            self._on_line(lines[0])
        else:
            for start in range(0, len(lines), _BATCH_LINES):
                self._handle_together(lines[start : start + _BATCH_LINES])

    def _handle_together(self, lines: list[bytes]) -> None:
        writers = _batch.writers = []
        try:
            for line in lines:
                self._on_line(line)
        finally:
            _batch.writers = None
            for writer in writers:
                writer.flush()

    def _read_in_thread(self) -> None:
        handled, chunk = threading.Semaphore(0), b"?"
        with suppress(RuntimeError):  # the loop has closed
            while chunk and self._may_read.wait() and self._open:
                try:
                    chunk = os.read(self._fd, _HIGH_WATER)
                except OSError:
                    chunk = b""
                self._loop.call_soon_threadsafe(self._handle, chunk)
                self._loop.call_soon_threadsafe(handled.release)
                handled.acquire()
        os.close(self._fd)


class LineWriter:
    """Never blocks. `on_pressure` says when the other end falls behind, and when it has caught up."""

    def __init__(self, fd: int, on_pressure: Callable[[bool], None], on_broken: Callable[[], None]) -> None:
        self._fd, self._on_pressure, self._on_broken = fd, on_pressure, on_broken
        self._loop = asyncio.get_running_loop()
        self._polled = _pollable(fd)
        self._gathered: list[bytes | memoryview] = []
        self._queue: deque[memoryview] = deque()
        self._open, self._full = True, False
        self.backlog = 0

    def write(self, message: Json) -> None:
        if "result" in message and (parts := large_pieces(message)):
            self.flush()
            for part in (*parts, b"\n"):
                self._send(part)
        elif _batch.writers is None:
            self._send(dumps(message) + b"\n")
        else:
            if not self._gathered:
                _batch.writers.append(self)
            self._gathered.append(dumps(message))

    def flush(self) -> None:
        if lines := self._gathered:
            self._gathered = []
            self._send(b"\n".join((*lines, b"")))

    def has_reader(self) -> bool:
        """False once the other end is known to have closed."""
        if sys.platform == "win32" or not (self._open and self._polled):
            return self._open
        import select

        poller = select.poll()
        poller.register(self._fd, select.POLLOUT)
        return not any(events & (select.POLLERR | select.POLLHUP) for _, events in poller.poll(0))

    def close(self) -> None:
        if self._open:
            self._open = False
            if self._polled and self._queue:
                self._loop.remove_writer(self._fd)
            if self._polled or not self._queue:  # else the thread is still writing, and closes it
                os.close(self._fd)
            self._queue.clear()
            self.backlog = 0

    def _send(self, data: bytes | memoryview) -> None:
        if not self._open:
            return
        written = 0
        if self._polled and not self._queue:
            try:
                written = os.write(self._fd, data)
            except BlockingIOError:
                pass
            except OSError:
                self._break()
                return
            if written == len(data):
                return
            _widen(self._fd)
            self._loop.add_writer(self._fd, self._drain)
        self._queue.append(memoryview(data)[written:])
        self.backlog += len(data) - written
        if not self._polled and len(self._queue) == 1:
            self._write_in_thread()
        if self.backlog > _HIGH_WATER and not self._full:
            self._full = True
            self._loop.call_soon(self._on_pressure, True)

    def _drain(self) -> None:
        try:
            while self._queue:
                self._wrote(os.write(self._fd, self._queue[0]))
            self._loop.remove_writer(self._fd)
        except BlockingIOError:
            pass
        except OSError:
            self._break()

    def _wrote(self, count: int) -> None:
        self.backlog -= count
        if rest := self._queue.popleft()[count:]:
            self._queue.appendleft(rest)
        if self._full and not self._queue:
            self._full = False
            self._loop.call_soon(self._on_pressure, False)

    def _break(self) -> None:
        self.close()
        self._loop.call_soon(self._on_broken)

    def _write_in_thread(self) -> None:
        def work(data: memoryview) -> None:
            try:
                count = os.write(self._fd, data)
            except OSError:
                count = -1
            with suppress(RuntimeError):
                self._loop.call_soon_threadsafe(done, count)

        def done(count: int) -> None:
            if not self._open:
                os.close(self._fd)
            elif count < 0:
                self._queue.clear()
                self._break()
            else:
                self._wrote(count)
                if self._queue:
                    self._write_in_thread()

        threading.Thread(target=work, args=(self._queue[0],), name="sayso-write", daemon=True).start()
