"""The current snapshot, read again when a file changes. After a bad edit the last good one stays."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from sayso.base.errors import FileError, SaysoError
from sayso.state.config.snapshot import Snapshot
from sayso.state.config.sources import Options, SourceFile, read_sources, watched
from sayso.state.config.trust import Trust, TrustEntry, key

_CHECK_SECONDS = 0.01
_GONE_SECONDS = 0.3  # editors save by moving the old file away first
_RACY_SECONDS = 0.05  # a second write within one tick of the file clock leaves the same time stamp

Stamp = tuple[int, int, int, int] | None


class LiveConfig:
    def __init__(self, options: Options, warn: Callable[[str], None]) -> None:
        """Raises FileError: at start, nothing is served on a bad file."""
        self._options, self._warn = options, warn
        self._paths: list[str] = []
        self._stamps: list[Stamp] = []
        self._checked = 0.0
        self._gone_since: dict[Path, float] = {}
        self._sources = self._read()
        self._snapshot = Snapshot(options, self._sources, Trust.read(options.home))
        self._seen = self._sources, self._snapshot.trust.entries
        self.problem: str | None = None  # why the files on disk are not in force
        for notice in self._snapshot.notices:
            warn(notice)

    def current(self) -> Snapshot:
        now = time.monotonic()
        if now - self._checked > _CHECK_SECONDS:
            self._checked = now
            if self._stamps != [*map(_stamp, self._paths)]:
                self._reload(now)
        return self._snapshot

    def _read(self) -> list[SourceFile]:
        sources = read_sources(self._options)
        self._paths = [*map(str, watched(self._options)), *(str(source.path) for source in sources)]
        self._stamps = [*map(_stamp, self._paths)]
        if any(stamp and abs(time.time() - stamp[0] / 1e9) < _RACY_SECONDS for stamp in self._stamps):
            self._stamps = []
        return sources

    def _reload(self, now: float) -> None:
        old, sources, problem = self._snapshot, self._read(), None
        try:
            trust = Trust.read(self._options.home)
        except SaysoError as error:
            # What it says is unknown, so assume the worst.
            trust, problem = Trust({key(self._options.folder): TrustEntry(False)}), error
        gone = {source.path for source in old.sources} - {source.path for source in sources}
        self._gone_since = {path: self._gone_since.get(path, now) for path in gone}
        if any(now - since < _GONE_SECONDS for since in self._gone_since.values()):
            self._stamps, sources = [], self._sources
        if self._seen == (sources, trust.entries):
            return
        self._seen = sources, trust.entries
        try:
            _mark_emptied(sources, old)
            fallback = {source.path: source for source in old.sources}
            self._snapshot, self._sources = Snapshot(self._options, sources, trust, fallback), sources
            if not any(source.path in gone for source in sources):
                self._gone_since = {}
        except FileError as error:
            # A change of trust must act even while a file is broken.
            self._snapshot, problem = Snapshot(self._options, old.sources, trust), error
        self._report(f"{problem} The last good policy stays in force." if problem else None, old.notices)

    def _report(self, problem: str | None, told: Sequence[str]) -> None:
        if problem != self.problem:
            self._warn(problem or "the files are good again, and in force.")
        self.problem = problem
        for notice in self._snapshot.notices:
            if notice not in told:
                self._warn(notice)


def _mark_emptied(sources: Sequence[SourceFile], old: Snapshot) -> None:
    """A file that lost all of its text was most likely cut short by a crash or a full disk."""
    had = {file.path for file in old.files if file.policy.rules or file.servers}
    for source in sources:
        if source.path in had and not source.data.strip() and not source.error:
            fix = "To drop all that it held, delete it or leave a comment in it."
            source.error = FileError(f"the file is empty. {fix}", source.path, 1)


def _stamp(path: str) -> Stamp:
    try:
        stat = os.stat(path)
    except OSError:
        return None
    return stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size, stat.st_ino
