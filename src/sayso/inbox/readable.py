"""Words and text that both inboxes share. Every string that leaves here is safe to draw."""

from __future__ import annotations

import itertools
import re
from typing import Literal

from msgspec import Struct

from sayso.base.text import counted, cut, visible
from sayso.gate.edits import Edit, edits_in
from sayso.gate.summary import shorten
from sayso.state.questions import QuestionDetails

KEYS = {"deny": "n", "once": "y", "similar": "s"}  # wider grants take a second step, and have no key
# A question takes no answer until it has been on show, and the keyboard quiet, for this long.
# It is longer than the delay before a held key repeats.
SETTLE_SECONDS = 0.7
# An answer's key must also stand alone: the first letter of a word typed in the wrong window is no answer.
ALONE_SECONDS = 0.3
LONGEST_UNFOLDED = 100_000  # characters
STOPPED_WAITING = "The call has stopped waiting. If you allow it, ask the agent to try again."

Tone = Literal["safe", "careful", "risky"]
_UNUSUAL = re.compile(r"[^\n\t -~]+")
_PATH_WIDTH = 30
_MOST_PIECES = 4000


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
    for run in (match[0] for match in _UNUSUAL.finditer(body) if visible(match[0]) != match[0]):
        hidden = {char for char in set(run) if visible(char) != char}
        for is_hidden, group in itertools.groupby(run, hidden.__contains__):
            chars = "".join(group)
            if is_hidden:
                at = body.index(chars, start)
                parts[-1] += body[start:at]
                if len(parts) > _MOST_PIECES:  # as in binary data, whose marks would stall a browser
                    return [*parts, visible(text[at:]), ""]
                parts += [visible(chars), ""]
                start = at + len(chars)
    parts[-1] += body[start:]
    return [*parts, "␣" * (len(text) - len(body)), ""] if body != text else parts


def tone(effect: str, believed: bool) -> Tone:
    """A claim that is not believed never gets the reassuring colour."""
    return "risky" if effect == "destructive" else "safe" if effect == "read" and believed else "careful"


def tone_of(details: QuestionDetails) -> Tone:
    if details.danger or details.warning or details.guard or details.change is not None:
        return "risky"
    return "careful" if details.action else tone(details.effect, details.believed)


def place(details: QuestionDetails) -> str:
    return cut(details.tool, 80) + (f" on {cut(details.server, 60)}" if details.server else "")


def whole_command(details: QuestionDetails) -> str | None:
    """None also for one that is too long to be read, which is then folded like any other argument."""
    command = details.args["command"] if details.runs_commands else None
    return command if command and len(command) <= LONGEST_UNFOLDED else None


def edits_of(details: QuestionDetails) -> list[Edit]:
    return edits_in(details.tool, details.args, builtin=details.cwd is not None)


def title_by_edits(details: QuestionDetails, edits: list[Edit]) -> str | None:
    """For a tool that sayso does not know."""
    first, *others = dict.fromkeys(edit.path for edit in edits if edit.path) or [None]
    more = f" and {counted(len(others), 'more file')}" if others else ""
    return first and f"Changes {shorten(first, _PATH_WIDTH)}{more}, with {place(details)}"


def short_title(details: QuestionDetails) -> str:
    """For a row in a list. A long path keeps its file's name."""
    if not details.action:
        return title_by_edits(details, edits_of(details)) or place(details)
    return cut(" ".join(shorten(word, _PATH_WIDTH) for word in details.action.split(" ")), 110)


def asker(details: QuestionDetails) -> str:
    who = cut(details.caller, 60)
    if details.principal and details.principal != details.caller:
        who += f", as {cut(details.principal, 60)}"
    return f"{who}, by its sub-agent {cut(details.subagent, 60)}" if details.subagent else who
