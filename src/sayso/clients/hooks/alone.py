"""Answering in the hook's own process, when no resident does."""

from __future__ import annotations

import asyncio
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from sayso.base.errors import SaysoError
from sayso.clients.hooks.event import Invocation
from sayso.clients.hooks.exchange import Exchange
from sayso.clients.hooks.notes import hooks_folder
from sayso.clients.hooks.service import Service
from sayso.net.loop import stop_signal


def answer(fields: tuple[Any, ...], resident: str | None, reply: Callable[[bytes], None]) -> None:
    """Answer, and start the resident of that name for the next call. `reply` ends the process."""
    exchange = Exchange(Invocation(*fields))
    home = Path(exchange.invocation.home)
    answering = threading.Lock()

    def finish(output: bytes) -> None:
        with answering:
            reply(output)

    # In a thread, so that it also ends a process that is stuck on a lock or a disk.
    watchdog = threading.Timer(exchange.deadline - time.time(), finish, [exchange.too_late()])
    watchdog.daemon = True
    watchdog.start()
    output = asyncio.new_event_loop().run_until_complete(_answer(exchange, Service(home)))
    if resident:
        with suppress(OSError, SaysoError):
            _start_resident(home, resident)
    finish(output)


async def _answer(exchange: Exchange, service: Service) -> bytes:
    answering = asyncio.create_task(exchange.answer(service.handle))
    stopped = asyncio.create_task(stop_signal().wait())
    await asyncio.wait([answering, stopped], return_when=asyncio.FIRST_COMPLETED)
    if answering.cancel():  # which withdraws its question
        await asyncio.wait([answering])
    await service.flush()
    service.close()
    return exchange.too_late() if answering.cancelled() else answering.result()


def _start_resident(home: Path, name: str) -> None:
    """The resident inherits a lock and holds it for life, so of many hooks only one starts it."""
    if sys.platform == "win32":
        return
    import fcntl
    import subprocess

    folder = hooks_folder(home)
    lock = os.open(folder / f"{name}.lock", os.O_RDWR | os.O_CREAT, 0o600)
    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    subprocess.Popen(
        [sys.executable, "-P", "-m", "sayso.clients.hooks.resident", str(home), name],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,  # the client waits until the hook's pipes are closed
        stderr=subprocess.DEVNULL,
        pass_fds=[lock],
        cwd=folder,
        start_new_session=True,
    )
