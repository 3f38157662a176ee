"""Answering from an inbox: what each answer would do, and what one did."""

from __future__ import annotations

from typing import NamedTuple

from msgspec import Struct

from sayso.base.durations import duration
from sayso.base.text import counted, cut, visible
from sayso.gate.answers import SCOPES, AnswerError, also_released, answer_question, grant_for
from sayso.gate.summary import arguments, covered_by, limits_of
from sayso.inbox.readable import place, short_title
from sayso.state.grants import Grant
from sayso.state.questions import Question, QuestionDetails
from sayso.state.store import Store

_NAMES = {
    "similar": "Similar calls",
    "session": "This tool, for this session",
    "always_tool": "This tool",
    "always_reads": "The server's read-only tools",
    "always_server": "The whole server",
}
_MOST_NAMED, _NAME_WIDTH = 5, 74
_LARGEST_LIMIT = 10**9


class GrantLimits(NamedTuple):
    seconds: float | None = None
    uses: int | None = None
    everyone: bool = False

    @classmethod
    def typed(cls, time: str, uses: str, everyone: bool = False) -> GrantLimits:
        """Raises AnswerError: a limit that cannot be read must not turn into no limit."""
        time, uses = time.strip().lower(), uses.strip()
        if uses and not (uses.isdecimal() and len(uses) < 10 and int(uses) > 0):
            raise AnswerError(f"{cut(uses, 20)!r} is not a number of calls; write it like 5")
        try:
            seconds = duration(time[:100]) if time else None
        except ValueError as problem:
            raise AnswerError(str(problem)) from None
        if seconds and seconds > _LARGEST_LIMIT:
            raise AnswerError("that is too long for a time limit; leave it empty for none")
        return cls(seconds, int(uses) if uses else None, everyone)


class Offer(Struct):
    """A grant that an answer would make."""

    answer: str
    name: str
    covers: str
    limits: str
    also: str | None  # says that it would run other waiting calls too
    also_calls: list[str]

    def also_lines(self, width: int = 200) -> list[str]:
        return [self.also, *(f"  {cut(call, width - 2)}" for call in self.also_calls)] if self.also else []


class Receipt(Struct):
    message: str
    grant: str | None  # to revoke, to undo it


def offers_for(store: Store, question: Question, limits: GrantLimits) -> list[Offer]:
    """Blocks."""
    answers = [answer for answer in question.details.offers if answer in SCOPES]
    return [
        _offer(store, question, one, limits) for one in answers if not (limits.everyone and one == "session")
    ]


def offer_for(store: Store, question: Question, answer: str, limits: GrantLimits) -> Offer | None:
    """Blocks. None for an answer that makes no grant."""
    return (
        _offer(store, question, answer, limits) if answer in SCOPES.keys() & question.details.offers else None
    )


def why_no_similar(details: QuestionDetails) -> str:
    if details.danger:
        return visible(f"Similar calls cannot be allowed, because this one {details.danger}.")
    if details.lift == 0:
        return "Such calls must be approved one by one."
    return "sayso knows no narrow grant that is safe for this call."


def give(
    store: Store, question: Question, answer: str, limits: GrantLimits, message: str, by: tuple[str, str]
) -> Receipt:
    """Blocks. `by` is the approver and the channel. Raises AnswerError."""
    offer = offer_for(store, question, answer, limits)
    grant = answer_question(store, question.id, answer, *by, **limits._asdict(), message=message or None)
    if grant and offer:
        also = f" {offer.also.removesuffix(':')}." if offer.also else ""
        return Receipt(f"Allowed, and granted: {offer.covers} {offer.limits}{also}", grant.id)
    if answer == "deny":
        return Receipt(f"Denied, with the message “{cut(message, 120)}”." if message else "Denied.", None)
    return Receipt("Allowed once.", None)


def covers_sentence(grant: Grant) -> str:
    return cut(covered_by(grant), 600).removesuffix(".") + "."


def _offer(store: Store, question: Question, answer: str, limits: GrantLimits) -> Offer:
    grant, details = grant_for(store, question, answer, None, *limits), question.details
    covers = covers_sentence(grant)
    if details.runs_commands and answer in ("session", "always_tool", "always_server"):
        covers += " That is every command."
    others = store.questions.minding_ended_holders(also_released(store.state, grant, question))
    # One that has stopped waiting runs nothing now. Its retry is a later call like any other.
    waiting = [other.details for other in others if other.attended]
    runs = len(waiting) if limits.uses is None else min(len(waiting), limits.uses - question.attended)
    if not grant.conditions:  # these get their uses in turn, while the others race for theirs
        waiting = waiting[:runs]
    also = None
    if runs:
        share = "" if runs == len(waiting) else f"{runs} of "
        also = f"Also runs {share}{counted(len(waiting), 'waiting call')}:"
    waiting.sort(key=lambda other: not other.danger)
    named = [_named(other) for other in waiting[:_MOST_NAMED]] if runs else []
    if runs and len(waiting) > _MOST_NAMED:
        named.append(f"and {len(waiting) - _MOST_NAMED:,} more")
    return Offer(answer, _NAMES[answer], covers, _limits_sentence(grant), also, named)


def _named(details: QuestionDetails) -> str:
    if details.runs_commands:
        command = details.args["command"]
        if len(command) <= _NAME_WIDTH or not details.danger:
            return cut(command, _NAME_WIDTH)
        part = next((part.text for part in details.parts if part.danger), command)
        return f"{cut(part, _NAME_WIDTH // 2)}, in a command that {visible(details.danger)}"
    return short_title(details) if details.action else f"{place(details)} {arguments(details.args, 80)}"


def _limits_sentence(grant: Grant) -> str:
    whose = [f"only for {cut(grant.principal, 60)}"] if grant.principal and not grant.everyone else []
    whose += [f"only for the sub-agent {cut(grant.subagent, 60)}"] if grant.subagent else []
    endless = not (grant.expires or grant.uses_left or grant.session)
    text = ", ".join([*whose, *limits_of(grant), *["until you revoke it"] * endless])
    text += ", this one included" if grant.uses_left else ""
    return f"{text[0].upper()}{text[1:]}." if text else "With no other limit."
