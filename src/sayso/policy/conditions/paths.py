"""`under`: whether a path leads into a folder. Links are looked up afresh, because an agent can make them."""

from __future__ import annotations

import os
import sys
from typing import Any

from sayso.policy.disk import LONGEST, POSIX, Disk, inside, tidy
from sayso.policy.match import NO, UNKNOWN, YES, Invalid
from sayso.policy.match_input import MatchInput

_WORKSPACE = "${workspace}"
_FOLDS_CASE = sys.platform in ("darwin", "win32")
# These lead somewhere else in the server's process than in ours.
_PER_PROCESS = ("/proc/", "/dev/fd/")


class Under:
    def __init__(self, folders: tuple[str, ...]) -> None:
        for folder in folders:
            rest = folder.removeprefix(_WORKSPACE)
            if "${" in rest or (folder.startswith("$") and rest == folder):
                raise Invalid("under knows only ~ and ${workspace}, at the start of the path.")
            if "*" in folder or "\0" in folder:
                raise Invalid("under takes a folder, not a glob, and covers all below it. Drop the *.")
            if rest == folder and not os.path.isabs(os.path.expanduser(folder)):
                raise Invalid(f'under needs an absolute path. Did you mean "{_WORKSPACE}/{folder}"?')
        self._folders = folders
        self._last: tuple[str | None, list[str]] = (None, [])

    def check(self, value: Any, subject: MatchInput) -> int:
        if not isinstance(value, str) or len(value) > LONGEST or "\0" in value:
            return UNKNOWN
        try:
            path = os.path.expanduser(value) if value.startswith("~") else value
            if not (path.startswith("/") if POSIX else os.path.isabs(path) and os.path.splitdrive(path)[0]):
                return UNKNOWN
            return self._check(path, self._roots(subject), subject.facts.disk)
        except (OSError, ValueError, RecursionError):
            return UNKNOWN

    def _roots(self, subject: MatchInput) -> list[str]:
        workspace = subject.workspace or subject.facts.disk.working_folder()
        known, roots = self._last
        if known != workspace:
            base = os.path.abspath(workspace)
            roots = [tidy(os.path.expanduser(each).replace(_WORKSPACE, base, 1)) for each in self._folders]
            self._last = (workspace, roots)
        return roots

    @staticmethod
    def _check(path: str, roots: list[str], disk: Disk) -> int:
        plain = tidy(path)
        climbs = ".." in path
        if not climbs:
            # Wherever the folder itself leads, a path that goes on from it without a link is inside.
            for root in roots:
                if inside(plain, root) and (plain == root or not disk.has_link(plain, len(root))):
                    return YES
        # Some servers drop `..` before they follow links, and the system does so after.
        ends = {disk.resolve(plain), disk.resolve(path)} if climbs else {disk.resolve(plain)}
        if plain.startswith(_PER_PROCESS) and ends != {plain}:
            return UNKNOWN
        real = [disk.resolve(root) for root in roots]
        if all(any(inside(end, root) for root in real) for end in ends):
            return YES
        fold = str.casefold if _FOLDS_CASE else str
        near = any(inside(fold(end), fold(root)) for end in (plain, *ends) for root in (*roots, *real))
        return UNKNOWN if near else NO
