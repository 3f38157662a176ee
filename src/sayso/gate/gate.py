"""The one way to a tool: decide, confirm, record. Whatever goes wrong in here ends in a refusal."""

from __future__ import annotations

import asyncio
import itertools
import os
import time
from contextlib import suppress
from typing import Any, Protocol
from weakref import WeakKeyDictionary

from sayso.base import log
from sayso.base.errors import SaysoError
from sayso.base.wire.jsonrpc import RpcError
from sayso.gate import record
from sayso.gate.answers import AnswerError, answer_question
from sayso.gate.approval import PendingApproval
from sayso.gate.asking import open_question
from sayso.gate.bus import MessageBus
from sayso.gate.decide import Evaluation, judge, record_baselines, source_of
from sayso.gate.messages import PolicyUpdate, ToolExecutionResult
from sayso.gate.request import ApprovalOptions, CallRecord, Request
from sayso.gate.watcher import Watcher
from sayso.policy.verdict import GrantScope
from sayso.policy.wording import NOBODY
from sayso.state.audit.chain import Result
from sayso.state.questions import Question, QuestionState, TooManyQuestions
from sayso.state.store import Store


class Observer(Protocol):
    """For an operator's figures and alerts. Unlike a subscriber, it gets no copies, and must be quick."""

    def asked(self, question: Question) -> None: ...

    def settled(self, passage: CallRecord) -> None: ...

    def finished(self, passage: CallRecord, status: str, seconds: float) -> None: ...


_DECLINED = "The user declined it. Do not try it again, or another way, unless they ask."


