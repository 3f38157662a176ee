"""Questions as the page draws them. Arguments go as finished text: JavaScript would round a big integer."""

from __future__ import annotations

from typing import Any

import msgspec

from sayso.base.jsontext import Json
from sayso.base.text import cut, visible
from sayso.gate.summary import arguments
from sayso.inbox import readable
from sayso.inbox.answering import why_no_similar
from sayso.inbox.card import card_of
from sayso.state.questions import Question


def queue_row(question: Question) -> Json:
    details = question.details
    if details.runs_commands:
        brief = cut(details.args["command"], 60)
    else:
        brief = readable.place(details) if details.action else arguments(details.args, 40)
    return {
        "id": question.id,
        "title": readable.short_title(details),
        "brief": brief,
        "principal": details.principal and cut(details.principal, 80),
        "tone": readable.tone_of(details),
        "attended": question.attended,
        "expires": question.expires,
    }


def card(question: Question, refusal: str | None, *, whole: bool) -> Json:
    """`refusal` says why this approver cannot answer it."""
    details = question.details
    return queue_row(question) | {
        "call": details.call_id,
        "card": msgspec.to_builtins(card_of(details, whole=whole)),
        "answers": [] if refusal else details.offers,
        "refusal": refusal,
        "no_similar": None if details.similar else why_no_similar(details),
    }


def spelt_out(row: dict[str, Any]) -> Json:
    return {name: visible(value) if isinstance(value, str) else value for name, value in row.items()}
