"""Wakes the calls that wait on questions when anyone, in any process, settles one."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sayso.state.db.database import StoreError
from sayso.state.store import Store

_POLL_SECONDS = 0.04


class Watcher:
    """One for each event loop. It runs only while something waits."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._waiting: dict[Callable[[], None], str] = {}
        self._task: asyncio.Task[None] | None = None
        self._seen: int | None = None

    @contextmanager
    def watching(self, question: str, settled: Callable[[], None]) -> Iterator[None]:
        self._waiting[settled] = question
        self._seen = None  # it may have been settled already
        self._task = self._task or asyncio.create_task(self._watch())
        try:
            yield
        finally:
            del self._waiting[settled]
            if not self._waiting and self._task:
                self._task.cancel()
                self._task = None

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            try:
                if self._seen != (changes := self._store.state.changes()):
                    self._seen, waiting = changes, dict(self._waiting)
                    still_open = await self._store.read(self._store.questions.open_ids)
                    for settled, question in waiting.items():
                        if question not in still_open:
                            settled()
            except StoreError:
                self._seen = None  # the questions are safe in the store, so wait for it to return
