"""A hook's note for the gateway: this call, which is about to reach you, belongs to that conversation."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from sayso.base.jsontext import dumps
from sayso.state.db.database import Database, StoreError

LIFE_SECONDS = 900.0


class Tie(NamedTuple):
    conversation: str
    mode: str | None = None  # the client's own, in sayso's words
    project: str | None = None
    subagent: str | None = None


def tie_key(args: Mapping[str, Any], *, call_id: str | None = None, process: int | None = None) -> str:
    """By the client's id for the call, or else by the client's process. Clients respell tools' names."""
    return hashlib.sha256(dumps([call_id, None if call_id else process, args], sort=True)).hexdigest()[:32]


class Ties:
    """A tie that cannot be written or read is no tie, which leaves the call to be judged on its own."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, key: str, tie: Tie) -> None:
        now = time.time()
        with suppress(StoreError), self._database.transaction() as db:
            sql = "DELETE FROM ties WHERE expires <= ? OR (key = ? AND conversation = ?)"
            db.execute(sql, now, key, tie.conversation)
            db.execute("INSERT INTO ties VALUES (?, ?, ?, ?, ?, ?)", key, *tie, now + LIFE_SECONDS)

    def remove(self, key: str, conversation: str) -> None:
        with suppress(StoreError), self._database.transaction() as db:
            db.execute("DELETE FROM ties WHERE key = ? AND conversation = ?", key, conversation)

    def exist(self) -> bool:
        """Far cheaper than a call's key, and false wherever no hook is at work."""
        try:
            return bool(self._database.query("SELECT 1 FROM ties WHERE expires > ? LIMIT 1", time.time()))
        except StoreError:
            return False

    def find(self, keys: Sequence[str]) -> list[Tie]:
        """More than one means that the call's conversation cannot be told."""
        sql = "SELECT conversation, mode, project, subagent FROM ties WHERE expires > ? AND key IN ({})"
        try:
            rows = self._database.query(sql.format(", ".join("?" * len(keys))), time.time(), *keys)
        except StoreError:
            return []
        return [Tie(*row) for row in dict.fromkeys(rows)]
