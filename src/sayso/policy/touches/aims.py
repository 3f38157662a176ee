"""The arguments that say where a call goes or acts, and the calls that are too dangerous to generalise."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from sayso.policy.touches.guess import is_rooted, leaves, suggests, url_in, vocabulary, words_of

if TYPE_CHECKING:
    from sayso.policy.servers import KnownCall

AimKind = Literal["value", "path", "url", "sql"]

_ADDRESS = re.compile(r"[^\s@]{1,64}@[^\s@]+\.\w+|\+\d[\d -]{6,}|[A-Z]{2}\d\d[A-Z0-9]{10,30}")
_STARTS_AS_SQL = re.compile(
    r"(?is)[\s(]*(?:--|/\*|(?:select\b.*\bfrom|insert|update\b.*\bset|delete\s+from|replace\s+into|merge\s+into"
    r"|with\b.*\bas\s*\(|(?:create|alter|drop)\s+(?:table|index|view|database|schema|user)|truncate)\b)"
)


class Aim(NamedTuple):
    kind: AimKind
    values: list[Any]


def guessed_aims(args: Mapping[str, Any], *, every_text: bool = False) -> dict[str, Aim]:
    """By their dotted names. With `every_text`, each text that is not prose counts."""
    aims: dict[str, Aim] = {}
    for name, value in leaves(args):
        if value is None or value == "" or isinstance(value, bool) or suggests(name, "content"):
            continue
        kind = _kind(name, value) or ("value" if every_text and isinstance(value, str) else None)
        if kind:
            _add(aims, name, kind, value)
    return aims


def known_aims(known: KnownCall, args: Mapping[str, Any]) -> dict[str, Aim]:
    aims: dict[str, Aim] = {}
    if not known.complete:
        harmless = {*known.content, *known.makes, *known.ids}
        aims = guessed_aims({name: value for name, value in args.items() if name not in harmless})
        aims |= guessed_aims(known.unknown, every_text=True)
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
    if isinstance(value, str):
        if _is_sql(name, value):
            return "sql"
        if url := url_in(name, value):
            return "url" if url == value else "value"
        if is_rooted(value) and "\n" not in value:
            return "path"
        if suggests(name, "paths") or (len(value) < 320 and _ADDRESS.fullmatch(value.strip())):
            return "value"
    # In `recipients = [{name = "Kim"}]`, it is the outer name that tells.
    return "value" if any(suggests(piece, "aims") for piece in name.split(".")) else None


def _is_sql(name: str, text: str) -> bool:
    return suggests(name, "sql") or (
        "query" in words_of(name[-64:]) and bool(_STARTS_AS_SQL.match(text[:512]))
    )


def guessed_danger(tool: str, args: Mapping[str, Any]) -> str | None:
    """Why no narrow grant may cover this call of an unknown tool."""
    lists, tool_words = vocabulary(), words_of(tool[:256])
    switches = {word for name, value in leaves(args) if value is True for word in words_of(name[-64:])}
    if not set(tool_words[:2]) & set(lists["reading"]["tools"]):
        for danger, words in lists["dangerous_tools"].items():
            if set(tool_words) & set(words):
                return str(danger)
        if any(words_of(name[-64:])[-1:] == ("amount",) for name, _ in leaves(args)):
            return "makes a payment"
    for danger, words in lists["dangerous_switches"].items():
        if switches & set(words):
            return str(danger)
    deleting = lists["deleting"]
    if set(tool_words) & set(deleting["tools"]):
        deletes_folder = bool({"dir", "directory", "folder", "tree", "all"} & set(tool_words))
        if deletes_folder or switches & set(deleting["switches"]):
            return "deletes recursively"
    return next(filter(None, (_danger_in(name, value) for name, value in leaves(args))), None)


def _danger_in(name: str, value: Any) -> str | None:
    if not isinstance(value, str) or not value:
        return None
    if _is_sql(name, value):
        from sayso.policy.servers import parse_sql

        statements = parse_sql(value)
        if statements is None:
            return "runs SQL that sayso does not understand"
        return next((each.dangerous for each in statements if each.dangerous), None)
    return "runs inline code" if suggests(name, "code") else None
