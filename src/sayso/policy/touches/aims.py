"""The arguments that say where a call goes or acts."""

from __future__ import annotations

import re
from collections.abc import Mapping
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from sayso.policy.touches.danger import deletes, is_sql
from sayso.policy.touches.guess import is_rooted, leaves, suggests, unpacked, url_in, words_of

if TYPE_CHECKING:
    from sayso.policy.servers import KnownCall

AimKind = Literal["value", "path", "url", "sql"]

_ADDRESS = re.compile(r"[^\s@]{1,64}@[^\s@]+\.\w+|\+\d[\d -]{6,}|[A-Z]{2}\d\d[A-Z0-9]{10,30}")
_MAIL_ADDRESS = re.compile(r"\w@[\w-]{1,63}\.\w")


class Aim(NamedTuple):
    kind: AimKind
    values: list[Any]


def guessed_aims(args: Mapping[str, Any], *, every: tuple[type, ...] = ()) -> dict[str, Aim]:
    """By their dotted names. Each value of the types in `every` counts, unless it is prose."""
    aims: dict[str, Aim] = {}
    for name, value in leaves(args):
        if value is None or value == "" or value is False or suggests(name, "content"):
            continue
        kind = _kind(name, value) or ("value" if type(value) in every else None)
        if kind:
            _add(aims, name, kind, value)
    return aims


def unknown_aims(tool: str, args: Mapping[str, Any]) -> dict[str, Aim]:
    """All that picks what is deleted is an aim. The name of a branch that the call makes is none."""
    aims = guessed_aims(args, every=(str, int) if deletes(tool) else ())
    if ("create", "branch") in pairwise(words_of(tool[:256])):
        return {name: aim for name, aim in aims.items() if "branch" not in words_of(name[-64:])}
    return aims


def known_aims(known: KnownCall, args: Mapping[str, Any]) -> dict[str, Aim]:
    aims: dict[str, Aim] = {}
    if not known.complete:
        harmless = {*known.content, *known.makes, *known.ids}
        aims = guessed_aims({name: value for name, value in args.items() if name not in harmless})
        aims |= guessed_aims(known.unknown, every=(str,))
    files = {*known.reads, *known.searches, *known.lists, *known.writes, *known.deletes}
    for name, value in leaves(known.aims):
        if value is not None:
            _add(aims, name, "path" if value in files else "value", value)
    if known.sql:
        from sayso.policy.servers import parse_sql

        for name, value in leaves(args):
            statements = parse_sql(value) if isinstance(value, str) else None
            if statements and all(statement in known.sql for statement in statements):
                aims[name] = Aim("sql", [value])
    return aims


def _add(aims: dict[str, Aim], name: str, kind: AimKind, value: Any) -> None:
    aim = aims.setdefault(name, Aim(kind, []))
    aim.values.append(value)
    if aim.kind != kind:
        aims[name] = Aim("value", aim.values)


def _kind(name: str, value: Any) -> AimKind | None:
    if value is True:
        return "value" if suggests(name, "switches") else None
    if isinstance(value, str):
        if is_sql(name, value):
            return "sql"
        if url := url_in(name, value):
            return "url" if url == value else "value"
        if is_rooted(value) and "\n" not in value:
            return "path"
        if len(value) < 320 and (_ADDRESS.fullmatch(value.strip()) or _MAIL_ADDRESS.search(value)):
            return "value"
        if guessed_aims(unpacked(name, value) or {}):
            return "value"
    if suggests(name, "paths"):
        return "value"
    # In `recipients = [{name = "Kim"}]`, it is the outer name that tells.
    return "value" if any(suggests(piece, "aims") for piece in name.split(".")) else None
