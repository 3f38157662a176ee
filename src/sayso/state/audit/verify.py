"""Checking the audit log's hash chain, while others append to it and retention shortens it."""

from __future__ import annotations

from msgspec import Struct

from sayso.state.audit.chain import COLUMNS, PAGE, Entry, link, mark
from sayso.state.db.database import Reader

_ROWS = f"SELECT seq, hash, {COLUMNS} FROM audit WHERE seq > ? AND seq <= ? ORDER BY seq LIMIT {PAGE}"
# One statement each, so that the mark and the rows are of one moment.
_OUTSIDE = (
    f"SELECT seq, hash, {COLUMNS} FROM audit WHERE seq {test} (SELECT seq FROM chain WHERE mark = '{name}') "
    "ORDER BY seq LIMIT 1"
    for test, name in (("<=", "start"), (">", "head"))
)
_BEFORE_START, _AFTER_HEAD = _OUTSIDE


class ChainFault(Struct):
    record: int | None  # its number in the chain
    problem: str
    id: str | None = None


class ChainReport(Struct):
    records: int  # found sound
    removed: int  # from the start, as retention does
    head: str
    fault: ChainFault | None = None


def verify(database: Reader, earlier: str | None = None) -> ChainReport:
    """Stops at the first fault. `earlier` is a head that the chain once had, and must still pass through."""
    seq, digest = mark(database, "start")
    last, head = mark(database, "head")
    report = ChainReport(0, seq, head)

    def fail(record: int | None, problem: str, id: object = None) -> ChainReport:
        report.fault = ChainFault(record, problem, None if id is None else str(id))
        return report

    for row in database.query(_BEFORE_START):
        return fail(row[0], "stands before the start of the chain: it was added or moved", row[2])
    met = earlier in (None, digest)
    while seq < last:
        rows = database.query(_ROWS, seq, last)
        if (start := mark(database, "start"))[0] > seq:  # retention has overtaken the check
            seq, digest = start
            report.removed = seq
            continue
        if not rows:
            return fail(seq + 1, f"is missing, and the log should go on to record {last}: its end was cut")
        for row in rows:
            seq += 1
            if row[0] != seq:
                return fail(seq, "is missing: it was deleted or moved")
            digest = link(digest, Entry(*row[2:]))
            if digest != row[1]:
                return fail(seq, "does not match its hash: it was edited or moved", row[2])
            met = met or digest == earlier
            report.records += 1
    for row in database.query(_AFTER_HEAD):
        return fail(row[0], "stands after the head of the chain: it was added or moved", row[2])
    if (seq, digest) not in ((last, head), mark(database, "start")):
        return fail(last, "is not the record that the head of the chain names")
    if not met:
        return fail(None, "the chain does not pass through that head: it was rewritten, cut or has expired")
    return report
