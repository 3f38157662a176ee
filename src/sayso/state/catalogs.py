"""What servers have said about themselves and their tools."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import Any

from msgspec import Struct, convert, structs

from sayso.base.jsontext import Json, dumps, loads
from sayso.policy.servers import KnownServer
from sayso.state.db.database import Database, Reader, Transaction
from sayso.state.gateway_starts import GatewayStart, most_recent


class CachedToolList(Struct, kw_only=True):
    """A server as a gateway last saw it. Good for showing, never for judging a live call."""

    server: str
    identity: str
    hello: Json  # capabilities, instructions and serverInfo
    tools: list[Json]
    trust_annotations: bool = False
    trust: bool = False
    overrides: dict[str, Json] = {}
    known_server: KnownServer | None = None
    starts: dict[str, GatewayStart] = {}  # the last one in each working folder


def definition(db: Reader, digest: str) -> Any:
    return next(
        (loads(body) for (body,) in db.query("SELECT body FROM definitions WHERE digest = ?", digest)), None
    )


def has_definition(db: Reader, digest: str) -> bool:
    return bool(db.query("SELECT 1 FROM definitions WHERE digest = ?", digest))


def keep_definitions(db: Transaction, bodies: Mapping[str, Any]) -> None:
    for digest, body in bodies.items():
        db.execute(
            "INSERT INTO definitions VALUES (?, ?) ON CONFLICT DO NOTHING", digest, dumps(body).decode()
        )


def baselines(db: Reader, server: str, identity: str) -> dict[str, str]:
    """For each tool, the definition against which loosened hints are noticed."""
    sql = "SELECT tool, digest FROM baselines WHERE server = ? AND identity = ?"
    return dict(db.query(sql, server, identity))


def set_baseline(db: Transaction, server: str, identity: str, tool: str, digest: str) -> None:
    sql = (
        "INSERT INTO baselines VALUES (?, ?, ?, ?) "
        "ON CONFLICT (server, identity, tool) DO UPDATE SET digest = excluded.digest"
    )
    db.execute(sql, server, identity, tool, digest)


class Catalogs:
    def __init__(self, database: Database) -> None:
        self._database = database

    def remember(self, catalog: CachedToolList) -> None:
        with self._database.transaction() as db:
            sql = "SELECT body FROM catalogs WHERE server = ? AND identity = ?"
            for (body,) in db.query(sql, catalog.server, catalog.identity):
                starts = convert(loads(body), CachedToolList).starts | catalog.starts
                catalog = structs.replace(catalog, starts=most_recent(starts))
            db.execute(
                "INSERT INTO catalogs VALUES (?, ?, ?, ?) "
                "ON CONFLICT (server, identity) DO UPDATE SET seen = excluded.seen, body = excluded.body",
                catalog.server,
                catalog.identity,
                time.time(),
                dumps(structs.asdict(catalog)).decode(),
            )

    def get(self, server: str, identity: str | None = None) -> CachedToolList | None:
        """Without an identity, the server that last ran under this name."""
        sql = (
            "SELECT body FROM catalogs WHERE server = ? AND identity = coalesce(?, identity) "
            "ORDER BY seen DESC"
        )
        return next(
            (convert(loads(body), CachedToolList) for (body,) in self._database.query(sql, server, identity)),
            None,
        )

    def all(self) -> list[CachedToolList]:
        """The one that was seen last comes last."""
        rows = self._database.query("SELECT body FROM catalogs ORDER BY seen")
        return [convert(loads(body), CachedToolList) for (body,) in rows]

    def latest(self) -> list[CachedToolList]:
        """One for each server name."""
        rows = self._database.query("SELECT server, body FROM catalogs ORDER BY server, seen")
        bodies: dict[str, str] = dict(rows)
        return [convert(loads(body), CachedToolList) for body in bodies.values()]
