"""What stands behind a `requestState`: bound to one request, short-lived and good for one use."""

from __future__ import annotations

import hashlib
import os
import time

from sayso.base.jsontext import Json, dumps, loads
from sayso.state.db.database import Database

PREFIX = "sayso.t."


class Continuations:
    def __init__(self, database: Database) -> None:
        self._database = database

    def issue(self, binding: str, body: Json, life: float) -> str:
        ticket, now = PREFIX + os.urandom(24).hex(), time.time()
        with self._database.transaction() as db:
            db.execute("DELETE FROM tickets WHERE expires <= ?", now)
            row = _digest(ticket), binding, now + life, dumps(body).decode()
            db.execute("INSERT INTO tickets VALUES (?, ?, ?, ?)", *row)
        return ticket

    def redeem(self, ticket: str, binding: str) -> Json | None:
        """None if it is unknown, spent, expired or for another request."""
        match = "FROM tickets WHERE digest = ? AND binding = ? AND expires > ?"
        params = _digest(ticket), binding, time.time()
        with self._database.transaction() as db:
            rows = db.query(f"SELECT body {match}", *params)
            body: Json | None = loads(rows[0][0]) if rows and db.execute(f"DELETE {match}", *params) else None
        return body


def _digest(ticket: str) -> str:
    return hashlib.sha256(ticket.encode(errors="replace")).hexdigest()
