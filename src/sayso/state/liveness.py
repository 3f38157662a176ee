"""Which processes are still running. A killed gateway's session grants and waiting calls end with it."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from sayso.state import locks


class ProcessLiveness:
    """A session id starts with the name of a file that its process keeps locked."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self.name = os.urandom(8).hex()
        self._fd: int | None = None
        self.on_lost: Callable[[], None] = lambda: None

    def new_session(self) -> str:
        return f"{self.name}-{os.urandom(8).hex()}"

    def announce(self) -> None:
        """Called before a question is asked; many processes never ask one."""
        if self._fd is not None and self.has_ended(self.name):
            self.on_lost()  # someone removed the file. What ended with it must not come back with a new one.
            self.close()
        if self._folder and self._fd is None:
            with suppress(OSError):  # the grant then ends early, which is safe
                self._folder.mkdir(mode=0o700, exist_ok=True)
                for path in self._folder.iterdir():
                    if not locks.is_held(path):
                        path.unlink(missing_ok=True)
                self._fd = locks.hold(self._folder / self.name)

    def has_ended(self, session: str) -> bool:
        return self._folder is not None and not locks.is_held(self._folder / session.partition("-")[0])

    def close(self) -> None:
        if self._folder and self._fd is not None:
            os.close(self._fd)
            self._fd = None
            with suppress(OSError):
                (self._folder / self.name).unlink()
