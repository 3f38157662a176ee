"""One request of a client, from its arrival to its answer."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable, Coroutine, Mapping
from typing import Any

from msgspec import Raw

from sayso.base import log
from sayso.base.errors import SaysoError
from sayso.base.jsontext import Json
from sayso.base.wire import jsonrpc
from sayso.base.wire.jsonrpc import INTERNAL_ERROR, INVALID_PARAMS, RequestId, RpcError
from sayso.base.wire.revisions import table
from sayso.gate.definitions import digest_of
from sayso.gate.options import QUESTION_SECONDS
from sayso.gate.record import CallRecord
from sayso.gateway.downstream.session import Send, Session
from sayso.gateway.gateway import Gateway
from sayso.gateway.upstream.connection import ClientInfo
from sayso.state.ties import Tie

TAKES_INPUT = ("tools/call", "prompts/get", "resources/read")
PARKED = "sayso.p."
LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")


class ClientRequest:
    """A legacy server waits for its question to be answered, while a modern client expects the request to
    end and retries it. Between the two this is parked: alive, but with no request id to answer."""

    on_cancel: Callable[[str | None], None] | None = None
    on_silence: Callable[[], None] | None = None  # it was cancelled, so no answer will come
    holding = False  # it waits for a person
    forwarded = False
    over = False
    record: CallRecord | None = None  # of a tool call, once the gate has settled it
    ties: list[Tie] | None = None  # of a tool call: the notes of the hooks that saw it, once looked up
    _task: asyncio.Task[None] | None = None
    _ticks = 0  # progress that sayso itself has sent
    _answer: Json | None = None  # one that came while parked

    def __init__(
        self,
        gateway: Gateway,
        session: Session,
        id: RequestId,
        method: str,
        params: Json,
        client: ClientInfo,
        send_back: Send,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self.headers = headers  # of a modern HTTP request, to be checked against the tool
        self._inputs: dict[str, tuple[Json, asyncio.Future[Any]]] | None = None
        self._parking: tuple[str, asyncio.TimerHandle] | None = None
        self.gateway, self.session, self.client = gateway, session, client
        self.id, self.method, self.params = id, method, params
        self.send_back = send_back
        self.caller = session.caller(client)
        session.open_requests[id] = self
        gateway.in_flight += 1

    @property
    def progress_token(self) -> Any:
        token = table(self.params, "_meta").get("progressToken")
        return token if isinstance(token, str | int | float) else None

    @property
    def can_ask(self) -> bool:
        return not self.client.modern or self.method in TAKES_INPUT

    def binding(self) -> str:
        """Equal for a request and its retries, and for nothing else."""
        named = [self.params.get(key) for key in ("name", "uri")]
        return digest_of([self.caller.id, self.method, *named, self.params.get("arguments") or {}])

    def run(self, work: Coroutine[Any, Any, None]) -> None:
        """Carry on in a task. Whatever it raises is the answer."""
        self._task = asyncio.create_task(work)
        self._task.add_done_callback(self._reap)
        self.gateway.tasks.add(self._task)

    def reply(self, result: Json | Raw) -> None:
        self._end({"jsonrpc": "2.0", "id": self.id, "result": result})

    def complete(self, result: Json) -> None:
        """Reply with a result of sayso's own."""
        self.reply({"resultType": "complete", **result} if self.client.modern else result)

    def fail(self, error: BaseException) -> None:
        if not isinstance(error, RpcError):
            if not isinstance(error, SaysoError):
                log.bug(self.method, error)
            error = RpcError(
                INTERNAL_ERROR, f"sayso: {error if isinstance(error, SaysoError) else 'internal error'}"
            )
        self._end(jsonrpc.failure(self.id, error))

    def cancel(self, reason: str | None = None) -> None:
        if not self.over:
            on_cancel = self.on_cancel
            self._close()
            if self._task:
                self._task.cancel()
            if on_cancel:
                on_cancel(reason)
            if self.on_silence:
                self.on_silence()

    def send(self, message: Json) -> None:
        """Something that belongs to this request. Once that is over, a legacy session takes it."""
        if not (self.over or self._parking):
            self.send_back(message)
        elif not self.client.modern:
            self.session.send(message)

    def notify(self, method: str, params: Json | None) -> None:
        if method != "notifications/message" or wants_log(self.client, params):
            self.send(jsonrpc.notification(method, params))

    def keep_alive(self, text: str) -> None:
        self.holding = True
        if (token := self.progress_token) is not None:
            self._ticks += 1
            self.notify(
                "notifications/progress", {"progressToken": token, "progress": self._ticks, "message": text}
            )

    def progress(self, params: Json) -> None:
        """The server's progress, moved past sayso's own, since progress may only increase."""
        params = {**params, "progressToken": self.progress_token}
        for key in ("progress", "total") if self._ticks else ():
            if type(params.get(key)) in (int, float):
                params[key] += self._ticks + 1
        if params["progressToken"] is not None:
            self.notify("notifications/progress", params)

    async def ask(self, method: str, params: Json | None) -> Any:
        """Put a server's request to the client, in the way of the client's era. Raises RpcError."""
        if not self.client.modern:
            return await self.session.request(method, params, self.send)
        if self.over:
            raise RpcError(INTERNAL_ERROR, "the call that this belongs to has ended")
        inputs = self._inputs = self._inputs or {}
        key, answer = os.urandom(4).hex(), asyncio.get_running_loop().create_future()
        inputs[key] = {"method": method, **({} if params is None else {"params": params})}, answer
        self._park()
        try:
            return await answer
        finally:
            inputs.pop(key, None)

    def unpark(self, retry: ClientRequest) -> None:
        """Take over the client's retry."""
        assert self._parking
        state, timer = self._parking
        timer.cancel()
        del self.gateway.parked[state]
        retry._close()
        self._parking, self._ticks = None, 0
        self.session, self.id, self.params, self.send_back = (
            retry.session,
            retry.id,
            retry.params,
            retry.send_back,
        )
        self.session.open_requests[self.id] = self
        for key, response in table(retry.params, "inputResponses").items():
            if self._inputs and key in self._inputs and not (answer := self._inputs.pop(key)[1]).done():
                answer.set_result(response)
        if self._answer:
            self._end({**self._answer, "id": self.id})
        else:
            self._park()

    def _park(self) -> None:
        if self._parking or not self._inputs:
            return
        state = PARKED + os.urandom(24).hex()
        self._parking = (
            state,
            asyncio.get_running_loop().call_later(QUESTION_SECONDS, self.cancel, "timed out"),
        )
        self.gateway.parked[state] = self
        del self.session.open_requests[self.id]
        requests = {key: request for key, (request, _) in self._inputs.items()}
        result = {"resultType": "input_required", "inputRequests": requests, "requestState": state}
        self.send_back(jsonrpc.response(self.id, result))

    def _end(self, answer: Json) -> None:
        if self._parking:
            self._answer = answer
        elif not self.over:
            self._close()
            self.send_back(answer)

    def _close(self) -> None:
        self.over, self.on_cancel = True, None
        self.gateway.in_flight -= 1
        if self._parking:
            self._parking[1].cancel()
            del self.gateway.parked[self._parking[0]]
            self._parking = None
        else:
            del self.session.open_requests[self.id]
        if self._inputs:
            for _, answer in self._inputs.values():
                if not answer.done():
                    answer.set_exception(RpcError(INTERNAL_ERROR, "the call that this belongs to has ended"))

    def _reap(self, task: asyncio.Task[None]) -> None:
        self.gateway.tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self.fail(error)


def wants_log(client: ClientInfo, params: Json | None) -> bool:
    """A modern client gets no logs unless it names a level, and a legacy one gets all."""
    level = (params or {}).get("level")
    if client.log_level not in LEVELS:
        return not client.modern
    return level not in LEVELS or LEVELS.index(level) >= LEVELS.index(client.log_level)


def bad_state() -> RpcError:
    return RpcError(
        INVALID_PARAMS,
        "sayso: this requestState is spent, expired or for another call. Call again without it.",
    )
