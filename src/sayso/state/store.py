"""One handle on everything that sayso keeps."""

from __future__ import annotations

import asyncio
import contextvars
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from sayso.base import log
from sayso.state.audit.chain import Entry
from sayso.state.audit.recorder import LocalRecorder, NoRecorder, Recorder
from sayso.state.catalogs import Catalogs
from sayso.state.continuations import Continuations
from sayso.state.db import schema
from sayso.state.db.database import Database, wait_until
from sayso.state.db.sqlite import SqliteDatabase
from sayso.state.grants import Grants
from sayso.state.liveness import ProcessLiveness
from sayso.state.questions import Questions

if TYPE_CHECKING:
    from sayso.state.tokens import Tokens

T = TypeVar("T")
_LOCKED_SECONDS = 4.0
_CLOSING_SECONDS = 1.0


class Store:
    """Its methods block. `local` says that reading and recording are quick enough for an event loop."""

    def __init__(self, state: Database, audit: Recorder, liveness: ProcessLiveness, *, local: bool) -> None:
        self.state, self.audit, self.liveness, self.local = state, audit, liveness, local
        self.questions = Questions(state, liveness)
        self.grants = Grants(state)
        liveness.on_lost = lambda: self.grants.end_process(liveness.name)
        self.catalogs = Catalogs(state)
        self.continuations = Continuations(state)
        self._workers = ThreadPoolExecutor(1 if local else 16, "sayso-store")

    @classmethod
    def in_home(cls, home: Path, retention: float | None, warn: Callable[[str], None]) -> Self:
        state = SqliteDatabase(home / "state.db", schema.STATE)
        return cls(
            state, LocalRecorder(home, retention, warn), ProcessLiveness(home / "sessions"), local=True
        )

    @classmethod
    def in_memory(cls, parent: Store | None = None) -> Self:
        """In a forked child, it goes on from its copy of the parent's."""
        state = parent.state if parent else SqliteDatabase(None, schema.STATE)
        return cls(state, NoRecorder(), ProcessLiveness(None), local=True)

    @cached_property
    def tokens(self) -> Tokens:
        from sayso.state.tokens import Tokens

        return Tokens(self.state)

    def run(self, work: Callable[..., T], *args: Any) -> asyncio.Future[T]:
        """Do blocking work away from the event loop.

        Its wait for a locked database counts from now, so that jobs in the queue do not add theirs up.
        """
        context = contextvars.Context()
        context.run(wait_until.set, time.monotonic() + _LOCKED_SECONDS)
        return asyncio.get_running_loop().run_in_executor(self._workers, context.run, work, *args)

    def in_background(self, work: Callable[..., object], *args: Any) -> None:
        """For clearing up, which must work even while a task is being cancelled."""
        self.run(work, *args).add_done_callback(_report)

    async def drain(self) -> None:
        """Wait for the work that `run` has begun, and for any that its end begins."""
        for _ in range(2):
            await self.run(lambda: None)

    async def read(self, work: Callable[..., T], *args: Any) -> T:
        """For a read, which a local store does faster than a thread could be woken."""
        return work(*args) if self.local else await self.run(work, *args)

    async def record(self, entry: Entry) -> None:
        self.audit.record(entry)

    def flush_results(self) -> None:
        """Write how calls ended now, and not a moment later, where that needs no waiting."""
        if isinstance(self.audit, LocalRecorder):
            self.audit.flush()

    def record_event(self, kind: str, reason: str, approver: str | None, **fields: Any) -> None:
        """Log something that a person did, other than answering a call."""
        entry = Entry(os.urandom(8).hex(), time.time(), kind, reason=reason, approver=approver, **fields)
        self.audit.record(entry)

    def close(self, *, index: bool = True) -> None:
        """Without `index`, moving the journal into the log is left to whoever reads it next."""
        self.state.stop_waiting(_CLOSING_SECONDS)
        self._workers.shutdown()
        self.liveness.close()
        self.audit.close(index=index)
        self.state.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _report(done: asyncio.Future[Any]) -> None:
    if not done.cancelled() and (error := done.exception()):
        log.warn(str(error))
