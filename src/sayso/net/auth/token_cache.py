"""Who holds which token. Requests are checked against a copy in memory, which follows the store."""

from __future__ import annotations

import asyncio
import math
import time
from collections.abc import Callable

from sayso.base import log
from sayso.net.auth.identity import Identity
from sayso.state.db.database import StoreError
from sayso.state.store import Store
from sayso.state.tokens import Token, token_digest

_POLL_SECONDS = 0.2
_UNREAD = "the store has not been read yet"


class TokenCache:
    """`on_change` is called after each look at the store."""

    def __init__(self, store: Store, on_change: Callable[[], None]) -> None:
        self._store, self._on_change = store, on_change
        self._badges: dict[str, Identity] = {}
        self._lock = asyncio.Lock()
        self._changes: int | None = None
        self._read_at = -math.inf
        self.known = self.names_callers = False  # `known`: it has been read at least once
        self.trouble: str | None = _UNREAD
        if store.local:
            self._adopt(*self._load())

    async def find(self, secret: str) -> Identity | None:
        digest = token_digest(secret)
        if digest not in self._badges:
            await self.refresh()  # it may be only a moment old
        identity = self._badges.get(digest)
        return identity if identity and self.lists(identity) else None

    def lists(self, identity: Identity) -> bool:
        return identity.digest in self._badges and identity.expires > time.time()

    async def follow(self) -> None:
        while True:
            await self.refresh()
            await asyncio.sleep(_POLL_SECONDS)

    async def refresh(self) -> None:
        """Those who ask during one read share the next."""
        asked = time.monotonic()
        async with self._lock:
            if self._read_at > asked:
                return
            self._read_at, before = time.monotonic(), self.trouble
            try:
                await self._read()
            except StoreError as problem:
                self.trouble = str(problem)
            if self.trouble and self.trouble != before:
                log.warn(f"{self.trouble}. Calls are refused until it is back.")
            elif not self.trouble and before not in (None, _UNREAD):
                log.info("the store is back.")
            self._on_change()

    async def _read(self) -> None:
        if self._store.local:
            if self.trouble or self._store.state.changes() != self._changes:
                self._adopt(*self._load())
        else:
            # Not the store's own workers: under load, a revocation would wait behind every call.
            self._adopt(*await asyncio.to_thread(self._load))

    def _load(self) -> tuple[int, list[Token], bool]:
        tokens = self._store.tokens
        return self._store.state.changes(), tokens.live(), tokens.callers_are_named()

    def _adopt(self, changes: int, tokens: list[Token], names_callers: bool) -> None:
        self._badges = {
            one.digest: Identity(one.name, one.role, one.digest, one.expires or math.inf) for one in tokens
        }
        self._changes, self.names_callers, self.known, self.trouble = changes, names_callers, True, None
