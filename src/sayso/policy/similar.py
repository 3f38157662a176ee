"""The answer `similar`: the narrow grant that covers a call, and the sentence that says so."""

from __future__ import annotations

import json
import os
import re
import shlex
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sayso.base.text import cut
from sayso.policy.blockers import Stopped
from sayso.policy.conditions.hosts import host_pattern
from sayso.policy.conditions.touched import runs_anyway
from sayso.policy.disk import inside
from sayso.policy.places import PROJECT, Places
from sayso.policy.project import is_home_or_above
from sayso.policy.touches.aims import Aim
from sayso.policy.touches.model import FileUse, file_use
from sayso.policy.verdict import Blocker, GrantScope, Verdict
from sayso.policy.wording import listed

_MOST_VALUES = 20  # more could not be shown in a sentence
_LONGEST_VALUE = 200
# Devices, processes, and the roots of other disks.
_WIDE_FOLDER = re.compile(r"/(?:dev|proc)(?:/.*)?|/(?:mnt|Volumes)(?:/[^/]+)?|(?:/run)?/media(?:/[^/]+){0,2}")


class Scope(NamedTuple):
    sentence: str
    conditions: list[dict[str, Any]]  # tables of a rule's keys, of which one must match
    any_tool: bool  # false if the grant is for this tool alone


class _NoScope(Exception):
    """No narrow grant is safe."""


class _Piece(NamedTuple):
    """What covers one blocker."""

    table: dict[str, Any]
    phrase: str


class _Place(NamedTuple):
    """A folder with all below it, or one file."""

    text: str  # as a rule writes it
    shown: str
    is_folder: bool


def similar_scope(verdict: Verdict, blockers: Sequence[Blocker] | None = None) -> Scope | None:
    """`verdict` comes from `evaluate`. `blockers` narrows it to those that no grant covers yet."""
    stopped = [
        each for each in (verdict.blockers if blockers is None else blockers) if isinstance(each, Stopped)
    ]
    if not stopped or not all(each.can_be_granted for each in stopped):
        return None
    try:
        pieces = [_piece(each) for each in stopped]
    except _NoScope:
        return None
    tables = [piece.table for at, piece in enumerate(pieces) if piece not in pieces[:at]]
    if len(tables) > _MOST_VALUES or not all(each.satisfies(tables) for each in stopped):
        return None
    sentence = "; ".join(dict.fromkeys(piece.phrase for piece in pieces))
    if "this project" not in sentence and stopped[0].subject.places.project:
        sentence += ", in this project"
    any_tool = any("toolName" not in table for table in tables)
    return Scope(f"{sentence[0].upper()}{sentence[1:]}.", tables, any_tool)


def _piece(stopped: Stopped) -> _Piece:
    subject = stopped.subject
    touches, call = subject.touches, subject.call
    table, touched = _touches_table(stopped)
    names = (
        {"toolName": call.tool} if call.server is None else {"mcpName": call.server, "toolName": call.tool}
    )
    tool = cut(call.tool, 80)
    if touches.is_plain and not (touches.is_command and touches.network):
        if touches.urls and "writes" not in table:
            table["effect"] = "read"
        # An ask rule on a tool yields only to a grant for that tool.
        any_tool = stopped.max_grant_scope == GrantScope.ANY and not touches.presumed
        if any_tool and table and subject.places.project:
            return _Piece(table, f"{listed(touched)}, by any tool")
        if not touched:
            touched = ["reads in this project, and in temporary and system folders"]
        return _Piece(names | table, f"{listed(touched)}, by {tool}")

    aims = {name: _aim(name, aim, subject.places) for name, aim in subject.inspection.aims.items()}
    if len(aims) > _MOST_VALUES:
        raise _NoScope
    if aims:
        table["args"] = {name: condition for name, (condition, _) in aims.items()}
    details = listed([*(phrase for _, phrase in aims.values()), *touched])
    if not touches.is_command:
        # The guess may have missed an argument that matters, and the person can see that.
        free = ", whatever the other arguments" if subject.inspection.is_unknown_tool else ""
        phrase = f"calls of {tool} with {details}{free}" if details else f"every call of {tool}"
        return _Piece(names | table, phrase)
    if touches.scope is None:
        raise _NoScope
    command = shlex.join(touches.scope)
    shown = " ".join(shlex.quote(word) if " " in word else word for word in touches.scope)
    phrase = f"running `{shown}`" + (f" with {details}" if details else "")
    return _Piece(names | {"commandPrefix": command} | table, phrase)


