"""A question as both inboxes show it: what will happen, and then the evidence."""

from __future__ import annotations

import itertools
import re

from msgspec import Struct

from sayso.base.text import cut, visible, where_they_differ
from sayso.gate.edits import KeyPath
from sayso.gate.summary import effect_text
from sayso.inbox.diffs import Diff, diffs_of
from sayso.inbox.fields import Fields, fields_of
from sayso.inbox.readable import (
    Stretch,
    Tone,
    asker,
    edits_of,
    pieces,
    place,
    title_by_edits,
    tone_of,
    whole_command,
)
from sayso.policy.wording import about_part
from sayso.state.questions import AskedPart, QuestionDetails

_MOST_CHANGES, _MOST_EDITS = 24, 200
_CONTEXT = 60  # characters kept on each side of a change in a definition
_SHORT_COMMAND = 4, 320  # lines and characters that are taken in at a glance
_MOST_LISTED_PARTS = 6
_IN_A_WORD = re.compile(r"[\w./-]")


class Card(Struct, kw_only=True):
    title: str
    subtitle: str
    tone: Tone
    alerts: list[str]  # reasons to stop and think
    change: list[str]  # of the tool's definition
    more_changes: int
    asked_parts: list[Stretch]  # of a long command, in which they could be out of sight
    command: list[Stretch]
    diffs: list[Diff]
    fields: Fields
    facts: dict[str, str]
    has_more: bool  # `whole` would show more


def card_of(details: QuestionDetails, *, whole: bool = False) -> Card:
    """Blocks, to read the files that the call would change. `whole` adds all arguments as they came."""
    command = whole_command(details)
    edits = edits_of(details)
    diffs = diffs_of(edits[:_MOST_EDITS], details.files, whole=whole)
    drawn: set[KeyPath] = {("command",)} if command else set()
    if not whole:
        drawn.update(key for edit in edits for key in edit.keys)
        drawn.difference_update(key for edit in edits[_MOST_EDITS:] for key in edit.keys)
    fields = fields_of(details.args, but=drawn, whole=whole)
    change = [visible(line) for line in details.change or ()]
    shown = change if whole else [cut(line, 600) for line in _focused((details.change or [])[:_MOST_CHANGES])]
    alerts = _alerts(details)
    return Card(
        title=cut(details.action or "", 300) or title_by_edits(details, edits) or f"Calls {place(details)}",
        subtitle=place(details) if details.action else f"This call {effect_text(details)}.",
        tone=tone_of(details),
        alerts=alerts,
        change=shown,
        more_changes=len(change) - len(shown),
        asked_parts=_listed_parts(command, details.parts) if command else [],
        command=_marked(command, details.parts) if command else [],
        diffs=diffs,
        fields=fields,
        facts=_facts(details, alerts),
        has_more=bool(edits) or fields.shortened or shown != change,
    )


def _alerts(details: QuestionDetails) -> list[str]:
    alerts = [details.warning]
    if details.danger and details.danger not in (details.action or ""):
        alerts.append(f"This call {details.danger}.")
    if details.guard or details.change is not None:
        alerts.append(_reason(details))
    return [cut(alert, 600) for alert in alerts if alert]


def _reason(details: QuestionDetails) -> str:
    """Without what the card shows better: the warning, and the parts of a command."""
    reason = details.reason
    for shown in (details.warning, *(about_part("", part.text) for part in details.parts)):
        reason = reason.replace(shown, "") if shown else reason
    return reason.strip()


def _facts(details: QuestionDetails, alerts: list[str]) -> dict[str, str]:
    reason = cut(_reason(details), 600)
    facts = {
        "Why": None if reason in alerts else reason,
        "Rule": None if details.rule and details.rule in details.reason else details.rule,
        "From": asker(details),
        "Folder": details.cwd or details.workspace,
    }
    return {label: visible(fact) for label, fact in facts.items() if fact}


def _marked(command: str, parts: list[AskedPart]) -> list[Stretch]:
    """All of a command. A part is marked wherever it stands as a command of its own."""
    levels = bytearray(len(command))
    for part in sorted(parts, key=lambda part: bool(part.danger)):
        start = command.find(part.text) if part.text else -1
        while start >= 0:
            end = start + len(part.text)
            if not _IN_A_WORD.search(command[max(start - 1, 0) : start] + command[end : end + 1]):
                levels[start:end] = bytes([2 if part.danger else 1]) * len(part.text)
            start = command.find(part.text, end)
    stretches = []
    for run in re.finditer(rb"\0+|\x01+|\x02+", levels):
        text = pieces(command[run.start() : run.end()], ends_line=run.end() == len(command))
        stretches.append(Stretch(("plain", "marked", "danger")[levels[run.start()]], text))
    return stretches


def _listed_parts(command: str, parts: list[AskedPart]) -> list[Stretch]:
    is_short = command.count("\n") < _SHORT_COMMAND[0] and len(command) <= _SHORT_COMMAND[1]
    # A part of a script within the command may be quoted in another way there, and so have no mark.
    parts = [one for one in parts if one.text != command.strip() and not (is_short and one.text in command)]
    parts.sort(key=lambda part: not part.danger)
    most = max(_MOST_LISTED_PARTS, sum(bool(part.danger) for part in parts))
    listed = [Stretch("danger" if part.danger else "marked", [cut(part.text, 200)]) for part in parts[:most]]
    return listed + [Stretch("gap", [f"and {len(parts) - most} more, marked below"])] * (len(parts) > most)


def _focused(change: list[str]) -> list[str]:
    """Leave out what an old and a new value share, so that an edit deep in a long description shows."""
    lines = list(change)
    for number, (old, new) in enumerate(itertools.pairwise(change)):
        label = old.find(": ") + 2
        if old[0] + new[0] != "-+" or old[1:label] != new[1:label]:
            continue
        for at, value in enumerate(where_they_differ(old[label:], new[label:], _CONTEXT), number):
            lines[at] = change[at][:label] + value
    return lines
