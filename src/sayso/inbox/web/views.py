"""What the page draws. Arguments go as finished text: JavaScript would round a big integer."""

from __future__ import annotations

from typing import Any

import msgspec

from sayso.base.jsontext import Json
from sayso.base.text import cut, visible
from sayso.gate.summary import arguments
from sayso.inbox import readable
from sayso.inbox.views import entry_view, grant_view
from sayso.state.audit.chain import Entry
from sayso.state.grants import Grant
from sayso.state.questions import Question


def queue_row(question: Question) -> Json:
    subject = question.subject
    return {
        "id": question.id,
        "server": subject.server and cut(subject.server, 80),
        "tool": cut(subject.tool, 160),
        "principal": subject.principal and cut(subject.principal, 80),
        "tone": readable.tone(subject.effect, subject.believed),
        "believed": subject.believed,
        "brief": arguments(subject.args),
        "attended": question.attended,
        "expires": question.expires,
    }


def card(question: Question, *, whole: bool) -> Json:
    subject = question.subject
    return queue_row(question) | {
        **spelt_out({"reason": subject.reason, "rule": subject.rule, "workspace": subject.workspace}),
        "effect": readable.effect_words(subject.effect, subject.open_world),
        "belief": readable.belief_words(subject),
        "asker": readable.asker(subject),
        "answers": subject.offers,
        "changed": subject.change is not None,
        "details": msgspec.to_builtins(readable.details(subject.args, subject.change, whole=whole)),
    }


def grant_row(grant: Grant) -> Json:
    return spelt_out(grant_view(grant))


def history_row(entry: Entry) -> Json:
    view = entry_view(entry)
    args = view.pop("args")
    row = spelt_out(view)
    if isinstance(args, dict):
        row |= {"brief": arguments(args), "details": msgspec.to_builtins(readable.details(args, whole=True))}
    return row


def spelt_out(row: dict[str, Any]) -> Json:
    return {name: visible(value) if isinstance(value, str) else value for name, value in row.items()}
