"""Grants, and the definition of each tool that a grant was given for."""

from __future__ import annotations

import time
from collections.abc import Iterable

from msgspec import Struct, structs

from sayso.state.db.database import Database, Reader, Transaction


class Grant(Struct, gc=False):
    id: str
    scope: str  # session, tool, reads or server
    server: str  # empty for a tool that is not an MCP tool
    identity: str  # of the server's URL or command
    tool: str  # empty for the scopes reads and server
    principal: str | None
    everyone: int  # whether it holds for all callers
    subagent: str | None
    session: str | None
    created: float
    expires: float | None
    uses_left: int | None
    approver: str | None


_COLUMNS = ", ".join(Grant.__struct_fields__)
_LIVE = "(expires IS NULL OR expires > ?) AND (uses_left IS NULL OR uses_left > 0)"
_NEAR = (
    f"SELECT {_COLUMNS}, (SELECT digest FROM pins WHERE grant_id = grants.id AND pins.tool = ?) FROM grants "
    f"WHERE server = ? AND tool IN ('', ?) AND identity = ? AND {_LIVE}"
)


def near(db: Reader, server: str, identity: str, tool: str) -> list[tuple[Grant, str | None]]:
    """Live grants that may cover a tool, each with the definition that it has pinned for the tool."""
    return [(Grant(*row[:-1]), row[-1]) for row in db.query(_NEAR, tool, server, tool, identity, time.time())]


def add(db: Transaction, grant: Grant) -> None:
    # An answer that waits to be used still needs its grant, so that revoking can find it.
    unused = "id NOT IN (SELECT grant_id FROM questions WHERE grant_id IS NOT NULL)"
    for (id,) in db.query(f"SELECT id FROM grants WHERE NOT ({_LIVE}) AND {unused}", time.time()):
        _remove(db, id)
    marks = ", ".join("?" * len(Grant.__struct_fields__))
    db.execute(f"INSERT INTO grants ({_COLUMNS}) VALUES ({marks})", *structs.astuple(grant))


def pin(db: Transaction, grant_id: str, digests: Iterable[tuple[str, str]]) -> None:
    sql = (
        "INSERT INTO pins VALUES (?, ?, ?) "
        "ON CONFLICT (grant_id, tool) DO UPDATE SET digest = excluded.digest"
    )
    for tool, digest in digests:
        db.execute(sql, grant_id, tool, digest)


def _remove(db: Transaction, id: str) -> None:
    db.execute("DELETE FROM grants WHERE id = ?", id)
    db.execute("DELETE FROM pins WHERE grant_id = ?", id)
    db.execute("DELETE FROM questions WHERE grant_id = ?", id)


class Grants:
    def __init__(self, database: Database) -> None:
        self._database = database

    def live(self) -> list[Grant]:
        rows = self._database.query(
            f"SELECT {_COLUMNS} FROM grants WHERE {_LIVE} ORDER BY created", time.time()
        )
        return [Grant(*row) for row in rows]

    def use(self, id: str) -> bool:
        """Spend one use of a counted grant, if one is left."""
        with self._database.transaction() as db:
            sql = f"UPDATE grants SET uses_left = uses_left - 1 WHERE id = ? AND {_LIVE}"
            return bool(db.execute(sql, id, time.time()))

    def revoke(self, id: str) -> Grant | None:
        with self._database.transaction() as db:
            rows = db.query(f"SELECT {_COLUMNS} FROM grants WHERE id = ?", id)
            _remove(db, id)
        return Grant(*rows[0]) if rows else None

    def end_session(self, session: str) -> None:
        if found := self._database.query("SELECT id FROM grants WHERE session = ?", session):
            with self._database.transaction() as db:
                for (id,) in found:
                    _remove(db, id)
