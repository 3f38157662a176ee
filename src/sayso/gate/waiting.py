"""Calls that wait on their questions, while everyone who could answer is asked at once."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from enum import Enum, auto
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from sayso.base import log
from sayso.gate.answers import AnswerError, QuestionGone, answer_question
from sayso.gate.bus import Approver, MessageBus, consult, wiring_of
from sayso.gate.messages import ToolConfirmationRequest, ToolConfirmationResponse
from sayso.gate.options import QUESTION_SECONDS, ApprovalOptions, ShowForm
from sayso.gate.watcher import Watcher
from sayso.state.db.database import StoreError
from sayso.state.questions import Question
from sayso.state.store import Store

_PROGRESS_SECONDS = 5.0


class WaitEnd(Enum):
    SETTLED = auto()  # the question is no longer open
    TIME_UP = auto()  # the call can wait no longer, but its question could
    EXPIRED = auto()
    NO_APPROVER = auto()  # every approver passed, and nobody else can answer


class WaitingRoom:
    """The waiting calls of one gate. `on_opened` is told of each new question."""

    def __init__(self, store: Store, bus: MessageBus, on_opened: Callable[[Question], None]) -> None:
        self._store, self._bus, self._on_opened = store, bus, on_opened
        self._watchers: WeakKeyDictionary[asyncio.AbstractEventLoop, Watcher] = WeakKeyDictionary()
        self._waiting: set[PendingApproval] = set()

    def opened(self, question: Question) -> None:
        if question.new:
            self._on_opened(question)

    async def wait(
        self, question: Question, message: ToolConfirmationRequest, options: ApprovalOptions
    ) -> WaitEnd:
        pending = PendingApproval(self._store, self._bus, question, message, options)
        watcher = self._watchers.setdefault(asyncio.get_running_loop(), Watcher(self._store))
        self._waiting.add(pending)
        try:
            return await pending.wait(watcher)
        finally:
            self._waiting.discard(pending)

    def withdraw(self, question_id: str) -> None:
        self._store.in_background(self._store.questions.take, question_id)

    def release_all(self) -> None:
        for pending in self._waiting:
            pending.end(WaitEnd.TIME_UP)


class PendingApproval:
    """Its deadlines are on the monotonic clock, since the time of day can be set back."""

    def __init__(
        self,
        store: Store,
        bus: MessageBus,
        question: Question,
        message: ToolConfirmationRequest,
        options: ApprovalOptions,
    ) -> None:
        self._store, self._bus, self._options = store, bus, options
        self._question, self._message = question, message
        now = time.monotonic()
        self._until = now + (QUESTION_SECONDS if question.form else options.wait)
        self._expires = now + question.expires - time.time()
        self._end: WaitEnd | None = None
        self._failure: StoreError | None = None
        self._wake = asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()

    async def wait(self, watcher: Watcher) -> WaitEnd:
        loop = asyncio.get_running_loop()

        def on_response(response: ToolConfirmationResponse) -> None:
            loop.call_soon_threadsafe(self._on_response, response)

        try:
            with (
                wiring_of(self._bus).awaiting(self._message.correlation_id, on_response),
                watcher.watching(self._question.id, self._on_closed),
            ):
                self._bus.publish(self._message)
                self._spawn(self._ask_approvers())
                if self._options.form:
                    self._spawn(self._await_form(self._options.form))
                else:
                    self._unseen()
                return await self._until_ended()
        finally:
            self.end(WaitEnd.TIME_UP)
            for task in self._tasks:
                task.cancel()

    def end(self, how: WaitEnd) -> None:
        self._end = self._end or how
        self._wake.set()

    async def _until_ended(self) -> WaitEnd:
        while not self._end and (left := self._until - time.monotonic()) > 0:
            if self._options.progress:
                how = f"Run `sayso inbox`, or `sayso approve {self._question.id}`."
                self._options.progress(f"sayso: waiting for your answer. {how}")
            self._wake.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(min(left, _PROGRESS_SECONDS)):
                    await self._wake.wait()
        if self._failure:
            raise self._failure
        return self._end or (WaitEnd.EXPIRED if self._has_expired() else WaitEnd.TIME_UP)

    def _has_expired(self) -> bool:
        return time.monotonic() >= self._expires - 0.1

    def _on_closed(self) -> None:
        self.end(WaitEnd.EXPIRED if self._has_expired() else WaitEnd.SETTLED)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        task.add_done_callback(_report)
        self._tasks.add(task)

    def _on_response(self, response: ToolConfirmationResponse) -> None:
        if not self._end:
            self._spawn(self._save(response, "bus"))

    async def _save(self, response: ToolConfirmationResponse, channel: str) -> None:
        if response.answer not in self._message.answers:
            return
        store, id = self._store, self._question.id
        save = partial(
            answer_question, message=response.message, seconds=response.seconds, uses=response.uses
        )
        try:
            await store.run(save, store, id, response.answer, response.approver, channel)
        except QuestionGone:
            pass  # someone else was first
        except StoreError as problem:
            self._failure = problem  # whoever answered will not answer again, so waiting on is no use
        except AnswerError as problem:
            log.warn(f"an approver's answer does not count: {problem}")
            if not self._options.inbox:
                self.end(WaitEnd.NO_APPROVER)
            return
        self.end(WaitEnd.SETTLED)

    async def _ask_approvers(self) -> None:
        async def ask(approver: Approver, name: str) -> bool:
            if response := await consult(approver, name, self._message):
                self._bus.publish(response)
            return response is not None

        answered = await asyncio.gather(*(ask(*one) for one in wiring_of(self._bus).whom_to_ask()))
        if not (any(answered) or self._options.inbox):
            self.end(WaitEnd.NO_APPROVER)

    async def _await_form(self, form: ShowForm) -> None:
        options, details = self._options, self._question.details
        if answer := await form(details):
            await self._save(ToolConfirmationResponse("", answer, details.caller), "form")
        if not self._end:
            self._until = min(self._until, time.monotonic() + options.wait)
            self._unseen()
            await self._store.run(self._store.questions.hold, self._question.id, time.time() + options.wait)
            self._wake.set()

    def _unseen(self) -> None:
        if self._options.on_unseen:
            self._options.on_unseen(self._question.details)


def _report(task: asyncio.Task[None]) -> None:
    if not task.cancelled() and (error := task.exception()):
        log.warn(f"an answer could not be saved: {error}")
