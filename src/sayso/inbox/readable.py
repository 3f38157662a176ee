"""Words and text that both inboxes share. Every string that leaves here is safe to draw."""

from __future__ import annotations

import itertools
import re
from typing import Literal

from msgspec import Struct

from sayso.base.text import cut, visible
from sayso.gate.summary import shorten
from sayso.state.questions import QuestionDetails

KEYS = {"deny": "n", "once": "y", "similar": "s"}  # wider grants take a second step, and have no key
# A question takes no answer until it has been on show, and the keyboard quiet, for this long.
# It is longer than the delay before a held key repeats.
SETTLE_SECONDS = 0.7
# An answer's key must also stand alone: the first letter of a word typed in the wrong window is no answer.
ALONE_SECONDS = 0.3
STOPPED_WAITING = "The call has stopped waiting. If you allow it, ask the agent to try again."

Tone = Literal["safe", "careful", "risky"]
_UNUSUAL = re.compile(r"[^\n\t -~]+")
_PATH_WIDTH = 30


class Stretch(Struct):
    """Some text that is drawn in one way. A "gap" is sayso's own note of what is left out."""

    kind: Literal["plain", "marked", "danger", "gap"]
    pieces: list[str]  # as `pieces` gives them


def pieces(text: str, *, ends_line: bool = True) -> list[str]:
    """Plain text and spelt-out characters by turns, so that the two can be told apart.

    Line feeds and tabs stay. Spaces at the end are spelt out, unless more of the line follows.
    """
    parts, start = [""], 0
    body = text.rstrip(" ") if ends_line else text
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


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def tone(effect: str, believed: bool) -> Tone:
    """A claim that is not believed never gets the reassuring colour."""
    return "risky" if effect == "destructive" else "safe" if effect == "read" and believed else "careful"


def tone_of(details: QuestionDetails) -> Tone:
    if details.danger or details.warning or details.guard or details.change is not None:
        return "risky"
    return "careful" if details.action else tone(details.effect, details.believed)


def place(details: QuestionDetails) -> str:
    return cut(details.tool, 80) + (f" on {cut(details.server, 60)}" if details.server else "")


def short_title(details: QuestionDetails) -> str:
    """For a row in a list. A long path keeps its file's name."""
    if not details.action:
        return place(details)
    return cut(" ".join(shorten(word, _PATH_WIDTH) for word in details.action.split(" ")), 110)


def asker(details: QuestionDetails) -> str:
    who = cut(details.caller, 60)
    if details.principal and details.principal != details.caller:
        who += f", as {cut(details.principal, 60)}"
    return f"{who}, by its sub-agent {cut(details.subagent, 60)}" if details.subagent else who


def shared_start(one: str, other: str) -> int:
    """How many characters two texts have in common at their start."""
    return sum(1 for _ in itertools.takewhile(bool, map(str.__eq__, one, other)))
