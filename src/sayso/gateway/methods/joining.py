"""Which conversation a tool call belongs to. A hook that saw the call also knows its mode and its project."""

from __future__ import annotations

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from sayso.base.jsontext import Json
from sayso.base.parent import parent_id
from sayso.base.wire.revisions import table
from sayso.gate.conversations import Conversation, conversation_id, named_conversation_id
from sayso.gate.request import Request
from sayso.gateway.downstream.request import ClientRequest
from sayso.gateway.methods.tool_routes import Route
from sayso.policy.call import MODES
from sayso.state.ties import Tie, Ties, tie_key

NAME_KEY = "sayso/conversation"  # in a call's `_meta`
_CALL_ID_KEYS = ("claudecode/toolUseId", "callId")  # Claude Code's, and Codex's
_MOST_ANCESTORS = 4  # a launcher or a shell may stand between the client and the gateway


def request_for(incoming: ClientRequest, route: Route) -> Request:
    session, gate, tool = incoming.session, incoming.gateway.gate, route.tool
    if incoming.ties is None and gate.store.local:
        incoming.ties = _find_ties(incoming, by_process=tool.uses_vouching)
    ties = incoming.ties or []
    if len(ties) > 1:
        # It may be any of them, so none vouches for it, and it gets no more than each would.
        return max((_as_tied(incoming, route, tie, None) for tie in ties), key=_strictness)
    if ties:
        return _as_tied(incoming, route, ties[0], gate.conversations.get(ties[0].conversation))
    id = named_in(table(incoming.params, "_meta"), session.principal)
    conversation = gate.conversations.get(id) if id else session.conversation
    return tool.request(_arguments(incoming), incoming.caller, session.subagent, conversation)


def _as_tied(incoming: ClientRequest, route: Route, tie: Tie, conversation: Conversation | None) -> Request:
    # A client's plan mode only tightens, and may be all that stands between a plan and its execution.
    is_overruled = route.snapshot.mode_is_set and tie.mode != "plan"
    mode = None if is_overruled else next((one for one in MODES if one == tie.mode), None)
    tool = route.tool.as_the_client_has_it(mode, tie.project)
    return tool.request(_arguments(incoming), incoming.caller, tie.subagent, conversation)


def _strictness(request: Request) -> tuple[bool, int, bool, bool]:
    """By what the rules say, and then by how few grants could change that."""
    context = request.tool.context
    verdict = request.tool.rules.check(request.call, context)
    if verdict.decision == "allow":
        return False, 0, False, False
    return True, -verdict.max_grant_scope, verdict.decision == "deny", context.mode == "auto"


def _arguments(incoming: ClientRequest) -> Json:
    return incoming.params.get("arguments") or {}


async def look_ahead(incoming: ClientRequest) -> None:
    """For a store that is too slow for `request_for` to read."""
    meta = table(incoming.params, "_meta")
    if _may_be_tied(incoming) and (_call_id(meta) or incoming.session.has_hooks_without_ids):
        incoming.ties = await incoming.gateway.gate.store.run(_find_ties, incoming)


def named_in(meta: Json, principal: str | None) -> str | None:
    """The conversation that the client itself gives for a call."""
    if isinstance(name := meta.get(NAME_KEY), str) and name:
        return named_conversation_id(name, principal)
    if "callId" in meta and isinstance(session := meta.get("sessionId"), str):
        return conversation_id("codex", session, *([principal] if principal else []))
    return None


def _may_be_tied(incoming: ClientRequest) -> bool:
    """Hooks speak for this machine's user, not for a named caller or for the assistant's sub-agents."""
    return incoming.session.principal is None and incoming.session.subagent is None


def _call_id(meta: Json) -> str | None:
    for key in _CALL_ID_KEYS:
        if isinstance(id := meta.get(key), str) and id:
            return id
    return None


def _find_ties(incoming: ClientRequest, by_process: bool = False) -> list[Tie]:
    call_id = _call_id(table(incoming.params, "_meta"))
    # Only a client that started this gateway can be told by its process.
    by_process = (by_process or incoming.session.has_hooks_without_ids) and not incoming.gateway.shared
    ties = Ties(incoming.gateway.gate.store.state)
    if not ((call_id or by_process) and _may_be_tied(incoming) and ties.exist()):
        return []
    args = _arguments(incoming)
    if call_id:
        return ties.find([tie_key(args, call_id=call_id)])
    return ties.find([tie_key(args, process=process) for process in _ancestors()])


@cache
def _ancestors() -> list[int]:
    found = [parent_id()]
    with suppress(OSError, ValueError, IndexError):  # only Linux tells more than the parent
        while len(found) < _MOST_ANCESTORS and found[-1] > 1:
            found.append(int(Path(f"/proc/{found[-1]}/stat").read_bytes().rpartition(b")")[2].split()[1]))
    if (named := os.environ.get("OPENCODE_PID", "")).isdecimal():
        found.append(int(named))
    return found
