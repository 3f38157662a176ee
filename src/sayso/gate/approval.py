"""Getting a person's answer for one call. Each state has one step, and TRANSITIONS says what follows."""

from __future__ import annotations

import asyncio
import time
from contextlib import suppress
from enum import Enum, auto

from msgspec import structs

from sayso.base.errors import SaysoError
from sayso.gate import saved, watching
from sayso.gate.announce import message_for
from sayso.gate.answers import AnswerError, answer_question
from sayso.gate.asking import open_question
from sayso.gate.bus import MessageBus
from sayso.gate.decide import Evaluation, decide
from sayso.gate.messages import PolicyUpdate
from sayso.gate.options import ApprovalOptions
from sayso.gate.record import CallRecord, Decider, record_of
from sayso.gate.waiting import WaitEnd, WaitingRoom
from sayso.state.questions import Question, QuestionState, TooManyQuestions
from sayso.state.store import Store

_DECLINED = "The user declined it. Do not try it again, or another way, unless they ask."


class State(Enum):
    RESUMING = auto()  # the client is back with its form
    ASKING = auto()  # a question is stored, or an identical one is joined
    WAITING = auto()  # the form, the inbox and the bus's approvers race
    COLLECTING = auto()  # the question leaves the store. Of all calls that try, one gets its answer.
    DECIDING = auto()  # the call is judged again, since rules and tools change while a person thinks
    DONE = auto()


class Event(Enum):
    OPEN = auto()  # the question has no answer yet
    CLOSED = auto()  # it has one, or a grant has released it
    GONE = auto()  # it has expired, or another call has had its answer
    APPROVED = auto()
    MUST_ASK = auto()
    ALLOWED = auto()
    DENIED = auto()
    PENDING = auto()  # the call returns, and its question stays open for a retry


TRANSITIONS = {
    (State.RESUMING, Event.OPEN): State.WAITING,
    (State.RESUMING, Event.CLOSED): State.COLLECTING,
    (State.RESUMING, Event.GONE): State.DECIDING,
    (State.RESUMING, Event.DENIED): State.DONE,
    (State.ASKING, Event.OPEN): State.WAITING,
    (State.ASKING, Event.CLOSED): State.COLLECTING,
    (State.ASKING, Event.PENDING): State.DONE,
    (State.WAITING, Event.CLOSED): State.COLLECTING,
    (State.WAITING, Event.PENDING): State.DONE,
    (State.WAITING, Event.DENIED): State.DONE,
    (State.COLLECTING, Event.APPROVED): State.DECIDING,
    (State.COLLECTING, Event.GONE): State.DECIDING,
    (State.COLLECTING, Event.DENIED): State.DONE,
    # The only way to an allowed call is through a fresh decision.
    (State.DECIDING, Event.ALLOWED): State.DONE,
    (State.DECIDING, Event.DENIED): State.DONE,
    (State.DECIDING, Event.MUST_ASK): State.ASKING,
}


