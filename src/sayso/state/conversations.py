"""What hooks, gateways and replicas share about a conversation: keyed digests, bounded in number and age.

Each conversation has a key and two lanes, so that no flood of results pushes out what the person said. A lane
is a log of batches. A batch's position is the room that the lane has taken up so far, so a reader fetches
only what is new to it, and a writer knows what to drop without counting.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from typing import NamedTuple

from sayso.state.db.database import Database, Transaction

PERSON, RESULTS = LANES = 0, 1
ROOM = (100_000, 50_000)  # digests, in each lane
DIGEST_BYTES = 8
LIFE_SECONDS = 24 * 3600.0
MAX_CONVERSATIONS = 1000

_KEY_BYTES = 16
_LEAST_ROOM = 25  # for one batch, which bounds their number too
_TRIM_EVERY = 2000  # digests
_TOUCH_SECONDS = 600.0
_NEWER = "SELECT lane, position, time, source, body FROM digests "
_NEWER += "WHERE conversation = ? AND lane = ? AND position > ?"
# One statement, so that the key and the batches are of one moment.
_READ = (
    f"SELECT -1, 0, used, '', secret FROM conversations WHERE id = ? UNION ALL {_NEWER} UNION ALL {_NEWER}"
)
_END = "SELECT MAX(position) FROM digests WHERE conversation = ? AND lane = ?"


class Batch(NamedTuple):
    lane: int
    position: int
    time: float
    source: str  # the call that it came from, as a question shows it
    digests: bytes


def new_key() -> bytes:
    return os.urandom(_KEY_BYTES)


def position_after(position: int, digests: bytes) -> int:
    return position + max(len(digests) // DIGEST_BYTES, _LEAST_ROOM)


class ConversationStore:
    """Its methods block, and raise StoreError, or ValueError for a row that was damaged."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def read(self, id: str, after: tuple[int, int]) -> tuple[bytes | None, list[Batch]]:
        """The key, if there is such a conversation, and the batches past a position in each lane."""
        key, batches = None, []
        for lane, position, when, source, body in self._database.query(
            _READ, id, id, PERSON, after[PERSON], id, RESULTS, after[RESULTS]
        ):
            if lane in LANES:
                batches.append(Batch(lane, int(position), float(when), str(source), bytes.fromhex(body)))
            else:
                key = bytes.fromhex(body)[:_KEY_BYTES]
        return key, sorted(batches)

    def append(self, id: str, lane: int, source: str, digests_for: Callable[[bytes], bytes]) -> None:
        """`digests_for` gets the conversation's key, which another process may have just made."""
        now = time.time()
        with self._database.transaction() as db:
            rows = db.query(f"SELECT secret, used, ({_END}) FROM conversations WHERE id = ?", id, lane, id)
            secret, used, end = rows[0] if rows else (_start(db, id, now), now, 0)
            digests = digests_for(bytes.fromhex(secret))
            position = position_after(end or 0, digests)
            db.execute(
                "INSERT INTO digests VALUES (?, ?, ?, ?, ?, ?)",
                id,
                lane,
                position,
                now,
                source,
                digests.hex(),
            )
            stale = now - used > _TOUCH_SECONDS
            if stale:
                db.execute("UPDATE conversations SET used = ? WHERE id = ?", now, id)
                # Emptied, not deleted, so that a lane's positions never start again under one key.
                sql = "UPDATE digests SET source = '', body = '' WHERE conversation = ? AND time < ?"
                db.execute(f"{sql} AND body != ''", id, now - LIFE_SECONDS)
                _drop_old(db, now)
            if stale or position // _TRIM_EVERY != (end or 0) // _TRIM_EVERY:
                sql = "DELETE FROM digests WHERE conversation = ? AND lane = ? AND position <= ?"
                db.execute(sql, id, lane, position - ROOM[lane])

    def clear(self, id: str) -> None:
        """The next batch gets a new key, so digests that another process still holds match nothing."""
        if self._database.query("SELECT 1 FROM conversations WHERE id = ?", id):
            with self._database.transaction() as db:
                _drop(db, id)


def _start(db: Transaction, id: str, now: float) -> str:
    _drop(db, id)  # batches whose key was lost
    secret = new_key().hex()
    db.execute("INSERT INTO conversations VALUES (?, ?, ?)", id, secret, now)
    _drop_old(db, now)
    return secret


def _drop_old(db: Transaction, now: float) -> None:
    old = db.query("SELECT id FROM conversations WHERE used < ?", now - LIFE_SECONDS - _TOUCH_SECONDS)
    surplus = db.query(
        "SELECT id FROM conversations ORDER BY used DESC LIMIT 100 OFFSET ?", MAX_CONVERSATIONS
    )
    for (id,) in {*old, *surplus}:
        _drop(db, id)


def _drop(db: Transaction, id: str) -> None:
    db.execute("DELETE FROM digests WHERE conversation = ?", id)
    db.execute("DELETE FROM conversations WHERE id = ?", id)
