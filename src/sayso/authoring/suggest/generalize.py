"""The narrowest conditions that fit a group of calls, and how to split a group that none fit."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import takewhile
from pathlib import PurePath
from typing import Any, Literal, NamedTuple

from sayso.authoring.replay.logged import LoggedCall
from sayso.authoring.replay.redacted import MARK, is_hidden
from sayso.base.jsontext import Json
from sayso.policy.match import kind
from sayso.policy.shell.words import SHELLS, WRAPPERS, Word

# general: folders, hosts, prefixes and ranges. listed: only values seen. exact: the same, for payloads too.
Reach = Literal["general", "listed", "exact"]

_MOST_CHOICES = 8
# What a call carries, as against what it acts on. These may vary freely.
_PAYLOAD = re.compile(
    r"(?i:content|text|body|message|title|description|summary|comment|note|thought|observation|prompt|value"
    r"|data|query|pattern|cursor|old_?str(?:ing)?|new_?str(?:ing)?)s?$"
)
# These say what is done, or to whom, and are never left open.
_DECISIVE = re.compile(
    r"(?:^|[._])(?i:to|b?cc|recipients?|e?mail|command|cmd|args|argv|script|code|sql|function|expression|action"
    r"|method|operation|paths?|files?|dir|directory|folder|source|destination|target|ur[li]s?|host)$"
    r"|[a-z](?:Path|Url|Command)s?$"
)
_SQL = re.compile(r"(?i)\s*(?:select|insert|update|delete|drop|create|alter|with|truncate|grant)\s")
_ID = re.compile(r"(?:^|[._])(?:id|number|port|pid)s?$|[a-z](?:Id|ID|Number)s?$")
_URL = re.compile(r"https?://([A-Za-z0-9.-]+(?::\d+)?)(?=[/?#]|$)")
# Two approvals of `git push` or `npm install` do not speak for whatever else may follow those words.
_LOOKS = {"log", "diff", "status", "show", "blame", "grep", "list", "ls", "ps", "get", "describe", "logs"}
_LOOKS |= {"view", "info", "inspect", "search", "test", "check", "lint"}
_TAKES_OPERANDS = {
    "rm",
    "rmdir",
    "mv",
    "cp",
    "chmod",
    "tee",
    "eval",
    "curl",
    "find",
    "node",
    "python",
    "python3",
}


class Sample:
    """An approved call, with how often it was asked about."""

    def __init__(self, logged: LoggedCall) -> None:
        self.logged, self.questions = logged, 0
        self.values: dict[str, list[Any]] = defaultdict(list)
        for name, value in _leaves(logged.call.args, ""):
            self.values[name].append(value)


class Shape(NamedTuple):
    conditions: Json  # keys of a rule
    open: list[str]  # arguments that were seen, and that it leaves free


def shape_of(samples: Sequence[Sample], exact: set[str], reach: Reach) -> Shape | None:
    """`exact` arguments must have one value."""
    args: Json = {}
    shape, lists = Shape({}, []), 0
    names = _names(samples)
    if not exact <= set(names):
        return None
    for name in names:
        values = _distinct(samples, name)
        usable = all(name in one.values for one in samples) and all(map(_is_literal, values))
        prose = any(isinstance(value, str) and (len(value) > 200 or "\n" in value) for value in values)
        decisive = _DECISIVE.search(name) or any(isinstance(one, str) and _SQL.match(one) for one in values)
        payload = reach != "exact" and not decisive and _PAYLOAD.search(name)
        decisive = decisive or any(map(_is_place, values))
        varies = not _repeat(samples, name)
        if usable and len(values) == 1 and (name in exact or not (prose and payload)):
            args[name] = values[0]
        elif name in exact:
            return None
        elif payload and varies:
            shape.open.append(name)
        elif reach == "general" and varies and name == "command" and (start := _prefix(samples)):
            shape.conditions["commandPrefix"] = start
        elif reach == "general" and varies and (general := _generalise(samples, name, values)):
            args[name] = general
        elif reach == "general" and varies and decisive:
            return None  # parts of the group may have more in common
        elif usable and len(values) <= _MOST_CHOICES and (reach == "exact" or not prose):
            args[name] = {"oneOf": values}
            lists += len({_key(one.values[name]) for one in samples}) > 1
        elif decisive or (usable and reach == "exact"):
            return None
        else:
            shape.open.append(name)
    if lists > 1:  # two lists would also allow every pairing that nobody approved
        return None
    if args:
        shape.conditions["args"] = args
    return shape


def split(samples: Sequence[Sample]) -> list[list[Sample]]:
    """The fewest groups that one argument tells apart, or none. What a call carries comes last."""
    groups = _group(samples, lambda one: frozenset(filter(_DECISIVE.search, one.values)))
    if len(groups) > 1:
        return groups
    ways = [(bool(_PAYLOAD.search(name)), _by_argument(samples, name)) for name in _names(samples)]
    useful = [way for way in ways if len(way[1]) > 1]
    return min(useful, key=lambda way: (way[0], len(way[1])))[1] if useful else []


def _by_argument(samples: Sequence[Sample], name: str) -> list[list[Sample]]:
    def by(part: Callable[[Any], Hashable]) -> list[list[Sample]]:
        return _group(samples, lambda one: _key([part(value) for value in one.values.get(name, ())]))

    values = _distinct(samples, name)
    coarse: list[list[Sample]] = []
    if values and all(map(_is_path, values)):
        depth = len(_shared([PurePath(value).parent.parts for value in values])) + 1
        coarse = by(lambda value: PurePath(value).parent.parts[:depth])
    elif all(isinstance(value, str) for value in values):
        coarse = by(lambda value: tuple(value.split(" ")[:2]) if name == "command" else _host(value))
    return coarse if len(coarse) > 1 else by(lambda value: value)


def _generalise(samples: Sequence[Sample], name: str, values: list[Any]) -> Json | None:
    if not all(name in one.values for one in samples) or _repeat(samples, name):
        return None
    if all(kind(value) is float for value in values) and not _ID.search(name):
        return {"min": min(values), "max": max(values)}
    hosts = {_host(value) for value in values}
    if len(hosts) == 1 and None not in hosts:
        return {"host": hosts.pop()}
    if all(map(_is_path, values)):
        folder = PurePath(*_shared([PurePath(value).parts for value in values]))
        # With two calls or more to each branch, the branches are the narrower reading.
        direct = sum(folder in (PurePath(value), PurePath(value).parent) for value in values)
        branches = {PurePath(value).parts[: len(folder.parts) + 1] for value in values}
        if not _too_wide(folder) and (direct > 1 or len(branches) == len(values) > 2):
            return {"under": str(folder)}
    return None


def _too_wide(folder: PurePath) -> bool:
    home = PurePath(os.path.expanduser("~"))
    a_home = len(folder.parts) == 3 and folder.parts[1] in ("home", "Users")
    return (
        len(folder.parts) < 3
        or a_home
        or home.is_relative_to(folder)
        or bool(re.search(r"[*$]", str(folder)))
    )


def _prefix(samples: Sequence[Sample]) -> str | None:
    """A program, a sub-command that looks or checks, and whatever else all the commands start with."""
    commands = [one.logged.call.args.get("command") for one in samples]
    if not all(isinstance(command, str) for command in commands):
        return None
    shared = _shared([str(command).split(" ") for command in commands])
    words = list(takewhile(lambda word: re.fullmatch(r"[\w./:=-]+", word) and not is_hidden(word), shared))
    if len(words) < 2 or words[1] not in _LOOKS:
        return None
    program = Word(words[0]).program().text
    return None if program in {*SHELLS, *WRAPPERS, *_TAKES_OPERANDS} else " ".join(words)


def _repeat(samples: Sequence[Sample], name: str) -> bool:
    """Whether a few values keep coming back, which speaks for those values and no others."""
    seen: dict[Hashable, int] = defaultdict(int)
    for one in samples:
        for value in one.values.get(name, ()):
            if not _is_literal(value) or len(str(value)) > 200:
                return False
            seen[_key([value])] += one.questions
    return len(seen) <= _MOST_CHOICES and all(times > 1 for times in seen.values())


def _shared(sequences: Sequence[Sequence[str]]) -> list[str]:
    """The start that they all have."""
    columns = takewhile(lambda column: len(set(column)) == 1, zip(*sequences, strict=False))
    return [column[0] for column in columns]


def _leaves(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, item in value.items():
            if key and _is_literal(key):
                yield from _leaves(item, f"{name}.{key}" if name else key)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, name)
    else:
        yield name, value


def _names(samples: Sequence[Sample]) -> list[str]:
    return list({name: None for one in samples for name in one.values})


def _distinct(samples: Sequence[Sample], name: str) -> list[Any]:
    return list({_key([value]): value for one in samples for value in one.values.get(name, ())}.values())


def _key(values: list[Any]) -> Hashable:
    return frozenset((kind(value), value) for value in values)


def _group(samples: Sequence[Sample], key: Callable[[Sample], Hashable]) -> list[list[Sample]]:
    groups: dict[Hashable, list[Sample]] = defaultdict(list)
    for one in samples:
        groups[key(one)].append(one)
    return list(groups.values())


def _is_literal(value: Any) -> bool:
    """Whether a rule can name it."""
    if isinstance(value, str):
        return not is_hidden(value) and not re.search("[\ud800-\udfff]", value)
    return value is not None


def _is_path(value: Any) -> bool:
    if not (isinstance(value, str) and _is_literal(value) and value.isprintable() and os.path.isabs(value)):
        return False
    return ".." not in PurePath(value).parts


def _is_place(value: Any) -> bool:
    return _is_path(value) or _host(value) is not None


def _host(value: Any) -> str | None:
    url = _URL.match(MARK.sub("\0", value)) if isinstance(value, str) else None
    return url[1].lower() if url else None
