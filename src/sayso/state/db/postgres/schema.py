"""Bringing a PostgreSQL database up to this sayso's format. Any number of replicas may try at once."""

from __future__ import annotations

from sayso.state.db import schema
from sayso.state.db.database import newer_format
from sayso.state.db.postgres.connection import ANSWER_SECONDS, PostgresConnection

_PARTS = {"state": schema.STATE, "audit": schema.AUDIT}
_LOCKS = {"formats": 0, "state": 1, "audit": 2}
_LOCK_SPACE = 0x53415953
_MIGRATION_SECONDS = 600


def begin(part: str) -> str:
    """Starts a transaction that has one part of the database to itself."""
    # At a stricter level, the snapshot would date from before the wait for the lock.
    lock = f"SELECT pg_advisory_xact_lock({_LOCK_SPACE}, {_LOCKS[part]})"
    return f"BEGIN ISOLATION LEVEL READ COMMITTED; {lock}"


def migrate(link: PostgresConnection) -> None:
    """Raises StoreError for a newer format. After any error the link must be closed."""
    if not _behind(link):
        return
    link.patience = _MIGRATION_SECONDS
    link.script(begin("formats"))
    # IF NOT EXISTS would need the right to create schemas, even where an admin has made this one.
    if not link.query("SELECT 1 FROM pg_namespace WHERE nspname = 'sayso'"):
        link.script("CREATE SCHEMA sayso")
    link.script("CREATE TABLE IF NOT EXISTS formats (part TEXT PRIMARY KEY, format INTEGER NOT NULL)")
    for part, found in _behind(link).items():  # again, now that no other replica can be at it
        for statements in _PARTS[part][found:]:
            for statement in statements:
                link.script(statement)
        sql = "INSERT INTO formats VALUES (?, ?) ON CONFLICT (part) DO UPDATE SET format = excluded.format"
        link.execute(sql, part, len(_PARTS[part]))
    link.script("COMMIT")
    link.patience = ANSWER_SECONDS


def _behind(link: PostgresConnection) -> dict[str, int]:
    """The parts that have an older format, each with that format."""
    found = dict.fromkeys(_PARTS, 0)
    if link.query("SELECT 1 FROM pg_tables WHERE schemaname = 'sayso' AND tablename = 'formats'"):
        found |= dict(link.query("SELECT part, format FROM formats"))
    for part, steps in _PARTS.items():
        if found[part] > len(steps):
            raise newer_format(f"the {part} in PostgreSQL", found[part], len(steps))
    return {part: found[part] for part, steps in _PARTS.items() if found[part] < len(steps)}
