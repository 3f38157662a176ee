"""The file system as the analysis sees it: what is there now, and what the line has done to it so far."""

from __future__ import annotations

import ntpath
import os
import posixpath
import re
from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from sayso.policy.shell.effects import Place

EntryType = Literal["file", "folder", "link"]
_MOST_ENTRIES = 200_000  # listed for one line; about a third of a second


class FileSystem(NamedTuple):
    """All that the analysis asks about files. None of these may raise."""

    entries: Callable[[str], Mapping[str, EntryType]]  # of a folder; empty if it cannot be listed
    type_of: Callable[[str], EntryType | None]  # of what a path leads to; a folder must be open to `cd`
    resolve: Callable[[str], str]  # follows links


class TooLarge(Exception):
    """The line reaches more files or commands than are worth following."""


def _entries(folder: str) -> dict[str, EntryType]:
    try:
        with os.scandir(folder) as found:
            return {
                each.name: "link" if each.is_symlink() else "folder" if each.is_dir() else "file"
                for each in found
            }
    except (OSError, ValueError):
        return {}


def _type_of(path: str) -> EntryType | None:
    if os.path.isdir(path):
        return "folder" if os.access(path, os.X_OK) else None
    return "file" if os.path.exists(path) else None


def _resolve(path: str) -> str:
    try:
        return os.path.realpath(path)
    except (OSError, ValueError, RecursionError):
        return path


LOCAL = FileSystem(_entries, _type_of, _resolve)
EMPTY = FileSystem(
    lambda _: {}, lambda _: None, lambda path: (posixpath if path[:1] == "/" else ntpath).normpath(path)
)


