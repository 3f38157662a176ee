"""Single key presses from the terminal."""

from __future__ import annotations

import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

# Waits up to so many seconds, and gives the keys that came. Raises EOFError.
ReadKeys = Callable[[float], list[str]]

_KEY = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1bO.|\x1b.|.", re.DOTALL)
_NAMES = {
    **dict.fromkeys(("\x1b[A", "\x1bOA", "\0H"), "up"),
    **dict.fromkeys(("\x1b[B", "\x1bOB", "\0P"), "down"),
    **dict.fromkeys(("\x1b[5~", "\0I"), "page up"),
    **dict.fromkeys(("\x1b[6~", "\0Q"), "page down"),
    **dict.fromkeys(("\r", "\n"), "enter"),
    **dict.fromkeys(("\x03", "\x04"), "quit"),
    **dict.fromkeys(("\x7f", "\x08"), "backspace"),
    "\x1b": "escape",
    "\x1b[200~": "paste",
}

if sys.platform == "win32":
    import msvcrt

    @contextmanager
    def keyboard() -> Iterator[ReadKeys]:
        def read(seconds: float) -> list[str]:
            deadline, keys = time.monotonic() + seconds, []
            while not msvcrt.kbhit() and time.monotonic() < deadline:
                time.sleep(0.01)
            while msvcrt.kbhit():
                key = msvcrt.getwch()
                keys.append("\0" + msvcrt.getwch() if key in "\0\xe0" else key)
            return [_NAMES.get(key, key) for key in keys]

        yield read

else:
    import select
    import termios

    @contextmanager
    def keyboard() -> Iterator[ReadKeys]:
        fd = sys.stdin.fileno()

        def read(seconds: float) -> list[str]:
            if not select.select([fd], [], [], seconds)[0]:
                return []
            time.sleep(0.005)  # for the rest of an escape sequence
            try:
                data = os.read(fd, 65536)
            except OSError:
                data = b""
            if not data:
                raise EOFError
            return [_NAMES.get(key, key) for key in _KEY.findall(data.decode(errors="replace"))]

        before, mode = termios.tcgetattr(fd), termios.tcgetattr(fd)
        # No signals from keys: after Ctrl-Z, a key would answer a question that is no longer on the screen.
        mode[3] &= ~(termios.ICANON | termios.ECHO | termios.ISIG)
        mode[6][termios.VMIN], mode[6][termios.VTIME] = 1, 0
        termios.tcsetattr(fd, termios.TCSAFLUSH, mode)
        try:
            print("\x1b[?2004h", end="", flush=True)  # so that a pasted letter does not pass for a key
            yield read
        finally:
            with suppress(OSError, termios.error):  # the terminal may be gone
                print("\x1b[?2004l", end="", flush=True)
                termios.tcsetattr(fd, termios.TCSAFLUSH, before)
