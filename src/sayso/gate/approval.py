"""One call waiting on one question, while everyone who could answer is asked at once."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from sayso.base import log
from sayso.gate.answers import AnswerError, answer_question
from sayso.gate.bus import Approver, MessageBus, consult
from sayso.gate.messages import ToolConfirmationRequest, ToolConfirmationResponse
from sayso.gate.request import ApprovalOptions
from sayso.gate.watcher import Watcher
from sayso.state.questions import Question
from sayso.state.store import Store

_PROGRESS_SECONDS = 5.0


class PendingApproval:
    def __init__(
        self,
        store: Store,
        bus: MessageBus,
        question: Question,
        request: ToolConfirmationRequest,
        asking: ApprovalOptions,
    ) -> None:
        self._store, self._bus, self._question, self._request, self._asking = (
            store,
            bus,
            question,
            request,
            asking,
        )
        self._until = question.held_until
        self._wake = asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()
        self.settled = False
        self.deserted = False  # every approver passed, and nobody else can answer

    async def hold(self, watcher: Watcher) -> None:
        """Returns when the question is settled or deserted, or the call's time is up."""
        id, loop = self._request.correlation_id, asyncio.get_running_loop()
        self._bus._waiting[id] = lambda response: loop.call_soon_threadsafe(self._on_response, response)
        try:
            with watcher.watching(self._question.id, self._settle):
                self._bus.publish(self._request)
                self._spawn(self._ask_approvers())
                if self._asking.form:
                    self._spawn(self._await_form())
                elif self._asking.unseen:
                    self._asking.unseen(self._question.subject)
                await self._wait()
        finally:
            del self._bus._waiting[id]
            self._until = 0
            for task in self._tasks:
                task.cancel()

    def release(self) -> None:
        """Stop holding the call; its question stays open."""
        self._until = 0
        self._wake.set()

    async def _wait(self) -> None:
        while not (self.settled or self.deserted) and (left := self._until - time.time()) > 0:
            if self._asking.progress:
                how = f"Run `sayso inbox`, or `sayso approve {self._question.id}`."
                self._asking.progress(f"sayso: waiting for your answer. {how}")
            self._wake.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(min(left, _PROGRESS_SECONDS)):
                    await self._wake.wait()

    def _settle(self) -> None:
        self.settled = True
        self._wake.set()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        task.add_done_callback(_report)
        self._tasks.add(task)

    def _on_response(self, response: ToolConfirmationResponse) -> None:
        if self._until:
            self._spawn(self._save(response.answer, response.approver, "bus"))

    async def _save(self, answer: str, approver: str | None, channel: str) -> None:
        if answer in self._request.answers:
            with suppress(AnswerError):  # someone else was first
                await self._store.run(
                    answer_question, self._store, self._question.id, answer, approver, channel
                )
            self._settle()

    async def _ask_approvers(self) -> None:
        async def ask(approver: Approver, name: str) -> bool:
            answer = await consult(approver, self._request)
            if answer is None or answer not in self._request.answers:
                return False
            self._bus.publish(ToolConfirmationResponse(self._request.correlation_id, answer, name))
            return True

        answered = await asyncio.gather(*(ask(*one) for one in self._bus._approvers))
        if not (any(answered) or self._asking.inbox):
            self.deserted = True
            self._wake.set()

    async def _await_form(self) -> None:
        if self._asking.form and (answer := await self._asking.form(self._question.subject)):
            await self._save(answer, self._question.subject.caller, "form")
        if not self.settled:
            if self._asking.unseen:
                self._asking.unseen(self._question.subject)
            self._until = min(self._until, time.time() + self._asking.wait)
            await self._store.run(self._store.questions.hold, self._question.id, self._until)
            self._wake.set()


def _report(task: asyncio.Task[None]) -> None:
    if not task.cancelled() and (error := task.exception()):
        log.warn(f"an answer could not be saved: {error}")
