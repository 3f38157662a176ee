"""What can be learnt of the client's process. Where nothing can, the answers are empty or False."""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path

_TERMINAL = re.compile(r"/dev/(pts/|tty)")


def client_of(parent: int) -> int:
    """The client's process, given the hook's parent, which may be a shell that runs the hook for it."""
    if not re.search(r"sayso\S* hook ", " ".join(arguments(parent))):
        return parent
    if sys.platform == "linux":
        fields = _read(f"/proc/{parent}/stat").rpartition(")")[2].split()[1:]
    else:
        fields = _output("/bin/ps", "-o", "ppid=", "-p", str(parent)).split()
    return int(fields[0]) if fields else parent


def arguments(pid: int) -> list[str]:
    if sys.platform == "linux":
        return _read(f"/proc/{pid}/cmdline").rstrip("\0").split("\0")
    return _output("/bin/ps", "-ww", "-o", "args=", "-p", str(pid)).split()


def has_terminal(pid: int) -> bool:
    """Whether both its input and its output are a terminal."""
    if sys.platform == "linux":
        names = [os.path.realpath(f"/proc/{pid}/fd/{number}") for number in (0, 1)]
    else:
        lines = _output("/usr/sbin/lsof", "-a", "-p", str(pid), "-d", "0,1", "-F", "n").splitlines()
        names = [line[1:] for line in lines if line.startswith("n")]
    return len(names) == 2 and all(map(_TERMINAL.match, names))


def _read(path: str) -> str:
    try:
        return os.fsdecode(Path(path).read_bytes())
    except OSError:
        return ""


def _output(*command: str) -> str:
    if sys.platform == "win32":
        return ""  # there /bin is a folder that any user can create
    import subprocess

    try:
        return os.fsdecode(subprocess.run(command, capture_output=True, timeout=5).stdout)
    except (OSError, subprocess.SubprocessError):
        return ""
