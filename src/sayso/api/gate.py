"""The public gate: a face on the one that the gateway uses."""

from __future__ import annotations

import inspect
import math
import os
from collections.abc import Awaitable, Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar, overload

from msgspec import structs

from sayso.api.host import Host
from sayso.api.own_check import with_own_check
from sayso.api.registry import Setting, ToolRegistry
from sayso.base import log
from sayso.gate import watching
from sayso.gate.bus import MessageBus
from sayso.gate.conversations import Conversation, named_conversation_id
from sayso.gate.loops import block_on
from sayso.gate.options import QUESTION_SECONDS
from sayso.gate.record import CallRecord
from sayso.policy.call import Context, Mode, ToolCall
from sayso.policy.engine import PolicyEngine
from sayso.state.config.home import find_home
from sayso.state.config.live import LiveConfig
from sayso.state.config.sources import Options
from sayso.state.config.storage import open_store
from sayso.state.store import Store

T = TypeVar("T")
Definition = TypeVar("Definition", bound=Mapping[str, Any])


class GateAccess(NamedTuple):
    """A way to a gate, and as whom it calls."""

    host: Host
    subagent: str | None = None  # with the principal, it overwrites what a call says
    principal: str | None = None
    own_conversation: Conversation | None = None
    shared_conversation: str | None = None  # by its id, since a forked child has a store of its own

    @property
    def conversation(self) -> Conversation | None:
        id = self.shared_conversation
        return self.host.gate.conversations.get(id) if id else self.own_conversation

    def checked(self, call: ToolCall) -> ToolCall:
        if not isinstance(call, ToolCall):
            raise TypeError(f"expected a ToolCall, not {type(call).__name__}")
        check_name("tool", call.tool)
        for field in ("server", "subagent", "principal", "display_name"):
            if (name := getattr(call, field)) is not None:
                check_name(field, name)
        return (
            structs.replace(call, subagent=self.subagent, principal=self.principal) if self.subagent else call
        )

    def prepared(self, call: ToolCall) -> tuple[ToolCall, ToolRegistry, Conversation | None]:
        return self.checked(call), self.host.registry(call.server), self.conversation


class BaseGate:
    """The four ways to put a call to a gate. Each raises CallRefused unless the call may run."""

    _access: GateAccess

    async def authorize(self, call: ToolCall) -> ToolCall:
        """Decide a call, asking if need be. Returns the copy that was judged: run that one, once."""
        with self._access.host.in_use():
            return _unwatched(await self._access.host.admit(*self._access.prepared(call)))

    def authorize_blocking(self, call: ToolCall) -> ToolCall:
        """`authorize`, for plain code in any thread."""
        with self._access.host.in_use():
            return _unwatched(self._access.host.admit_blocking(*self._access.prepared(call)))

    @overload
    async def run(self, call: ToolCall, tool: Callable[..., Awaitable[T]]) -> T: ...
    @overload
    async def run(self, call: ToolCall, tool: Callable[..., T]) -> T: ...
    async def run(self, call: ToolCall, tool: Callable[..., Any]) -> Any:
        """Decide a call, then return `tool(**args)` for the judged arguments, awaited if need be."""
        _check_tool(tool)
        with self._access.host.in_use():
            record = await self._access.host.admit(*self._access.prepared(call))
            with self._access.host.gate.running(record) as report:
                result = tool(**record.request.call.args)
                return _reported(await result if inspect.isawaitable(result) else result, report)

    @overload
    def run_blocking(self, call: ToolCall, tool: Callable[..., Awaitable[T]]) -> T: ...
    @overload
    def run_blocking(self, call: ToolCall, tool: Callable[..., T]) -> T: ...
    def run_blocking(self, call: ToolCall, tool: Callable[..., Any]) -> Any:
        """`run`, for plain code in any thread. A plain tool runs in the caller's thread."""
        _check_tool(tool)
        with self._access.host.in_use():
            record = self._access.host.admit_blocking(*self._access.prepared(call))
            with self._access.host.gate.running(record) as report:
                result = tool(**record.request.call.args)
                return _reported(
                    block_on(_awaited(result)) if inspect.isawaitable(result) else result, report
                )


