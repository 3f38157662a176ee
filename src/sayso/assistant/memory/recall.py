"""Search by meaning, fused with search by words. The model and its libraries are optional, and load late."""

from __future__ import annotations

import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sayso.assistant.memory import relevance
from sayso.assistant.memory.database import Memory
from sayso.base.errors import SaysoError

if TYPE_CHECKING:
    from sayso.assistant.memory.embedding import Embedder
    from sayso.assistant.memory.vectors import VectorIndex

_MEANING = 1.5  # the weight of a cosine beside the scores for words
_PATIENCE_SECONDS = 30  # clients give up on a call after a minute
_RETRY_SECONDS = 60
_MOST_AT_ONCE = 64


class RecalledRows(NamedTuple):
    rows: list[int]
    semantic: bool
    notice: str | None


def load_embedder(model: str | Path | None, *, download: bool = True) -> Embedder:
    if model is None:
        raise SaysoError("embeddingModel is set to false")
    try:
        from sayso.assistant.memory.embedding import Embedder

        return Embedder(model, download=download)
    except ImportError as problem:
        raise SaysoError(
            f"{problem.name} is missing or too old; install sayso again with its `recall` extra"
        ) from None


class Recall:
    def __init__(self, memory: Memory, model: str | Path | None) -> None:
        self._memory, self._model = memory, model
        self._loading: Future[VectorIndex] | None = None
        self._embedder: Embedder | None = None
        self._retry_at = 0.0
        self._starting, self._scanning = threading.Lock(), threading.Lock()

    def recall(self, query: str, k: int) -> RecalledRows:
        try:
            index = self._load().result(_PATIENCE_SECONDS)
        except (SaysoError, TimeoutError) as problem:
            reason = str(problem) or "it is still being fetched"
            notice = f"The embedding model is not available: {reason}. These are keyword matches only."
            return RecalledRows(self._rank(query, {})[:k], False, notice)
        with self._scanning:
            near, behind = index.nearest(query, relevance.CANDIDATES), index.behind
        late = (
            f"{behind} chunks have no embedding yet and match by keyword only; run `sayso assistant ingest`."
        )
        return RecalledRows(self._rank(query, near)[:k], True, late if behind else None)

    def _rank(self, query: str, near: dict[int, float]) -> list[int]:
        with self._memory.reading() as db:
            scores = relevance.by_words(db, query, near)
        # A chunk that is not among the nearest is at best as near as the last of them.
        floor = min(near.values(), default=0.0)
        for row, cosine in near.items():
            scores[row] += _MEANING * (cosine - floor)
        return sorted(scores, key=lambda row: (-scores[row], -row))

    def save_vectors(self, rows: Sequence[int]) -> None:
        """For a tool that has written, if the model is at hand. It waits for no download and no long text."""
        try:
            embedder = self._embedder = self._embedder or load_embedder(self._model, download=False)
        except SaysoError:
            return
        from sayso.assistant.memory import vectors

        with self._memory.reading() as db:
            rows = vectors.lacking(db, embedder.id, rows)
        vectors.fill(self._memory, embedder, rows[:_MOST_AT_ONCE])

    def _load(self) -> Future[VectorIndex]:
        with self._starting:
            failed = self._loading and self._loading.done() and self._loading.exception()
            if not self._loading or (failed and time.monotonic() > self._retry_at):
                self._loading = Future()
                # A daemon, so that a stalled download cannot keep the process alive.
                threading.Thread(target=self._fetch, args=[self._loading], daemon=True).start()
            return self._loading

    def _fetch(self, result: Future[VectorIndex]) -> None:
        try:
            self._embedder = self._embedder or load_embedder(self._model)
            from sayso.assistant.memory.vectors import VectorIndex

            result.set_result(VectorIndex(self._memory, self._embedder))
        except Exception as problem:
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            result.set_exception(problem)
