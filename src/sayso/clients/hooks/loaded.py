"""The rules and the store. A resident keeps them, and must act as if it had just loaded them."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sayso.base import log
from sayso.gate.bus import MessageBus
from sayso.gate.gate import Gate
from sayso.state.config.snapshot import Snapshot
from sayso.state.config.sources import Options, read_sources
from sayso.state.config.storage import open_store
from sayso.state.config.trust import Trust

_MOST_FOLDERS = 32


class OpenStore:
    def __init__(self, snapshot: Snapshot) -> None:
        self.store = open_store(snapshot, log.warn)
        self.gate = Gate(self.store, MessageBus())
        self._stamp = _stamp(snapshot)
        self.users = 0
        self._format = self._format_now()

    def is_current(self, snapshot: Snapshot) -> bool:
        return self._stamp == _stamp(snapshot) and self._format == self._format_now()

    def _format_now(self) -> object:
        """Another sayso's migration stays in the write-ahead log, so the file's stamp does not show it."""
        return self.store.state.query("PRAGMA user_version") if self.store.local else None


class Loaded:
    def __init__(self, home: Path) -> None:
        self._home = home
        self._snapshots: dict[Path, tuple[object, Snapshot]] = {}
        self.current: OpenStore | None = None

    def snapshot(self, folder: Path) -> Snapshot:
        """Raises FileError. Unlike a gateway, it never falls back on an earlier policy."""
        options = Options(home=self._home, folder=folder)
        sources, trust = read_sources(options), Trust.read(self._home)
        known = self._snapshots.get(folder)
        if known is None or known[0] != (sources, trust.entries):
            if len(self._snapshots) >= _MOST_FOLDERS:
                self._snapshots.clear()
            known = self._snapshots[folder] = (sources, trust.entries), Snapshot(options, sources, trust)
        return known[1]

    @contextmanager
    def using_store(self, snapshot: Snapshot) -> Iterator[OpenStore]:
        """Raises StoreError. One that was replaced, damaged or migrated is opened again, and so checked."""
        if self.current and not self.current.is_current(snapshot):
            self.close()
        opened = self.current = self.current or OpenStore(snapshot)
        opened.users += 1
        try:
            yield opened
        finally:
            opened.users -= 1
            if opened is not self.current and not opened.users:
                opened.store.close(index=False)

    def send_announcements(self) -> None:
        """Blocks. A hook that answers by itself leaves before a thread could tell the team's webhook."""
        for _, snapshot in self._snapshots.values():
            if snapshot.team.webhook_url:
                from sayso.inbox import webhook

                webhook.flush(snapshot.team)

    def close(self) -> None:
        """A store that calls still wait on is closed by the last of them."""
        opened, self.current = self.current, None
        if opened and not opened.users:
            opened.store.close(index=False)  # indexing can wait on a lock, and the next reader does it


def _stamp(snapshot: Snapshot) -> list[object]:
    stamp: list[object] = [snapshot.team.database_url, snapshot.audit]
    for name in ("state.db", "audit.db"):
        try:
            stat = os.stat(os.path.join(snapshot.options.home, name))
            stamp.append((stat.st_ino, stat.st_mtime_ns, stat.st_size))
        except OSError:
            stamp.append(None)
    return stamp
