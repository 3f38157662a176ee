"""Where a call comes from, and the tools that it can reach. Each of them is behind the gate."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple, Protocol

from sayso.base.errors import SaysoError
from sayso.base.jsontext import Json
from sayso.gate.conversations import Conversation
from sayso.gate.record import Outcome
from sayso.gate.request import Caller

SERVER = "assistant"  # its name in rules and in the log
IMPLEMENTATION = "sayso-assistant"  # its name in serverInfo


class CallOrigin(NamedTuple):
    """Where a call came from."""

    caller: Caller
    report: Callable[[str], None]  # tells the client how its call is getting on
    revoked: Callable[[], bool] = lambda: False  # a call can outlast the token that began it
    subagent: str | None = None
    clocks: tuple[asyncio.Timeout, ...] = ()  # one for each sub-agent between the client and this call
    conversation: Conversation | None = None

    def check_not_revoked(self) -> None:
        if self.revoked():
            raise SaysoError("the caller's token has been revoked")

    @contextmanager
    def clocks_stopped(self) -> Iterator[None]:
        """The time that a person takes is not a sub-agent's."""
        now = asyncio.get_running_loop().time
        left = [(clock, (clock.when() or 0) - now()) for clock in self.clocks if not clock.expired()]
        for clock, _ in left:
            clock.reschedule(None)
        try:
            yield
        finally:
            for clock, seconds in left:
                with suppress(RuntimeError):  # its sub-agent has ended meanwhile
                    clock.reschedule(now() + seconds)


class CallableTool(Protocol):
    """One tool, of this server or of another."""

    server: str
    tool: str
    alias: str  # its name for a model
    definition: Json

    def is_offered_to(self, origin: CallOrigin) -> bool:
        """False for a tool that is denied whatever its arguments."""

    async def call(self, args: Json, origin: CallOrigin) -> tuple[Outcome, Json]:
        """What the gate said, and a tools/call result."""
