"""The folders that give a path its meaning: the project, the home, and the temporary and system folders."""

from __future__ import annotations

import os
from functools import lru_cache
from typing import Literal

from sayso.base.paths import HERE
from sayso.policy.disk import POSIX, Disk, inside
from sayso.policy.lazy import lazy
from sayso.policy.match import Invalid
from sayso.policy.project import find_project, is_home_or_above

Zone = Literal["project", "temporary", "system", "elsewhere"]

PROJECT, WORKSPACE = "${project}", "${workspace}"
_TEMPORARY = ("/tmp", "/var/tmp", "/var/folders")
_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix", "/snap", "/sys"),
    *("/proc/cpuinfo", "/proc/meminfo", "/proc/version", "/proc/loadavg", "/proc/uptime"),
    *("/System/Library", "/Library", "/Applications"),
)
_WINDOWS_SYSTEM = ("SystemRoot", "ProgramFiles", "ProgramFiles(x86)")


def split_variable(text: str) -> tuple[str, str]:
    """The variable that a rule's path starts with, or "", and the rest of the path."""
    variable = next((each for each in (PROJECT, WORKSPACE) if text.startswith(each)), "")
    return variable, text[len(variable) :]


def check_variables(text: str, key: str) -> None:
    variable, rest = split_variable(text)
    if "${" in rest or (not variable and text.startswith("$")):
        raise Invalid(f"{key} knows only ~, {PROJECT} and {WORKSPACE}, at the start of the path.")


class Places:
    """For one call. Each folder is looked up when it is first needed."""

    def __init__(self, workspace: str | None, project: str | None, cwd: str | None, disk: Disk) -> None:
        self.disk = disk
        self._workspace, self._project, self._cwd = workspace or cwd, project, cwd

    @lazy
    def workspace(self) -> str:
        return self.disk.absolute(self._workspace or self.disk.working_folder())

    @lazy
    def cwd(self) -> str:
        return self.disk.absolute(self._cwd) if self._cwd else self.workspace

    @lazy
    def home(self) -> str:
        return self.disk.resolve(self.disk.home())

    @lazy
    def project(self) -> str | None:
        if self._project is None:
            return find_project(self.workspace, self.disk)
        project = self.disk.absolute(self._project)
        return None if is_home_or_above(project, self.disk) else project

    @lazy
    def real_project(self) -> str | None:
        return self.project and self.disk.resolve(self.project)

    @lazy
    def temporary(self) -> tuple[str, ...]:
        named = [self.disk.environment.get(name) for name in (("TMPDIR",) if POSIX else ("TEMP", "TMP"))]
        return _real_folders((*_TEMPORARY, *named), self.disk)

    @lazy
    def _system(self) -> tuple[str, ...]:
        named = _SYSTEM if POSIX else tuple(map(self.disk.environment.get, _WINDOWS_SYSTEM))
        return _real_folders(named, self.disk)

    def folder_for(self, variable: str, *, to_allow: bool) -> str | None:
        """What a variable stands for. In a home or a root it would take in too much to allow anything."""
        if variable == PROJECT:
            return self.project or (None if to_allow else self.workspace)
        return None if to_allow and is_home_or_above(self.workspace, self.disk) else self.workspace

    def in_project(self, target: str) -> bool:
        return self.real_project is not None and HERE.contains(self.real_project, target) is True

    def zone(self, target: str) -> Zone:
        """Where a resolved path lies. A home is never a temporary or system folder, wherever it is."""
        if self.in_project(target):
            return "project"
        in_home = inside(HERE.folded(target), HERE.folded(self.home))
        for folder in self.temporary:
            # Windows keeps each user's temporary folder inside the home.
            own_folder = not POSIX and folder != self.home and inside(folder, self.home)
            if inside(target, folder) and (own_folder or not in_home):
                return "temporary"
        if not in_home and any(inside(target, folder) for folder in self._system):
            return "system"
        return "elsewhere"

    def shown(self, path: str) -> str:
        """A path as a person would write it here."""
        for project in filter(None, (self.project, self.real_project)):
            if inside(path, project):
                return path[len(project) + 1 :] or "this project"
        return self.shown_in_full(path)

    def shown_in_full(self, path: str) -> str:
        for home in (self.disk.home(), self.home):
            if inside(path, home) and os.path.dirname(home) != home:
                return f"~{path[len(home) :]}"
        return path


@lru_cache(maxsize=16)
def _real_folders(texts: tuple[str | None, ...], disk: Disk) -> tuple[str, ...]:
    paths = (disk.canonical(text) for text in texts if text)
    real = (disk.resolve(path) for path in paths if path)
    return tuple(dict.fromkeys(path for path in real if os.path.dirname(path) != path))
