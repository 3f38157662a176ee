"""What the tables need from a database. SQL is written once, with `?` for parameters."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any, Protocol

from sayso.base.errors import SaysoError

Row = tuple[Any, ...]
Migrations = Sequence[Sequence[str]]  # the statements that lead to format 1, format 2 and so on

# When the present piece of work stops waiting for a locked database, by time.monotonic.
wait_until: ContextVar[float | None] = ContextVar("wait_until", default=None)


class StoreError(SaysoError):
    """The store cannot be read or written. A call that meets this is refused."""


class Reader(Protocol):
    def query(self, sql: str, *params: Any) -> list[Row]: ...


class Transaction(Reader, Protocol):
    def execute(self, sql: str, *params: Any) -> int:
        """Returns the number of rows changed."""

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        """The rows must already be `storable`."""


class Database(Reader, Protocol):
    """Safe to use from any thread. Every failure is a StoreError."""

    def transaction(self) -> AbstractContextManager[Transaction]:
        """Transactions run one at a time, across all processes."""

    def changes(self) -> int:
        """A number that differs after any commit by anyone. Never blocks."""

    def stop_waiting(self, seconds: float) -> None:
        """The process is about to end: after `seconds`, no transaction waits for a lock."""

    def close(self) -> None: ...


def newer_format(what: object, found: int, known: int) -> StoreError:
    return StoreError(
        f"{what} has format {found}, and this sayso reads up to format {known}. "
        "A newer sayso wrote it: upgrade this one."
    )


def storable(value: Any) -> Any:
    """JSON strings may hold NUL and lone surrogates, which databases refuse. Spell them out."""
    if isinstance(value, str) and not value.isprintable():
        return value.encode(errors="backslashreplace").decode().replace("\0", "\\u0000")
    return value