def _touches_table(stopped: Stopped) -> tuple[dict[str, Any], list[str]]:
    """`reads`, `writes` and `hosts` for all that would not run anyway, and the same in words."""
    subject = stopped.subject
    touches, places = subject.touches, subject.places
    if any(hit.path is None or hit.pattern for hit in stopped.hits):
        raise _NoScope
    guarded = {hit.use for hit in stopped.hits}
    certain = [use for use in touches.files if not use.guessed and use not in guarded]
    needed = [use for use in certain if not runs_anyway(use, subject)]
    if touches.is_plain and not (needed or guarded or touches.urls):
        needed = certain
    written = {use.path for use in needed if use.changes}
    needed = [use for use in needed if use.changes or use.path not in written]

    table: dict[str, Any] = {}
    phrases = []
    for key, noun, changes in (("writes", "edits", True), ("reads", "reads", False)):
        found = [
            _place(use, each, places) for use in needed if use.changes == changes for each in use.targets
        ]
        for use in touches.files:
            if use in guarded and use.changes == changes:
                found += [_exactly(path, places, is_folder=use.recursive) for path in use.forms]
        if found := _fewest(found):
            table[key] = _file_condition(found)
            phrases.append(f"{noun} {listed(_shown(each) for each in found)}")
    if touches.urls and (touches.complete or touches.is_command):
        table["hosts"] = _hosts(touches.urls)
        verb = "reads from" if touches.is_plain else "requests to"
        phrases.append(f"{verb} {listed(table['hosts'])}")
    return table, phrases


def _place(use: FileUse, target: str, places: Places) -> _Place:
    """The project for a file inside it, and otherwise the file's own folder unless that is too wide."""
    if places.in_project(target):
        return _Place(PROJECT, "this project", True)
    is_folder = use.recursive or places.disk.is_folder(target)
    folder = target if is_folder else os.path.dirname(target)
    if not _is_too_wide(folder, places):
        return _Place(folder, places.shown_in_full(folder), True)
    if use.recursive and use.kind != "list":
        raise _NoScope
    place = _exactly(target, places, is_folder=False)
    # "Reads of ~" would sound like the whole home.
    return place._replace(shown=f"the names in {place.shown}") if is_folder and not use.changes else place


def _is_too_wide(folder: str, places: Places) -> bool:
    """A folder that holds this project is likely to hold the others too."""
    if folder in places.temporary and not inside(places.home, folder):
        return False
    if _WIDE_FOLDER.fullmatch(folder):
        return True
    holds_project = places.real_project is not None and inside(places.real_project, folder)
    return holds_project or is_home_or_above(folder, places.disk)


def _exactly(path: str, places: Places, *, is_folder: bool) -> _Place:
    for project in filter(None, (places.real_project, places.project)):
        if inside(path, project):
            return _Place(PROJECT + path[len(project) :], places.shown(path), is_folder)
    return _Place(path, places.shown_in_full(path), is_folder)


def _fewest(found: Iterable[_Place]) -> list[_Place]:
    unique = list(dict.fromkeys(found))
    if len(unique) > _MOST_VALUES:
        raise _NoScope
    return unique


def _file_condition(found: list[_Place]) -> dict[str, Any]:
    texts = [each.text for each in found]
    if all(each.is_folder for each in found):
        return {"under": texts[0] if len(texts) == 1 else texts}
    if not any(each.is_folder for each in found):
        return {"oneOf": texts}
    # Only a list of globs can hold both files and folders.
    if any(mark in text.removeprefix(PROJECT) for text in texts for mark in "*?["):
        raise _NoScope
    return {"glob": [*texts, *(f"{each.text}/*" for each in found if each.is_folder)]}


def _shown(place: _Place) -> str:
    return f"{'in' if place.is_folder else 'of'} {place.shown}"


def _hosts(urls: Iterable[str]) -> list[str]:
    hosts = list(dict.fromkeys(map(host_pattern, urls)))
    if None in hosts or len(hosts) > _MOST_VALUES:
        raise _NoScope
    return [host for host in hosts if host]


def _aim(name: str, aim: Aim, places: Places) -> tuple[Any, str]:
    """The condition that fixes an argument, and the same in words."""
    if aim.kind == "sql":
        from sayso.policy.servers import parse_sql

        statements = [each for text in aim.values for each in parse_sql(text) or ()]
        kinds = {" ".join((each.kind, *each.tables)): each for each in statements}
        said = (each.kind + "".join(f" on {table}" for table in each.tables) for each in kinds.values())
        return {"sql": list(kinds)}, listed(said)
    if aim.kind == "url":
        hosts = _hosts(aim.values)
        return {"host": hosts}, f"{name} on {listed(hosts)}"
    if aim.kind == "path" and all(places.disk.canonical(value) for value in aim.values):
        uses = [file_use("read", value, places) for value in aim.values]
        found = _fewest(_place(use, target, places) for use in uses for target in use.targets)
        if found and all(each.is_folder for each in found):
            return _file_condition(found), f"{name} {listed(_shown(each) for each in found)}"
    if len(aim.values) > _MOST_VALUES or not all(isinstance(each, str | int | float) for each in aim.values):
        raise _NoScope
    values = list(dict.fromkeys(aim.values))
    if any(len(str(value)) > _LONGEST_VALUE for value in values):
        raise _NoScope
    return {"oneOf": values}, f"{name} = {listed(map(_shown_value, values), 'or')}"


def _shown_value(value: object) -> str:
    """In quotes, unless it is one word: a value must not pass for a part of the sentence."""
    is_word = isinstance(value, str) and value.isprintable() and " " not in value
    return str(value) if is_word else json.dumps(value, ensure_ascii=False)
