"""Getting a coroutine onto the right event loop, whichever thread or loop the caller is in."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Awaitable, Coroutine
from concurrent.futures import Future
from contextvars import ContextVar
from typing import Any, TypeVar

from sayso.base import forks

T = TypeVar("T")

_THREAD = "sayso-loop"
_PATIENCE_SECONDS = 1.0

# The loops that stand still until the present work is done. Nothing that it needs may be sent to them.
stalled: ContextVar[tuple[asyncio.AbstractEventLoop, ...]] = ContextVar("stalled", default=())


class SpareLoop:
    """A loop for code that has none. Its thread lives only while there is work."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._jobs = 0

    def before_fork(self) -> None:
        pass

    def after_fork(self, *, in_child: bool) -> None:
        if in_child:  # the loop's thread stayed in the parent
            self._lock, self._loop, self._jobs = threading.Lock(), None, 0

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        with self._lock:
            if self._loop not in stalled.get():
                if self._loop is None:
                    loop = asyncio.new_event_loop()
                    threading.Thread(target=_serve, args=(loop,), name=_THREAD, daemon=True).start()
                    self._loop = loop
                self._jobs += 1
                return asyncio.run_coroutine_threadsafe(self._do(work), self._loop)
        return SpareLoop().submit(work)

    async def _do(self, work: Coroutine[Any, Any, T]) -> T:
        try:
            return await work
        finally:
            with self._lock:
                self._jobs -= 1
                if not self._jobs:
                    self._loop, loop = None, asyncio.get_running_loop()
                    loop.call_soon(loop.stop)


_spare = SpareLoop()
forks.follow(_spare)
_tasks: set[asyncio.Task[Any]] = set()


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def block_on(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine from any thread, even one whose own loop is running."""
    here = running_loop()
    token = stalled.set((*stalled.get(), here) if here else stalled.get())
    try:
        future = _spare.submit(work)
    finally:
        stalled.reset(token)
    try:
        return future.result()
    finally:
        future.cancel()  # after Ctrl-C


def start(work: Coroutine[Any, Any, T]) -> Future[T]:
    """Begin a coroutine that raises nothing, and do not wait for it."""
    loop = running_loop()
    if loop is None or threading.current_thread().name == _THREAD:
        return _spare.submit(work)
    outcome: Future[T] = Future()

    def report(task: asyncio.Task[T]) -> None:
        _tasks.discard(task)
        if task.cancelled():
            outcome.cancel()
        elif not outcome.cancelled():
            outcome.set_result(task.result())

    _tasks.add(task := loop.create_task(work))
    task.add_done_callback(report)
    return outcome


async def await_at(home: asyncio.AbstractEventLoop | None, work: Awaitable[T]) -> T:
    """Await on the loop whose queues and sockets `work` may use, unless that loop is gone or blocked."""
    if home is None or home is running_loop() or not home.is_running() or home in stalled.get():
        return await work
    claim = threading.Lock()

    async def there() -> Any:
        return await work if claim.acquire(blocking=False) else None

    result: asyncio.Future[T] = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(there(), home))
    try:
        await asyncio.wait([result], timeout=_PATIENCE_SECONDS)
        # The loop may be waiting for the very thread that is waiting for this.
        return await (work if claim.acquire(blocking=False) else result)
    finally:
        result.cancel()


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        runner.get_loop().run_forever()
