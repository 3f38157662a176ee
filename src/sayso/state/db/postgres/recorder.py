"""The way into a shared audit log. Each call waits for its commit, and calls that come together share one."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress

from msgspec import structs

from sayso.state.audit import chain
from sayso.state.audit.chain import Entry, Result
from sayso.state.db.database import Database, StoreError, storable

_MOST_KEPT = 10_000
_BATCH = 2000
_FLUSH_SECONDS = 0.05
_RETRY_SECONDS = 0.5
_PRUNE_SECONDS = 600.0


class GroupRecorder:
    def __init__(self, database: Database, retention: float | None, warn: Callable[[str], None]) -> None:
        self._database, self._retention, self._warn = database, retention, warn
        self._waiting: deque[tuple[Entry, Future[None]]] = deque()
        # Results, and refusals that met an outage. Nothing waits for these.
        self._later: deque[Entry | Result] = deque(maxlen=_MOST_KEPT)
        self._running: dict[str, Entry] = {}  # saves reading a call's row back to add its result
        self._lock = threading.Lock()
        self._work, self._urgent, self._closing = threading.Event(), threading.Event(), threading.Event()
        self._pruning = False
        self._thread = threading.Thread(target=self._write_all, name="sayso-audit", daemon=True)
        self._thread.start()

    def record(self, entry: Entry) -> None:
        self.submit(entry).result()

    def submit(self, entry: Entry) -> Future[None]:
        """Done once the entry is committed. It is written even if nobody waits any more."""
        entry = Entry(*map(storable, structs.astuple(entry)))
        done: Future[None] = Future()
        done.set_running_or_notify_cancel()
        with self._lock:
            if self._closing.is_set():
                raise StoreError("the store is closed")
            self._waiting.append((entry, done))
            self._running.pop(entry.id, None)
            if entry.outcome == "allowed":
                self._running[entry.id] = entry
                if len(self._running) > _MOST_KEPT:
                    del self._running[next(iter(self._running))]
            # Only a gateway applies retention: a command may have another machine's settings.
            if self._retention and entry.kind == "call" and not self._pruning:
                self._pruning = True
                threading.Thread(target=self._prune, args=(self._retention,), daemon=True).start()
        self._urgent.set()
        self._work.set()
        return done

    def finish(self, result: Result) -> None:
        with self._lock:
            entry = self._running.pop(result.id, None)
        self._later.append(
            structs.replace(entry, status=result.status, micros=result.micros) if entry else result
        )
        if not self._work.is_set():
            self._work.set()

    def log(self) -> Database:
        return self._database

    def close(self, *, index: bool = True) -> None:
        with self._lock:
            self._closing.set()
        self._urgent.set()
        self._work.set()
        self._thread.join()

    def _write_all(self) -> None:
        well = True
        while not self._closing.is_set():
            if not self._later:
                self._work.wait()
            self._urgent.wait(_FLUSH_SECONDS if well else _RETRY_SECONDS)
            self._work.clear()
            self._urgent.clear()
            well = self._write_batch()
        while self._write_batch() and self._later:
            pass

    def _write_batch(self) -> bool:
        waiting = [self._waiting.popleft() for _ in range(len(self._waiting))]
        later = [self._later.popleft() for _ in range(min(len(self._later), _BATCH))]
        problem = self._write([*later, *(entry for entry, _ in waiting)])
        # One row that the database will not take must not fail the others, or come back for ever.
        up = problem is not None and self._takes_rows()
        for index, record in enumerate(later if problem else ()):
            if not up or (self._write([record]) and not (up := self._takes_rows())):
                self._later.extendleft(reversed(later[index:]))
                break
        for entry, done in waiting:
            if failure := self._write([entry]) if up else problem:
                if entry.outcome == "denied" and not up:
                    self._later.append(entry)
                done.set_exception(StoreError(failure))
            else:
                done.set_result(None)
        return problem is None or up

    def _write(self, records: Sequence[Entry | Result]) -> str | None:
        """What went wrong, if anything."""
        try:
            if records:
                with self._database.transaction() as db:
                    chain.append(db, records)
        except Exception as problem:  # whatever it is, those who wait must hear of it
            return str(problem) or type(problem).__name__
        return None

    def _takes_rows(self) -> bool:
        with suppress(StoreError), self._database.transaction() as db:
            chain.append(db, ())
            return True
        return False

    def _prune(self, retention: float) -> None:
        while True:
            try:
                chain.prune(self._database, time.time() - retention)
            except StoreError as problem:
                if not self._closing.is_set():
                    self._warn(f"old records were not removed: {problem}")
            if self._closing.wait(_PRUNE_SECONDS):
                return
