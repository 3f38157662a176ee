"""File locks. The system drops them when their process dies, however it dies."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

BINARY = getattr(os, "O_BINARY", 0)


def try_lock(fd: int) -> bool:
    """Take the lock if it is free. Closing the file releases it."""
    try:
        if sys.platform == "win32":
            import msvcrt

            # Windows locks keep readers out, so lock a byte that no file reaches.
            position = os.lseek(fd, 0, os.SEEK_CUR)
            os.lseek(fd, 2**31 - 2, os.SEEK_SET)
            try:
                msvcrt.locking(fd, msvcrt.LK_NBLCK, 1)
            finally:
                os.lseek(fd, position, os.SEEK_SET)
        else:
            import fcntl

            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


def is_held(path: Path) -> bool:
    try:
        with open(path, "rb") as file:
            return not try_lock(file.fileno())
    except FileNotFoundError:
        return False


def is_at(fd: int, path: Path) -> bool:
    """Whether an open file is still the one that `path` leads to."""
    try:
        return os.path.samestat(os.fstat(fd), os.stat(path))
    except OSError:
        return False


def hold(path: Path, timeout: float = 10.0) -> int:
    """Open `path` for appending, locked. Raises OSError."""
    deadline = time.monotonic() + timeout
    while True:
        fd = os.open(path, os.O_CREAT | os.O_WRONLY | os.O_APPEND | BINARY, 0o600)
        # Between the two steps, someone may have found the file unlocked and removed it.
        if try_lock(fd) and os.fstat(fd).st_nlink:
            return fd
        os.close(fd)
        if time.monotonic() > deadline:
            raise TimeoutError(0, f"{path} stays locked")
        time.sleep(0.005)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    fd = hold(path)
    try:
        yield
    finally:
        os.close(fd)
