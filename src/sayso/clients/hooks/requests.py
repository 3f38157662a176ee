"""From a hook's event to a request for the gate."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import lru_cache

from msgspec import structs

from sayso.clients.hooks import CLIENTS
from sayso.clients.hooks.adapters import adapter_for
from sayso.clients.hooks.event import HookEvent
from sayso.clients.hooks.servers import Origin
from sayso.gate.conversations import Conversation
from sayso.gate.definitions import ToolList, digest_of
from sayso.gate.request import Caller, Request, ToolContext
from sayso.policy.call import Context, Mode, ToolCall
from sayso.policy.touches.inspection import touches_of
from sayso.state.config.servers import ServerConfig
from sayso.state.config.snapshot import Snapshot

_BUILT_IN = "built-in"  # one identity in every client, so that they share their grants
_NAMES = ("shell", "read", "search", "write", "edit", "fetch", "web_search")


def builtin_request(event: HookEvent, snapshot: Snapshot, conversation: Conversation | None) -> Request:
    tool = event.tool
    assert tool
    # A tool that merely has one of sayso's names, such as a plugin's `search`, is not that tool.
    name = tool.builtin or (
        f"{event.client}:{tool.client_name}" if tool.client_name in _NAMES else tool.client_name
    )
    call = ToolCall.builtin(
        name, tool.args, cwd=event.cwd, client_tool=tool.client_name, subagent=event.subagent
    )
    context = _context(event, snapshot, builtin=True)
    listing = _listing(None, _BUILT_IN, name, {})
    return Request(
        call,
        _caller(event),
        ToolContext(snapshot.engine, context, listing, name, tool.client_name),
        conversation,
    )


def mcp_requests(
    event: HookEvent,
    snapshot: Snapshot,
    conversation: Conversation | None,
    origin: Origin,
    spellings: Sequence[str],
) -> list[Request]:
    """One for each name that the server may have for the tool, the likeliest first."""
    assert event.tool
    command, *args = [str(word) for word in origin.launch.command] or [""]
    server = ServerConfig(
        name=origin.server, command=command or None, args=tuple(args), url=origin.launch.url
    )
    folder = snapshot.options.folder
    is_listed = bool(server.command or server.url)
    known = server.recognized(folder) if is_listed else None
    # Not a gateway's identity for this server: a gateway's grants rest on definitions that no hook sees.
    identity = digest_of(["hook", server.identity(folder) if is_listed else event.client])
    # The server's own claims are not seen here, so only sayso's file on it is believed.
    context = structs.replace(
        _context(event, snapshot, builtin=False), known_server=known, trust_annotations=bool(known)
    )
    overrides = snapshot.with_settings(server).annotations
    names = [name for name in spellings if known and known.describe(name, event.tool.args)][:1] or spellings
    folders = server.local_folders(folder)
    tools = (
        ToolContext(
            snapshot.engine, context, _listing(origin.server, identity, name, overrides, folders), name
        )
        for name in names
    )
    return [tool.request(event.tool.args, _caller(event), event.subagent, conversation) for tool in tools]


def only_reads(request: Request) -> bool:
    return request.call.is_builtin and touches_of(request.call, request.tool.context).only_reads


def as_interactive(request: Request) -> Request:
    tool = request.tool
    context = structs.replace(tool.context, interactive=True)
    return structs.replace(
        request, tool=ToolContext(tool.rules, context, tool.listing, tool.name, tool.shown_as)
    )


def _mode(event: HookEvent, snapshot: Snapshot, *, builtin: bool) -> Mode:
    if event.mode == "plan":  # the client enforces that itself, and lets the agent write its plan
        return "plan" if snapshot.mode == "plan" else "default"
    is_overruled = snapshot.mode_is_set and not (builtin and snapshot.mode == "yolo")
    return snapshot.mode if is_overruled else event.mode


def _context(event: HookEvent, snapshot: Snapshot, *, builtin: bool) -> Context:
    context = snapshot.context()
    mode = _mode(event, snapshot, builtin=builtin)
    return structs.replace(
        context, mode=mode, protected=(*context.protected, *_hook_files(os.path.expanduser("~")))
    )


def _caller(event: HookEvent) -> Caller:
    return Caller(f"hook:{event.client}:{event.session}", event.client)


def _listing(
    server: str | None,
    identity: str,
    name: str,
    overrides: dict[str, dict[str, object]],
    folders: tuple[str, ...] = (),
) -> ToolList:
    listing = ToolList(server, identity, {name: {"name": name}}, overrides, folders=folders)
    listing.loosened = set()  # it has no hints that could loosen
    return listing


@lru_cache(1)
def _hook_files(user: str) -> tuple[str, ...]:
    return tuple(str(path) for client in CLIENTS for path in adapter_for(client).own_files())