class Disk:
    """Inside the analysis every path is written with `/`, and a Windows path as Git Bash has it: /c/work."""

    def __init__(self, files: FileSystem, place: Place) -> None:
        self._files = files
        self._windows = not place.cwd.startswith("/")
        self.start, self.home = self._inward(place.cwd), self._inward(place.home)
        self.project = self._inward(place.project) if place.project else None
        self._temporary = [self._inward(folder) for folder in place.temporary]
        self._made: dict[str, dict[str, EntryType]] = {}  # by folder
        self._new_links: list[str] = []
        self._listings: dict[str, Mapping[str, EntryType]] = {}
        self._allowance = _MOST_ENTRIES
        self.removed: list[str] = []

    def _inward(self, path: str) -> str:
        if self._windows:
            path = re.sub(r"^([A-Za-z]):", lambda found: f"/{found[1].lower()}", path.replace("\\", "/"))
        return posixpath.normpath(path)

    def outward(self, path: str) -> str:
        """The path as the system writes it."""
        if not self._windows:
            return path
        return ntpath.normpath(re.sub(r"^/([A-Za-z])(?:/|$)", lambda found: f"{found[1].upper()}:/", path))

    def is_foreign(self, path: str) -> bool:
        """Whether only the command itself can tell where this leads."""
        if self._windows:
            return not re.match(r"/[A-Za-z](?:/|$)", path)
        is_process = re.match(
            r"/proc/(?:self|thread-self|\d+)/(?:.*/)?(?:root|cwd|fd|map_files)(?:/|$)", path
        )
        return bool(is_process) or path.startswith("/dev/")

    def absolute(self, text: str, cwd: str) -> str:
        """The system follows links before it applies `..`."""
        path = posixpath.join(cwd, self._inward_text(text))
        if not path.startswith("//") or not self._windows:
            path = "/" + path.lstrip("/")
        names = path.split("/")
        if ".." in names and not path.startswith("//"):
            cut = len(names) - names[::-1].index("..")
            path = posixpath.join(self.resolve("/".join(names[:cut])), *names[cut:])
        return posixpath.normpath(path)

    def _inward_text(self, text: str) -> str:
        if not self._windows:
            return text
        return re.sub(r"^([A-Za-z]):/?", lambda found: f"/{found[1].lower()}/", text.replace("\\", "/"))

    def logical(self, text: str, cwd: str) -> str:
        """`cd` applies `..` to the path as it is written."""
        return self.absolute(posixpath.normpath(posixpath.join(cwd, self._inward_text(text))), cwd)

    def resolve(self, path: str) -> str:
        if path.startswith("//"):  # looking up a Windows share would open a connection
            return path
        return self._inward(self._files.resolve(self.outward(path)))

    def type_of(self, path: str) -> EntryType | None:
        folder, name = posixpath.split(path)
        found = None if path.startswith("//") else self._files.type_of(self.outward(path))
        return found or self._made.get(folder, {}).get(name)

    def is_surely_folder(self, path: str) -> bool:
        """Whether `cd` will succeed."""
        gone = any(is_inside(path, each) for each in self.removed)
        return not gone and not path.startswith("//") and self._files.type_of(self.outward(path)) == "folder"

    def entries(self, folder: str) -> Mapping[str, EntryType]:
        if folder not in self._listings:
            self._listings[folder] = (
                {} if folder.startswith("//") else self._files.entries(self.outward(folder))
            )
        found = self._listings[folder]
        self._allowance -= len(found) + 1
        if self._allowance < 0:
            raise TooLarge
        return {**self._made[folder], **found} if folder in self._made else found

    def walk(self, root: str) -> list[tuple[str, EntryType]]:
        """All that is below a folder, as relative paths. Links are not followed."""
        found: list[tuple[str, EntryType]] = []
        folders = [""]
        for folder in folders:
            for name, entry in self.entries(posixpath.join(root, folder).rstrip("/") or "/").items():
                path = f"{folder}/{name}" if folder else name
                found.append((path, entry))
                if entry == "folder":
                    folders.append(path)
        return found

    def glob(self, pattern: list[str], cwd: str) -> list[str]:
        """`pattern` has a glob for each name in the path. The matches are spelt as the shell spells them."""
        found = [""]
        for at, name in enumerate(pattern):
            slash = "/" if at < len(pattern) - 1 else ""
            if name == "**" and slash:  # any depth in zsh, which clients use on macOS
                found += [f"{each}{path}/" for each in found for path in self._folders_below(each, cwd)]
            elif re.search(r"[*?\[]", name):
                found = [each + match + slash for each in found for match in self._matches(name, each, cwd)]
            else:
                found = [each + name + slash for each in found]
        return sorted(each for each in found if self._exists(self.absolute(each, cwd)))

    def _exists(self, path: str) -> bool:
        """A link that leads nowhere counts."""
        folder, name = posixpath.split(path)
        return (
            name in self._listings.get(folder, ()) or bool(self.type_of(path)) or name in self.entries(folder)
        )

    def _folders_below(self, start: str, cwd: str) -> list[str]:
        folders = [""]
        for folder in folders:
            entries = self.entries(self.absolute(start + folder, cwd))
            visible = (name for name, entry in entries.items() if entry != "file" and name[0] != ".")
            folders += [f"{folder}{name}/" for name in visible if entries[name] == "folder" or not folder]
        return [folder[:-1] for folder in folders[1:]]

    def _matches(self, pattern: str, start: str, cwd: str) -> list[str]:
        names = list(self.entries(self.absolute(start, cwd)))
        # Before Bash 5.2, `.*` also matches `.` and `..`.
        names = [*names, ".", ".."] if pattern.startswith(".") else [name for name in names if name[0] != "."]
        return [name for name in names if fnmatchcase(name, pattern)]

    def note_made(self, path: str, entry: EntryType = "file") -> None:
        """Later globs and copies on the line will find it."""
        folder, name = posixpath.split(path)
        if name:
            self._made.setdefault(folder, {}).setdefault(name, entry)
            self.note_made(folder, "folder")

    def was_written(self, path: str) -> bool:
        folder, name = posixpath.split(path)
        return self._made.get(folder, {}).get(name) == "file"

    def note_link(self, path: str) -> None:
        """The line puts a link here, which the disk cannot show yet."""
        self._new_links.append(path)

    @property
    def has_new_links(self) -> bool:
        return bool(self._new_links)

    def passes_new_link(self, path: str, *, below: bool) -> bool:
        return any(is_inside(path, link) or (below and is_inside(link, path)) for link in self._new_links)

    def is_in_project(self, path: str) -> bool:
        return self.project is not None and is_inside(self.resolve(path), self.resolve(self.project))

    def is_temporary(self, path: str) -> bool:
        real = self.resolve(path)
        if self.is_in_project(path) or (is_inside(real, self.resolve(self.home)) and not self._windows):
            return False
        return any(is_inside(real, self.resolve(folder)) for folder in self._temporary)

    def name_for_scope(self, path: str) -> str:
        """Relative to the project if it is inside, so that the project's worktrees share grants."""
        if self.project is not None and self.is_in_project(path):
            return posixpath.relpath(self.resolve(path), self.resolve(self.project))
        return path


def is_inside(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")
