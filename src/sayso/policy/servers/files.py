"""The format of the data files (docs/servers.md), and their loading."""

from __future__ import annotations

import os
import tomllib
from functools import cache
from typing import Literal

from msgspec import Struct, convert

Effect = Literal["read", "write", "destructive"]
Names = tuple[str, ...]

_FOLDER = os.path.dirname(__file__)


class ServerHeader(Struct, frozen=True, forbid_unknown_fields=True):
    """All that comes before `[tools]`."""

    title: str
    open_world: bool
    npm: Names = ()
    pypi: Names = ()
    programs: Names = ()  # the commands that those packages install
    modules: Names = ()  # for `python -m`
    images: Names = ()
    urls: Names = ()


class ToolDescription(Struct, frozen=True, forbid_unknown_fields=True):
    effect: Effect
    open_world: bool | None = None  # None is the server's
    edit: bool = False
    local: bool = False
    secret: bool = False
    dangerous: str | None = None
    relative_to: str | None = None  # the argument that holds the folder from which relative paths start
    # Each of the rest lists the arguments that have this role. One argument may have several.
    reads: Names = ()
    searches: Names = ()
    lists: Names = ()
    writes: Names = ()
    deletes: Names = ()
    urls: Names = ()
    commands: Names = ()
    sql: Names = ()
    aims: Names = ()
    makes: Names = ()
    ids: Names = ()
    content: Names = ()

    @property
    def arguments(self) -> Names:
        paths = self.reads + self.searches + self.lists + self.writes + self.deletes
        return paths + self.urls + self.commands + self.sql + self.aims + self.makes + self.ids + self.content


class Case(Struct, frozen=True, forbid_unknown_fields=True):
    """A value of one argument that makes a call worse than its tool usually is."""

    tools: Names
    argument: str
    # Patterns for the value as text, or else as JSON. An absent argument is `null`.
    contains: str | None = None  # a group named `reads` holds a file that the call reads
    unless: str | None = None  # must match the whole value
    effect: Effect | None = None
    secret: bool = False
    dangerous: str | None = None


class Body(Struct, frozen=True, forbid_unknown_fields=True):
    tools: dict[str, ToolDescription]
    case: tuple[Case, ...] = ()


@cache
def server_ids() -> Names:
    return tuple(sorted(name[:-5] for name in os.listdir(_FOLDER) if name.endswith(".toml")))


def find(key: str, name: str) -> str | None:
    """The server whose head lists `name` under `key`. Only a head that holds that text is parsed."""
    for server in server_ids():
        if f'"{name}"' in _halves(server)[0] and name in getattr(head(server), key):
            return server
    return None


@cache
def head(server: str) -> ServerHeader:
    return convert(tomllib.loads(_halves(server)[0]), ServerHeader)


@cache
def body(server: str) -> Body:
    return convert(tomllib.loads(_halves(server)[1]), Body)


@cache
def _halves(server: str) -> tuple[str, str]:
    with open(os.path.join(_FOLDER, f"{server}.toml"), encoding="utf-8") as file:
        before, table, after = file.read().partition("\n[tools]\n")
    return before, table + after
