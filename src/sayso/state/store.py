"""One handle on everything that sayso keeps."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from sayso.state.audit.chain import Entry
from sayso.state.audit.recorder import LocalRecorder, NoRecorder, Recorder
from sayso.state.catalogs import Catalogs
from sayso.state.continuations import Continuations
from sayso.state.db import schema
from sayso.state.db.database import Database
from sayso.state.db.sqlite import SqliteDatabase
from sayso.state.grants import Grants
from sayso.state.liveness import ProcessLiveness
from sayso.state.questions import Questions

if TYPE_CHECKING:
    from sayso.state.tokens import Tokens

T = TypeVar("T")


class Store:
    """Its methods block. `local` says that reading and recording are quick enough for an event loop."""

    def __init__(self, state: Database, audit: Recorder, presence: ProcessLiveness, *, local: bool) -> None:
        self.state, self.audit, self.presence, self.local = state, audit, presence, local
        self.questions = Questions(state, presence)
        self.grants = Grants(state)
        self.catalogs = Catalogs(state)
        self.tickets = Continuations(state)
        self._workers = ThreadPoolExecutor(1 if local else 16, "sayso-store")

    @classmethod
    def in_home(cls, home: Path, retention: float | None, warn: Callable[[str], None]) -> Self:
        state = SqliteDatabase(home / "state.db", schema.STATE)
        return cls(
            state, LocalRecorder(home, retention, warn), ProcessLiveness(home / "sessions"), local=True
        )

    @classmethod
    def in_memory(cls) -> Self:
        return cls(SqliteDatabase(None, schema.STATE), NoRecorder(), ProcessLiveness(None), local=True)

    @cached_property
    def tokens(self) -> Tokens:
        from sayso.state.tokens import Tokens

        return Tokens(self.state)

    def run(self, work: Callable[..., T], *args: Any) -> asyncio.Future[T]:
        """Do blocking work away from the event loop."""
        return asyncio.get_running_loop().run_in_executor(self._workers, work, *args)

    async def quickly(self, work: Callable[..., T], *args: Any) -> T:
        """For a read, which a local store does faster than a thread could be woken."""
        return work(*args) if self.local else await self.run(work, *args)

    async def consult(self, work: Callable[..., T], *args: Any) -> T:
        """For work that takes a Reader first, changes nothing, and mostly has no need to read."""
        return work(self.state, *args)

    async def record(self, entry: Entry) -> None:
        self.audit.record(entry)

    def record_event(self, kind: str, reason: str, approver: str | None, **fields: Any) -> None:
        """Log something that a person did, other than answering a call."""
        entry = Entry(os.urandom(8).hex(), time.time(), kind, reason=reason, approver=approver, **fields)
        self.audit.record(entry)

    def close(self) -> None:
        self._workers.shutdown()
        self.presence.close()
        self.audit.close()
        self.state.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
