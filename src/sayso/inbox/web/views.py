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
    details = question.details
    return {
        "id": question.id,
        "server": details.server and cut(details.server, 80),
        "tool": cut(details.tool, 160),
        "principal": details.principal and cut(details.principal, 80),
        "tone": readable.tone(details.effect, details.believed),
        "believed": details.believed,
        "brief": arguments(details.args),
        "attended": question.attended,
        "expires": question.expires,
    }


def card(question: Question, *, whole: bool) -> Json:
    details = question.details
    return queue_row(question) | {
        **spelt_out({"reason": details.reason, "rule": details.rule, "workspace": details.workspace}),
        "effect": readable.effect_words(details.effect, details.open_world),
        "belief": readable.belief_words(details),
        "asker": readable.asker(details),
        "answers": details.offers,
        "changed": details.change is not None,
        "details": msgspec.to_builtins(readable.details(details.args, details.change, whole=whole)),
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
