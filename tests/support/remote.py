"""Driving the link to a remote server as its owner does, and the servers to drive it against."""

import asyncio
import contextlib
import itertools
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from aiohttp import web

from sayso.base import jsontext
from sayso.base.wire import jsonrpc
from sayso.base.wire.revisions import CAPABILITIES_KEY, MODERN, SAYSO, VERSION_KEY
from sayso.net.remote.transport import remote_transport
from sayso.state.config.limits import Limits
from sayso.state.config.servers import ServerConfig
from support import network, peers

SERVERS = peers.TESTS / "servers"
META = {VERSION_KEY: MODERN, CAPABILITIES_KEY: {}}


@pytest.fixture
def anyio_backend():
    """The loop that the gateway runs on."""
    return "asyncio", {"use_uvloop": sys.platform != "win32"}


@dataclass
class Failed:
    reason: str
    unsent: bool


class Owner:
    """Records a link's events. A request's future gets its result, {"error": ...} or Failed."""

    def __init__(self):
        self.link = None
        self.meta = {}
        self.last_id = None
        self.heard = asyncio.Queue()
        self.congestion = asyncio.Queue()
        self.ended = asyncio.get_running_loop().create_future()
        self._ids = itertools.count(1)
        self._waiting = {}

    def received(self, message, parent):
        if message.method:
            self.heard.put_nowait((message, parent))
        else:
            answer = {"error": message.error} if message.error else jsontext.loads(message.result)
            self._waiting.pop(message.id).set_result(answer)

    def failed(self, id, reason, *, unsent):
        assert not self.ended.done()
        self._waiting.pop(id).set_result(Failed(reason, unsent))

    def closed(self, reason):
        self.ended.set_result(reason)

    def congested(self, full):
        self.congestion.put_nowait(full)

    def request(self, method, params=None, headers=None):
        id = self.last_id = next(self._ids)
        self._waiting[id] = asyncio.get_running_loop().create_future()
        meta = {"progressToken": id} | self.meta
        self.link.send(jsonrpc.request(id, method, (params or {}) | {"_meta": meta}), headers)
        return self._waiting[id]

    def call(self, name="go", **arguments):
        return self.request("tools/call", {"name": name, "arguments": arguments})

    async def text(self, name, **arguments):
        answer = await self.call(name, **arguments)
        assert isinstance(answer, dict) and "content" in answer, answer
        return answer["content"][0]["text"]

    async def initialize(self, version="2025-11-25"):
        self.meta = {}
        params = {"protocolVersion": version, "capabilities": {"elicitation": {}}, "clientInfo": SAYSO}
        answer = await self.request("initialize", params)
        if isinstance(answer, dict) and "error" not in answer:
            self.link.send(jsonrpc.notification("notifications/initialized"))
        return answer


@contextlib.asynccontextmanager
async def linked(url, *, modern=False, limits=None, **config):
    owner = Owner()
    owner.meta = META if modern else {}
    server = ServerConfig(name="far", url=url, **config)
    owner.link = remote_transport(server, owner, limits or Limits(), Path.home() / ".sayso")
    errors = []
    asyncio.get_running_loop().set_exception_handler(lambda _, context: errors.append(context))
    try:
        async with asyncio.timeout(60):
            await owner.link.open()
            yield owner
    finally:
        await owner.link.close()
    assert not errors


@contextlib.asynccontextmanager
async def mock(handler, port=0, ssl=None):
    """Serve `handler` for every method and path, and give its origin."""
    runner = web.ServerRunner(web.Server(handler, handler_cancellation=True), shutdown_timeout=0.01)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port, backlog=2048, ssl_context=ssl).start()
    try:
        yield f"{'https' if ssl else 'http'}://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


@contextlib.contextmanager
def serving(command, home, port=None, **env):
    """Run a program until the block ends, and give its origin. {port} is filled in."""
    port = port or network.free_port()
    command = [str(word).replace("{port}", str(port)) for word in command]
    env = peers.bare_env(home, PORT=str(port), **env)
    process = subprocess.Popen(command, env=env, cwd=home, stdin=subprocess.DEVNULL)
    try:
        network.wait_for_port(port, process)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()
