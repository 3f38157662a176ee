"""Grants, and the definition of each tool that a grant was given for."""

from __future__ import annotations

import time
from collections.abc import Iterable

from msgspec import Struct, structs

from sayso.state.db.database import Database, Reader, Row, Transaction


class Grant(Struct, gc=False):
    id: str
    scope: str  # similar, session, tool, reads or server
    server: str  # empty for a tool that is not an MCP tool, and for a grant that covers any tool
    identity: str  # of the server's URL or command
    tool: str  # empty for a grant that covers many tools
    principal: str | None
    everyone: int  # whether it holds for all callers
    subagent: str | None
    session: str | None
    created: float
    expires: float | None
    uses_left: int | None
    approver: str | None
    conditions: str | None = None  # JSON: tables of a rule's keys, of which one must match
    sentence: str | None = None  # what the conditions cover, as the person was told
    project: str | None = None  # the only project in which it holds
    client: str | None = None  # the only client for which it holds, where there was no project
    format: int = 2  # of the release that made it

    @property
    def any_tool(self) -> bool:
        """Whether only its conditions say which calls it covers."""
        return self.scope == "similar" and not self.tool


_COLUMNS = ", ".join(Grant.__struct_fields__)
_LIVE = "(expires IS NULL OR expires > ?) AND (uses_left IS NULL OR uses_left > 0)"
_PIN = "SELECT digest FROM pins WHERE grant_id = grants.id AND pins.tool = ?"
_NEAR = (
    f"SELECT {_COLUMNS}, ({_PIN}) FROM grants WHERE {_LIVE} AND ("
    "server = ? AND tool IN ('', ?) AND identity IN (?, ?) OR server = '' AND tool = '' AND identity = ?)"
)
# A format 1 gateway that is still running would ignore a grant's conditions, so it must not find the grant.
_CONDITIONAL = "if:"


def _grant(row: Row) -> Grant:
    grant = Grant(*row)
    grant.identity = grant.identity.removeprefix(_CONDITIONAL)
    return grant


def near(db: Reader, server: str, identity: str, tool: str) -> list[tuple[Grant, str | None]]:
    """Live grants that may cover a tool, each with the digest that it has pinned for the tool."""
    rows = db.query(_NEAR, tool, time.time(), server, tool, identity, _CONDITIONAL + identity, _CONDITIONAL)
    return [(_grant(row[:-1]), row[-1]) for row in rows]


def add(db: Transaction, grant: Grant) -> None:
    # An answer that waits to be used still needs its grant, so that revoking can find it.
    unused = "id NOT IN (SELECT grant_id FROM questions WHERE grant_id IS NOT NULL)"
    for (id,) in db.query(f"SELECT id FROM grants WHERE NOT ({_LIVE}) AND {unused}", time.time()):
        _remove(db, id)
    if grant.conditions:
        grant = structs.replace(grant, identity=_CONDITIONAL + grant.identity)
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
        return [*map(_grant, rows)]

    def use(self, *ids: str) -> bool:
        """Spend one use of each of these counted grants, or of none if any has run out."""
        with self._database.transaction() as db:
            now = time.time()
            if not all(db.query(f"SELECT 1 FROM grants WHERE id = ? AND {_LIVE}", id, now) for id in ids):
                return False
            for id in ids:
                db.execute("UPDATE grants SET uses_left = uses_left - 1 WHERE id = ?", id)
            return True

    def revoke(self, id: str) -> Grant | None:
        with self._database.transaction() as db:
            rows = db.query(f"SELECT {_COLUMNS} FROM grants WHERE id = ?", id)
            _remove(db, id)
        return _grant(rows[0]) if rows else None

    def end_session(self, session: str) -> None:
        self._remove_where("session = ?", session)

    def end_process(self, name: str) -> None:
        self._remove_where("session LIKE ?", f"{name}-%")

    def _remove_where(self, condition: str, value: str) -> None:
        if found := self._database.query(f"SELECT id FROM grants WHERE {condition}", value):
            with self._database.transaction() as db:
                for (id,) in found:
                    _remove(db, id)
