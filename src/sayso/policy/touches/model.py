"""One description of what a call does, whatever kind of tool it is for."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from sayso.policy.disk import LONGEST, inside
from sayso.policy.hints import WORST_CASE, EffectiveHints
from sayso.policy.places import Places

Kind = Literal["read", "list", "search", "write", "delete"]

# These lead somewhere else in the tool's process than in ours.
PER_PROCESS = ("/proc/", "/dev/fd/")


class FileUse(Struct, frozen=True):
    """A "read" opens one file, and a "search" each file below a folder. A "list" sees only names."""

    kind: Kind
    path: str  # absolute, with links not followed
    targets: tuple[str, ...]  # every place that it may lead to
    guessed: bool = False  # it can stop a call, but never allow one
    recursive: bool = False  # it takes in all that is below the folder
    patterns: tuple[str, ...] = ()  # the globs for names that a search asks for
    narrowed: bool = False  # the search opens only files that fit one of `patterns`
    hidden: bool = True  # the search opens files whose names start with a dot
    ignored: bool = True  # the search opens files that git ignores
    relative: str | None = None  # the path as written, if it may start from a folder that sayso does not know

    @property
    def changes(self) -> bool:
        return self.kind in ("write", "delete")

    @property
    def forms(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((self.path, *self.targets)))


class Touches(Struct, frozen=True, kw_only=True):
    """What one call, or one part of its command, does. The defaults say that nothing is known."""

    files: tuple[FileUse, ...] = ()
    urls: tuple[str, ...] = ()
    complete: bool = False  # it touches no other file or host, and nothing here is a guess
    does_more: bool = True  # it does something besides, such as running code or making a commit
    presumed: bool = False  # it is taken for a shell command only because its argument is called `command`
    truncated: bool = False  # it holds too many paths to look at them all
    network: bool = False
    sends: bool = False  # it uploads, or changes something on a host
    shows_secrets: bool = False  # such as the environment, which is not a file
    adds_locally: bool = False  # it only adds, and only on this machine
    danger: str | None = None  # why no narrow grant covers it; completes "This call ..."
    is_command: bool = False
    scope: tuple[str, ...] | None = None  # of a command: the words that a narrow grant fixes
    programs: tuple[tuple[str, ...], ...] = ()  # of a command: each program, with its arguments

    @property
    def is_plain(self) -> bool:
        """Whether using these files and reading from these hosts is all that it does."""
        return self.complete and not (self.does_more or self.sends or self.shows_secrets)

    @property
    def only_reads(self) -> bool:
        """Whether it changes nothing and stays on this machine."""
        return self.is_plain and not self.network and not any(use.changes for use in self.files)

    @property
    def hints(self) -> EffectiveHints:
        """A built-in tool has no server to make claims, so its hints follow from what it does."""
        if not self.complete or self.does_more or self.sends:
            return WORST_CASE
        changes = any(use.changes for use in self.files)
        return EffectiveHints("destructive" if changes else "read", self.network)


def merged(parts: Sequence[Touches]) -> Touches:
    """All that the parts of a command do together."""
    if len(parts) == 1:
        return parts[0]
    return Touches(
        files=tuple(dict.fromkeys(use for part in parts for use in part.files)),
        urls=tuple(dict.fromkeys(url for part in parts for url in part.urls)),
        complete=all(part.complete for part in parts),
        does_more=any(part.does_more for part in parts),
        presumed=any(part.presumed for part in parts),
        truncated=any(part.truncated for part in parts),
        network=any(part.network for part in parts),
        sends=any(part.sends for part in parts),
        shows_secrets=any(part.shows_secrets for part in parts),
        danger=next((part.danger for part in parts if part.danger), None),
        is_command=True,
        programs=tuple(program for part in parts for program in part.programs),
    )


def file_use(
    kind: Kind, text: str, places: Places, *, guessed: bool = False, recursive: bool = False
) -> FileUse:
    """The use of a path as a call spells it. If its meaning is not certain, the use is a guess."""
    disk = places.disk
    path = disk.canonical(text, places.cwd) if 0 < len(text) <= LONGEST else None
    if path is None:
        # Some programs stop at a NUL, and some tidy a path before they use it.
        shorter = os.path.normpath(text.partition("\0")[0])[:LONGEST]
        return FileUse(kind, shorter, tuple(disk.targets(shorter, places.cwd)), guessed=True)
    targets = disk.targets(text, places.cwd)
    if text != text.strip() and text.strip():  # some clients trim a path before they use it
        targets |= disk.targets(text.strip(), places.cwd)
    if path.startswith(PER_PROCESS) and targets != {path}:
        guessed = True
    if kind in ("write", "delete") and targets != {path}:
        # Deleting or replacing a link acts on the link itself.
        folder, name = os.path.split(path)
        targets.add(os.path.join(disk.resolve(folder), name))
    recursive = recursive or kind == "search"
    if recursive and disk.exists(path) and not disk.is_folder(path):
        kind, recursive = "read" if kind == "search" else kind, False
    return FileUse(kind, path, tuple(sorted(targets)), guessed, recursive)


def is_free(use: FileUse, places: Places, *, may_edit: bool) -> bool:
    """Whether a built-in tool could do this with no rule, the guards aside."""
    if use.guessed or (use.changes and not may_edit) or (use.kind == "delete" and use.recursive):
        return False
    return all(_is_free_place(use, target, places) for target in use.targets)


def _is_free_place(use: FileUse, target: str, places: Places) -> bool:
    zone = places.zone(target)
    if use.recursive and inside(places.home, target):
        return False
    return zone in ("project", "temporary") or (zone == "system" and not use.changes)


def texts_in(value: object) -> Iterator[str]:
    """A text, or the texts in a list."""
    for item in value if isinstance(value, list | tuple) else [value]:
        if isinstance(item, str):
            yield item