class Gate:
    observer: Observer | None = None

    def __init__(self, store: Store, bus: MessageBus) -> None:
        self.store, self.bus = store, bus
        self._ids = map(f"{os.urandom(6).hex()}-{{:07x}}".format, itertools.count())
        self._watchers: WeakKeyDictionary[asyncio.AbstractEventLoop, Watcher] = WeakKeyDictionary()
        self._hearings: set[PendingApproval] = set()

    def preview(self, case: Request) -> Evaluation:
        """What a live call would meet, grants included. It records and spends nothing."""
        record_baselines(self.store.state, case.terms.listing, write=False)
        return judge(self.store.state, case)

    def decide_now(self, case: Request) -> CallRecord | None:
        """Settle a call without waiting on anything, or return None if it needs `confirm`."""
        if not self.store.local or case.terms.listing.loosened is None:
            return None
        passage = CallRecord(next(self._ids), case, time.time())
        try:
            ruling = judge(self.store.state, case)
            if (ruling.grant and ruling.grant.uses_left is not None) or not _settle(passage, ruling):
                return None
            self.store.audit.record(record.entry_for(passage, passage.message or None))
        except Exception as error:
            _break_off(passage, error)
        return self._conclude(passage, asked=False)

    async def confirm(self, case: Request, asking: ApprovalOptions, id: str | None = None) -> CallRecord:
        """Settle any call, or leave it pending. `id` is that of a call that this one continues."""
        passage = CallRecord(id or next(self._ids), case, time.time())
        try:
            await self._deliberate(passage, asking)
            await self._record(passage, None if passage.outcome == "pending" else passage.message)
        except asyncio.CancelledError:
            _deny(passage, "The call was cancelled while it waited.")
            self._abandon(passage)
            raise
        except Exception as error:
            _break_off(passage, error)
            self._abandon(passage)
        return self._conclude(passage, asked=passage.asked)

    async def resume(self, id: str, key: str, case: Request) -> CallRecord:
        """Another input round of an allowed call. Nobody is asked again, but a new deny stops it."""
        passage = CallRecord(id, case, time.time(), outcome="allowed", started=time.perf_counter())
        try:
            verdict = case.terms.engine.check(case.call, case.terms.context)
            if verdict.decision == "deny" and not verdict.max_grant_scope:
                _settle(passage, Evaluation(verdict, "deny"))
            elif key != case.key():
                _deny(passage, "The tool changed while the call was under way. Call it again.")
            if passage.outcome == "denied":
                await self._record(passage, passage.message)
        except Exception as error:
            _break_off(passage, error)
        return passage

    async def refuse(self, case: Request, why: str) -> None:
        """Log a call that cannot even be judged."""
        passage = CallRecord(next(self._ids), case, time.time())
        _deny(passage, why)
        with suppress(SaysoError):
            await self._record(passage, why)

    def finish(self, passage: CallRecord, status: str) -> None:
        """How an allowed call ended: ok, error, failed or cancelled."""
        seconds = time.perf_counter() - passage.started
        self.store.audit.finish(Result(passage.id, status, int(seconds * 1e6)))
        if self.observer:
            self.observer.finished(passage, status, seconds)
        if self.bus._subscribers:
            self.bus.publish(ToolExecutionResult(passage.id, passage.case.call, status, seconds))

    def withdraw(self, question: str) -> None:
        """In the background, so that it works while a task is being cancelled."""
        self.store.run(self.store.questions.take, question).add_done_callback(_ignore)

    def end_session(self, session: str) -> None:
        self.store.run(self.store.grants.end_session, session).add_done_callback(_ignore)

    def release_holds(self) -> None:
        """Return every waiting call as pending, so that it can be retried elsewhere."""
        for hearing in self._hearings:
            hearing.release()

    async def _deliberate(self, passage: CallRecord, asking: ApprovalOptions) -> None:
        store = self.store
        question = await self._resumed(passage, asking) if asking.resumed else None
        status: QuestionState | None = None
        if asking.resumed and asking.resumed[1] == "deny" and not question:  # it is gone, but no means no
            passage.answer, passage.approver, passage.channel = "deny", passage.case.caller.name, "form"
            _deny(passage, _DECLINED)
            return
        while True:
            if question:
                status = await self._hear(passage, question, asking)
                if passage.question or passage.outcome == "denied":
                    return
                passage.case = await asking.refresh()
            case = passage.case
            if case.terms.listing.loosened is None:
                await store.run(record_baselines, store.state, case.terms.listing)
            ruling = await store.consult(judge, case)
            if question and status and self._use_answer(passage, ruling, question, status):
                return
            question = status = None
            grant = ruling.grant
            if grant and grant.uses_left is not None and not await store.run(store.grants.use, grant.id):
                continue  # another call took the last use
            if _settle(passage, ruling):
                return
            question = await self._ask(passage, ruling, asking)
            if question.state == "open" and asking.returns_form:
                passage.form, passage.asked = question.subject, True
                self.bus.publish(record.request_for(passage, question))
                return

    async def _ask(self, passage: CallRecord, ruling: Evaluation, asking: ApprovalOptions) -> Question:
        await self._record(passage)
        opening = self.store.run(open_question, self.store, passage.case, ruling, asking)
        try:
            question = await asyncio.shield(opening)
        except asyncio.CancelledError:
            opening.add_done_callback(
                lambda done: None if done.exception() else self.withdraw(done.result().id)
            )
            raise
        except TooManyQuestions:
            limit = f"limits.maxOpenQuestions = {asking.max_questions}"
            raise SaysoError(f"too many questions are waiting for an answer ({limit})") from None
        passage.question = question.id
        if self.observer and question.new:
            self.observer.asked(question)
        return question

    async def _resumed(self, passage: CallRecord, asking: ApprovalOptions) -> Question | None:
        """A modern client is back with its form. Its answer counts unless another was recorded first."""
        assert asking.resumed
        store, case, (id, answer) = self.store, passage.case, asking.resumed
        passage.verdict, passage.asked = case.terms.engine.check(case.call, case.terms.context), True
        passage.rule = source_of(passage.verdict)
        if answer:
            with suppress(AnswerError):
                await store.run(answer_question, store, id, answer, case.caller.name, "form")
        await store.run(store.questions.hold, id, time.time() + asking.wait)
        passage.question = id
        question = await store.quickly(store.questions.get, id)
        if question is None:
            passage.question = None
        return question

    async def _hear(
        self, passage: CallRecord, question: Question, asking: ApprovalOptions
    ) -> QuestionState | None:
        """Wait for the answer, and take it. `passage.question` stays set if the call is left pending."""
        store = self.store
        if question.state == "open":
            hearing = PendingApproval(
                store, self.bus, question, record.request_for(passage, question), asking
            )
            watcher = self._watchers.setdefault(asyncio.get_running_loop(), Watcher(store))
            passage.asked = True
            self._hearings.add(hearing)
            try:
                await hearing.hold(watcher)
            finally:
                self._hearings.discard(hearing)
            expired = time.time() >= question.expires - 0.1
            if not hearing.settled and asking.inbox and not expired:
                if await store.run(store.questions.hold, question.id, 0):
                    passage.message = _pending(question.id)
                    return None
            elif hearing.deserted:
                _deny(passage, "It needs a person's approval, and no approver gave an answer.")
            elif not hearing.settled or expired:
                _deny(passage, "It needs a person's approval, and nobody answered in time.")
        status = await store.run(store.questions.take, question.id)
        passage.question = None
        if status and status.answer == "deny":
            _answered(passage, status)
            _deny(passage, _DECLINED)
        return status

    def _use_answer(
        self, passage: CallRecord, ruling: Evaluation, question: Question, status: QuestionState
    ) -> bool:
        """Allow the call on an approval, if that is still good under the present policy and definition."""
        verdict = ruling.verdict
        outdated = (
            status.grant_id and ruling.decision != "allow" and verdict.max_grant_scope < question.subject.lift
        )
        forbidden = verdict.decision == "deny" and verdict.max_grant_scope == GrantScope.NONE
        if status.state != "answered" or status.key != passage.case.key() or outdated or forbidden:
            return False
        passage.verdict, passage.outcome, passage.message = verdict, "allowed", ""
        passage.rule = source_of(verdict)
        _answered(passage, status)
        if status.grant_id and status.answer:
            call = passage.case.call
            self.bus.publish(PolicyUpdate(passage.id, status.grant_id, status.answer, call.server, call.tool))
        return True

    async def _record(self, passage: CallRecord, reason: str | None = None) -> None:
        await self.store.record(record.entry_for(passage, reason or None))

    def _abandon(self, passage: CallRecord) -> None:
        if passage.question:
            self.withdraw(passage.question)
        passage.question = passage.form = None
        entry = record.entry_for(passage, passage.message)
        self.store.run(self.store.audit.record, entry).add_done_callback(_ignore)

    def _conclude(self, passage: CallRecord, *, asked: bool) -> CallRecord:
        if self.observer:
            self.observer.settled(passage)
        if self.bus._subscribers and passage.outcome != "pending":
            record.announce(self.bus, passage, asked=asked)
        passage.started = time.perf_counter()
        return passage


