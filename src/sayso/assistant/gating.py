"""The one way to a tool from this server, for its client and for its sub-agents alike."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, Protocol

from sayso.base import log
from sayso.base.errors import SaysoError
from sayso.base.jsontext import Json
from sayso.base.wire.results import tool_error
from sayso.gate.gate import Gate, refusal
from sayso.gate.request import ApprovalOptions, Caller, Request, ToolContext
from sayso.inbox import desktop
from sayso.state.config.live import LiveConfig

SERVER = "assistant"  # its name in rules and in the log
IMPLEMENTATION = "sayso-assistant"  # its name in serverInfo


class CallOrigin(NamedTuple):
    """Where a call came from."""

    caller: Caller
    report: Callable[[str], None]  # tells the client how its call is getting on
    revoked: Callable[[], bool] = lambda: False  # a call can outlast the token that began it
    subagent: str | None = None
    clocks: tuple[asyncio.Timeout, ...] = ()  # one for each sub-agent between the client and this call


class CallableTool(Protocol):
    """One tool, of this server or of another."""

    server: str
    tool: str
    alias: str  # its name for a model
    definition: Json

    async def terms(self, origin: CallOrigin, *, anew: bool = False) -> ToolContext:
        """Under the present policy. `anew` lists the tools again first. Raises SaysoError."""

    def check(self, args: Json) -> Json:
        """The arguments to judge and to run. Raises SaysoError."""

    async def run(self, case: Request, origin: CallOrigin) -> Json:
        """A tools/call result. Raises SaysoError."""


class Outcome(NamedTuple):
    outcome: str  # as in the log
    result: Json


class Handle:
    """The gate as one caller has it: it can neither answer a question nor call as anyone else."""

    def __init__(self, gate: Gate, config: LiveConfig, origin: CallOrigin) -> None:
        self._gate, self._config, self._origin = gate, config, origin

    async def may_call(self, target: CallableTool) -> bool:
        """False for a tool that is denied whatever its arguments."""
        try:
            case = await self._case(target, {})
        except SaysoError:
            return False
        return not case.terms.engine.hides(case.call, case.terms.context)

    async def call(self, target: CallableTool, args: Json) -> Outcome:
        try:
            case = await self._case(target, args)
        except SaysoError as problem:
            return Outcome("denied", tool_error(str(problem)))
        try:
            args = target.check(args)
        except SaysoError as problem:
            # Nobody is asked about a call that could not run.
            await self._gate.refuse(case, str(problem))
            return Outcome("denied", tool_error(str(problem)))
        snapshot = self._config.current()
        asking = ApprovalOptions(
            refresh=lambda: self._case(target, args, anew=True),
            wait=snapshot.wait,
            progress=self._origin.report,
            unseen=desktop.announce if snapshot.inbox.notify else None,
            max_questions=snapshot.limits.max_open_questions,
        )
        with _stopped(self._origin.clocks):
            case = case.terms.case(args, case.caller, self._origin.subagent)
            passage = await self._gate.confirm(case, asking)
        if passage.outcome != "allowed":
            return Outcome(passage.outcome, tool_error(refusal(passage)))
        status = "cancelled"
        try:
            result = await target.run(passage.case, self._origin)
            status = "error" if result.get("isError") else "ok"
        except SaysoError as problem:
            status, result = "error", tool_error(str(problem))
        except Exception as error:
            log.bug(target.tool, error)
            status, result = "failed", tool_error(f"{target.tool} failed ({type(error).__name__}).")
        finally:
            self._gate.finish(passage, status)
        return Outcome("allowed", result)

    async def _case(self, target: CallableTool, args: Json, *, anew: bool = False) -> Request:
        if self._origin.revoked():
            raise SaysoError("the caller's token has been revoked")
        terms = await target.terms(self._origin, anew=anew)
        return terms.case(args, self._origin.caller, self._origin.subagent)


@contextmanager
def _stopped(clocks: tuple[asyncio.Timeout, ...]) -> Iterator[None]:
    """The time that a person takes is not a sub-agent's."""
    now = asyncio.get_running_loop().time
    left = [(clock, (clock.when() or 0) - now()) for clock in clocks]
    for clock in clocks:
        clock.reschedule(None)
    try:
        yield
    finally:
        for clock, seconds in left:
            clock.reschedule(now() + seconds)
