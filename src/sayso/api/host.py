"""Brings a host's calls to the gatekeeper, and keeps the store open for as long as one is under way."""

from __future__ import annotations

import asyncio
import os
import sys
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from msgspec import structs

from sayso.api.registry import Setting, ToolRegistry
from sayso.api.values import NotJson, json_object
from sayso.base.errors import SaysoError
from sayso.gate.bus import MessageBus
from sayso.gate.definitions import digest_of
from sayso.gate.gate import Gate, refusal
from sayso.gate.loops import block_on
from sayso.gate.request import ApprovalOptions, Caller, CallRecord, Request, ToolContext
from sayso.inbox.desktop import announce
from sayso.policy.call import ToolCall
from sayso.state.db.database import StoreError
from sayso.state.store import Store

Relist = Callable[[], Awaitable[object]]


class CallRefused(SaysoError):
    """The call has not run. The text says why, and is written for the model.

    `pending` is true if its question is still open in the inbox, so that a retry may succeed.
    """

    def __init__(self, message: str, pending: bool = False) -> None:
        super().__init__(message)
        self.pending = pending


class Host:
    def __init__(
        self, store: Store, bus: MessageBus, setting: Callable[[str | None], Setting], *, inbox: bool
    ) -> None:
        self.keeper = Gate(store, bus)
        self._setting, self._inbox = setting, inbox
        # Saved grants are tied to the program, as a gateway's are to the server's command.
        script = sys.argv[0] if sys.argv else ""
        self._program = os.path.basename(script) or "python"
        self.identity = digest_of(["library", os.path.realpath(script)])
        self._session = store.presence.new_session()
        self._toolsets: dict[str | None, ToolRegistry] = {}
        self._lock = threading.Lock()
        self._users = 0
        self._closed = False
        self._waiting: set[asyncio.Task[CallRecord]] = set()

    def toolset(self, server: str | None) -> ToolRegistry:
        return self._toolsets.get(server) or self._toolsets.setdefault(
            server, ToolRegistry(server, self.identity)
        )

    def terms(self, call: ToolCall, tools: ToolRegistry) -> ToolContext:
        setting = self._setting(tools.server)
        if tools.believed:
            setting = setting._replace(context=structs.replace(setting.context, trust_annotations=True))
        return tools.terms(call, setting)

    def hides(self, call: ToolCall, tools: ToolRegistry) -> bool:
        terms = self.terms(call, tools)
        return terms.engine.hides(terms.call({}, call.principal, call.subagent), terms.context)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        with self._lock:
            if self._closed:
                raise CallRefused("sayso denied the call, and it has not run. The gate is closed.")
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                last = self._closed and not self._users
            if last:
                with self.keeper.store as store, suppress(StoreError):
                    store.grants.end_session(self._session)

    async def admit(self, call: ToolCall, tools: ToolRegistry, relist: Relist | None = None) -> CallRecord:
        """Raises CallRefused. `relist` brings `tools` up to date after a wait."""
        case, flaw = self.case(call, tools)
        passage = None if flaw else self.keeper.decide_now(case)
        return _allowed(passage or await self._wait(case, flaw, tools, relist))

    def admit_blocking(self, call: ToolCall, tools: ToolRegistry) -> CallRecord:
        case, flaw = self.case(call, tools)
        passage = None if flaw else self.keeper.decide_now(case)
        return _allowed(passage or block_on(self._wait(case, flaw, tools, None)))

    async def resume(self, id: str, case: Request) -> CallRecord:
        """Another input round of an allowed call. Raises CallRefused."""
        return _allowed(await self.keeper.resume(id, case.key(), case))

    @contextmanager
    def running(self, passage: CallRecord) -> Iterator[Callable[[Any], Any]]:
        """Record and publish how a tool ends. Pass its result through the function that this gives."""
        status = "failed"

        def report(result: Any) -> Any:
            nonlocal status
            flag = result.get("isError") if isinstance(result, dict) else getattr(result, "is_error", None)
            status = "error" if flag is True else "ok"
            return result

        try:
            yield report
        except (asyncio.CancelledError, KeyboardInterrupt):
            status = "cancelled"
            raise
        finally:
            self.keeper.finish(passage, status)

    def close(self) -> None:
        """Waiting calls are refused. The last call to leave closes the store."""
        with suppress(CallRefused), self.in_use(), self._lock:
            self._closed = True
            for task in self._waiting:
                with suppress(RuntimeError):  # its loop has gone
                    task.get_loop().call_soon_threadsafe(_cancel_once, task)

    def case(self, call: ToolCall, tools: ToolRegistry) -> tuple[Request, str | None]:
        """The call as it will be judged and run, and why it cannot be, if so."""
        flaw = None if tools.knows(call.tool) else "The server lists no tool of that name."
        try:
            call = structs.replace(
                call,
                args=json_object({} if call.args is None else call.args, "args"),
                annotations=call.annotations and json_object(call.annotations, "annotations"),
                overrides=call.overrides and json_object(call.overrides, "overrides"),
            )
        except NotJson as problem:
            flaw = f"It cannot be judged: {problem}."
            call = structs.replace(call, args={}, annotations=None, overrides=None)
        id = f"{self.identity}:{call.principal!r}"
        session = self._session if tools.has_session else None
        caller = Caller(id, call.principal or self._program, call.principal, session)
        return self.terms(call, tools).case(dict(call.args), caller, call.subagent), flaw

    async def _wait(
        self, case: Request, flaw: str | None, tools: ToolRegistry, relist: Relist | None
    ) -> CallRecord:
        if flaw:
            await self.keeper.refuse(case, flaw)
            return CallRecord("", case, 0, outcome="denied", message=flaw)
        # A task of its own, so that it is cancelled once, and can then clear up undisturbed.
        task = asyncio.create_task(self._confirm(case, tools, relist))
        with self._lock:
            self._waiting.add(task)
        task.add_done_callback(self._forget)
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError:
            _cancel_once(task)
            await asyncio.wait([task])
            if not task.cancelled() and not task.exception() and task.result().outcome == "allowed":
                self.keeper.finish(task.result(), "cancelled")
            raise
        if task.cancelled():
            return CallRecord("", case, 0, outcome="denied", message="The gate was closed while it waited.")
        return task.result()

    async def _confirm(self, case: Request, tools: ToolRegistry, relist: Relist | None) -> CallRecord:
        async def refresh() -> Request:
            if relist:
                await relist()
            if not tools.knows(case.call.tool):
                raise SaysoError("the server no longer lists the tool")
            return self.case(case.call, tools)[0]

        setting, store = self._setting(tools.server), self.keeper.store
        most = setting.limits.max_open_questions
        asking = ApprovalOptions(refresh=refresh, wait=setting.wait, inbox=self._inbox, max_questions=most)
        asking.unseen = announce if setting.notify and not self.keeper.bus._added else None
        with self.in_use():
            try:
                return await self.keeper.confirm(case, asking)
            except asyncio.CancelledError:
                # The question is withdrawn in the background: one turn for its opening, one for that.
                for _ in range(2):
                    await store.run(int)
                raise

    def _forget(self, task: asyncio.Task[CallRecord]) -> None:
        with self._lock:
            self._waiting.discard(task)


def _cancel_once(task: asyncio.Task[CallRecord]) -> None:
    if not task.cancelling():
        task.cancel()


def _allowed(passage: CallRecord) -> CallRecord:
    if passage.outcome != "allowed":
        raise CallRefused(refusal(passage), pending=passage.outcome == "pending")
    return passage
