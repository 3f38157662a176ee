"""What stands behind a `requestState`: bound to one request, short-lived and good for one use."""

from __future__ import annotations

import hashlib
import os
import time
from typing import Any

from msgspec import Struct

from sayso.base.jsontext import dumps, loads
from sayso.state.db.database import Database

PREFIX = "sayso.t."


class Continuation(Struct, omit_defaults=True):
    """Where a call left off: at sayso's own form, or at its tool's request for input."""

    call: str  # its id in the log
    question: str | None = None
    asked: float = 0.0  # when the form went out
    key: str | None = None  # of the request that was allowed
    state: Any = None  # the tool's own `requestState`, which proves nothing to sayso


class Continuations:
    def __init__(self, database: Database) -> None:
        self._database = database

    def issue(self, binding: str, body: Continuation, life: float) -> str:
        ticket, now = PREFIX + os.urandom(24).hex(), time.time()
        with self._database.transaction() as db:
            db.execute("DELETE FROM tickets WHERE expires <= ?", now)
            row = _digest(ticket), binding, now + life, dumps(body).decode()
            db.execute("INSERT INTO tickets VALUES (?, ?, ?, ?)", *row)
        return ticket

    def redeem(self, ticket: str, binding: str) -> Continuation | None:
        """None if it is unknown, spent, expired or for another request."""
        match = "FROM tickets WHERE digest = ? AND binding = ? AND expires > ?"
        params = _digest(ticket), binding, time.time()
        with self._database.transaction() as db:
            rows = db.query(f"SELECT body {match}", *params)
            ours = rows and db.execute(f"DELETE {match}", *params)
        return Continuation(**loads(rows[0][0])) if ours else None


def _digest(ticket: str) -> str:
    return hashlib.sha256(ticket.encode(errors="replace")).hexdigest()
