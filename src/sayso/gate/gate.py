"""The one way to a tool: decide, ask, record. Whatever goes wrong in here ends in a refusal."""

from __future__ import annotations

import asyncio
import contextvars
import itertools
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, Protocol

from sayso.gate import saved, watching
from sayso.gate.announce import announce
from sayso.gate.approval import Approval
from sayso.gate.bus import MessageBus, wiring_of
from sayso.gate.conversations import Conversations
from sayso.gate.decide import Evaluation, decide
from sayso.gate.messages import ToolExecutionResult
from sayso.gate.options import QUESTION_SECONDS, ApprovalOptions
from sayso.gate.record import CallRecord, record_of
from sayso.gate.request import Request
from sayso.gate.waiting import WaitingRoom
from sayso.state.audit.chain import Result
from sayso.state.continuations import Continuation
from sayso.state.db.database import wait_until
from sayso.state.questions import Question
from sayso.state.store import Store

_CANCELLED = "The call was cancelled while it waited."
_CHANGED = "The tool changed while the call was under way. Call it again."


class Observer(Protocol):
    """For an operator's figures and alerts. Unlike a subscriber, it gets no copies, and must be quick."""

    def asked(self, question: Question) -> None: ...

    def settled(self, record: CallRecord) -> None: ...

    def finished(self, record: CallRecord, status: str, seconds: float) -> None: ...


