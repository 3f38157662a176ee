"""`sayso log --summary`, for people and as JSON."""

from __future__ import annotations

from collections import Counter

import click
import msgspec

from sayso.base.jsontext import Json
from sayso.base.text import counted, cut
from sayso.cli.output import local_time, say
from sayso.gate.conversation_summary import MOST_LISTED, QuestionedCall, Summary
from sayso.inbox.views import timestamp

_SHOWN = 20  # lines of each part


def summary_view(summary: Summary) -> Json:
    view: Json = msgspec.structs.asdict(summary)
    for name, value in view.items():
        view[name] = dict(value) if isinstance(value, Counter) else msgspec.to_builtins(value)
    return view | {name: view[name] and timestamp(view[name]) for name in ("first", "last")}


def print_summary(summary: Summary, *, everything: bool) -> None:
    if summary.first is None or summary.last is None:
        say("Nothing in the log matches.")
        return
    when = f"from {local_time(summary.first)} to {local_time(summary.last)}"
    ids = list(summary.conversations)
    where = (
        f" in conversation {ids[0]}" if len(ids) == 1 else f" in {len(ids):,} conversations" if ids else ""
    )
    say(f"{counted(summary.calls, 'call')}{where}, {when}.")
    say(f"{summary.ran:,} ran, {counted(summary.asked, 'question')}, {counted(summary.refused, 'refusal')}.")
    parts = {
        "Files changed": _counts(summary.files_changed),
        "Commands run": _counts(summary.commands),
        "Hosts reached": _counts(summary.hosts),
        "Other tools that may have changed something": _counts(summary.other_changes),
        "Questions": [f"{one.call}: {_answer(one)}" for one in summary.questions],
        "Refusals": [f"{one.call}: {cut(one.reason or 'denied', 160)}" for one in summary.refusals],
    }
    for title, lines in parts.items():
        if lines:
            click.secho(f"\n{title}", bold=True)
        for line in lines if everything else lines[:_SHOWN]:
            say(f"  {line}")
        if len(lines) > _SHOWN and not everything:
            say(f"  and {len(lines) - _SHOWN:,} more; add --all to see them")
    if summary.truncated:
        say(f"Each list ends after {MOST_LISTED:,} entries. Narrow the search to see the rest.", err=True)


def _counts(counter: Counter[str]) -> list[str]:
    return [cut(key, 160) + (f"  ({times:,} times)" if times > 1 else "") for key, times in counter.items()]


def _answer(question: QuestionedCall) -> str:
    return f"{question.approver or 'someone'} answered {question.answer}" if question.answer else "no answer"
