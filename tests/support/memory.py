"""A client, a gateway and a mock server, joined in memory. See the `join` fixture.

The home is the user's real one, so `user.cli` sees and answers this gateway's questions. All that the
harness knows of sayso's inside is in `_serve` and `MemoryTransport`.
"""

import asyncio
import json
import queue
import threading
import time
from concurrent.futures import Future
from contextlib import suppress

from servers.mock import Server

from sayso.base import jsontext, log
from sayso.base.wire import jsonrpc
from sayso.cli.options import server_from
from sayso.gate.bus import MessageBus
from sayso.gate.gate import Gate
from sayso.gateway import dispatch
from sayso.gateway.downstream.session import Session
from sayso.gateway.gateway import Gateway
from sayso.gateway.methods import server_messages
from sayso.net.stdio.transport import read_line
from sayso.state.config.live import LiveConfig
from sayso.state.config.sources import Options
from sayso.state.config.storage import open_store
from support.wire import PATIENCE, Wire


def _line(message):
    return jsontext.dumps(message)


class MemoryTransport:
    """Stands in for the stdio transport. The mock server runs in a thread."""

    def __init__(self, config, events, limits, *_):
        self._events, self._limits, self._lines = events, limits, queue.SimpleQueue()
        self._server = Server(config.args[-1], self._said, self._exit)

    async def open(self):
        self._loop = asyncio.get_running_loop()
        threading.Thread(target=self._server.serve, args=[iter(self._lines.get, None)], daemon=True).start()

    def send(self, message, headers=None):
        self._lines.put(_line(message))

    def abandon(self, id, reason=None):
        params = {"requestId": id, **({"reason": reason} if reason else {})}
        self.send(jsonrpc.notification("notifications/cancelled", params))

    def pause(self, paused):
        """Nothing fills up in memory."""

    async def close(self):
        self._server.ended = True
        self._lines.put(None)

    def _said(self, line):
        self._tell(self._events.received, read_line(line, self._limits), None)

    def _exit(self, status):
        self._tell(self._events.closed, f"it exited with status {status}")
        threading.Event().wait()  # this thread of the server says no more

    def _tell(self, event, *args):
        with suppress(RuntimeError):  # the gateway's loop has closed
            self._loop.call_soon_threadsafe(lambda: self._server.ended or event(*args))


class MemoryWire(Wire):
    """The client. Its gateway runs on an event loop in another thread."""

    def __init__(self, options, server, era, capabilities, name):
        super().__init__(era, capabilities, name)
        self._started, self._ended = Future(), Future()
        threading.Thread(target=self._run, args=(options, server), daemon=True).start()
        self._started.result(PATIENCE)

    def write(self, message):
        self._loop.call_soon_threadsafe(self._incoming.put_nowait, json.dumps(message).encode())

    def close(self):
        if not self._ended.done():
            self._loop.call_soon_threadsafe(self._incoming.put_nowait, None)
        self._ended.result(PATIENCE)

    def settle(self):
        """Let the gateway run the timers that are due, and what follows from them at once."""
        with suppress(RuntimeError):
            for _ in range(10):
                self._loop.call_soon_threadsafe((turned := threading.Event()).set)
                assert turned.wait(PATIENCE)

    def _run(self, options, server):
        try:
            self._ended.set_result(asyncio.run(self._serve(options, server)))
        except BaseException as error:
            (self._ended if self._started.done() else self._started).set_exception(error)

    async def _serve(self, options, server):
        def send(message):
            self.heard(json.loads(_line(message)))

        self._loop, self._incoming = asyncio.get_running_loop(), asyncio.Queue()
        self._loop.set_exception_handler(lambda _, context: log.error(f"a task failed with Error: {context}"))
        live = LiveConfig(options, log.warn)
        with open_store(live.current(), log.warn) as store:
            gateway = Gateway(
                live, Gate(store, MessageBus()), server, server_messages.on_message, shared=False
            )
            session = Session(send, id=store.liveness.new_session(), place=str(options.folder))
            try:
                gateway.start()
                self._started.set_result(None)
                while line := await self._incoming.get():
                    dispatch.on_message(gateway, session, read_line(line, gateway.limits), send)
                gateway.end_session(session)
            finally:
                await gateway.close()


class Joiner:
    def __init__(self, user, monkeypatch):
        self._user, self._monkeypatch, self._clients = user, monkeypatch, []
        monkeypatch.setattr("sayso.net.stdio.transport.StdioTransport", MemoryTransport)
        if url := user.env.get("SAYSO_DATABASE_URL"):
            monkeypatch.setenv("SAYSO_DATABASE_URL", url)

    def __call__(self, mock, *, era="legacy", capabilities=None, name="test-client", cwd=None, **options):
        """A client that has said hello. `options` are those of `sayso run`: mode, wait, headless.

        With None for `mock`, it serves the configured mocks, as `sayso serve` does.
        """
        server = mock and server_from(mock.argv, None, name=mock.name)
        options = Options(home=self._user.home, folder=(cwd or self._user.project).resolve(), **options)
        self._clients.append(MemoryWire(options, server, era, capabilities, name))
        return self._clients[-1].open()

    def pass_time(self, seconds):
        """Move both clocks of this process forward, a second at a time, without waiting."""
        for _ in range(seconds):
            self.move_clock("monotonic", 1)
            self.move_clock("time", 1)
            for client in self._clients:
                client.settle()

    def move_clock(self, name, seconds):
        """`name` is that of a clock in the module `time`."""
        read = getattr(time, name)
        self._monkeypatch.setattr(time, name, lambda: read() + seconds)

    def close(self):
        for client in self._clients:
            client.close()
