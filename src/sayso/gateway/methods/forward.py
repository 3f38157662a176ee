"""A client's request on its way to a server and back, bridging the eras where the two differ."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping

from msgspec import Raw

from sayso.base.jsontext import Json, loads
from sayso.base.wire import results
from sayso.base.wire.jsonrpc import INTERNAL_ERROR, INVALID_PARAMS, Message, RpcError
from sayso.base.wire.revisions import table
from sayso.gateway.downstream.request import ClientRequest
from sayso.gateway.marks import marked_requests, with_marks
from sayso.gateway.methods import server_requests
from sayso.gateway.upstream.connection import Connection, ServerError
from sayso.gateway.upstream.supervisor import Supervisor
from sayso.inbox.elicitation import marked

_MOST_ROUNDS = 100
_STALL_SECONDS = 5.0
_RESOURCE_NOT_FOUND = -32002  # legacy only, as is the next
_URL_ELICITATION_REQUIRED = -32042


class UpstreamRequest:
    _rounds = 0
    _resent = False

    def __init__(
        self, incoming: ClientRequest, upstream: Supervisor, connection: Connection, params: Json
    ) -> None:
        self.incoming, self.upstream, self.connection = incoming, upstream, connection
        self.params, self._id = params, 0
        self._token: object = None

    def send(self) -> None:
        self.incoming.on_cancel = self._cancel
        if self.connection.is_congested or (self.upstream.deferred and self.incoming.can_ask):
            self.incoming.run(self._send_later())
        else:
            self._start()

    # For a tool call to refine.

    def headers(self) -> Mapping[str, str] | None:
        return None

    def ended(self, status: str, result: Json | Raw | None) -> asyncio.Future[bool] | None:
        """Told once, before the client hears anything. A result is held back for a future that this gives."""
        return None

    async def reconnect(self) -> bool:
        """Get ready to send again. False means that the client has been answered instead."""
        self.connection = await self.upstream.ready(self.incoming.client)
        return True

    async def hand_back(self, result: Json) -> Json:
        """A server's `input_required`, as a modern client is to get it."""
        return result

    # What the connection tells us.

    def resolve(self, response: Message) -> None:
        if self._token is not None:
            self._forget()
        incoming = self.incoming
        if response.error is not None:
            self._fail(self._translated(RpcError.from_peer(response.error)))
            return
        try:
            result: Json | Raw = response.result
            head = results.head_of(response.result)
            if head.result_type == "input_required" and (self.connection.modern or incoming.client.modern):
                incoming.run(self._gather_input(loads(response.result)))
                return
            if head.task or head.task_id:
                result = self._about_task(head, response.result)
            elif incoming.client.modern:
                result = results.as_modern(response.result, head, incoming.method)
            elif self.connection.modern:
                result = results.as_legacy(response.result, head)
        except (ValueError, RecursionError):
            self.fail("its answer is nested too deeply, or is not JSON", False)
            return
        if noted := self._end("error" if head.is_error is True else "ok", response.result):
            noted.add_done_callback(lambda _: None if incoming.over else incoming.reply(result))
        else:
            incoming.reply(result)

    def fail(self, reason: str, unsent: bool) -> None:
        self._forget()
        if self.incoming.over:
            return
        if unsent and not self._resent:
            self._resent = True
            self.incoming.run(self._again())
            return
        maybe = (
            ""
            if unsent or self.incoming.method != "tools/call"
            else ". The call may have run, so it is not repeated."
        )
        self._fail(ServerError(self.connection.name, reason + maybe))

    def _start(self) -> None:
        incoming, connection = self.incoming, self.connection
        id = self._id = connection.new_id()
        params = self.params
        if connection.modern or "_meta" in params:
            params = connection.in_its_era(params, incoming.client)
        if "_meta" in params and (token := incoming.progress_token) is not None:
            # Where callers share a server, one's token must not draw another's progress.
            if incoming.gateway.shared or token in self.upstream.progress:
                token = f"sayso-{id}"
                params = {**params, "_meta": {**params["_meta"], "progressToken": token}}
            self._token = token
            self.upstream.progress[token] = incoming
        incoming.forwarded = True
        connection.start(id, incoming.method, params, self, self.headers() if connection.modern else None)

    def _forget(self) -> None:
        if self._token is not None:
            self.upstream.progress.pop(self._token, None)
            self._token = None

    def _end(self, status: str, result: Json | Raw | None) -> asyncio.Future[bool] | None:
        self.incoming.on_cancel = None  # a parked request lives on, but there is nothing left to cancel
        return self.ended(status, result)

    def _about_task(self, head: results.Head, raw: Raw) -> Json | Raw:
        """Remember a task that a result names, and mark any question in it with its server."""
        incoming = self.incoming
        id = head.task.get("taskId") if isinstance(head.task, dict) else head.task_id
        incoming.gateway.tasks_seen.note(incoming.session.principal, id, self.upstream)
        if not incoming.client.modern:
            return raw
        result = loads(raw)
        if "inputRequests" not in result:
            return results.as_modern(raw, head, incoming.method)
        return with_marks(self.connection.name, result)

    def _fail(self, error: RpcError) -> None:
        self._end("failed", error.body)
        self.incoming.fail(error)

    def _cancel(self, reason: str | None) -> None:
        self._forget()
        self.connection.cancel(self._id, reason)
        self._end("cancelled", None)

    async def _send_later(self) -> None:
        connection = self.connection
        await server_requests.ask_deferred(self.upstream, connection, self.incoming)
        if not (connection.drained.is_set() or connection.stalled):
            # The client waits with us, but only once: other servers may be well.
            self.incoming.session.pause(True)
            try:
                await asyncio.wait_for(connection.drained.wait(), _STALL_SECONDS)
            except TimeoutError:
                connection.stalled = True
            finally:
                self.incoming.session.pause(False)
        if connection.stalled:
            self._fail(ServerError(connection.name, "it is not reading its input, so this was not sent"))
        else:
            await self._again()  # the policy may have changed meanwhile

    async def _again(self) -> None:
        try:
            await asyncio.sleep(0)  # a link says that it has closed just after it fails a request
            if await self.reconnect():
                self._start()
        except RpcError as error:
            self._fail(error)

    async def _gather_input(self, result: Json) -> None:
        incoming, server = self.incoming, self.connection.name
        requests = marked_requests(server, table(result, "inputRequests"))
        try:
            if incoming.client.modern:
                incoming.reply(
                    await self.hand_back({**result, "inputRequests": requests} if requests else result)
                )
                return
            self._rounds += 1
            if self._rounds > _MOST_ROUNDS:
                raise ServerError(server, f"it still wants input after {_MOST_ROUNDS} rounds")
            retry = (
                {"inputResponses": await server_requests.ask_legacy(incoming, requests)} if requests else {}
            )
        except RpcError as error:
            self._fail(error)
            return
        if not requests:
            await asyncio.sleep(min(0.05 * self._rounds, 1))
        self.params = (
            without_round(self.params)
            | retry
            | {key: result[key] for key in result.keys() & {"requestState"}}
        )
        await self._again()

    def _translated(self, error: RpcError) -> RpcError:
        if error.code == _URL_ELICITATION_REQUIRED:
            asked = table(error.body, "data").get("elicitations")
            if isinstance(asked, list):
                asked[:] = [marked(self.connection.name, one) for one in asked if isinstance(one, dict)]
        if self.incoming.client.modern and error.code in (_RESOURCE_NOT_FOUND, _URL_ELICITATION_REQUIRED):
            code = INVALID_PARAMS if error.code == _RESOURCE_NOT_FOUND else INTERNAL_ERROR
            return RpcError.from_peer({**error.body, "code": code})
        return error


def without_round(params: Json) -> Json:
    return {key: value for key, value in params.items() if key not in ("requestState", "inputResponses")}
