"""All that a decision asks of this machine's files. Links are looked up afresh: an agent can make them."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterator, Mapping

from sayso.base.paths import HERE, LINUX

LONGEST = 4096  # of a path
POSIX = os.sep == "/"
_LONGEST_FILE = 65_536

inside = HERE.inside
# Most paths are written as they should be. Only on Linux does that leave just one way to read them.
_is_canonical = re.compile(r"(?:/\.?[^/.$%\0][^/$%\0]*)+" if HERE is LINUX else "(?!)").fullmatch


class Disk:
    """This machine's disk. A subclass can stand for another one, so that deciding does no I/O."""

    environment: Mapping[str, str] = os.environ

    def canonical(self, text: str, folder: str | None = None) -> str | None:
        """The one spelling of a path, without following links. None if there is no telling."""
        return text if _is_canonical(text) else HERE.canonical(text, folder, self.environment)

    def readings(self, text: str, folder: str | None = None) -> list[str]:
        """Each path that some program might take the text for, as with `$HOME` or a `file:` URL."""
        return [text] if _is_canonical(text) else HERE.readings(text, folder, self.environment)

    def absolute(self, folder: str) -> str:
        return self.canonical(folder) or self.canonical(folder, self.working_folder()) or folder

    def home(self) -> str:
        return self.absolute((POSIX and self.environment.get("HOME")) or "~")

    def working_folder(self) -> str:
        try:
            return os.getcwd()
        except OSError:
            return os.sep

    def exists(self, path: str) -> bool:
        return not HERE.is_remote(path) and os.path.lexists(path)

    def is_folder(self, path: str) -> bool:
        return not HERE.is_remote(path) and os.path.isdir(path)

    def lines(self, path: str) -> list[str] | None:
        """Of a small regular file. Opening a pipe could wait for ever."""
        if HERE.is_remote(path) or not os.path.isfile(path):
            return None
        try:
            with open(path, encoding="utf-8-sig", errors="replace") as file:
                text = file.read(_LONGEST_FILE)
        except OSError:
            return None
        return text.splitlines() if len(text) < _LONGEST_FILE else None

    def entries(self, folder: str) -> Iterator[tuple[str, bool]]:
        """Each name in a folder, and whether it is a folder itself. A link is not one."""
        if HERE.is_remote(folder):
            return
        try:
            with os.scandir(folder) as found:
                for entry in found:
                    yield entry.name, entry.is_dir(follow_symlinks=False)
        except (OSError, ValueError):
            return

    def resolve(self, path: str) -> str:
        """Where an absolute path leads. As in the system, a link is followed before the `..` after it."""
        try:
            if ".." in path or self.has_link(path):
                return HERE.resolve(path)
        except (OSError, ValueError, RecursionError):
            pass  # nobody else can follow it either
        return self.canonical(path) or path

    def targets(self, text: str, folder: str | None = None) -> set[str]:
        """Every place that a path may lead to. Some programs drop `..` before they follow links."""
        found = {self.resolve(reading) for reading in self.readings(text, folder)}
        if found and ".." in text:
            first, separator, rest = text.partition("/")
            written = f"{self.canonical(first)}{separator}{rest}" if first.startswith("~") else text
            if os.path.isabs(joined := os.path.join(folder or "", written)):
                found.add(self.resolve(joined))
        return found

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
