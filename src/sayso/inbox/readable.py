"""A question as both inboxes show it. Every string that leaves here is safe to draw."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from sayso.base.jsontext import dumps
from sayso.base.text import cut, visible
from sayso.gate.summary import TARGET
from sayso.state.questions import Question, QuestionDetails

KEYS = {
    "once": "y",
    "deny": "n",
    "session": "s",
    "always_tool": "t",
    "always_reads": "r",
    "always_server": "a",
}
# A question takes no answer until it has been on show, and the keyboard quiet, for this long.
# It is longer than the delay before a held key repeats.
SETTLE_SECONDS = 0.7
# An answer's key must also stand alone: the first letter of a word typed in the wrong window is no answer.
ALONE_SECONDS = 0.3

_MOST_FIELDS = 24
_MOST_CHANGES = 24
_HEAD, _TAIL = (7, 600), (2, 160)  # lines and characters
_CONTEXT = 60  # characters kept on each side of an edit
_UNUSUAL = re.compile(r"[^\n -~]+")


class Field(Struct):
    """One argument, or one leaf of a nested one. `head` and `tail` are as `pieces` gives them."""

    name: str
    literal: bool  # JSON, not a string
    head: list[str]
    missing: int = 0  # characters between the two
    tail: list[str] = []


class Details(Struct):
    fields: list[Field]
    more_fields: int
    change: list[str]
    more_changes: int
    shortened: bool


def details(args: dict[str, Any], change: list[str] | None = None, *, whole: bool = False) -> Details:
    """Unless `whole`, long values keep both ends, and whatever is left out is counted."""
    names = sorted(args, key=lambda name: (not TARGET.search(name), len(dumps(args[name])) > 200))
    leaves = (leaf for name in names for leaf in _leaves(_step("", name), args[name]))
    fields = [_field(*leaf, whole) for leaf in itertools.islice(leaves, None if whole else _MOST_FIELDS)]
    more_fields, change = sum(1 for _ in leaves), change or []
    full = [visible(line) for line in change]
    shown = full if whole else [cut(line, 600) for line in _focused(change[:_MOST_CHANGES])]
    shortened = shown != full or any(field.missing or "…[+" in field.name for field in fields)
    return Details(fields, more_fields, shown, len(change) - len(shown), shortened or more_fields > 0)


def pieces(text: str) -> list[str]:
    """Plain text and spelt-out characters by turns, so that the two can be told apart. Line feeds stay."""
    parts, start = [""], 0
    body = text.rstrip(" ")
    for match in _UNUSUAL.finditer(body):
        if visible(match[0]) != match[0]:
            parts[-1] += body[start : match.start()]
            for plain, chars in itertools.groupby(match[0], lambda char: visible(char) == char):
                if plain:
                    parts[-1] += "".join(chars)
                else:
                    parts += [visible("".join(chars)), ""]
            start = match.end()
    parts[-1] += body[start:]
    return [*parts, "␣" * (len(text) - len(body)), ""] if body != text else parts


def effect_words(effect: str, open_world: bool) -> str:
    words = {"read": "Only reads", "write": "Adds data", "destructive": "May change or delete data"}[effect]
    return f"{words}, open world" if open_world else words


def tone(effect: str, believed: bool) -> str:
    """A claim that is not believed never gets the reassuring colour."""
    return "risky" if effect == "destructive" else "safe" if effect == "read" and believed else "careful"


def belief_words(details: QuestionDetails) -> str:
    if details.believed:
        return "hints believed"
    if details.effect == "destructive" and details.open_world:
        return "the worst case: no believed hints"
    return "the server's claim, not believed"


def asker(details: QuestionDetails) -> str:
    who = cut(details.caller, 60)
    if details.principal and details.principal != details.caller:
        who += f", as {cut(details.principal, 60)}"
    return f"{who}, by its sub-agent {cut(details.subagent, 60)}" if details.subagent else who


def receipt(question: Question, answer: str) -> str:
    tool = cut(question.details.tool, 30)
    if answer == "deny":
        return f"Denied {tool}."
    done = f"Allowed {tool} once." if answer == "once" else f"Allowed {tool}, and remembered."
    return done if question.attended else f"{done} Ask the agent to try again."


def _focused(change: list[str]) -> list[str]:
    """Leave out what an old and a new value share, so that an edit deep in a long description shows."""
    lines = list(change)
    for number, (old, new) in enumerate(itertools.pairwise(change)):
        label = old.find(": ") + 2
        if old[0] + new[0] != "-+" or old[1:label] != new[1:label]:
            continue
        values = [old[label:], new[label:]]
        start = _shared(*values)
        end = _shared(*(value[start:][::-1] for value in values))
        before, after = (shared - _CONTEXT if shared > 2 * _CONTEXT else 0 for shared in (start, end))
        for at, value in enumerate(values, number):
            kept = value[before : len(value) - after]
            lines[at] = change[at][:label] + "…" * bool(before) + kept + "…" * bool(after)
    return lines


def _shared(one: str, other: str) -> int:
    return sum(1 for _ in itertools.takewhile(bool, map(str.__eq__, one, other)))


def _step(path: str, key: str) -> str:
    # Quoted, so that a key with a dot cannot pass for a nested one.
    key = key if re.fullmatch(r"[\w-]+", key) else dumps(key).decode()
    return f"{path}.{key}" if path else key


def _leaves(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from _leaves(_step(path, key), item)
    elif isinstance(value, list) and len(dumps(value)) > 60:
        for number, item in enumerate(value):
            yield from _leaves(f"{path}[{number}]", item)
    else:
        yield path, value


def _field(name: str, value: Any, whole: bool) -> Field:
    # A string that could be taken for a number, a list or nothing is shown in its quotes.
    plain = isinstance(value, str) and not re.fullmatch(r"|true|false|null|[-+.\deE]{1,40}|\[\]|\{\}", value)
    text = value if plain else dumps(value).decode()
    name = visible(name) if whole else cut(name, 60)
    head = "\n".join(text[: _HEAD[1]].split("\n")[: _HEAD[0]])
    tail = "\n".join(text[-_TAIL[1] :].split("\n")[-_TAIL[0] - text.endswith("\n") :])
    missing = len(text) - len(head) - len(tail)
    if whole or missing < 20:
        return Field(name, not plain, pieces(text))
    return Field(name, not plain, pieces(head), missing, pieces(tail))
