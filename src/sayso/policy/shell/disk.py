"""The file system as the analysis sees it: what is there now, and what the line has done to it so far."""

from __future__ import annotations

import ntpath
import os
import posixpath
import re
import sys
from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from sayso.base.paths import HERE
from sayso.policy.shell.effects import Place

EntryType = Literal["file", "folder", "link"]
_MOST_ENTRIES = 200_000  # listed for one line; about a third of a second
_DEEPEST = 200  # names in a path
_PROCESS_LINK = re.compile(r"/proc/(?:self|thread-self|\d+)/(?:.*/)?(?:root|cwd|fd|map_files)(?:/|$)")
_PER_PROCESS = "/proc/self/cwd"  # stands for any path that only the command can resolve


class FileSystem(NamedTuple):
    """All that the analysis asks about files. None of these may raise."""

    entries: Callable[[str], Mapping[str, EntryType]]  # of a folder; empty if it cannot be listed
    type_of: Callable[[str], EntryType | None]  # of what a path leads to; a folder must be open to `cd`
    resolve: Callable[[str], str]  # follows links


class TooMuchToFollow(Exception):
    """The line reaches more files or commands than are worth following."""


def _entries(folder: str) -> dict[str, EntryType]:
    if HERE.is_remote(folder):
        return {}
    try:
        with os.scandir(folder) as found:
            return {
                each.name: "link" if each.is_symlink() else "folder" if each.is_dir() else "file"
                for each in found
            }
    except (OSError, ValueError):
        return {}


def _type_of(path: str) -> EntryType | None:
    if HERE.is_remote(path):
        return None
    if os.path.isdir(path):
        return "folder" if os.access(path, os.X_OK) else None
    return "file" if os.path.exists(path) else None


def _resolve(path: str) -> str:
    try:
        real = path if HERE.is_remote(path) else os.path.realpath(path)
        return _PER_PROCESS if real != path and sys.platform == "linux" and _passes_process(path) else real
    except (OSError, ValueError, RecursionError):
        return path


def _passes_process(path: str) -> bool:
    """Whether it passes a link like /proc/self/cwd, which leads elsewhere for the command than for us."""
    pending, links = [path], 0
    while pending and links <= _DEEPEST:
        folder, name = os.path.split(pending.pop().rstrip("/"))
        if not name:
            continue
        pending.append(folder)
        if os.path.islink(link := os.path.join(os.path.realpath(folder), name)):
            if _PROCESS_LINK.match(link):
                return True
            pending.append(os.path.join(os.path.dirname(link), os.readlink(link)))
            links += 1
    return links > _DEEPEST


LOCAL = FileSystem(_entries, _type_of, _resolve)
EMPTY = FileSystem(
    lambda _: {}, lambda _: None, lambda path: (posixpath if path[:1] == "/" else ntpath).normpath(path)
)


