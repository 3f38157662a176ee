"""A process's connections to PostgreSQL, and whether the server is there.

One connection is the lookout: it migrates, hears of changes and asks for a sign of life twice a second.
While it gets none, all work fails at once, so calls never queue behind a dead server.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import psycopg

from sayso.state.db.database import StoreError
from sayso.state.db.postgres.connection import ANSWER_SECONDS, Dsn, PostgresConnection, unavailable
from sayso.state.db.postgres.schema import migrate

CHANNEL = "sayso"
WAIT_SECONDS = 7.0  # for one statement, or for a turn; the server gives up on a lock sooner
_MOST_LINKS = 8
_BEAT_SECONDS = 0.5
_SILENT = "it does not answer"


class Pool:
    def __init__(self, target: Dsn) -> None:
        self._target = target
        self.news = 0  # grows whenever something may have changed
        self._trouble: StoreError | None = None
        self._idle: list[PostgresConnection] = []
        self._links: set[PostgresConnection] = set()
        self._turns = threading.Semaphore(_MOST_LINKS)
        self._tried, self._closing = threading.Event(), threading.Event()
        self._lookout = threading.Thread(target=self._look_out, name="sayso-postgres", daemon=True)
        self._lookout.start()
        threading.Thread(target=self._cut_overdue, name="sayso-postgres-timer", daemon=True).start()

    def check(self) -> None:
        """Raises StoreError while the server is known to be away."""
        if not (self._tried.is_set() or self._tried.wait(ANSWER_SECONDS + 1)):
            self._trouble = self._trouble or unavailable(_SILENT)
            self._tried.set()
        if self._closing.is_set():
            raise StoreError("the store is closed")
        if trouble := self._trouble:
            raise StoreError(str(trouble))

    @contextmanager
    def link(
        self, first: Callable[[PostgresConnection], object], patience: float = WAIT_SECONDS
    ) -> Iterator[PostgresConnection]:
        """`first` is its first step. That must be safe to repeat, since an idle link may have died."""
        self.check()
        if not self._turns.acquire(timeout=WAIT_SECONDS):
            raise unavailable("all connections to it are busy")
        link = None
        try:
            while True:
                self.check()
                idle = self._take_idle()
                link = idle or self._connect()
                link.patience, link.wrote = patience, False
                try:
                    first(link)
                    break
                except psycopg.Error:
                    if not (idle and link.raw.broken) or link.was_cut:
                        raise
                    self._drop(link)
            yield link
        except psycopg.Error as problem:
            error = self._explain(problem, link)
            if link is None or link.was_cut or isinstance(problem, psycopg.errors.LockNotAvailable):
                self._trouble = error  # those who queue behind would wait as long, each in turn
            raise error from None
        finally:
            if link:
                self._put_back(link)
            self._turns.release()

    def close(self) -> None:
        self._closing.set()
        self._drop_idle()
        for link in list(self._links):
            link.cut()
        self._lookout.join(_BEAT_SECONDS)  # so that it is not inside libpq when the process exits

    def _connect(self) -> PostgresConnection:
        link = PostgresConnection(self._target)
        self._links.add(link)
        try:
            link.set_up()
        except BaseException:
            self._drop(link)
            raise
        return link

    def _take_idle(self) -> PostgresConnection | None:
        with suppress(IndexError):
            return self._idle.pop()
        return None

    def _put_back(self, link: PostgresConnection) -> None:
        # Closing is also how a transaction that could not be rolled back ends.
        if link.was_cut or link.raw.pgconn.transaction_status != psycopg.pq.TransactionStatus.IDLE:
            self._drop(link)
        else:
            self._idle.append(link)

    def _drop(self, link: PostgresConnection) -> None:
        self._links.discard(link)
        link.close()

    def _drop_idle(self) -> None:
        while link := self._take_idle():
            self._drop(link)

    def _explain(self, problem: Exception, link: PostgresConnection | None) -> StoreError:
        silent = (link and link.was_cut) or isinstance(problem, psycopg.errors.ConnectionTimeout)
        return unavailable(_SILENT) if silent else self._target.error(problem)

    def _look_out(self) -> None:
        while not self._closing.is_set():
            link = None
            try:
                link = self._connect()
                link.script(f"LISTEN {CHANNEL}")
                self._listen(link)
            except StoreError as problem:
                self._trouble = problem
            except (psycopg.Error, OSError) as problem:
                if link and link.raw.broken and not (link.was_cut or self._trouble):
                    continue  # perhaps only this connection was ended
                self._trouble = self._explain(problem, link)
            finally:
                self.news += 1
                if link:
                    self._drop(link)
            self._tried.set()
            self._drop_idle()
            for other in list(self._links):
                other.cut()
            self._closing.wait(_BEAT_SECONDS)

    def _listen(self, link: PostgresConnection) -> None:
        while not self._closing.is_set():
            migrate(link)
            # Each beat counts as news, so a notification that is lost only delays.
            self._trouble, self.news = None, self.news + 1
            self._tried.set()
            for _ in link.raw.notifies(timeout=_BEAT_SECONDS):
                self.news += 1

    def _cut_overdue(self) -> None:
        while not self._closing.wait(_BEAT_SECONDS / 2):
            for link in list(self._links):
                if link.overdue:
                    link.cut()
