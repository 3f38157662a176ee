"""One client: a stdio peer, a legacy HTTP session, or a single modern HTTP request."""

from __future__ import annotations

import asyncio
import itertools
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Protocol

from sayso.base import jsontext
from sayso.base.jsontext import Json
from sayso.base.text import cut
from sayso.base.wire import jsonrpc
from sayso.base.wire.jsonrpc import INTERNAL_ERROR, Message, RequestId, RpcError
from sayso.base.wire.revisions import LEGACY
from sayso.gate.conversations import Conversation
from sayso.gate.request import Caller
from sayso.gateway.upstream.connection import ClientInfo

Send = Callable[[Json], None]
_MOST_HELD = 256
_request_ids = itertools.count(1)


class OpenRequest(Protocol):
    """A client's request that has no answer yet, as those see it who may have to end it."""

    id: RequestId
    method: str
    holding: bool
    forwarded: bool
    send_back: Send
    on_silence: Callable[[], None] | None

    def complete(self, result: Json) -> None: ...

    def cancel(self, reason: str | None = None) -> None: ...


class Session:
    """`send_back` carries what belongs to no request. `place` tells unnamed callers apart."""

    def __init__(
        self, send_back: Send | None, *, id: str | None, place: str, principal: str | None = None
    ) -> None:
        self.send_back, self.id, self.principal, self._place = send_back, id, principal, place
        self.subagent: str | None = None
        self.has_hooks_without_ids = False  # its hooks, if it has any, can only name it by its process
        # Without a session, nothing tells one caller's conversations apart.
        self.conversation = Conversation() if id else None
        self.client = ClientInfo(LEGACY[0])  # as it said in `initialize`
        self.initialized = self.spoke_modern = self.closed = False
        self.open_requests: dict[RequestId, OpenRequest] = {}
        self.forms: set[str] = set()  # questions that went to a modern client, whose retry is still to come
        self.pause: Callable[[bool], None] = _ignore  # stops reading from the client
        self._asked: dict[RequestId, asyncio.Future[Any]] = {}
        self._held: list[Json] = []
        self._listening = False
        self._caller: tuple[object, Caller] | None = None

    def caller(self, client: ClientInfo) -> Caller:
        name = client.info.get("name")
        if self._caller is None or self._caller[0] != name:
            shown = cut(name, 60) if isinstance(name, str) and name else "client"
            # A named caller is the same in whichever program it runs.
            id = f"principal\0{self.principal}" if self.principal else f"{self._place}\0{shown}"
            self.has_hooks_without_ids = shown.startswith(("gemini-cli", "opencode"))
            self._caller = name, Caller(id, shown, self.principal, self.id)
        return self._caller[1]

    def waiting_for_person(self) -> AbstractContextManager[object]:
        return nullcontext()

    def check_still_welcome(self) -> None:
        """After a call has waited. Raises SaysoError if its caller may no longer call."""

    def send(self, message: Json) -> None:
        """Held back until the client has finished its handshake, and has a stream open."""
        if self._listening and self.send_back:
            self.send_back(message)
        elif len(self._held) < _MOST_HELD:
            self._held.append(message)

    def start_listening(self) -> None:
        self._listening = True
        while self._held and self.send_back:
            self.send_back(self._held.pop(0))

    async def request(self, method: str, params: Json | None, send_back: Send) -> Any:
        """Ask a legacy client. Cancelling withdraws the request. Raises RpcError."""
        if self.closed:
            raise RpcError(INTERNAL_ERROR, "the client has gone")
        id = next(_request_ids)
        answer = self._asked[id] = asyncio.get_running_loop().create_future()
        try:
            send_back(jsonrpc.request(id, method, params))
            return await answer
        finally:
            if self._asked.pop(id, None) and not self.closed:
                send_back(
                    jsonrpc.notification("notifications/cancelled", {"requestId": id, "reason": "withdrawn"})
                )

    def answered(self, response: Message) -> None:
        if response.id is None or not (answer := self._asked.pop(response.id, None)) or answer.done():
            return
        try:
            if response.error is not None:
                raise RpcError.from_peer(response.error)
            if jsontext.has_more_values(response.result, jsonrpc.MAX_VALUES):
                raise RpcError(INTERNAL_ERROR, "the client's answer has too many values")
            answer.set_result(jsontext.loads(response.result))
        except (RpcError, ValueError, RecursionError) as error:
            answer.set_exception(
                error if isinstance(error, RpcError) else RpcError(INTERNAL_ERROR, "bad answer")
            )

    def hang_up(self) -> None:
        """The client will say no more."""
        self.closed = True
        for id in list(self._asked):
            self.answered(Message(id=id, error={"code": INTERNAL_ERROR, "message": "the client has gone"}))


def _ignore(_: bool) -> None:
    pass
