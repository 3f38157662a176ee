"""What really became of a question and its call. It is read from the store, so any process can tell."""

from __future__ import annotations

import time

from msgspec import Struct

from sayso.base.text import cut
from sayso.gate.answers import grant_id_for, logged_call
from sayso.inbox.answering import covers_sentence
from sayso.state.audit.chain import Entry
from sayso.state.questions import Question
from sayso.state.store import Store

CHANNELS = {
    "web": "on the page",
    "terminal": "in the terminal inbox",
    "cli": "on the command line",
    "form": "in the client's form",
    "client": "in the client",
    "bus": "in the program",
}
_ENDINGS = {
    "ok": "It ran.",
    "error": "It ran, and the tool reported an error.",
    "failed": "It was started, but no result came back.",
    "cancelled": "It was started, and then cancelled.",
}


class QuestionOutcome(Struct):
    answered: str  # how, by whom and where; or that it was not
    call: str  # whether it ran
    is_final: bool  # otherwise, look again soon
    is_open: bool = False
    grant: str | None = None


def outcome_of(store: Store, question_id: str, call_id: str | None) -> QuestionOutcome:
    """Blocks."""
    question = store.questions.get(question_id)
    if question and question.state == "open":
        return QuestionOutcome("Not answered.", "The question is still open.", is_final=True, is_open=True)
    row = logged_call(store, call_id)
    grant = next((one for one in store.grants.live() if one.id == grant_id_for(question_id)), None)
    answered = _answered(question if question and question.answer else row)
    if grant:
        answered += f" Granted: {covers_sentence(grant)}"
    return QuestionOutcome(answered, *_fate(question, row), grant=grant.id if grant else None)


def _answered(record: Question | Entry | None) -> str:
    if record is None or not record.channel:
        return "It was withdrawn or has expired."
    if record.channel == "grant":
        return "A grant allowed it."
    what = {"deny": "Denied", "once": "Allowed once", None: "Settled"}.get(record.answer, "Allowed")
    who = f" by {cut(record.approver, 60)}" if record.approver else ""
    return f"{what}{who} {CHANNELS.get(record.channel, 'elsewhere')}."


def _ending(row: Entry) -> tuple[str, bool]:
    first = "The client itself had allowed it. " if row.channel == "client" else ""
    if row.status in _ENDINGS:
        return first + _ENDINGS[row.status], True
    return f"{first}It was let through, and has no result yet.", False


def is_built_in(row: Entry) -> bool:
    return row.server is None and '"builtin":true' in (row.facts or "")


def _fate(question: Question | None, row: Entry | None) -> tuple[str, bool]:
    if row and row.outcome == "allowed":
        return _ending(row)
    if row and row.outcome == "denied":
        why = "" if row.answer == "deny" else f" {cut(row.reason or '', 300)}"
        if row.answer and is_built_in(row):  # a hook hears of a yes in the client only when the call ends
            return "It does not run, unless it was allowed in the client first.", False
        return f"It did not run.{why}", True
    if question is None:
        return "It is not known to have run.", False
    if question.answer == "deny":
        return "It will not run.", True
    if not question.attended:
        return "It has not run, because the call had stopped waiting. Ask the agent to try again.", True
    if question.held_until <= time.time():
        return "It has not run yet: close the form in the client, and it will.", False
    return "It has not run yet.", False
