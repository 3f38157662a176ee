"""Serving one client on stdin and stdout."""

from __future__ import annotations

import asyncio
import os
import time

from sayso.base.wire import jsonrpc
from sayso.base.wire.jsonrpc import BadMessage, Message, RequestId, RpcError
from sayso.gateway import dispatch
from sayso.gateway.downstream.session import Session
from sayso.gateway.gateway import Gateway
from sayso.net.stdio.pipes import LineReader, LineWriter
from sayso.net.stdio.transport import read_line

_LINGER_SECONDS = 60.0  # for a server to answer once stdin has ended; as long as most clients would wait


class StdioServer:
    def __init__(self, gateway: Gateway, stop: asyncio.Event) -> None:
        self._gateway, self._stop = gateway, stop
        self._ended = asyncio.Event()
        self._pauses = 0
        self._flooded = False
        # From here on, a stray print goes to stderr.
        protocol_out = os.dup(1)
        os.dup2(2, 1)
        self._writer = LineWriter(protocol_out, self._on_pressure, stop.set)
        self._send = self._writer.write
        session_id = gateway.gate.store.liveness.new_session()
        self._session = Session(self._send, id=session_id, place=str(gateway.snapshot().options.folder))
        self._session.pause = self._pause
        self._reader = LineReader(os.dup(0), gateway.limits.max_message_bytes, self._on_line, self._ended.set)

    async def serve(self) -> None:
        """Returns when the client has closed stdin, or on a signal."""
        waits = [asyncio.create_task(event.wait()) for event in (self._ended, self._stop)]
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        for task in waits:
            task.cancel()
        self._session.hang_up()
        await self._answer_the_rest()
        self._reader.close()
        self._gateway.end_session(self._session)
        self._writer.close()

    async def _answer_the_rest(self) -> None:
        """A script may close stdin and still read the answers. Nobody is left to wait for a person."""
        requests, deadline = self._session.open_requests, time.monotonic() + _LINGER_SECONDS
        while not self._stop.is_set() and self._writer.has_reader():
            for id, request in list(requests.items()):
                if request.method == "subscriptions/listen":
                    request.cancel()
                elif request.holding and not request.forwarded:
                    self._give_up(id, "stdin ended while this waited for a person, so it did not run")
            if not (requests or self._writer.backlog):
                return
            if any(server.starting for pool in self._gateway.servers.values() for server in pool.all()):
                deadline = time.monotonic() + _LINGER_SECONDS  # a start has a time-out of its own
            elif time.monotonic() > deadline:
                late = f"no answer within {_LINGER_SECONDS:g} s after stdin ended; keep it open for longer"
                for id in list(requests):
                    self._give_up(id, late)
                return
            await asyncio.sleep(0.01)

    def _give_up(self, id: RequestId, reason: str) -> None:
        self._session.open_requests[id].cancel()
        self._send(jsonrpc.failure(id, RpcError(jsonrpc.INTERNAL_ERROR, f"sayso: {reason}")))

    def _on_line(self, line: bytes) -> None:
        try:
            message = read_line(line, self._gateway.limits)
        except BadMessage as bad:
            if bad.is_response:
                self._session.answered(Message(id=bad.id, error=bad.body))
            else:
                self._send(jsonrpc.failure(bad.id, bad))
        else:
            dispatch.on_message(self._gateway, self._session, message, self._send)
        # Servers are paused long before this. What still piles up are sayso's own answers.
        if self._writer.backlog > self._gateway.limits.max_message_bytes + (1 << 20) and not self._flooded:
            self._flooded = True
            self._pause(True)

    def _on_pressure(self, full: bool) -> None:
        self._gateway.pause(full)
        if self._flooded and not full:
            self._flooded = False
            self._pause(False)

    def _pause(self, paused: bool) -> None:
        self._pauses += 1 if paused else -1
        self._reader.pause(self._pauses > 0)
