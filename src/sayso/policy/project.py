"""The project that a folder belongs to: what `${project}` stands for."""

from __future__ import annotations

import os
import re
from functools import lru_cache

from sayso.policy.disk import LOCAL_DISK, Disk, inside

_MARKERS = (".git", ".sayso")  # in order of preference
_FOLDERS_OF_HOMES = ("/home", "/Users", "/var/home", "C:\\Users")
_WINDOWS_HOME_IN_WSL = re.compile(r"/mnt/[a-z](?:/Users(?:/[^/]+)?)?")


def find_project(folder: str | os.PathLike[str], disk: Disk = LOCAL_DISK) -> str | None:
    """The nearest folder at or above this one that holds `.git`, else `.sayso`, else the folder itself.

    A home, a root and the folders between them are no project.
    """
    candidates = []
    current = disk.absolute(os.fspath(folder))
    while not is_home_or_above(current, disk):
        candidates.append(current)
        current = os.path.dirname(current)
    for marker in _MARKERS:
        for candidate in candidates:
            if disk.exists(os.path.join(candidate, marker)):
                return candidate
    return candidates[0] if candidates else None


def is_home_or_above(folder: str, disk: Disk = LOCAL_DISK) -> bool:
    """Whether a folder is too wide to stand for one piece of work: a root, anyone's home, or above a home."""
    return _is_home_or_above(folder, disk.home(), disk)


@lru_cache(maxsize=256)
def _is_home_or_above(folder: str, home: str, disk: Disk) -> bool:
    for form in {folder, disk.resolve(folder)}:
        parent = os.path.dirname(form)
        if parent == form or form in _FOLDERS_OF_HOMES or parent in _FOLDERS_OF_HOMES or form == "/root":
            return True
        if _WINDOWS_HOME_IN_WSL.fullmatch(form) or inside(home, form) or inside(disk.resolve(home), form):
            return True
    return False


def project_key(project: str | os.PathLike[str], disk: Disk = LOCAL_DISK) -> str:
    """The folder under which a project's grants are kept. A worktree's is that of its repository."""
    folder = disk.resolve(disk.absolute(os.fspath(project)))
    dot_git = os.path.join(folder, ".git")
    pointer = _first_line(dot_git, disk)
    if not pointer.startswith("gitdir:"):
        return folder
    record = disk.resolve(os.path.join(folder, pointer.removeprefix("gitdir:").strip()))
    worktrees = os.path.dirname(record)
    # Any folder can point at a repository. Only a real worktree is pointed back at.
    back = _first_line(os.path.join(record, "gitdir"), disk)
    if not back or disk.resolve(os.path.join(record, back)) != dot_git:
        return folder
    if os.path.basename(worktrees) != "worktrees":
        return folder
    repository = os.path.dirname(worktrees)
    return os.path.dirname(repository) if os.path.basename(repository) == ".git" else repository


def _first_line(path: str, disk: Disk) -> str:
    return (disk.lines(path) or [""])[0].strip()
