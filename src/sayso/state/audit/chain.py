"""The audit log: rows that are only ever appended, each chained to the one before by a hash.

A call's later state (answered, finished) is a new row with the same id. Readers see the last one.
"""

from __future__ import annotations

import hashlib
import time
from collections.abc import Iterable, Iterator
from itertools import starmap, takewhile
from typing import Any, Literal

from msgspec import Struct, structs

from sayso.base.jsontext import dumps
from sayso.state.db.database import Database, Reader, StoreError, Transaction

PAGE = 2000


class Entry(Struct, array_like=True, gc=False):
    """The order of these fields is part of the stored format."""

    id: str
    time: float
    kind: str = "call"  # or an event: grant, revoke, trust, distrust, token
    server: str | None = None
    tool: str | None = None
    args: str | None = None  # JSON, redacted
    redacted: int = 0
    caller: str | None = None
    principal: str | None = None
    subagent: str | None = None
    outcome: str | None = None  # allowed, denied or pending
    decision: str | None = None  # what the rules said, before grants and answers
    rule: str | None = None
    reason: str | None = None
    facts: str | None = None  # JSON: the hints and the context, so that the call can be judged again
    answer: str | None = None
    approver: str | None = None
    channel: str | None = None
    status: str | None = None  # of the result: ok, error, failed or cancelled
    micros: int | None = None
    conversation: str | None = None  # these two came with format 2
    project: str | None = None


class Result(Struct, gc=False):
    """How a call that was already recorded ended."""

    id: str
    status: str
    micros: int


COLUMNS = ", ".join(Entry.__struct_fields__)
LATEST = "NOT EXISTS (SELECT 1 FROM audit later WHERE later.id = audit.id AND later.seq > audit.seq)"
_INSERT = f"INSERT INTO audit (seq, hash, {COLUMNS}) VALUES (?, ?{', ?' * len(Entry.__struct_fields__)})"


def link(previous: str, entry: Entry) -> str:
    fields = dumps(entry)
    if entry.conversation is None and entry.project is None:
        fields = fields.removesuffix(b",null,null]") + b"]"  # as format 1 hashed it
    return hashlib.sha256(previous.encode() + fields).hexdigest()


def append(db: Transaction, records: Iterable[Entry | Result]) -> None:
    """Chain records that are already `storable`. A call's states in one batch mostly become one row."""
    batch: list[Entry] = []
    places: dict[str, int] = {}
    for record in records:
        place = places.get(record.id)
        if isinstance(record, Entry):
            # A call that was forwarded keeps the row that says so, even if a later round is refused.
            if place is not None and batch[place].outcome == "pending":
                batch[place] = record
            else:
                places[record.id] = len(batch)
                batch.append(record)
            continue
        if place is None:
            found = db.query(f"SELECT {COLUMNS} FROM audit WHERE id = ? ORDER BY seq DESC LIMIT 1", record.id)
            if not found:
                continue
            place = places[record.id] = len(batch)
            batch.append(Entry(*found[0]))
        entry = batch[place]
        entry.status, entry.micros = record.status, record.micros
    seq, digest = mark(db, "head")
    rows = []
    for entry in batch:
        seq, digest = seq + 1, link(digest, entry)
        rows.append((seq, digest, *structs.astuple(entry)))
    db.execute_many(_INSERT, rows)
    db.execute("UPDATE chain SET seq = ?, hash = ? WHERE mark = 'head'", seq, digest)


def mark(db: Reader, name: Literal["start", "head"]) -> tuple[int, str]:
    """The number and hash of the last row that retention removed, or of the last that was written."""
    for seq, digest in db.query("SELECT seq, hash FROM chain WHERE mark = ?", name):
        if isinstance(seq, int) and isinstance(digest, str):
            return seq, digest
    raise StoreError(f"the audit log is damaged: the {name} of its chain is missing")


def prune(database: Database, before: float) -> None:
    """Drop the start of the chain, up to the first row that is not older than `before`."""
    # A row from a clock that was far ahead must not hold back all that follow. `+ 0` keeps to seq's index.
    sql = "SELECT seq, time, hash FROM audit WHERE time + 0 < ? ORDER BY seq LIMIT ?"
    future = time.time() + 86_400
    while any(row[1] < before for row in database.query(sql, future, 1)):
        with database.transaction() as db:
            if old := list(takewhile(lambda row: row[1] < before, db.query(sql, future, PAGE))):
                seq, _, digest = old[-1]
                db.execute("DELETE FROM audit WHERE seq <= ?", seq)
                db.execute("UPDATE chain SET seq = ?, hash = ? WHERE mark = 'start'", seq, digest)


def entries(
    database: Reader, where: str = "kind = 'call'", *params: Any, since: float = 0
) -> Iterator[Entry]:
    """The last state of each record that meets an SQL condition, oldest first."""
    id = ""
    sql = (
        f"SELECT {COLUMNS} FROM audit WHERE time >= ? AND (time > ? OR id > ?) AND ({where}) "
        f"AND {LATEST} ORDER BY time, id LIMIT {PAGE}"
    )
    while True:
        rows = database.query(sql, since, since, id, *params)
        yield from starmap(Entry, rows)
        if len(rows) < PAGE:
            return
        id, since = rows[-1][:2]
