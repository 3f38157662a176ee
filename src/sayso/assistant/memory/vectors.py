"""Chunks' vectors: written to the memory by writers, and scanned in RAM by recall."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Sequence
from sqlite3 import Connection

import numpy as np
from numpy.typing import NDArray

from sayso.assistant.memory.database import Memory
from sayso.assistant.memory.embedding import Embedder, Vectors

_STORED = np.dtype("<f2")
_BLOCK = 8192  # the index grows by blocks, so it is never copied whole
_SHORTLIST = 512  # of each block
_EXACT_UP_TO = 20_000
_BATCH = 32
_CATCH_UP_SECONDS = 3.0
_TEXTS = """SELECT c.id, d.title || char(10) || c.text FROM chunks c JOIN documents d ON d.id = c.document
    WHERE c.id IN (SELECT value FROM json_each(?))"""


def lacking(db: Connection, model: str, among: Sequence[int] | None = None) -> list[int]:
    """The chunks that have no vector from this model, newest first."""
    rows = "SELECT id FROM chunks" if among is None else "SELECT value AS id FROM json_each(:among)"
    query = f"""SELECT id FROM ({rows}) AS c WHERE NOT EXISTS
        (SELECT 1 FROM vectors INDEXED BY vectors_by_model WHERE model = :model AND chunk = c.id)"""
    found = db.execute(query, {"model": model, "among": json.dumps(among)})
    return sorted((row for (row,) in found), reverse=True)


def fill(
    memory: Memory, embedder: Embedder, rows: Sequence[int], advance: Callable[[int], None] = lambda _: None
) -> None:
    for start in range(0, len(rows), _BATCH):
        batch = rows[start : start + _BATCH]
        with memory.reading() as db:
            texts = _texts(db, batch)
        made = {row: embedder.embed([text])[0] for row, text in texts.items()}
        with memory.writing() as db:
            # Another process may have edited a chunk while the model ran.
            for row, text in _texts(db, batch).items():
                if texts.get(row) == text:
                    save(db, row, embedder.id, made[row])
        advance(len(batch))


def save(db: Connection, row: int, model: str, vector: Vectors) -> None:
    statement = "INSERT OR REPLACE INTO vectors (chunk, model, vector) VALUES (?, ?, ?)"
    db.execute(statement, (row, model, vector.astype(_STORED).tobytes()))


class _Block:
    """Some vectors, and a sketch of each: one bit a dimension, for its side of the block's centre."""

    def __init__(self, ids: NDArray[np.int64], vectors: Vectors) -> None:
        self.ids, self.vectors = ids, vectors
        self._centre = vectors.mean(axis=0)
        self._sketches = np.ascontiguousarray(self._sketch(vectors).T)

    def scores(self, vector: Vectors, *, exact: bool) -> tuple[NDArray[np.int64], Vectors]:
        # vecdot, not matmul, whose threads stall on a busy machine.
        if exact or len(self.ids) <= _SHORTLIST:
            return self.ids, np.vecdot(self.vectors, vector)
        distances = np.bitwise_count(self._sketches ^ self._sketch(vector[None]).T).sum(
            axis=0, dtype=np.int32
        )
        near = np.argpartition(distances, _SHORTLIST)[:_SHORTLIST]
        return self.ids[near], np.vecdot(self.vectors[near], vector)

    def _sketch(self, vectors: Vectors) -> NDArray[np.uint64]:
        bits = np.packbits(vectors > self._centre, axis=1)
        return np.hstack([bits, np.zeros((len(bits), -bits.shape[1] % 8), np.uint8)]).view(np.uint64)