class ShellDisk:
    """Inside the analysis every path is written with `/`, and a Windows path as Git Bash has it: /c/work."""

    def __init__(self, files: FileSystem, place: Place) -> None:
        self._files = files
        self._windows = not place.cwd.startswith("/")
        self.start, self.home = self._inward(place.cwd), self._inward(place.home)
        self.project = self._inward(place.project) if place.project else None
        self._temporary = [self._inward(folder) for folder in place.temporary]
        self._made: dict[str, dict[str, EntryType]] = {}  # by folder
        self._new_links: set[str] = set()  # in lower case, as some systems ignore case
        self._listings: dict[str, Mapping[str, EntryType]] = {}
        self._allowance = _MOST_ENTRIES
        self._resolved: dict[str, str] = {}
        self._removed: set[str] = set()
        self.filled: set[str] = set()  # files whose content the line supplies
        self.has_traps = False  # it makes a link, or a name that can pass for other arguments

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
        return path.startswith("/dev/") or any(map(_PROCESS_LINK.match, (path, self.resolve(path))))

    def absolute(self, text: str, cwd: str) -> str:
        """The system follows links before it applies `..`."""
        path = posixpath.join(cwd, self._inward_text(text))
        if not path.startswith("//") or not self._windows:
            path = "/" + path.lstrip("/")
        if path.count("/") > _DEEPEST:
            raise TooMuchToFollow
        if ".." not in path or path.startswith("//"):
            return posixpath.normpath(path)
        reached = "/"
        for name in path.split("/"):
            if name == ".." and any(
                each.startswith(("/proc/", "/dev/")) for each in (reached, self.resolve(reached))
            ):
                return _PER_PROCESS
            reached = posixpath.normpath(
                posixpath.join(self.resolve(reached) if name == ".." else reached, name)
            )
        return reached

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
        if path not in self._resolved:
            self._resolved[path] = self._inward(self._files.resolve(self.outward(path)))
        return self._resolved[path]

    def _real_name(self, path: str) -> str:
        """With the links in its folder followed, so that two ways to one file compare equal."""
        folder, name = posixpath.split(path)
        return posixpath.join(self.resolve(folder), name)

    def type_of(self, path: str) -> EntryType | None:
        found = None if path.startswith("//") else self._files.type_of(self.outward(path))
        if found or not self._made:
            return found
        folder, name = posixpath.split(self._real_name(path))
        return self._made.get(folder, {}).get(name)

    def is_surely_folder(self, path: str) -> bool:
        """Whether `cd` will succeed."""
        if path.startswith("//") or self._passes(path, self._removed):
            return False
        return self._files.type_of(self.outward(path)) == "folder"

    def _passes(self, path: str, marks: set[str]) -> bool:
        """Whether the way to this path goes through a marked one."""
        while marks and path.strip("/"):
            if self._real_name(path).lower() in marks or any(
                is_inside(self.resolve(path).lower(), mark) for mark in marks
            ):
                return True
            path = posixpath.dirname(path)
        return False

    def entries(self, folder: str) -> Mapping[str, EntryType]:
        is_new = folder not in self._listings
        if is_new:
            self._listings[folder] = (
                {} if folder.startswith("//") else self._files.entries(self.outward(folder))
            )
        found = self._listings[folder]
        self._allowance -= 1 + len(found) // (1 if is_new else 4)
        if self._allowance < 0:
            raise TooMuchToFollow
        made = self._made.get(self.resolve(folder)) if self._made else None
        return {**made, **found} if made else found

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

    def glob(self, pattern: list[str], cwd: str) -> tuple[list[str], list[str]]:
        """`pattern` has a glob for each name in the path.

        Gives the matches as the shell spells them, and the folders that are listed on the way.
        """
        found, listed = [""], []
        for at, name in enumerate(pattern):
            slash = "/" if at < len(pattern) - 1 else ""
            if not re.search(r"[*?\[]", name):
                found = [each + name + slash for each in found]
                continue
            listed += [self.absolute(each, cwd) for each in found]
            if name == "**" and slash:  # any depth in zsh, which clients use on macOS
                found += [f"{each}{path}/" for each in found for path in self._folders_below(each, cwd)]
            else:
                found = [each + match + slash for each in found for match in self._matches(name, each, cwd)]
        return sorted(each for each in found if self._exists(self.absolute(each, cwd))), listed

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
        folder, name = posixpath.split(self._real_name(path))
        if name and name not in self._made.get(folder, ()):
            self.has_traps |= bool(re.search(r"""^-|[\s'"\\]""", name)) and not self.type_of(path)
            self._made.setdefault(folder, {})[name] = entry
            self.note_made(folder, "folder")

    def note_removed(self, path: str) -> None:
        """A later `cd` to it may fail."""
        if self.type_of(path) == "folder":
            self._removed |= {self._real_name(path).lower(), self.resolve(path).lower()}

    def note_link(self, path: str) -> None:
        """The line puts a link here, which the disk cannot show yet."""
        self._new_links.add(self._real_name(path).lower())
        self.has_traps = True

    @property
    def has_new_links(self) -> bool:
        return bool(self._new_links)

    def passes_new_link(self, path: str, *, below: bool) -> bool:
        holds_one = below and any(is_inside(link, self.resolve(path).lower()) for link in self._new_links)
        return holds_one or self._passes(path, self._new_links)

    def is_in_project(self, path: str) -> bool:
        return self.project is not None and is_inside(self.resolve(path), self.resolve(self.project))

    def is_temporary(self, path: str) -> bool:
        """A home or a project is not, wherever it lies. Windows keeps its temporary folder in the home."""
        real, home = self.resolve(path), self.resolve(self.home)
        folders = [folder for folder in map(self.resolve, self._temporary) if is_inside(real, folder)]
        in_home = is_inside(real, home) and not any(is_inside(folder, home) for folder in folders)
        return bool(folders) and not in_home and not self.is_in_project(path)

    def name_for_scope(self, path: str) -> str:
        """Relative to the project if it is inside, so that the project's worktrees share grants."""
        if self.project is not None and self.is_in_project(path):
            return posixpath.relpath(self.resolve(path), self.resolve(self.project))
        return path


def is_inside(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")
