"""SQLite in WAL mode, shared by every sayso process of one user."""

from __future__ import annotations

import math
import os
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sayso.base import forks
from sayso.state.db.database import (
    Migrations,
    Row,
    StoreError,
    Transaction,
    newer_format,
    storable,
    wait_until,
)

BUSY_SECONDS = 10.0
_TRY_SECONDS = 0.1
_CHECK_SECONDS = 0.005
_FRESH_COUNT = 1 << 32


class _Connection:
    """It opens when it is first used, and again after `close`. Hold `lock` to use it."""

    def __init__(self, path: Path | None, busy_seconds: float) -> None:
        self.lock = threading.RLock()
        self._path, self._busy_seconds = path, busy_seconds
        self._raw: sqlite3.Connection | None = None

    @property
    def raw(self) -> sqlite3.Connection:
        return self._raw or self._open()

    def _open(self) -> sqlite3.Connection:
        raw = sqlite3.connect(
            self._path or ":memory:", BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        raw.execute("PRAGMA synchronous = NORMAL")
        raw.execute("PRAGMA secure_delete = FAST")
        raw.execute(f"PRAGMA busy_timeout = {int(self._busy_seconds * 1000)}")
        self._raw = raw
        return raw

    def close(self) -> None:
        with self.lock:
            if self._raw:
                self._raw.close()
            self._raw = None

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
        self._give_up_at = math.inf
        self._closed = False
        self._inodes: dict[Path, int] = {}
        self._writer = _Connection(path, _TRY_SECONDS)
        # Reads have their own connection, so that they never queue behind a write that waits.
        self._reader = _Connection(path, BUSY_SECONDS) if path else self._writer
        try:
            if path and not path.exists():
                os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
            self._migrate(migrations)
            self._note_files()
        except (sqlite3.Error, OSError) as problem:
            raise self._error(problem) from None
        forks.follow(self)

    def query(self, sql: str, *params: Any) -> list[Row]:
        try:
            with self._reader.lock:
                self._check_in_place()
                return self._reader.query(sql, *params)
        except sqlite3.Error as problem:
            raise self._error(problem) from None

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        try:
            with self._writer.lock:
                self._check_in_place()
                raw = self._writer.raw
                self._when_free("BEGIN IMMEDIATE")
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

    def stop_waiting(self, seconds: float) -> None:
        self._give_up_at = time.monotonic() + seconds

    def close(self) -> None:
        self._closed = True
        self._reader.close()
        self._writer.close()

    def before_fork(self) -> None:
        """A child must inherit no connection: it would believe that it holds the parent's locks."""
        self._writer.lock.acquire()
        self._reader.lock.acquire()
        if self._path:
            self._reader.close()
            self._writer.close()
            for path in _log_files(self._path):  # the last connection to close removes them
                self._inodes.pop(path, None)
            self._commits += _FRESH_COUNT  # a new connection's data_version starts again

    def after_fork(self, *, in_child: bool) -> None:
        self._reader.lock.release()
        self._writer.lock.release()

    def _note_files(self) -> None:
        if self._path:
            self._inodes.setdefault(self._path, self._path.stat().st_ino)
            self._reader.query("PRAGMA user_version")  # which opens the write-ahead log
            with suppress(FileNotFoundError):
                self._inodes |= {path: path.stat().st_ino for path in _log_files(self._path)}

    def _check_in_place(self) -> None:
        """A deleted file would go on working for this process alone, with grants that nobody can revoke."""
        if self._closed:
            raise StoreError(f"{self._name} is closed")
        if not self._path or (now := time.monotonic()) <= self._check_at:
            return
        for path, inode in list(self._inodes.items()):
            with suppress(OSError):
                if path.stat().st_ino == inode:
                    continue
            raise StoreError(f"{path} was removed or replaced while sayso ran; restart this server")
        if self._inodes.keys() <= {self._path} and self._reader.lock.acquire(blocking=False):
            try:
                self._note_files()
            finally:
                self._reader.lock.release()
        self._check_at = now + _CHECK_SECONDS

    def _migrate(self, migrations: Migrations) -> None:
        def pending(db: _Connection) -> Migrations:
            ((found,),) = db.query("PRAGMA user_version")
            if found > len(migrations):
                raise newer_format(self._name, found, len(migrations))
            return migrations[int(found) :]

        if pending(self._reader):
            self._when_free("PRAGMA journal_mode = WAL")
            with self.transaction() as db:
                for statements in pending(self._writer):  # again, now that no other process can be at it
                    for statement in statements:
                        db.execute(statement)
                db.execute(f"PRAGMA user_version = {len(migrations)}")

    def _when_free(self, sql: str) -> None:
        """Run a statement that needs the lock. SQLite's own wait could not be cut short."""
        deadline = wait_until.get() or time.monotonic() + BUSY_SECONDS
        while True:
            try:
                self._writer.query(sql)
                return
            except sqlite3.OperationalError as problem:
                busy = problem.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY
                if not busy or time.monotonic() > min(deadline, self._give_up_at):
                    raise
                time.sleep(0.005)  # some statements fail without waiting

    def _error(self, problem: Exception) -> StoreError:
        return StoreError(f"cannot use {self._name}: {getattr(problem, 'strerror', None) or problem}")


def _log_files(path: Path) -> list[Path]:
    """The write-ahead log, and the index through which processes see each other's commits."""
    return [path.with_name(f"{path.name}-{suffix}") for suffix in ("wal", "shm")]
