"""All that a decision asks of this machine's files. Links are looked up afresh: an agent can make them."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator

LONGEST = 4096  # of a path
POSIX = os.sep == "/"


def inside(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies below it. Both are absolute and normalised."""
    return path.startswith(folder) and (
        len(path) == len(folder) or path[len(folder)] == os.sep or folder[-1] == os.sep
    )


def tidy(path: str) -> str:
    path = os.path.normpath(path)
    return path[1:] if POSIX and path.startswith("//") else path


class Disk:
    """This machine's disk. A subclass can stand for another one, so that deciding does no I/O."""

    def home(self) -> str:
        return tidy(os.path.expanduser("~"))

    def working_folder(self) -> str:
        try:
            return os.getcwd()
        except OSError:
            return os.sep

    def exists(self, path: str) -> bool:
        return os.path.lexists(path)

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(path)

    def first_line(self, path: str) -> str | None:
        """Of a regular file. Opening a pipe could wait for ever."""
        if not os.path.isfile(path):
            return None
        try:
            with open(path, encoding="utf-8", errors="replace") as file:
                return file.readline(LONGEST).strip()
        except OSError:
            return None

    def entries(self, folder: str) -> Iterator[tuple[str, bool]]:
        """Each name in a folder, and whether it is a folder itself. A link is not one."""
        try:
            with os.scandir(folder) as found:
                for entry in found:
                    yield entry.name, entry.is_dir(follow_symlinks=False)
        except OSError:
            return

    def resolve(self, path: str) -> str:
        """Where an absolute path leads. As in the system, a link is followed before the `..` after it."""
        return os.path.realpath(path) if ".." in path or self.has_link(path) else tidy(path)

    def has_link(self, path: str, start: int = 0) -> bool:
        """Whether any component after `start` may be a link."""
        if not POSIX:
            return True  # junctions, short names and substituted drives are left to `resolve`
        while start != -1:
            start = path.find("/", start + 1)
            try:
                if stat.S_ISLNK(os.lstat(path if start == -1 else path[:start]).st_mode):
                    return True
            except (FileNotFoundError, NotADirectoryError):
                break
        return False


LOCAL_DISK = Disk()
