"""What a hook does at each stage of a conversation. The stages of one call are in call.py."""

from __future__ import annotations

import os
from pathlib import Path

from sayso.clients.hooks import processes
from sayso.clients.hooks.call import HookedCall, close_unfinished
from sayso.clients.hooks.event import NO_OPINION, PROBE_REPLY, PROBE_SESSION, HookEvent, Reply
from sayso.clients.hooks.exchange import Exchange
from sayso.clients.hooks.loaded import Loaded, OpenStore
from sayso.clients.hooks.notes import Notes, ScheduledPrompts
from sayso.clients.hooks.requests import builtin_request, mcp_requests
from sayso.clients.hooks.servers import ServerLists
from sayso.gate.conversations import Conversation, conversation_id
from sayso.gate.request import Request
from sayso.policy.project import find_project
from sayso.state.config.snapshot import Snapshot
from sayso.state.ties import Tie, Ties, tie_key

_STRICTNESS = ("allow", "ask_user", "deny")


class Service:
    def __init__(self, home: Path) -> None:
        self._home, self._loaded, self._servers = home, Loaded(home), ServerLists()

    async def handle(self, exchange: Exchange, event: HookEvent) -> Reply:
        """Raises SaysoError if the policy or the store is broken."""
        notes = Notes(self._home, event)
        folder = _first_folder(event, notes)
        snapshot = self._loaded.snapshot(folder)
        with self._loaded.using_store(snapshot) as opened:
            conversation = opened.gate.conversations.get(conversation_id(event.client, event.session))
            if event.session == PROBE_SESSION:
                await opened.store.read(opened.gate.preview, builtin_request(event, snapshot, None))
                return Reply("deny", PROBE_REPLY)
            if event.tool is None:
                await _follow(exchange, event, snapshot, opened, conversation, notes)
                return NO_OPINION
            if event.scheduled and event.stage == "call":
                ScheduledPrompts(self._home).add(event.scheduled)
            # Without a session, conversations cannot be told apart, and so none vouches.
            known = conversation if event.session else None
            origins = self._servers.origins(exchange.adapter, event.tool, folder) if event.tool.is_mcp else []
            if known and any(origin.is_wrapped for origin in origins):
                await opened.store.read(_tie, exchange, event, folder, known.id, Ties(opened.store.state))
            spell = exchange.adapter.mcp_spellings
            readings = [
                mcp_requests(
                    event, snapshot, known, one, [one.tool] if event.tool.mcp_name else spell(one.tool)
                )
                for one in origins
                if not one.is_wrapped
            ]
            if origins and not readings:
                return NO_OPINION  # the gateway judges it, asks about it and logs it
            request = (
                await _strictest(opened, readings) if readings else builtin_request(event, snapshot, known)
            )
            call = HookedCall(exchange, event, request, opened.gate, notes, self._loaded, snapshot)
            return await call.handle()

    async def flush(self) -> None:
        """Wait for the store's work in the background, such as withdrawing a question."""
        if self._loaded.current:
            await self._loaded.current.store.drain()

    def close(self) -> None:
        self._loaded.send_announcements()
        self._loaded.close()


def _first_folder(event: HookEvent, notes: Notes) -> Path:
    """Where the session began. Its rules and its project stay the same when the agent changes folder."""
    folder = event.folder or (
        None if event.stage == "start" and not event.compacted else notes.first_folder()
    )
    if folder is None and event.stage in ("start", "prompt"):
        notes.set_first_folder(event.cwd)
    return Path(os.path.realpath(folder or event.cwd))


async def _follow(
    exchange: Exchange,
    event: HookEvent,
    snapshot: Snapshot,
    opened: OpenStore,
    conversation: Conversation,
    notes: Notes,
) -> None:
    """An event between calls."""
    if event.cleared:
        await opened.store.read(conversation.clear)
    if event.stage in ("prompt", "idle") and not event.subagent_id:
        await close_unfinished(opened.gate, notes, did_not_run=exchange.adapter.reports_every_result)
    if event.stage == "prompt":
        notes.drop_old_sessions()
    vouches = event.session and snapshot.engine.needs_vouching(snapshot.context())
    if event.prompt and vouches and not ScheduledPrompts(snapshot.options.home).holds(event.prompt):
        await opened.store.read(conversation.user_said, event.prompt)


def _tie(exchange: Exchange, event: HookEvent, folder: Path, conversation: str, ties: Ties) -> None:
    """Tell the gateway of the conversation and the mode that a wrapped server's call comes with."""
    assert event.tool
    if exchange.adapter.passes_call_id and event.call_id:
        key = tie_key(event.tool.args, call_id=event.call_id)
    else:
        key = tie_key(event.tool.args, process=processes.client_of(exchange.invocation.parent))
    if event.stage == "call":
        mode = None if event.mode == "default" else event.mode
        ties.add(key, Tie(conversation, mode, find_project(folder), event.subagent))
    elif event.stage == "result":
        ties.remove(key, conversation)


async def _strictest(opened: OpenStore, readings: list[list[Request]]) -> Request:
    """Of the calls that a name may stand for. An unlikely spelling counts only if a rule names it."""
    if len(readings) == 1 and len(readings[0]) == 1:
        return readings[0][0]
    ranked = []
    for spellings in readings:
        for request in spellings:
            evaluation = await opened.store.read(opened.gate.preview, request)
            if request is spellings[0] or not evaluation.verdict.is_default:
                ranked.append(
                    ((_STRICTNESS.index(evaluation.decision), not evaluation.verdict.is_default), request)
                )
    return max(ranked, key=lambda pair: pair[0])[1]
