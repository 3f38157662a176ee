"""`under`: whether an argument leads into a folder."""

from __future__ import annotations

import os
from typing import Any

from sayso.base.paths import HERE
from sayso.policy.call import Context
from sayso.policy.disk import LONGEST, Disk, inside
from sayso.policy.match import NO, UNKNOWN, YES, Invalid
from sayso.policy.match_input import MatchInput
from sayso.policy.places import PROJECT, check_variables, split_variable

# These lead somewhere else in the server's process than in ours.
_PER_PROCESS = ("/proc/", "/dev/fd/")


def check_absolute(text: str, key: str) -> None:
    check_variables(text, key)
    if not split_variable(text)[0] and not os.path.isabs(os.path.expanduser(text)):
        raise Invalid(f'{key} needs an absolute path. Did you mean "{PROJECT}/{text}"?')


def check_folder(text: str) -> None:
    check_variables(text, "under")
    if "*" in text or "\0" in text:
        raise Invalid("under takes a folder, not a glob, and covers all below it. Drop the *.")
    check_absolute(text, "under")


def expand(text: str, subject: MatchInput, *, broad: bool) -> str | None:
    """A rule's path with its variable filled in, or None if that stands for nothing here."""
    variable, rest = split_variable(text)
    if not variable:
        return subject.facts.disk.absolute(text)
    folder = subject.places.folder_for(variable, to_allow=not broad)
    return folder and subject.facts.disk.canonical(folder + rest)


class Under:
    def __init__(self, folders: tuple[str, ...], broad: bool) -> None:
        for folder in folders:
            check_folder(folder)
        self._folders, self._broad = folders, broad
        self._needs_project = any(folder.startswith(PROJECT) for folder in folders)
        self._last: tuple[Context | None, list[str]] = (None, [])

    def check(self, value: Any, subject: MatchInput) -> int:
        if not isinstance(value, str) or len(value) > LONGEST:
            return UNKNOWN
        disk = subject.facts.disk
        path = disk.canonical(value)
        if path is None:
            return UNKNOWN
        roots = self._roots(subject)
        try:
            return _leads_into(value, path, roots, disk)
        except (OSError, ValueError, RecursionError):
            return UNKNOWN

    def _roots(self, subject: MatchInput) -> list[str]:
        context, roots = self._last
        if context is not subject.context:
            roots = [root for each in self._folders if (root := expand(each, subject, broad=self._broad))]
            # Otherwise they depend on the working folder or on the disk, and those can change.
            if subject.context.workspace and (subject.context.project or not self._needs_project):
                self._last = subject.context, roots
        return roots


def _leads_into(text: str, path: str, roots: list[str], disk: Disk) -> int:
    if ".." not in text and disk.readings(text) == [path]:
        # Wherever the folder itself leads, a path that goes on from it without a link is inside.
        for root in roots:
            if inside(path, root) and (path == root or not disk.has_link(path, len(root))):
                return YES
    targets = disk.targets(text)
    if path.startswith(_PER_PROCESS) and targets != {path}:
        return UNKNOWN
    real_roots = [disk.resolve(root) for root in roots]
    if all(any(inside(target, root) for root in real_roots) for target in targets):
        return YES
    fold = HERE.folded if HERE.ignores_case else str
    is_near = any(inside(fold(end), fold(root)) for end in (path, *targets) for root in (*roots, *real_roots))
    return UNKNOWN if is_near else NO


class SamePath:
    """An exact value that starts with a variable, such as "${project}/.env"."""

    def __init__(self, text: str, broad: bool) -> None:
        check_variables(text, "a value")
        self._text, self._broad = text, broad

    def check(self, value: Any, subject: MatchInput) -> int:
        disk, wanted = subject.facts.disk, expand(self._text, subject, broad=self._broad)
        path = disk.canonical(value) if isinstance(value, str) and len(value) <= LONGEST else None
        if path is None:
            return UNKNOWN
        if wanted is None:
            return NO
        targets, real = disk.targets(value), disk.resolve(wanted)
        if targets == {real}:
            return YES
        return UNKNOWN if HERE.folded(real) in map(HERE.folded, targets) else NO