class Gate:
    """A call may run only with a record whose outcome is "allowed". That is in the log by then."""

    def __init__(self, store: Store, bus: MessageBus) -> None:
        self.store, self.bus = store, bus
        self._wiring = wiring_of(bus)
        self.observer: Observer | None = None
        self._ids = map(f"{os.urandom(6).hex()}-".__add__, map(str, itertools.count(10_000_000)))
        self.conversations = Conversations(store)
        self._room = WaitingRoom(store, bus, self._on_question)

    # Before a call.

    def check(self, request: Request) -> CallRecord | None:
        """Load, decide and log, with no task and no thread. A pending record is for `approve`.

        None means that even this would have to wait for the store, so the call needs `check_async`.
        """
        if not self.store.local or request.tool.listing.loosened is None:
            return None
        id, now = next(self._ids), time.time()
        try:
            if request.tool.uses_vouching:
                request = watching.with_facts(request)
            evaluation = saved.evaluate(self.store, request)
            if evaluation.grants and any(grant.uses_left for grant in evaluation.grants):
                return None
            record = record_of(id, now, request, evaluation)
            self.store.audit.record(record.entry())
        except Exception as error:
            record = self._deny_on_error(CallRecord(id, now, request, "pending"), error)
        if (self.observer or self._wiring.subscribers) and record.outcome != "pending":
            self._tell(record, asked=False)
        return record

    async def check_async(self, request: Request, id: str | None = None) -> CallRecord:
        """`check`, for any store. `id` is that of the log's row that this call continues."""
        record = CallRecord(id or next(self._ids), time.time(), request, "pending")
        try:
            if request.tool.uses_vouching:
                if request.tool.listing.loosened is None:  # what a call needs depends on that
                    await self.store.run(saved.record_baselines, self.store.state, request.tool.listing)
                request = await self.store.read(watching.with_facts, request)
            evaluation = await saved.evaluate_and_spend(self.store, request)
            record = record_of(record.id, record.time, request, evaluation)
            await self.store.record(record.entry())
        except asyncio.CancelledError:
            self.cancel(record)
            raise
        except Exception as error:
            record = self._deny_on_error(record, error)
        if record.outcome != "pending":
            self._tell(record, asked=False)
        return record

    async def approve(self, record: CallRecord, options: ApprovalOptions) -> CallRecord:
        """Ask a person about a pending call. It stays pending if its question outlasts the wait."""
        approval = Approval(self.store, self.bus, self._room, record, options)
        try:
            await approval.run()
            record = approval.record
            if record.outcome != "pending":
                await self.store.record(record.entry())
        except asyncio.CancelledError:
            self.cancel(approval.record)
            raise
        except Exception as error:
            self._withdraw_question_of(approval.record)
            record = self._deny_on_error(approval.record, error)
        self._tell(record, asked=approval.announced)
        return record

    async def admit(self, request: Request, options: ApprovalOptions) -> CallRecord:
        """The whole way: check, and ask if need be."""
        if options.reply:
            record = CallRecord(options.reply.call_id, time.time(), request, "pending")
        else:
            record = self.check(request) or await self.check_async(request)
        return await self.approve(record, options) if record.outcome == "pending" else record

    async def deny_by_rules(self, request: Request) -> CallRecord | None:
        """The logged denial, if the rules deny the call whatever the grants. It never allows or asks."""
        request = await self.store.read(watching.with_facts, request)
        evaluation = decide(request, request.tool.rules)
        if not evaluation.verdict.is_final_deny:
            return None
        record = await self._logged(record_of(next(self._ids), time.time(), request, evaluation))
        self._tell(record, asked=False)
        return record

    async def refuse(self, request: Request, why: str) -> CallRecord:
        """Log a call that cannot even be judged."""
        return await self._logged(CallRecord(next(self._ids), time.time(), request, "denied", None, why))

    def preview(self, request: Request) -> Evaluation:
        """Blocks. What a live call would meet, grants included. It records and spends nothing."""
        saved.record_baselines(self.store.state, request.tool.listing, write=False)
        return saved.evaluate(self.store, watching.with_facts(request))

    # A call that takes several rounds, because its tool or sayso asks the client for input.

    async def suspend(self, binding: str, continuation: Continuation) -> str:
        """The `requestState` with which the client may go on, once. `binding` is equal for its retries."""
        return await self.store.run(self.store.continuations.issue, binding, continuation, QUESTION_SECONDS)

    async def redeem(self, binding: str, state: object) -> Continuation | None:
        if not isinstance(state, str):
            return None
        return await self.store.run(self.store.continuations.redeem, state, binding)

    async def next_round(self, call_id: str, key: str, request: Request) -> CallRecord:
        """Nobody is asked again about an allowed call, but a new deny or a changed tool stops it."""
        record = CallRecord(call_id, time.time(), request, "allowed", started=time.perf_counter())
        try:
            request = await self.store.read(watching.with_facts, request)
            evaluation = decide(request, request.tool.rules)
            if evaluation.verdict.is_final_deny:
                return await self._logged(record_of(call_id, record.time, request, evaluation))
            if key != request.key_across_rounds():
                return await self._logged(record.denied(_CHANGED))
        except Exception as error:
            return self._deny_on_error(record, error)
        return record

    # After a call.

    def finish(self, record: CallRecord, status: str, result: Any = None) -> None:
        """Call this before anyone gets the result. `status` is ok, error, failed or cancelled."""
        seconds, request = time.perf_counter() - record.started, record.request
        self.store.audit.finish(Result(record.id, status, int(seconds * 1e6)))
        if request.tool.uses_vouching and result is not None:
            watching.note_result(request, result, failed=status != "ok")
        if self.observer:
            self.observer.finished(record, status, seconds)
        if self._wiring.subscribers:
            self.bus.publish(ToolExecutionResult(record.id, request.call, status, seconds))

    def finish_without_waiting(
        self, record: CallRecord, status: str, result: Any
    ) -> asyncio.Future[bool] | None:
        """`finish`, for a loop that serves others too. Hold the result back until a future is done."""
        request, conversation = record.request, record.request.conversation
        if not (request.tool.uses_vouching and conversation and conversation.store and result is not None):
            self.finish(record, status, result)
            return None
        self.finish(record, status)
        note = partial(watching.note_result, request, result, failed=status != "ok")
        if self.store.local:
            impatient = contextvars.Context()
            impatient.run(wait_until.set, time.monotonic())
            if impatient.run(note):
                return None
        return self.store.run(note)

    @contextmanager
    def running(self, record: CallRecord) -> Iterator[Callable[[Any], Any]]:
        """`finish` a call that runs here, however it ends. Pass its result through what this gives."""
        status, seen = "failed", None

        def report(result: Any) -> Any:
            nonlocal status, seen
            flag = result.get("isError") if isinstance(result, dict) else getattr(result, "is_error", None)
            status, seen = "error" if flag is True else "ok", result
            return result

        try:
            yield report
        except (asyncio.CancelledError, KeyboardInterrupt):
            status = "cancelled"
            raise
        finally:
            self.finish(record, status, seen)
            self.store.flush_results()  # a script, or a pool's worker, may end without closing its gate

    # Clearing up.

    def cancel(self, record: CallRecord) -> None:
        """End a pending call whose caller has gone. A cancelled `approve` does this itself."""
        self._withdraw_question_of(record)
        self._log_if_possible(record.denied(_CANCELLED))

    def withdraw(self, question_id: str) -> None:
        self._room.withdraw(question_id)

    def end_session(self, session: str) -> None:
        self.store.in_background(self.store.grants.end_session, session)

    def release_holds(self) -> None:
        """Return every waiting call as pending, so that it can be retried elsewhere."""
        self._room.release_all()

    async def _logged(self, record: CallRecord) -> CallRecord:
        try:
            await self.store.record(record.entry())
        except Exception as error:
            return record if record.outcome == "denied" else record.denied_on_error(error)
        return record

    def _deny_on_error(self, record: CallRecord, error: Exception) -> CallRecord:
        record = record.denied_on_error(error)
        self._log_if_possible(record)
        return record

    def _log_if_possible(self, record: CallRecord) -> None:
        """For a denial that cannot wait. The log may be the very thing that has failed."""
        with suppress(Exception):
            self.store.audit.submit(record.entry())

    def _withdraw_question_of(self, record: CallRecord) -> None:
        if record.question:
            self.withdraw(record.question.id)

    def _on_question(self, question: Question) -> None:
        if self.observer:
            self.observer.asked(question)

    def _tell(self, record: CallRecord, *, asked: bool) -> None:
        if self.observer:
            self.observer.settled(record)
        if self._wiring.subscribers and record.outcome != "pending":
            announce(self.bus, record, asked=asked)
