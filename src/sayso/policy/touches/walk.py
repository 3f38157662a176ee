"""The files that a search or a recursive change would really reach."""

from __future__ import annotations

import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from sayso.policy.disk import inside
from sayso.policy.places import Places
from sayso.policy.touches.model import FileUse

_MOST_ENTRIES = 300_000  # about a second


class TooManyFiles(Exception):
    """There are more files than are worth looking at."""


def files_below(use: FileUse, folder: str, places: Places) -> Iterator[str]:
    """`folder` is the use's own, or one below it. Links are not followed. Raises TooManyFiles."""
    disk, allowance = places.disk, _MOST_ENTRIES
    ignored = _ignored_names(use, places)
    if disk.exists(folder) and not disk.is_folder(folder):
        if _opens(use, folder, ignored):
            yield folder
        return
    stack = [(folder, ignored)]
    while stack:
        current, ignored = stack.pop()
        if ignored and current != places.real_project and _takes_back(current, places):
            ignored = []
        for name, is_folder in disk.entries(current):
            allowance -= 1
            if allowance < 0:
                raise TooManyFiles
            path = os.path.join(current, name)
            if not is_folder:
                if _opens(use, path, ignored):
                    yield path
            elif not _skips(use, name, ignored):
                stack.append((path, ignored))


def _opens(use: FileUse, path: str, ignored: list[str]) -> bool:
    name = os.path.basename(path)
    if use.narrowed:  # a glob that asks for a hidden file gets it
        return any(fnmatchcase(name.lower(), glob.rpartition("/")[2].lower()) for glob in use.patterns)
    return not _skips(use, name, [glob for glob in ignored if not glob.endswith("/")])


def _skips(use: FileUse, name: str, ignored: list[str]) -> bool:
    if name.startswith(".") and not use.hidden and not use.patterns:
        return True
    return any(fnmatchcase(name, glob.removesuffix("/")) for glob in ignored)


def _ignored_names(use: FileUse, places: Places) -> list[str]:
    """The project's .gitignore, as far as it is plain: globs for names that no other line takes back."""
    project, disk = places.real_project, places.disk
    if use.ignored or project is None or not disk.exists(os.path.join(project, ".git")):
        return []
    if not all(inside(target, project) for target in use.targets):
        return []
    between = (folder for target in use.targets for folder in (Path(target), *Path(target).parents))
    if any(Path(project) in folder.parents and _takes_back(str(folder), places) for folder in between):
        return []
    if any(disk.exists(os.path.join(project, name)) for name in (".ignore", ".rgignore")):
        return []
    lines = [line.rstrip() for line in disk.lines(os.path.join(project, ".gitignore")) or ()]
    kept = [line[1:].rstrip("/").rpartition("/")[2] for line in lines if line.startswith("!")]
    names = [line for line in lines if line[:1] not in "#!" and "/" not in line[:-1] and "\\" not in line]
    return [
        glob
        for glob in names
        if not any(fnmatchcase(name, glob.removesuffix("/")) or "*" in name for name in kept)
    ]


def _takes_back(folder: str, places: Places) -> bool:
    """Whether the folder has ignore rules or a repository of its own."""
    names = (".gitignore", ".ignore", ".rgignore", ".git")
    return any(places.disk.exists(os.path.join(folder, name)) for name in names)
