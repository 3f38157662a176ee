"""Brings a program's calls to the gate, and keeps the store open for as long as one is under way."""

from __future__ import annotations

import asyncio
import os
import sys
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress

from msgspec import structs

from sayso.api.registry import Setting, ToolRegistry
from sayso.api.values import NotJson, json_object
from sayso.base import forks
from sayso.base.errors import SaysoError
from sayso.gate.bus import MessageBus, wiring_of
from sayso.gate.conversations import Conversation
from sayso.gate.definitions import digest_of
from sayso.gate.gate import Gate
from sayso.gate.loops import block_on
from sayso.gate.options import ApprovalOptions
from sayso.gate.record import CallRecord
from sayso.gate.request import Caller, Request, ToolContext
from sayso.inbox import desktop, webhook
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
    """`open_store` is given the parent's store in a forked child, and None at first."""

    def __init__(
        self,
        open_store: Callable[[Store | None], Store],
        bus: MessageBus,
        setting: Callable[[str | None], Setting],
        *,
        inbox: bool,
    ) -> None:
        self.gate = Gate(open_store(None), bus)
        self._open_store, self._read_setting, self._inbox = open_store, setting, inbox
        # Saved grants are tied to the program, as a gateway's are to the server's command.
        script = sys.argv[0] if sys.argv else ""
        self._program = os.path.basename(script) or "python"
        self.identity = digest_of(["library", os.path.realpath(script)])
        self._session = self.gate.store.liveness.new_session()
        self._registries: dict[str | None, ToolRegistry] = {}
        self._lock, self._setting_lock = threading.Lock(), threading.Lock()
        self._users = 0
        self._closed = self._forked = False
        self._inherited: list[Gate] = []  # kept, since letting go would close what the parent still uses
        self._waiting: set[asyncio.Task[CallRecord]] = set()
        forks.follow(self)

    def registry(self, server: str | None) -> ToolRegistry:
        known = self._registries.get(server)
        return known or self._registries.setdefault(server, ToolRegistry(server, self.identity))

    def tool_context(self, call: ToolCall, tools: ToolRegistry) -> ToolContext:
        return tools.tool_context(call, self._setting(tools.server))

    def uses_vouching(self) -> bool:
        setting = self._setting(None)
        return setting.engine.needs_vouching(setting.context)

    def hides(self, call: ToolCall, tools: ToolRegistry) -> bool:
        return self.tool_context(call, tools).is_hidden_from(Caller("", "", call.principal), call.subagent)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        with self._lock:
            if self._closed:
                raise CallRefused("sayso denied the call, and it has not run. The gate is closed.")
            if self._forked:
                self._open_own_store()
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                last = self._closed and not self._users
            if last:
                with self.gate.store as store, suppress(StoreError):
                    store.grants.end_session(self._session)

    async def admit(
        self,
        call: ToolCall,
        tools: ToolRegistry,
        conversation: Conversation | None = None,
        relist: Relist | None = None,
    ) -> CallRecord:
        """Raises CallRefused. `relist` brings `tools` up to date after a wait."""
        request, flaw = self.request(call, tools, conversation)
        record = None if flaw else self.gate.check(request)
        if record is None or record.outcome == "pending":
            record = await self._wait(request, flaw, record, tools, relist)
        return allowed(record)

    def admit_blocking(
        self, call: ToolCall, tools: ToolRegistry, conversation: Conversation | None = None
    ) -> CallRecord:
        request, flaw = self.request(call, tools, conversation)
        record = None if flaw else self.gate.check(request)
        if record is None or record.outcome == "pending":
            record = block_on(self._wait(request, flaw, record, tools, None))
        return allowed(record)

    def request(
        self, call: ToolCall, tools: ToolRegistry, conversation: Conversation | None
    ) -> tuple[Request, str | None]:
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
        tool = self.tool_context(call, tools)
        # The same call means something else in another folder, so an answer does not carry over.
        id = f"{self.identity}:{call.principal!r}:{tool.context.workspace}"
        session = self._session if tools.has_session else None
        caller = Caller(id, call.principal or self._program, call.principal, session)
        judged = structs.replace(
            call, annotations=tool.hints, overrides=tool.overrides, display_name=tool.shown_as
        )
        return Request(judged, caller, tool, conversation), flaw

    def close(self) -> None:
        """Waiting calls are refused. The last call to leave closes the store."""
        with suppress(CallRefused), self.in_use(), self._lock:
            self._closed = True
            for task in self._waiting:
                with suppress(RuntimeError):  # its loop has gone
                    task.get_loop().call_soon_threadsafe(_cancel_once, task)

    def before_fork(self) -> None:
        pass

    def after_fork(self, *, in_child: bool) -> None:
        if in_child:  # other threads stayed in the parent, with whatever they held
            self._lock, self._setting_lock = threading.Lock(), threading.Lock()
            self._forked, self._waiting = True, set()

    def _open_own_store(self) -> None:
        parent = self.gate
        self.gate = Gate(self._open_store(parent.store), parent.bus)
        self._inherited.append(parent)
        if self.gate.store.state is not parent.store.state:
            self._session = self.gate.store.liveness.new_session()
        self._forked = False

    def _setting(self, server: str | None) -> Setting:
        with self._setting_lock:
            return self._read_setting(server)

    async def _wait(
        self,
        request: Request,
        flaw: str | None,
        checked: CallRecord | None,
        tools: ToolRegistry,
        relist: Relist | None,
    ) -> CallRecord:
        if flaw:
            return await self.gate.refuse(request, flaw)
        # A task of its own, so that it is cancelled once, and can then clear up undisturbed.
        task = asyncio.create_task(self._ask(request, checked, self._options(request, tools, relist)))
        with self._lock:
            self._waiting.add(task)
        task.add_done_callback(self._forget)
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError:
            _cancel_once(task)
            await asyncio.wait([task])
            if not task.cancelled() and not task.exception() and task.result().outcome == "allowed":
                self.gate.finish(task.result(), "cancelled")
            raise
        if task.cancelled():
            return CallRecord("", 0, request, "denied", message="The gate was closed while it waited.")
        return task.result()

    async def _ask(
        self, request: Request, checked: CallRecord | None, options: ApprovalOptions
    ) -> CallRecord:
        with self.in_use():
            try:
                return await (
                    self.gate.approve(checked, options) if checked else self.gate.admit(request, options)
                )
            except asyncio.CancelledError:
                await self.gate.store.drain()  # the question is withdrawn in the background
                raise

    def _options(self, request: Request, tools: ToolRegistry, relist: Relist | None) -> ApprovalOptions:
        async def refresh() -> Request:
            if relist:
                await relist()
            if not tools.knows(request.call.tool):
                raise SaysoError("the server no longer lists the tool")
            return self.request(request.call, tools, request.conversation)[0]

        setting = self._setting(tools.server)
        return ApprovalOptions(
            refresh=refresh,
            wait=setting.wait,
            inbox=self._inbox,
            max_questions=setting.limits.max_open_questions,
            on_question=webhook.announcer(setting.team),
            on_unseen=desktop.announce if setting.notify and not wiring_of(self.gate.bus).approvers else None,
        )

    def _forget(self, task: asyncio.Task[CallRecord]) -> None:
        with self._lock:
            self._waiting.discard(task)


def allowed(record: CallRecord) -> CallRecord:
    if record.outcome != "allowed":
        raise CallRefused(record.refusal(), pending=record.outcome == "pending")
    return record


def _cancel_once(task: asyncio.Task[CallRecord]) -> None:
    if not task.cancelling():
        task.cancel()