class Gate(BaseGate):
    """Decides tool calls, asks the bus's approvers when it must, and remembers their answers.

    Grants stay in memory, and nothing is written. A question waits `timeout` seconds at most.
    """

    def __init__(
        self,
        engine: PolicyEngine,
        *,
        context: Context | None = None,
        bus: MessageBus | None = None,
        timeout: float = QUESTION_SECONDS,
    ) -> None:
        if not isinstance(engine, PolicyEngine):
            raise TypeError(f"expected a PolicyEngine, not {type(engine).__name__}")
        setting = Setting(with_own_check(engine), context or Context(), _seconds(timeout))
        self._access = GateAccess(Host(Store.in_memory, bus or MessageBus(), lambda _: setting, inbox=False))

    @classmethod
    def from_home(
        cls,
        home: str | os.PathLike[str] | None = None,
        *,
        bus: MessageBus | None = None,
        timeout: float | None = None,
        mode: Mode | None = None,
        headless: bool | None = None,
    ) -> Self:
        """A gate with the user's live policy, trust, grants, inbox and audit log, as `sayso run` has.

        What is left as None comes from the user's settings. Raises SaysoError if a file is broken.
        """
        Context(mode=mode or "default")  # checks the spelling
        wait = None if timeout is None else _seconds(timeout)
        folder = Path(os.path.realpath(os.curdir))
        options = Options(home=find_home(home), folder=folder, mode=mode, headless=headless, wait=wait)
        config = LiveConfig(options, log.warn)

        def setting(server: str | None) -> Setting:
            now = config.current()
            said = now.servers[server].policy() if server in now.servers else {}
            overrides = said.pop("annotations", {})
            context = now.context(**said)
            return Setting(now.engine, context, now.wait, overrides, now.limits, now.inbox.notify, now.team)

        gate = cls.__new__(cls)
        host = Host(
            lambda _: open_store(config.current(), log.warn), bus or MessageBus(), setting, inbox=True
        )
        gate._access = GateAccess(host)
        return gate

    @property
    def bus(self) -> MessageBus:
        return self._access.host.gate.bus

    def declare(
        self, server: str, tools: Iterable[Definition], *, trust_annotations: bool = False
    ) -> list[Definition]:
        """Give a server's whole `tools/list`, and get back the tools that are not always denied.

        Its calls are then judged on these definitions, and a grant for the server covers them all.
        """
        check_name("server", server)
        tools, known = list(tools), self._access.host.registry(server)
        known.declare(tools)
        known.believed = trust_annotations
        return [tool for tool in tools if not self._access.host.hides(ToolCall(server, tool["name"]), known)]

    def for_subagent(self, name: str, *, principal: str | None = None) -> SubagentGate:
        """A handle that can only make calls, and only as this sub-agent."""
        return _for_subagent(self._access, name, principal)

    def conversation(self, name: str | None = None, *, principal: str | None = None) -> ConversationGate:
        """A handle whose calls vouch for each other's values, as the mode `auto` needs.

        One with a name is kept in the store, for every process that gives that name for that principal.
        """
        if principal is not None:
            check_name("principal", principal)
        if name is None:
            return ConversationGate(self._access, None)
        check_name("name", name)
        return ConversationGate(self._access, named_conversation_id(name, principal))

    def close(self) -> None:
        """Refuse waiting and later calls. Tools that are running finish, and are recorded."""
        self._access.host.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class SubagentGate(BaseGate):
    """From `Gate.for_subagent`. It has no bus, and overwrites each call's `subagent` and `principal`."""

    def __init__(self, access: GateAccess) -> None:
        self._access = access


class ConversationGate(BaseGate):
    """From `Gate.conversation`. It sees what the tools return that `run` and `run_blocking` call."""

    def __init__(self, access: GateAccess, shared_id: str | None) -> None:
        own = None if shared_id else Conversation()
        self._access = access._replace(own_conversation=own, shared_conversation=shared_id)

    @property
    def id(self) -> str:
        """The `conversation` of its records in the audit log."""
        return self._conversation().id

    def user_said(self, text: str) -> None:
        """Give it what a person wrote, and never a model's or a tool's text."""
        if not isinstance(text, str):
            raise TypeError(f"text must be a str, not {type(text).__name__}")
        with self._access.host.in_use():
            if self._access.host.uses_vouching():
                self._conversation().user_said(text)

    def for_subagent(self, name: str, *, principal: str | None = None) -> SubagentGate:
        """A sub-agent's handle in this conversation. It cannot say anything in the person's name."""
        return _for_subagent(self._access, name, principal)

    def _conversation(self) -> Conversation:
        conversation = self._access.conversation
        assert conversation
        return conversation


def _unwatched(record: CallRecord) -> ToolCall:
    """No result will be seen, but the conversation must know what the model gave the tool to keep."""
    request = record.request
    watching.note_result(request, "")
    return request.call


def _reported(result: T, report: Callable[[object], object]) -> T:
    report("" if result is None else result)  # to the gate, None means that no result came
    return result


def _for_subagent(access: GateAccess, name: str, principal: str | None) -> SubagentGate:
    check_name("name", name)
    if principal is not None:
        check_name("principal", principal)
    return SubagentGate(access._replace(subagent=name, principal=principal))


def access_of(gate: object) -> GateAccess:
    """For the SDK's wrappers, which make calls of their own kind."""
    if not isinstance(gate, BaseGate):
        raise TypeError(f"expected a Gate or a SubagentGate, not {type(gate).__name__}")
    return gate._access


def check_name(field: str, name: object) -> None:
    if type(name) is not str or not name:
        raise TypeError(f"{field} must be a str that is not empty, not {name!r}")


def _check_tool(tool: object) -> None:
    if not callable(tool):
        raise TypeError(f"expected a function to run, not {type(tool).__name__}")


def _seconds(timeout: float) -> float:
    if not 0 <= timeout < math.inf:
        raise ValueError(f"timeout must be a number of seconds, not {timeout!r}")
    return timeout


async def _awaited(result: Awaitable[T]) -> T:
    return await result
