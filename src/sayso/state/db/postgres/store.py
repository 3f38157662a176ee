"""The store on PostgreSQL, shared by replicas and by commands on any machine."""

from __future__ import annotations

import asyncio
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg

from sayso.state.audit.chain import Entry
from sayso.state.db.database import Row, Transaction
from sayso.state.db.postgres.connection import Dsn, unavailable
from sayso.state.db.postgres.pool import CHANNEL, WAIT_SECONDS, Pool
from sayso.state.db.postgres.recorder import GroupRecorder
from sayso.state.db.postgres.schema import begin
from sayso.state.liveness import ProcessLiveness
from sayso.state.store import Store

_SEARCH_SECONDS = 120.0


def postgres_store(url: str, retention: float | None, warn: Callable[[str], None]) -> Store:
    """It connects in the background, so it opens even while the server is down."""
    liveness = _Connected()
    pool = Pool(Dsn(url, _application(liveness.name)))
    state = liveness.database = _StateDatabase(pool)
    return _SharedStore(state, GroupRecorder(_AuditDatabase(pool), retention, warn), liveness, local=False)


class _SharedStore(Store):
    """A call that the rules settle takes no worker thread, so any number can share a commit."""

    audit: GroupRecorder

    async def record(self, entry: Entry) -> None:
        await asyncio.wrap_future(self.audit.submit(entry))


class _Part:
    _name: str
    _commit = "COMMIT"  # after a change
    _read_seconds = WAIT_SECONDS

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._turn = threading.Lock()  # so that only one of this process's connections waits at the server

    def query(self, sql: str, *params: Any) -> list[Row]:
        rows: list[Row] = []
        with self._pool.link(lambda link: rows.extend(link.query(sql, *params)), self._read_seconds):
            return rows

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        if not self._turn.acquire(timeout=WAIT_SECONDS):
            raise unavailable("it is too slow")
        try:
            with self._pool.link(lambda link: link.script(begin(self._name))) as link:
                try:
                    yield link
                except Exception:
                    with suppress(psycopg.Error):
                        link.script("ROLLBACK")
                    raise
                link.script(self._commit if link.wrote else "COMMIT")
        finally:
            self._turn.release()

    def stop_waiting(self, seconds: float) -> None:
        pass  # every wait here is short already

    def close(self) -> None:
        self._pool.close()


class _StateDatabase(_Part):
    _name, _commit = "state", f"NOTIFY {CHANNEL}; COMMIT"

    def changes(self) -> int:
        return self._pool.news


class _AuditDatabase(_Part):
    _name, _read_seconds = "audit", _SEARCH_SECONDS

    def changes(self) -> int:
        return time.monotonic_ns()  # nothing waits on the log, so its commits are not announced


class _Connected(ProcessLiveness):
    """A process is present for as long as it has a connection, which bears its name."""

    database: _StateDatabase

    def __init__(self) -> None:
        super().__init__(None)

    def has_ended(self, session: str) -> bool:
        sql = "SELECT 1 FROM pg_stat_activity WHERE application_name = ? LIMIT 1"
        return not self.database.query(sql, _application(session.partition("-")[0]))


def _application(name: str) -> str:
    return f"sayso {name}"
