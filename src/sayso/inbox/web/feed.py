"""The open questions and the number of grants, read once for all the pages that watch them."""

from __future__ import annotations

import asyncio
import math
import time

from sayso.base.jsontext import Json
from sayso.gate.answers import live_grants
from sayso.gate.definitions import digest_of
from sayso.inbox.web.views import queue_row
from sayso.state.store import Store

_POLL_SECONDS = 0.1
_REREAD_SECONDS = 2.0  # questions and grants also end without any write
_HOLD_SECONDS = 20.0  # less than proxies allow a quiet response
_MOST_LISTED = 200


class Feed:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = asyncio.Lock()
        self._changes: int | None = None
        self._read_at = -math.inf
        self._state: Json = {}
        self.closed = False

    async def after(self, version: str | None) -> Json:
        """The state, as soon as it is not `version`, or after a while. Replicas agree on versions."""
        deadline = time.monotonic() + _HOLD_SECONDS
        state = await self._current()
        while state["version"] == version and time.monotonic() < deadline and not self.closed:
            await asyncio.sleep(_POLL_SECONDS)
            state = await self._current()
        # The browser's clock may be wrong.
        rows = [row | {"seconds_left": row["expires"] - time.time()} for row in state["questions"]]
        return state | {"questions": rows}

    async def _current(self) -> Json:
        async with self._lock:
            changes, now = self._store.state.changes(), time.monotonic()
            if changes != self._changes or now > self._read_at + _REREAD_SECONDS:
                self._state = await self._store.run(self._read)
                self._changes, self._read_at = changes, now
            return self._state

    def _read(self) -> Json:
        questions = self._store.questions.queue()
        state = {
            "waiting": len(questions),
            "questions": [queue_row(question) for question in questions[:_MOST_LISTED]],
            "grants": len(live_grants(self._store)),
        }
        return state | {"version": digest_of(state)}
