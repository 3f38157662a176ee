"""Reading and replacing a file that another process may have open.

Windows refuses either while the other is under way, and a virus scanner holds each new file for a moment.
"""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
_PAUSES = (0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5) if sys.platform == "win32" else ()


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    def read() -> bytes:
        with open(path, "rb") as file:
            return file.read()

    return _with_retries(read)


def replace(source: str | os.PathLike[str], target: str | os.PathLike[str]) -> None:
    _with_retries(lambda: os.replace(source, target))


def _with_retries(action: Callable[[], T]) -> T:
    for pause in _PAUSES:
        try:
            return action()
        except PermissionError:
            time.sleep(pause)
    return action()