class Approval:
    """`record` always says how the call stands, and holds its question while that is in the store."""

    def __init__(
        self, store: Store, bus: MessageBus, room: WaitingRoom, record: CallRecord, options: ApprovalOptions
    ) -> None:
        self._store, self._bus, self._room, self._options = store, bus, room, options
        self.record = record
        self.announced = options.reply is not None  # whether the bus has had the request
        self._approved: tuple[Question, QuestionState] | None = None  # an answer that is not yet used
        self._asks_again = False  # an answer was void because the tool, or a link, changed

    async def run(self) -> None:
        steps = {
            State.RESUMING: self._resume,
            State.ASKING: self._ask,
            State.WAITING: self._wait,
            State.COLLECTING: self._collect,
            State.DECIDING: self._decide,
        }
        state = State.RESUMING if self._options.reply else State.ASKING
        while state is not State.DONE:
            state = TRANSITIONS[state, await steps[state]()]

    async def _resume(self) -> Event:
        """The form's answer counts unless another was recorded first."""
        store, request, reply = self._store, self.record.request, self._options.reply
        assert reply
        self._update(evaluation=decide(request, request.tool.rules))
        if reply.answer:
            with suppress(AnswerError):
                name = request.caller.name
                await store.run(answer_question, store, reply.question_id, reply.answer, name, "form")
        await store.run(store.questions.hold, reply.question_id, time.time() + self._options.wait)
        if question := await store.read(store.questions.get, reply.question_id):
            self._update(question=question)
            return Event.OPEN if question.state == "open" else Event.CLOSED
        if reply.answer == "deny":  # the question is gone, but no means no
            return self._deny(_DECLINED, Decider(request.caller.name, "form", "deny"))
        return Event.GONE

    async def _ask(self) -> Event:
        store, options = self._store, self._options
        opening = store.run(open_question, store, self.record, options, self._asks_again)
        try:
            question = await asyncio.shield(opening)
        except asyncio.CancelledError:
            opening.add_done_callback(self._withdraw_when_opened)
            raise
        except TooManyQuestions:
            limit = f"limits.maxOpenQuestions = {options.max_questions}"
            raise SaysoError(f"too many questions are waiting for an answer ({limit})") from None
        self._update(question=question)
        self._room.opened(question)
        if options.on_question:
            options.on_question(question)
        if question.state != "open":
            return Event.CLOSED
        if not options.returns_form:
            return Event.OPEN
        self.announced = True
        self._bus.publish(message_for(self.record, question))
        return Event.PENDING

    def _withdraw_when_opened(self, opening: asyncio.Future[Question]) -> None:
        if not opening.exception():
            self._room.withdraw(opening.result().id)

    async def _wait(self) -> Event:
        store, question = self._store, self._question()
        self.announced = True
        with self._options.while_waiting():
            end = await self._room.wait(question, message_for(self.record, question), self._options)
        if end is WaitEnd.SETTLED:
            return Event.CLOSED
        if end is WaitEnd.TIME_UP and self._options.inbox:
            if not await store.run(store.questions.hold, question.id, 0):
                return Event.CLOSED  # an answer came just in time
            self._update(message=_pending(question.id), question=structs.replace(question, form=0))
            return Event.PENDING
        await store.run(store.questions.take, question.id)
        why = "no approver gave an answer" if end is WaitEnd.NO_APPROVER else "nobody answered in time"
        return self._deny(f"It needs a person's approval, and {why}.")

    async def _collect(self) -> Event:
        question = self._question()
        found = await self._store.run(self._store.questions.take, question.id)
        self._update(question=None)
        if found and found.answer == "deny":
            instead = f"The user declined it, and says: {found.message}" if found.message else _DECLINED
            return self._deny(instead, Decider(found.approver, found.channel, "deny"))
        if found and found.state == "answered":
            self._approved = question, found
            return Event.APPROVED
        return Event.GONE

    async def _decide(self) -> Event:
        store, before = self._store, self.record
        request = await store.read(watching.with_facts, await self._options.refresh())
        self._update(request=request)
        approved, self._approved = self._approved, None
        if approved:
            evaluation = await store.read(saved.evaluate, store, request)
            if self._still_holds(*approved, evaluation):
                return await self._allow(approved[1], evaluation)
        evaluation = await saved.evaluate_and_spend(store, request)
        self.record = record_of(before.id, before.time, request, evaluation)
        if self.record.outcome == "pending":
            await store.record(self.record.entry())
        return {"allowed": Event.ALLOWED, "denied": Event.DENIED, "pending": Event.MUST_ASK}[
            self.record.outcome
        ]

    def _still_holds(self, question: Question, answer: QuestionState, now: Evaluation) -> bool:
        """Whether an approval is good for the call under the present policy, definition and disk."""
        request, details = self.record.request, question.details
        rules_tightened = now.decision != "allow" and now.verdict.max_grant_scope < details.lift
        if now.verdict.is_final_deny or (answer.grant_id and rules_tightened):
            return False
        if answer.key == request.key():
            return True
        # A change is shown once. A server whose tool is new at each look must not ask for ever.
        if details.reworded_key is None:
            self._asks_again = True
            return False
        if details.reworded_key != request.key_without_wording() and now.decision != "allow":
            raise SaysoError("the tool, or a file that it touches, keeps changing while the user is asked")
        return details.reworded_key == request.key_without_wording()

    async def _allow(self, answer: QuestionState, evaluation: Evaluation) -> Event:
        record = self.record
        if record.request.watching_conversation():
            await self._store.run(watching.note_approval, record.request)
        decider = Decider(answer.approver, answer.channel, answer.answer)
        by_answer = Evaluation("allow", evaluation.verdict)
        self._update(outcome="allowed", evaluation=by_answer, decider=decider, started=time.perf_counter())
        if answer.grant_id and answer.answer:
            call = record.request.call
            self._bus.publish(PolicyUpdate(record.id, answer.grant_id, answer.answer, call.server, call.tool))
        return Event.ALLOWED

    def _deny(self, message: str, decider: Decider | None = None) -> Event:
        self.record = self.record.denied(message, decider)
        return Event.DENIED

    def _question(self) -> Question:
        assert self.record.question
        return self.record.question

    def _update(self, **fields: object) -> None:
        self.record = structs.replace(self.record, **fields)


def _pending(question: str) -> str:
    return (
        f"It is pending: it needs the user's approval. Tell the user to answer question {question} in "
        "`sayso inbox`; never answer it yourself. Then you may retry the call with the same arguments."
    )
