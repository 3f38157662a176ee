"""The process that keeps sayso loaded between hook calls. It holds nothing that a hook could not load itself.

The first hook starts it. It ends when it has been idle for a while, when its socket is gone, or when sayso's
code has changed. Its socket is in a folder that only its user can enter.
"""

from __future__ import annotations

import asyncio
import gc
import marshal
import os
import re
import sys
import time
from contextlib import suppress
from pathlib import Path

from sayso.clients.hooks.event import Invocation
from sayso.clients.hooks.exchange import Exchange
from sayso.clients.hooks.notes import hooks_folder
from sayso.clients.hooks.quick import frame
from sayso.clients.hooks.service import Service
from sayso.net import loop

IDLE_SECONDS = 600.0
_TICK_SECONDS = 2.0
_VARIABLE = re.compile(rb"\$\{(?:env:)?(\w+)")
_PACKAGE = Path(__file__).parents[2]


class Resident:
    def __init__(self, home: Path, name: str, idle_seconds: float = IDLE_SECONDS) -> None:
        self._service, self._idle_seconds = Service(home), idle_seconds
        self._socket = hooks_folder(home) / f"{name}.sock"
        self._config = home / "config.toml"
        self._code = {path: _stamp(path) for path in _source_files()}
        self._last_used = time.monotonic()
        self._serving: set[asyncio.Task[object]] = set()

    async def serve(self, stop: asyncio.Event) -> None:
        os.chdir(self._socket.parent)  # a socket's path may have only about 100 bytes
        self._socket.unlink(missing_ok=True)
        server = await asyncio.start_unix_server(self._serve_one, self._socket.name)
        self._socket.chmod(0o600)
        own = _stamp(str(self._socket))
        stopped = asyncio.create_task(stop.wait())
        while not stop.is_set() and _stamp(str(self._socket)) == own and self._is_wanted():
            await asyncio.wait([stopped], timeout=_TICK_SECONDS)
        if _stamp(str(self._socket)) in (own, None):
            self._socket.unlink(missing_ok=True)
            self._socket.with_suffix(".lock").unlink(missing_ok=True)  # so that a successor can start now
        server.close()
        while self._serving and not stop.is_set():  # open questions are seen through
            await asyncio.wait([stopped, *self._serving], return_when="FIRST_COMPLETED")
        for task in (stopped, *self._serving):
            task.cancel()  # its hook then answers by itself
        await asyncio.gather(*self._serving, return_exceptions=True)
        await self._service.flush()
        self._service.close()

    def _is_wanted(self) -> bool:
        """An upgrade changes the resident's name at once. This also notices an edit of the source."""
        is_idle = not self._serving and time.monotonic() - self._last_used > self._idle_seconds
        return not is_idle and all(_stamp(path) == stamp for path, stamp in self._code.items())

    def _agrees_with(self, environment: dict[str, str]) -> bool:
        """On the variables that the settings name, as in a team's database URL."""
        names = _VARIABLE.findall(self._config.read_bytes()) if self._config.is_file() else []
        return all(os.environ.get(name) == environment.get(name) for name in map(os.fsdecode, names))

    async def _serve_one(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.current_task()
        assert task
        self._serving.add(task)
        try:
            with suppress(OSError, EOFError):
                request = await reader.readexactly(int.from_bytes(await reader.readexactly(4)))
                fields, environment = marshal.loads(request)
                if self._agrees_with(environment):  # else the hook answers by itself
                    await self._answer(Exchange(Invocation(*fields)), reader, writer)
        finally:
            writer.close()
            self._serving.discard(task)
            self._last_used = time.monotonic()

    async def _answer(
        self, exchange: Exchange, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        writer.write(frame(marshal.dumps((exchange.deadline, exchange.too_late()))))
        await writer.drain()  # raises if the hook has given up, and has answered by itself
        answering = asyncio.create_task(exchange.answer(self._service.handle))
        hung_up = asyncio.create_task(reader.read(1))
        try:
            await asyncio.wait([answering, hung_up], return_when="FIRST_COMPLETED")
            if answering.done():
                writer.write(frame(answering.result()))
        finally:
            hung_up.cancel()
            if answering.cancel():  # which withdraws its question
                await asyncio.wait([answering])


def _source_files() -> list[str]:
    walk = os.walk(_PACKAGE)
    return [
        os.path.join(folder, name)
        for folder, _, names in walk
        for name in names
        if name.endswith((".py", ".toml"))
    ]


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        stat = os.stat(path)
    except OSError:
        return None
    return stat.st_ino, stat.st_mtime_ns


async def _main(home: str, name: str) -> None:
    gc.freeze()  # so that no call waits while the collector walks all that was imported
    await Resident(Path(home), name).serve(loop.stop_signal())


if __name__ == "__main__":
    loop.run(_main(*sys.argv[1:]))
