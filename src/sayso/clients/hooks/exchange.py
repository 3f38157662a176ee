"""One payload and its answer. Whatever goes wrong before a call ends in a denial that says what to do."""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Awaitable, Callable
from typing import Any

from sayso.base import log
from sayso.base.errors import SaysoError
from sayso.base.jsontext import loads
from sayso.clients.hooks.adapters import adapter_for
from sayso.clients.hooks.event import NO_OPINION, BadPayload, HookEvent, Invocation, Reply, Stage

_MARGIN_SECONDS = 10.0
_EVENT_NAME = re.compile(rb'"(?:hook_event_name|event)"\s*:\s*"([\w.]*)"')
_ADVICE = "Tell the user to run `sayso doctor`, and do not try another way until that is mended."


class Exchange:
    def __init__(self, invocation: Invocation) -> None:
        self.invocation, self.adapter = invocation, adapter_for(invocation.client)
        timeout = invocation.timeout or self.adapter.default_timeout
        margin = min(_MARGIN_SECONDS, timeout / 4)
        # At its time-out a client runs the call. So the hook answers earlier, and stops waiting before that.
        self.deadline = invocation.started + timeout - margin
        self.wait_until = self.deadline - margin
        self._stage: Stage = "call"  # a payload that is not understood may be about one
        self._event: HookEvent | Exception
        try:
            payload = self._parse()
            self._stage = self.adapter.stage(payload)
            self._event = self.adapter.read(payload, invocation)
        except Exception as error:
            self._event = error

    def _parse(self) -> dict[str, Any]:
        data = self.invocation.payload
        try:
            payload = loads(data.removeprefix(codecs.BOM_UTF8))
        except (ValueError, RecursionError):
            # Denying a prompt or a result would block the one and hide the other. A call's arguments can
            # name an event too, so all the names must agree.
            stages = {self.adapter.stages.get(name.decode(), "call") for name in _EVENT_NAME.findall(data)}
            self._stage = stages.pop() if len(stages) == 1 else "call"
            raise BadPayload("it is not JSON") from None
        if not isinstance(payload, dict):
            raise BadPayload("it is not a JSON object")
        return payload

    async def answer(self, handle: Callable[[Exchange, HookEvent], Awaitable[Reply]]) -> bytes:
        try:
            if isinstance(self._event, Exception):
                raise self._event
            return self._encode(NO_OPINION if self._stage == "other" else await handle(self, self._event))
        except BadPayload as problem:
            title = self.adapter.client.title
            why = f"The hook's payload is not what {title} sends: {problem}."
            return self._refuse(
                why, "Check the call's arguments. If they are right, tell the user to run `sayso doctor`."
            )
        except SaysoError as problem:
            return self._refuse(f"The cause: {str(problem).rstrip('.')}.")
        except Exception as error:
            log.bug("answering a hook", error)
            return self._refuse(f"sayso failed while judging it ({type(error).__name__}).")

    def too_late(self) -> bytes:
        """What to say at the deadline."""
        return self._refuse("sayso came to no decision before the client's time-out.")

    def _refuse(self, why: str, advice: str = _ADVICE) -> bytes:
        """Only a call is refused. A dialog is left to the person, and nothing else needs an answer."""
        denial = Reply("deny", f"sayso denied this call, and it has not run. {why} {advice}")
        return self._encode(denial if self._stage == "call" else NO_OPINION)

    def _encode(self, reply: Reply) -> bytes:
        # No opinion is `{}` and not silence, which Cursor can take for a failure.
        return json.dumps(self.adapter.write(self._stage, reply)).encode() + b"\n"
