"""One connection to PostgreSQL, which another thread can cut. Nothing else ends a wait on a frozen server."""

from __future__ import annotations

import itertools
import logging
import math
import re
import socket
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from sayso.base.jsontext import dumps
from sayso.state.db.database import Row, StoreError, storable

ANSWER_SECONDS = 3
_DEFAULTS = {
    "connect_timeout": ANSWER_SECONDS,
    "keepalives_idle": 30,
    "target_session_attrs": "read-write",
}
# A replica that stalls inside a transaction must lose its lock before the others give up waiting for it.
_SETTINGS = (
    "SET search_path = sayso; SET extra_float_digits = 3; "
    "SET idle_in_transaction_session_timeout = '4s'; SET lock_timeout = '5s'; "
    "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 3; SET tcp_keepalives_count = 3"
)

logging.getLogger("psycopg").addHandler(logging.NullHandler())  # its failures reach us as exceptions


class BadUrl(StoreError):
    exit_status = 2


class Dsn:
    """Where the database is. Whatever is said of it passes through `error`, which hides the password."""

    def __init__(self, url: str, application: str) -> None:
        try:
            given: dict[str, Any] = conninfo_to_dict(url)
        except (psycopg.Error, ValueError):  # its message would quote the URL
            given = {}
        # A password with a bare @ or / spills into the other parts, which errors do quote.
        spilt = "@" in f"{given.get('host')}{given.get('dbname')}" or given.get("port", "").strip(
            "0123456789,"
        )
        if not given or spilt:
            raise BadUrl(
                "the database URL must look like postgresql://user:password@host:5432/database, "
                "with any @, / or % in the password percent-encoded"
            )
        self._secrets = [given[key] for key in ("password", "sslpassword") if given.get(key)]
        ours = {"application_name": application, "client_encoding": "utf8"}
        self.options: dict[str, Any] = _DEFAULTS | given | ours

    def error(self, problem: Exception) -> StoreError:
        text = str(problem)
        for secret in self._secrets:
            text = text.replace(secret, "***")
        # Later lines are hints, or quote rows.
        reason = " ".join(text.partition("\n")[0].removeprefix("connection failed: ").split())
        return unavailable(reason.rstrip("."))


def unavailable(reason: str) -> StoreError:
    return StoreError(f"the PostgreSQL database is unavailable: {reason}")


class PostgresConnection:
    """Raises psycopg.Error. Each statement may take `patience` seconds, after which it is `overdue`."""

    def __init__(self, target: Dsn) -> None:
        self.raw = psycopg.Connection.connect(autocommit=True, **target.options)
        self._cursor = psycopg.RawCursor(self.raw)
        # A handle of our own, so that a late cut cannot hit a descriptor that has been reused.
        self._socket = socket.socket(fileno=socket.dup(self.raw.fileno()))
        self.patience: float = ANSWER_SECONDS
        self.was_cut = self.wrote = False
        self._deadline = math.inf

    @property
    def overdue(self) -> bool:
        return time.monotonic() > self._deadline

    def set_up(self) -> None:
        self.script(_SETTINGS)

    def script(self, sql: str) -> None:
        """Several statements in one round trip."""
        self._timed(self._cursor.execute, sql, prepare=False)

    def query(self, sql: str, *params: Any) -> list[Row]:
        self._timed(self._cursor.execute, _numbered(sql), [*map(storable, params)])
        return self._cursor.fetchall()

    def execute(self, sql: str, *params: Any) -> int:
        self._timed(self._cursor.execute, _numbered(sql), [*map(storable, params)])
        self.wrote |= self._cursor.rowcount > 0
        return self._cursor.rowcount

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        """Only for inserts. As one statement, since a thread waits for the GIL after each exchange."""
        match = re.match(r"INSERT INTO (\w+) \(([^)]+)\) VALUES", sql)
        assert match, sql
        table, columns = match.groups()
        names = columns.split(", ")
        records = dumps([dict(zip(names, row, strict=True)) for row in rows]).decode()
        source = f"json_populate_recordset(NULL::{table}, $1)"
        self._timed(
            self._cursor.execute, f"INSERT INTO {table} ({columns}) SELECT {columns} FROM {source}", [records]
        )
        self.wrote = True

    def cut(self) -> None:
        self.was_cut = True
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.raw.close()
        self._socket.close()

    def _timed(self, run: Any, *args: Any, **options: Any) -> None:
        self._deadline = time.monotonic() + self.patience
        try:
            run(*args, **options)
        finally:
            self._deadline = math.inf


@lru_cache(maxsize=256)
def _numbered(sql: str) -> str:
    numbers = itertools.count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", sql)
