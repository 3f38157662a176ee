"""Finding records in the audit log. Each is seen once, in its last state, at the time when it began."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

from msgspec import Struct

from sayso.base.errors import SaysoError
from sayso.base.jsontext import dumps
from sayso.state.audit.chain import COLUMNS, LATEST, PAGE, Entry, entries
from sayso.state.db.database import Reader

OUTCOMES = ("allowed", "denied", "pending")
_SEARCHED = ("server", "tool", "args", "rule", "reason", "caller", "principal", "approver", "id", "kind")
_MAX_WORDS, _MAX_WORD = 10, 500


class Filter(Struct, frozen=True, kw_only=True):
    """What is None or empty does not narrow the search."""

    text: str | None = None  # words that must all occur, in any case
    server: str | None = None
    tool: str | None = None
    outcome: str | None = None
    principal: str | None = None
    conversation: str | None = None
    project: str | None = None
    since: float | None = None
    until: float | None = None  # not included
    events: bool = False  # grants, revocations and changes of trust, instead of calls
    answered: bool = False  # only calls that a person answered


class SearchPage(NamedTuple):
    entries: list[Entry]
    next: str | None  # `before` for the following page; None on the last


class BadCursor(SaysoError):
    """Not a `Page.next`."""


def search(database: Reader, filter: Filter, limit: int = 50, before: str | None = None) -> SearchPage:
    """The newest matches first. Records that arrive meanwhile do not shift later pages."""
    # One bound at each end: given two, a database may start from the wrong one and read all between.
    time, id = min(_position(before) if before else (math.inf, ""), (_until(filter), ""))
    where, params = _condition(database, filter)
    sql = (
        f"SELECT {COLUMNS} FROM audit WHERE time >= ? AND time <= ? AND (time < ? OR id < ?) AND {where} "
        f"AND {LATEST} ORDER BY time DESC, id DESC LIMIT ?"
    )
    limit = min(max(limit, 1), 2**31)
    rows = database.query(sql, filter.since or 0.0, time, time, id, *params, limit + 1)
    found = [Entry(*row) for row in rows[:limit]]
    return SearchPage(found, f"{found[-1].time!r}_{found[-1].id}" if len(rows) > limit else None)


def scan(database: Reader, filter: Filter) -> Iterator[Entry]:
    """Every match, oldest first, in flat memory."""
    where, params = _condition(database, filter)
    return entries(database, f"time < ? AND {where}", _until(filter), *params, since=filter.since or 0.0)


def last_conversation(database: Reader, filter: Filter) -> str | None:
    """That of the latest call in the filter's project and of its principal, whatever else it asks for."""
    where, params = _condition(database, Filter(project=filter.project, principal=filter.principal))
    where += " AND conversation IS NOT NULL"
    sql = f"SELECT conversation FROM audit WHERE {where} ORDER BY time DESC LIMIT 1"
    return next((str(row[0]) for row in database.query(sql, *params)), None)


def written(database: Reader, filter: Filter, after: int, upto: int) -> Iterator[Entry]:
    """The matches between two rows of the chain, in the order of writing. A call may come more than once."""
    where, params = _condition(database, filter)
    # The inner query keeps to seq's index, whatever the filter.
    rows = f"SELECT * FROM audit WHERE seq > ? AND seq <= ? ORDER BY seq LIMIT {PAGE}"
    sql = f"SELECT {COLUMNS} FROM ({rows}) recent WHERE time >= ? AND time < ? AND {where} ORDER BY seq"
    for seq in range(after, upto, PAGE):
        bounds = seq, min(seq + PAGE, upto), filter.since or 0.0, _until(filter)
        yield from (Entry(*row) for row in database.query(sql, *bounds, *params))


def _until(filter: Filter) -> float:
    return math.inf if filter.until is None else filter.until


def _condition(database: Reader, filter: Filter) -> tuple[str, list[Any]]:
    """All but the times. The fixed parts are spelt as the partial indexes spell them."""
    parts = ["kind != 'call'" if filter.events else "kind = 'call'"]
    params: list[Any] = []
    for column in ("server", "tool", "outcome", "principal", "conversation", "project"):
        if value := getattr(filter, column):
            parts.append(f"{column} = ?")
            params.append(value)
    if filter.outcome and filter.outcome != "allowed":
        parts.append("outcome != 'allowed'")
    if filter.answered:
        parts.append("answer IS NOT NULL")
    # A client knows the tool `write` of the server `files` as files__write, or as mcp__files__write.
    text = re.sub(r"(?:\bmcp)?__", " ", filter.text or "")
    if words := (text.split() or (filter.text or "").split())[:_MAX_WORDS]:
        # SQLite's LIKE ignores case by itself, and `lower` would more than double the time.
        folds = database.query("SELECT 1 WHERE 'a' LIKE 'A'")
        holds = "{} LIKE ? ESCAPE '!'" if folds else "lower({}) LIKE lower(?) ESCAPE '!'"
        for word in words:
            pairs = list(product(_SEARCHED, _patterns(word[:_MAX_WORD])))
            parts.append(f"({' OR '.join(holds.format(column) for column, _ in pairs)})")
            params += (pattern for _, pattern in pairs)
    return " AND ".join(parts), params


def _patterns(word: str) -> list[str]:
    # SQLite folds only ASCII. And arguments are stored as JSON, which spells quotes and backslashes out.
    cases = {word} if word.isascii() else {word, word.lower(), word.upper(), word.capitalize()}
    spellings = cases | {dumps(each).decode()[1:-1] for each in cases}
    return ["%" + re.sub("[!%_]", r"!\g<0>", spelling) + "%" for spelling in spellings]


def _position(cursor: str) -> tuple[float, str]:
    time, _, id = cursor.partition("_")
    try:
        if id and math.isfinite(float(time)):
            return float(time), id
    except ValueError:
        pass
    raise BadCursor("that is not a position in the log; start again from the first page")
