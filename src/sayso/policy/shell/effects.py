"""What a simple command does, and where."""

from __future__ import annotations

from typing import Literal, NamedTuple

Kind = Literal["read", "list", "search", "write", "delete"]


class Place(NamedTuple):
    """Where a command line starts. Every path is absolute."""

    cwd: str
    home: str
    project: str | None = None
    temporary: tuple[str, ...] = ("/tmp", "/var/tmp", "/private/tmp", "/var/folders", "/private/var/folders")


class Access(NamedTuple):
    """One use of a file or folder.

    A "read" opens one file, and a "search" every file below a folder. A "list" sees only names, sizes and
    times. A recursive write comes with a plain write for each file that it covers.
    """

    kind: Kind
    path: str  # absolute and without `..`; links are not resolved
    recursive: bool = False
    guessed: bool = False  # it only looks like a path, so it can stop a call but never allow one
    patterns: tuple[str, ...] = ()  # the globs for names that a search or a list asks for
    narrowed: bool = False  # the search opens only files that fit one of `patterns`
    hidden: bool = True  # the search also opens files whose names start with a dot


class Effects(NamedTuple):
    files: tuple[Access, ...] = ()
    urls: tuple[str, ...] = ()
    known: bool = False  # `files`, `urls`, `sends` and `dumps_environment` are all that it does
    runs_code: bool = False
    changes_git: bool = False
    network: bool = False
    sends: bool = False  # it uploads, or changes something on the host
    dumps_environment: bool = False
    danger: str | None = None  # why no narrow grant may cover it
    scope: tuple[str, ...] | None = None  # a narrow grant covers the commands whose scope is equal
    programs: tuple[tuple[str, ...], ...] = ()  # each program that is run, with its arguments

    @property
    def hosts(self) -> tuple[str, ...]:
        authorities = (url.partition("://")[2].partition("/")[0].rpartition("@")[2] for url in self.urls)
        names = (
            each[1:].partition("]")[0] if each[:1] == "[" else each.partition(":")[0] for each in authorities
        )
        return tuple(dict.fromkeys(name.lower() for name in names))

    @property
    def only_reads(self) -> bool:
        changes = any(access.kind in ("write", "delete") for access in self.files)
        return self.known and not (changes or self.network or self.dumps_environment)


# Each completes the sentence "This command ...". The table names them by their keys.
DANGERS = {
    "inline": "runs inline code",
    "temporary": "runs a temporary script",
    "privileged": "runs with another user's rights",
    "force": "forces or deletes on a remote",
    "recursive": "deletes recursively",
    "discard": "discards work",
    "publish": "publishes or deploys",
    "destroy": "destroys data",
    "system": "changes the system or its settings",
    "credentials": "shows or changes credentials",
}
