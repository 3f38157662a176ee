"""One call on its way through a client: before it runs, at the client's dialog, and with its result.

The gate decides, asks and logs. This says what the client is told, and keeps the call to one row of the log.
"""

from __future__ import annotations

import asyncio
import time
from pathlib import Path

from msgspec import structs

from sayso.clients.hooks.event import NO_OPINION, HookEvent, Reply
from sayso.clients.hooks.exchange import Exchange
from sayso.clients.hooks.loaded import Loaded
from sayso.clients.hooks.notes import CallNote, CallState, Notes
from sayso.clients.hooks.requests import as_interactive, only_reads
from sayso.gate import watching
from sayso.gate.gate import Gate
from sayso.gate.options import QUESTION_SECONDS, ApprovalOptions
from sayso.gate.record import CallRecord
from sayso.gate.request import Request, ToolContext
from sayso.state.audit.chain import Result
from sayso.state.config.snapshot import Snapshot

_POLL_SECONDS = 0.1
_RACE_SECONDS = QUESTION_SECONDS - 10  # a question that expired would be logged as a denial
_LATE_RESULT_SECONDS = 3600.0


class HookedCall:
    def __init__(
        self,
        exchange: Exchange,
        event: HookEvent,
        request: Request,
        gate: Gate,
        notes: Notes,
        loaded: Loaded,
        snapshot: Snapshot,
    ) -> None:
        self._exchange, self._event, self._request = exchange, event, request
        self._gate, self._notes, self._loaded, self._snapshot = gate, notes, loaded, snapshot
        assert event.tool
        self._is_named = bool(event.tool.builtin or request.call.server)

    async def handle(self) -> Reply:
        if self._event.stage == "call":
            return await self._before()
        if self._event.stage == "dialog":
            return await self._at_dialog()
        await self._after()
        return NO_OPINION

    async def _before(self) -> Reply:
        gate, exchange = self._gate, self._exchange
        if not self._is_named or not self._request.tool.context.interactive:
            verdict = (await gate.store.read(gate.preview, self._request)).verdict
            if not self._is_named and (verdict.is_default or verdict.decision == "allow"):
                return NO_OPINION  # the client's own business, such as a list of things to do
            if verdict.is_default and not verdict.is_final_deny:
                self._request = as_interactive(self._request)  # the client may run it with nobody asked
        record = gate.check(self._request) or await gate.check_async(self._request)
        if record.outcome == "pending":
            assert record.evaluation
            if record.evaluation.verdict.is_default:
                self._note(record, "left")
                return NO_OPINION
            if await asyncio.to_thread(exchange.adapter.can_ask, self._event, exchange.invocation):
                self._note(record, "asked")
                why = record.evaluation.reason or record.evaluation.verdict.message
                return Reply("ask", why if why.startswith("sayso") else f"sayso: {why}")
            record = await gate.approve(record, self._options(self._snapshot.wait, notify=True))
        if record.outcome != "allowed":
            return Reply("deny", record.refusal())
        self._note(record, _state_of(record))
        return self._allow()

    async def _at_dialog(self) -> Reply:
        adapter, event = self._exchange.adapter, self._event
        if self._allow() is NO_OPINION:
            return NO_OPINION
        # A client that heeds an allow and asks all the same has a rule of its own, which no grant may lift.
        by_policy = NO_OPINION if adapter.heeds_allow else self._allow()
        path, note = self._notes.find(event) or (None, None)
        if note and note.state in ("allowed", "approved"):
            return self._allow() if note.state == "approved" else by_policy
        audience = await asyncio.to_thread(adapter.audience, self._exchange.invocation)
        if not self._request.tool.context.interactive or (audience == "person" and not adapter.dialog_races):
            return NO_OPINION
        record = await self._gate.check_async(self._request, note.row.id if note else None)
        if path is None or note is None:
            path, note = self._note(record, "left")
        if record.outcome == "pending" and audience == "nobody":
            record = await self._gate.approve(record, self._options(self._snapshot.wait, notify=True))
        elif record.outcome == "pending":
            wait = _RACE_SECONDS if audience == "person" else self._snapshot.wait
            record = await self._race(record, path, self._options(wait, notify=audience != "person"))
            if record.outcome == "pending":
                return NO_OPINION
        self._notes.update(path, CallNote(record.entry(), _state_of(record), time.time(), note.of_subagent))
        if record.outcome != "allowed":
            return Reply("deny", record.refusal())
        return self._allow() if _state_of(record) == "approved" else by_policy

    async def _race(self, record: CallRecord, note: Path, options: ApprovalOptions) -> CallRecord:
        """Ask in the inbox while the dialog is open. The call stays pending if the dialog wins.

        The note's end tells of that, or the client's ending the hook. Cancelling the approval would log a
        denial of a call that may be running, so it is released instead, by a gate that holds no other call.
        """
        gate = Gate(self._gate.store, self._gate.bus)
        asking = asyncio.create_task(gate.approve(record, options))
        try:
            while not asking.done() and note.exists():
                await asyncio.wait([asking], timeout=_POLL_SECONDS)
        finally:
            while not asking.done():
                gate.release_holds()
                await asyncio.wait([asking], timeout=_POLL_SECONDS)
            if question := asking.result().question:
                await gate.store.run(gate.store.questions.take, question.id)
        return asking.result()

    async def _after(self) -> None:
        gate, event, request = self._gate, self._event, self._request
        conversation = request.watching_conversation()
        found = self._notes.find(event)
        if found is None:  # it was not judged, but what it returned has still been read
            if conversation and event.result is not None:
                watching.note_result(request, event.result, failed=event.failed)
            return
        path, note = found
        path.unlink(missing_ok=True)
        if note.state not in ("allowed", "approved"):
            await gate.store.record(note.settled_by_client(ran=True))
        if note.state == "asked" and conversation:
            await gate.store.read(watching.note_approval, request)
        started = time.perf_counter() - max(time.time() - note.time, 0)
        record = CallRecord(note.row.id, note.row.time, request, "allowed", started=started)
        gate.finish(record, "error" if event.failed else "ok", event.result)

    def _allow(self) -> Reply:
        """An allow, unless it could carry the call past the client's own sandbox or plan mode."""
        event = self._event
        if (
            not self._is_named
            or event.client_decides
            or (event.mode == "plan" and not only_reads(self._request))
        ):
            return NO_OPINION
        return Reply("allow", "Allowed by sayso.")

    def _note(self, record: CallRecord, state: CallState) -> tuple[Path, CallNote]:
        note = CallNote(record.entry(), state, time.time(), bool(self._event.subagent_id))
        return self._notes.add(self._event, note), note

    def _options(self, wait: float, *, notify: bool) -> ApprovalOptions:
        from sayso.inbox import webhook
        from sayso.inbox.desktop import announce

        async def refresh() -> Request:
            snapshot, tool = self._loaded.snapshot(self._snapshot.options.folder), self._request.tool
            context = structs.replace(tool.context, folder=snapshot.folder)
            now = ToolContext(snapshot.engine, context, tool.listing, tool.name, tool.shown_as)
            return structs.replace(self._request, tool=now)

        return ApprovalOptions(
            refresh=refresh,
            wait=max(min(wait, self._exchange.wait_until - time.time()), 0),
            max_questions=self._snapshot.limits.max_open_questions,
            wide_answers=not (self._request.call.has_command or self._request.call.tool == "shell"),
            on_question=webhook.announcer(self._snapshot.team),
            on_unseen=announce if notify and self._snapshot.inbox.notify else None,
        )


async def close_unfinished(gate: Gate, notes: Notes, *, did_not_run: bool) -> None:
    """The agent has stopped. `did_not_run` says that a call with no result is known not to have run."""
    for path, note in notes.unfinished():
        is_over = did_not_run and not note.of_subagent  # a sub-agent may go on in the background
        if not is_over and time.time() - note.time < _LATE_RESULT_SECONDS:
            continue
        path.unlink(missing_ok=True)
        if is_over and note.state in ("asked", "left"):
            await gate.store.record(note.settled_by_client(ran=False))
        elif is_over and note.state != "refused":
            gate.store.audit.finish(Result(note.row.id, "cancelled", 0))


def _state_of(record: CallRecord) -> CallState:
    if record.outcome != "allowed":
        return "refused"
    return "approved" if record.decider and record.decider.answer else "allowed"
