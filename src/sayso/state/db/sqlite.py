"""SQLite in WAL mode, shared by every sayso process of one user."""

from __future__ import annotations

import os
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sayso.state.db.database import Migrations, Row, StoreError, Transaction, newer_format, storable

BUSY_SECONDS = 10.0
_CHECK_SECONDS = 0.005


class _Connection:
    def __init__(self, path: Path | None) -> None:
        self.lock = threading.RLock()
        self.raw = sqlite3.connect(
            path or ":memory:", BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )

    def query(self, sql: str, *params: Any) -> list[Row]:
        return self.raw.execute(sql, [*map(storable, params)]).fetchall()

    def execute(self, sql: str, *params: Any) -> int:
        return self.raw.execute(sql, [*map(storable, params)]).rowcount

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        self.raw.executemany(sql, rows)


class SqliteDatabase:
    """`path` None is a database in memory."""

    def __init__(self, path: Path | None, migrations: Migrations) -> None:
        self._name = path or "the store"
        self._path, self._commits, self._check_at = path, 0, 0.0
        try:
            if path and not path.exists():
                os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
            self._inode = path.stat().st_ino if path else 0
            self._writer = _Connection(path)
            self._migrate(migrations)
            # Reads have their own connection, so that they never queue behind a write that waits.
            self._reader = _Connection(path) if path else self._writer
        except (sqlite3.Error, OSError) as problem:
            raise self._error(problem) from None

    def query(self, sql: str, *params: Any) -> list[Row]:
        self._check_in_place()
        try:
            with self._reader.lock:
                return self._reader.query(sql, *params)
        except sqlite3.Error as problem:
            raise self._error(problem) from None

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        raw = self._writer.raw
        self._check_in_place()
        try:
            with self._writer.lock:
                raw.execute("BEGIN IMMEDIATE")
                try:
                    yield self._writer
                    raw.execute("COMMIT")
                    self._commits += 1
                finally:
                    if raw.in_transaction:
                        raw.execute("ROLLBACK")
        except sqlite3.Error as problem:
            raise self._error(problem) from None

    def changes(self) -> int:
        return self._commits + int(self.query("PRAGMA data_version")[0][0])

    def close(self) -> None:
        for connection in (self._reader, self._writer):
            with connection.lock:
                connection.raw.close()

    def _check_in_place(self) -> None:
        """A deleted file would go on working for this process alone, with grants that nobody can revoke."""
        if self._path and (now := time.monotonic()) > self._check_at:
            with suppress(OSError):
                if self._path.stat().st_ino == self._inode:
                    self._check_at = now + _CHECK_SECONDS
                    return
            raise StoreError(f"{self._path} was removed or replaced while sayso ran; restart this server")

    def _migrate(self, migrations: Migrations) -> None:
        def pending() -> Migrations:
            ((found,),) = self._writer.query("PRAGMA user_version")
            if found > len(migrations):
                raise newer_format(self._name, found, len(migrations))
            return migrations[int(found) :]

        if pending():
            self._use_wal()
            with self.transaction() as db:
                for statements in pending():  # again, now that no other process can be at it
                    for statement in statements:
                        db.execute(statement)
                db.execute(f"PRAGMA user_version = {len(migrations)}")
        self._writer.query("PRAGMA synchronous = NORMAL")
        self._writer.query("PRAGMA secure_delete = FAST")

    def _use_wal(self) -> None:
        # This switch ignores the busy time-out, and clients start many gateways at once.
        deadline = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                self._writer.query("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as problem:
                if problem.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _error(self, problem: Exception) -> StoreError:
        return StoreError(f"cannot use {self._name}: {getattr(problem, 'strerror', None) or problem}")
