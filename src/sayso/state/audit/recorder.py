"""How records reach the audit log."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from sayso.state.audit import chain, journal
from sayso.state.audit.chain import Entry, Result
from sayso.state.db import schema
from sayso.state.db.database import Database, StoreError
from sayso.state.db.sqlite import SqliteDatabase

_FLUSH_SECONDS = 0.03
_INDEX_SECONDS = 2.0
_LATEST_SECONDS = 30.0  # indexing waits for a pause in the calls, but no longer than this
_LEAVING_SECONDS = 1.0


class Recorder(Protocol):
    def record(self, entry: Entry) -> None:
        """Returns once the entry would survive SIGKILL. Raises StoreError."""

    def submit(self, entry: Entry) -> object:
        """`record`, without waiting for a database."""

    def finish(self, result: Result) -> None:
        """Never blocks or raises."""

    def log(self) -> Database:
        """The audit tables, with everything that anyone has recorded so far."""

    def close(self, *, index: bool = True) -> None: ...


class LocalRecorder:
    """A journal, and a thread that moves it into SQLite away from the calls."""

    def __init__(self, home: Path, retention: float | None, warn: Callable[[str], None]) -> None:
        self._home, self._retention, self._warn = home, retention, warn
        self._journal = journal.Journal(home / "journal")
        self._database: Database | None = None
        self._opening = threading.Lock()
        self._dirty, self._closing = threading.Event(), threading.Event()
        self._quiet = True  # nothing has set `_dirty` lately. Asking the event itself would cost more.
        self._thread: threading.Thread | None = None

    def record(self, entry: Entry) -> None:
        if self._quiet:
            self._wake()
        self._journal.write(entry)

    submit = record

    def finish(self, result: Result) -> None:
        self._journal.results.append(result)
        if self._quiet:
            with suppress(StoreError):
                self._wake()

    def flush(self) -> None:
        with suppress(StoreError):  # the call has run, and the next one will be refused
            self._journal.flush()

    def log(self) -> Database:
        return self._index(lambda: False)

    def close(self, *, index: bool = True) -> None:
        self._closing.set()
        self._dirty.set()
        self._journal.close()
        if self._database:
            self._database.stop_waiting(_LEAVING_SECONDS)
        if self._thread:
            self._thread.join()
        if self._thread and index:
            deadline = time.monotonic() + _LEAVING_SECONDS
            with suppress(StoreError):  # what is left stays in the journal, for the next reader
                self._index(lambda: time.monotonic() > deadline)
        if self._database:
            self._database.close()

    def _index(self, stop: Callable[[], bool]) -> Database:
        database = self._open()
        self._journal.flush()
        journal.index(self._home / "journal", database, stop)
        if self._retention and not stop():
            chain.prune(database, time.time() - self._retention)
        return database

    def _open(self) -> Database:
        with self._opening:
            self._database = self._database or SqliteDatabase(self._home / "audit.db", schema.AUDIT)
            return self._database

    def _wake(self) -> None:
        if self._thread is None:
            self._start()
        self._quiet = False
        self._dirty.set()

    def _start(self) -> None:
        self._open()  # a log that is damaged, or newer than this sayso, must stop the first call
        with self._opening:
            if self._thread is None:
                self._thread = threading.Thread(target=self._work, name="sayso-audit", daemon=True)
                self._thread.start()

    def _work(self) -> None:
        warned = None
        while self._dirty.wait() and not self._closing.is_set():
            try:
                since, waited = time.monotonic(), 0.0
                while waited < (_LATEST_SECONDS if self._dirty.is_set() else _INDEX_SECONDS):
                    self._dirty.clear()
                    self._quiet = True
                    if self._closing.wait(_FLUSH_SECONDS):
                        return
                    self._journal.flush()
                    waited = time.monotonic() - since
                self._index(self._closing.is_set)
            except StoreError as problem:
                if warned != (warned := str(problem)):
                    self._warn(str(problem))


class NoRecorder:
    """For a library gate without a home."""

    def record(self, entry: Entry) -> None:
        pass

    submit = record

    def finish(self, result: Result) -> None:
        pass

    def log(self) -> Database:
        raise StoreError("a gate without a home keeps no audit log")

    def close(self, *, index: bool = True) -> None:
        pass
