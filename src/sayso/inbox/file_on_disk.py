"""The present text of a file that a call would change, if the gate has said that it may be shown."""

from __future__ import annotations

import os
import socket
import stat
from typing import NamedTuple

from sayso.base.paths import HERE
from sayso.state.questions import EditedFile

MOST_BYTES, _MOST_LINES = 1 << 20, 50_000
_FLAGS = os.O_RDONLY | sum(getattr(os, name, 0) for name in ("O_NOFOLLOW", "O_NONBLOCK", "O_BINARY"))


class OnDisk(NamedTuple):
    text: str | None = None
    hidden_because: str | None = None

    @property
    def is_missing(self) -> bool:
        return self.text is None and self.hidden_because is None


def read(file: EditedFile | None) -> OnDisk:
    if file is None or file.machine != socket.gethostname():
        return OnDisk(hidden_because="sayso cannot see the file from here")
    path = file.real_path
    if path is None:
        return OnDisk(hidden_because="The file is protected")
    try:
        # What the gate judged was this very path, with no link in it.
        if HERE.is_remote(path) or HERE.resolve(path) != path:
            return OnDisk(hidden_because="The path leads elsewhere now")
        status = os.lstat(path)
        if not stat.S_ISREG(status.st_mode):
            return OnDisk(hidden_because="This is not an ordinary file")
        with open(os.open(path, _FLAGS), "rb") as opened:
            if status.st_nlink > 1 or not os.path.samestat(status, os.fstat(opened.fileno())):
                return OnDisk(hidden_because="The file has a second name, which may be protected")
            data = opened.read(MOST_BYTES + 1)
    except FileNotFoundError:
        return OnDisk()
    except (OSError, ValueError):
        return OnDisk(hidden_because="The file cannot be read")
    return _decoded(data, status.st_size)


def is_huge(text: str) -> bool:
    """Whether comparing it could keep a person waiting."""
    return len(text) > MOST_BYTES or text.count("\n") > _MOST_LINES


def size_in_words(size: int) -> str:
    unit, name = next(
        each for each in ((1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB"), (0, "")) if size >= each[0]
    )
    return f"{size / unit:,.1f} {name}" if unit else f"{size} bytes"


def _decoded(data: bytes, size: int) -> OnDisk:
    if len(data) > MOST_BYTES or data.count(b"\n") > _MOST_LINES:
        return OnDisk(hidden_because=f"The file is too large to compare ({size_in_words(size)})")
    try:
        if b"\0" not in data:
            return OnDisk(data.decode())
    except UnicodeDecodeError:
        pass
    return OnDisk(hidden_because=f"The file is binary, or not UTF-8 ({size_in_words(size)})")