def refusal(passage: CallRecord) -> str:
    """What the model is told of a call that did not run."""
    call = passage.case.call
    name = call.display_name or call.tool
    if passage.outcome == "pending":
        return f"sayso: {name} has not run. {passage.message}"
    return f"sayso denied {name}, and it has not run. {passage.message}"


def _settle(passage: CallRecord, ruling: Evaluation) -> bool:
    """Apply a ruling that needs no person, and say whether it was one."""
    verdict = passage.verdict = ruling.verdict
    passage.rule = source_of(verdict)
    if ruling.grant:
        passage.rule, passage.approver, passage.channel = (
            f"grant:{ruling.grant.id}",
            ruling.grant.approver,
            "grant",
        )
    if ruling.decision == "allow":
        passage.outcome = "allowed"
    elif ruling.decision == "deny":
        _deny(passage, f"{ruling.reason} {verdict.message}" if ruling.reason else verdict.message)
    elif not passage.case.terms.context.interactive:
        why = ruling.reason or verdict.message
        _deny(passage, why if NOBODY in why else f"{why} {NOBODY}")
    else:
        return False
    return True


def _answered(passage: CallRecord, status: QuestionState) -> None:
    passage.answer, passage.approver, passage.channel = status.answer, status.approver, status.channel


def _deny(passage: CallRecord, message: str) -> None:
    passage.outcome, passage.message = "denied", message


def _break_off(passage: CallRecord, error: Exception) -> None:
    if isinstance(error, SaysoError | RpcError):
        _deny(passage, f"The cause: {error}.")
        log.warn(f"refused a call: {error}")
    else:
        _deny(passage, f"sayso failed while judging it ({type(error).__name__}).")
        log.bug("judging a call", error)


def _pending(question: str) -> str:
    return (
        f"It is pending: it needs the user's approval. Tell the user to answer question {question} in "
        "`sayso inbox`; never answer it yourself. Then you may retry the call with the same arguments."
    )


def _ignore(done: asyncio.Future[Any]) -> None:
    if not done.cancelled() and (error := done.exception()):
        log.warn(str(error))