class VectorIndex:
    """It never writes: chunks that were stored without the model get their vectors in RAM only."""

    def __init__(self, memory: Memory, embedder: Embedder) -> None:
        self.behind = 0  # chunks that have no vector yet, here or on disk
        self._memory, self._embedder = memory, embedder
        self._blocks: list[_Block] = []
        self._unsaved: dict[int, tuple[str, Vectors]] = {}
        self._version: int | None = None

    def nearest(self, query: str, k: int) -> dict[int, float]:
        """The nearest chunks, with their cosines."""
        self._refresh()
        vector = self._embedder.embed([query])[0]
        scored = [(float(other @ vector), row) for row, (_, other) in self._unsaved.items()]
        if self._blocks:
            scored += self._scan(vector, k)
        return {row: cosine for cosine, row in sorted(scored)[-k:]}

    def _scan(self, vector: Vectors, k: int) -> list[tuple[float, int]]:
        exact = self._size() <= _EXACT_UP_TO
        parts = [block.scores(vector, exact=exact) for block in self._blocks]
        ids, scores = (np.concatenate(column) for column in zip(*parts, strict=True))
        best = np.argpartition(scores, -k)[-k:] if len(scores) > k else np.arange(len(scores))
        score_of = dict(zip(ids[best].tolist(), scores[best].tolist(), strict=True))
        with self._memory.reading() as db:
            query = "SELECT id, chunk FROM vectors WHERE id IN (SELECT value FROM json_each(?))"
            return [(score_of[id], row) for id, row in db.execute(query, [json.dumps(list(score_of))])]

    def _refresh(self) -> None:
        with self._memory.reading() as db:
            version = db.execute("PRAGMA data_version").fetchone()[0]
            if version == self._version and not self.behind:
                return
            self._version = version
            self._load(db)
            complete = self._size() == db.execute("SELECT count(*) FROM chunks").fetchone()[0]
            missing = [] if complete else lacking(db, self._embedder.id)
            current = _texts(db, [row for row in missing if row in self._unsaved])
        self._unsaved = {row: old for row, old in self._unsaved.items() if current.get(row) == old[0]}
        self._catch_up([row for row in missing if row not in self._unsaved])

    def _load(self, db: Connection) -> None:
        model = self._embedder.id
        last = int(self._blocks[-1].ids[-1]) if self._blocks else 0
        cursor = db.execute("SELECT id, vector FROM vectors WHERE id > ? AND +model = ?", (last, model))
        while rows := cursor.fetchmany(_BLOCK):
            ids = np.array([id for id, _ in rows], dtype=np.int64)
            stored = np.frombuffer(b"".join(vector for _, vector in rows), dtype=_STORED)
            block = stored.reshape(len(rows), -1).astype(np.float32)
            if self._blocks and len(self._blocks[-1].ids) < _BLOCK // 8:
                earlier = self._blocks.pop()
                ids, block = np.concatenate([earlier.ids, ids]), np.concatenate([earlier.vectors, block])
            self._blocks.append(_Block(ids, block))
        if self._size() != db.execute("SELECT count(*) FROM vectors WHERE model = ?", (model,)).fetchone()[0]:
            alive = db.execute("SELECT json_group_array(id) FROM vectors WHERE model = ?", (model,))
            self._keep(np.array(json.loads(alive.fetchone()[0]), dtype=np.int64))

    def _keep(self, alive: NDArray[np.int64]) -> None:
        for index, block in reversed(list(enumerate(self._blocks))):
            kept = np.isin(block.ids, alive)
            if not kept.any():
                del self._blocks[index]
            elif not kept.all():
                self._blocks[index] = _Block(block.ids[kept], block.vectors[kept])

    def _size(self) -> int:
        return sum(len(block.ids) for block in self._blocks)

    def _catch_up(self, rows: list[int]) -> None:
        deadline = time.monotonic() + _CATCH_UP_SECONDS
        while rows and time.monotonic() < deadline:
            batch, rows = rows[:_BATCH], rows[_BATCH:]
            with self._memory.reading() as db:
                texts = _texts(db, batch)
            self._unsaved |= {row: (text, self._embedder.embed([text])[0]) for row, text in texts.items()}
        self.behind = len(rows)


def _texts(db: Connection, rows: Sequence[int]) -> dict[int, str]:
    return dict(db.execute(_TEXTS, [json.dumps(rows)]))
