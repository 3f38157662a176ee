"""What a client tells a hook, and what the hook replies, in terms that are the same for every client."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from msgspec import Struct, field

from sayso.base.errors import SaysoError
from sayso.clients.launch import Launch
from sayso.policy.call import Mode

Stage = Literal[
    "start",  # a conversation begins, or goes on after a break
    "prompt",  # the agent is given something to do
    "call",  # a tool is about to run
    "dialog",  # the client is about to ask the person about that call
    "result",  # the tool has run
    "idle",  # the agent has stopped, so no dialog is open any more
    "other",
]
PROBE_SESSION = "sayso-doctor"  # its calls are judged, and then denied without a record
PROBE_REPLY = "sayso is live."


class BadPayload(SaysoError):
    """The client sent something that cannot be judged."""


class Invocation(Struct, frozen=True):
    """One run of `sayso hook`. The process that answers it may be another one."""

    client: str
    home: str
    payload: bytes
    timeout: float | None = None  # after how many seconds the client gives up; None is the client's default
    env: Mapping[str, str] = {}  # only the variables in `quick.CLIENT_VARIABLES`
    parent: int = 0  # the process that started the hook
    started: float = field(default_factory=time.time)
    cwd: str = ""  # the hook's own, for a payload that names no folder


class HookTool(Struct, frozen=True):
    client_name: str
    args: dict[str, Any]
    builtin: str | None = None  # sayso's name for it; `args` then have sayso's names too
    is_mcp: bool = False  # True where it only may be: the list of servers settles that
    # What the payload says of an MCP tool's server, if anything:
    server: str | None = None
    mcp_name: str | None = None
    in_settings: bool = True  # False if the server comes from somewhere else, such as a plugin
    launches: Mapping[str, Launch] | None = None  # how the client reaches its servers, by name


class HookEvent(Struct, kw_only=True):
    stage: Stage
    client: str
    session: str = ""
    cwd: str = ""
    folder: str | None = None  # where the client was started, if it says
    mode: Mode = "default"
    cleared: bool = False  # at a start: the person has wiped the conversation
    compacted: bool = False  # at a start: it is no real one, and the agent may be in any folder
    subagent: str | None = None  # its kind, for rules
    subagent_id: str | None = None
    prompt: str | None = None  # only words that a person wrote
    scheduled: str | None = None  # a prompt that this call will have the client submit later
    tool: HookTool | None = None
    call_id: str | None = None
    result: Any = None
    failed: bool = False
    # Whether the call, or the dialog, reaches past a limit of the client's own, such as its sandbox.
    # Then only the client may let it through.
    client_decides: bool = False


class Reply(NamedTuple):
    decision: Literal["allow", "deny", "ask"] | None  # None is no opinion
    reason: str = ""


NO_OPINION = Reply(None)
