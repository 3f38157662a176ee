"""A question as both inboxes show it: what will happen, and then the evidence."""

from __future__ import annotations

import itertools
import re

from msgspec import Struct

from sayso.base.text import cut, visible
from sayso.gate.edits import KeyPath, edits_in
from sayso.gate.summary import effect_text, shorten
from sayso.inbox.diffs import Diff, diffs_of
from sayso.inbox.fields import Fields, fields_of
from sayso.inbox.readable import Stretch, Tone, asker, pieces, place, shared_start, tone_of
from sayso.policy.wording import about_part
from sayso.state.questions import AskedPart, QuestionDetails

_MOST_CHANGES, _MOST_EDITS = 24, 20
_CONTEXT = 60  # characters kept on each side of a change in a definition
_SHORT_COMMAND = 4, 320  # lines and characters that are taken in at a glance
_MOST_LISTED_PARTS = 6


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
    command = details.args.get("command") if details.runs_commands else None
    edits = edits_in(details.tool, details.args)[:_MOST_EDITS]
    diffs = diffs_of(edits, details.files, whole=whole)
    drawn: set[KeyPath] = {("command",)} if command else set()
    if not whole:
        drawn.update(key for edit in edits for key in edit.keys)
    fields = fields_of(details.args, but=drawn, whole=whole)
    change = [visible(line) for line in details.change or ()]
    shown = change if whole else [cut(line, 600) for line in _focused((details.change or [])[:_MOST_CHANGES])]
    alerts = _alerts(details)
    return Card(
        title=_title(details, [edit.path for edit in edits if edit.path]),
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


def _title(details: QuestionDetails, paths: list[str]) -> str:
    if details.action:
        return cut(details.action, 300)
    files = [*dict.fromkeys(paths)]
    if len(files) == 1:
        return f"Changes {shorten(files[0], 48)}, with {place(details)}"
    return f"Changes {len(files)} files, with {place(details)}" if files else f"Calls {place(details)}"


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
        alone = rf"(?<![\w./-]){re.escape(part.text)}(?![\w./-])"
        for match in re.finditer(alone, command):
            levels[match.start() : match.end()] = bytes([2 if part.danger else 1]) * len(match[0])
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
        values = [old[label:], new[label:]]
        start = shared_start(*values)
        end = shared_start(*(value[start:][::-1] for value in values))
        before, after = (shared - _CONTEXT if shared > 2 * _CONTEXT else 0 for shared in (start, end))
        for at, value in enumerate(values, number):
            kept = value[before : len(value) - after]
            lines[at] = change[at][:label] + "…" * bool(before) + kept + "…" * bool(after)
    return lines
