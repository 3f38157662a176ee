"""The remote link against real servers: both Python SDKs and the TypeScript one."""

import asyncio
import sys

import pytest
from support import network, peers
from support.remote import SERVERS, Failed, linked, serving
from support.remote import anyio_backend as anyio_backend

from sayso.base.wire import jsonrpc
from sayso.base.wire.revisions import LEGACY, MODERN

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


def sdk_server(python, factory):
    with serving([python, SERVERS / "remote_sdk.py", "{port}"], factory.mktemp("server")) as origin:
        yield origin


@pytest.fixture(scope="module")
def sdk1(tmp_path_factory):
    yield from sdk_server(peers.python_program("sdk1"), tmp_path_factory)


@pytest.fixture(scope="module")
def sdk2(tmp_path_factory):
    yield from sdk_server(sys.executable, tmp_path_factory)


@pytest.fixture(params=["sdk1", "sdk2"])
def origin(request):
    return request.getfixturevalue(request.param)


async def until_seen(owner, mark):
    while mark not in await owner.text("history"):
        await asyncio.sleep(0.02)


@pytest.mark.parametrize("path", ["/stream/mcp", "/json/mcp", "/stream/mcp/", "/old/sse"])
async def test_every_legacy_revision_works_on_every_transport(origin, path):
    for version in LEGACY:
        async with linked(origin + path) as owner:
            assert (await owner.initialize(version))["protocolVersion"] == version
            words = [f"é{n}\n\u2028" for n in range(5)]
            assert await asyncio.gather(*(owner.text("echo", text=word) for word in words)) == words


@pytest.mark.parametrize("path", ["/stream/mcp", "/json/mcp"])
async def test_a_modern_server_needs_no_handshake(sdk2, path):
    async with linked(sdk2 + path, modern=True) as owner:
        assert MODERN in (await owner.request("server/discover"))["supportedVersions"]
        assert await owner.text("echo", text="x" * 10_000_000) == "x" * 10_000_000
        assert (await owner.request("no/such"))["error"]["code"] == jsonrpc.METHOD_NOT_FOUND


@pytest.mark.parametrize(("path", "sse"), [("/stream/mcp", False), ("/old/sse", False), ("/old/sse", True)])
async def test_a_refused_probe_leaves_the_link_fit_for_a_handshake(sdk1, path, sse):
    async with linked(sdk1 + path, modern=True, sse=sse) as owner:
        refusal = await owner.request("server/discover")
        assert isinstance(refusal, Failed) or "error" in refusal
        await owner.initialize()
        assert await owner.text("echo", text="hi") == "hi"


@pytest.mark.parametrize("path", ["/stream/mcp", "/old/sse"])
async def test_a_server_asks_a_question_during_a_call(origin, path):
    async with linked(origin + path) as owner:
        await owner.initialize()
        call = owner.call("greet")
        question, parent = await owner.heard.get()
        assert question.method == "elicitation/create"
        assert parent == (None if path == "/old/sse" else owner.last_id)
        owner.link.send(jsonrpc.response(question.id, {"action": "accept", "content": {"name": "you"}}))
        assert (await call)["content"][0]["text"] == "hello you"


async def test_a_notice_caused_by_the_very_first_call_arrives(origin):
    async with linked(origin + "/json/mcp") as owner:
        await owner.initialize()
        await owner.text("announce")
        notice, parent = await owner.heard.get()
        assert (notice.method, parent) == ("notifications/tools/list_changed", None)


@pytest.mark.parametrize(
    ("server", "path", "modern"),
    [("sdk1", "/stream/mcp", False), ("sdk2", "/old/sse", False), ("sdk2", "/stream/mcp", True)],
)
async def test_an_abandoned_call_stops_on_the_server(request, server, path, modern):
    async with linked(request.getfixturevalue(server) + path, modern=modern) as owner:
        if not modern:
            await owner.initialize()
        call = owner.call("hang", mark=path)
        assert (await owner.heard.get())[0].method == "notifications/progress"
        owner.link.abandon(owner.last_id, "no longer wanted")
        await until_seen(owner, path)
        assert not call.done()


async def test_a_stream_that_the_server_cuts_is_resumed_and_the_call_runs_once(origin):
    async with linked(origin + "/resumable/mcp") as owner:
        await owner.initialize()
        assert await owner.text("hang_up", mark="cut") == "finished"
        assert (await owner.text("history")).count("cut") == 1


@pytest.mark.parametrize(("transport", "path"), [("streamableHttp", "/mcp"), ("sse", "/sse")])
async def test_a_typescript_server_that_dies_fails_its_call_and_ends_the_link(tmp_path, transport, path):
    command, port = [peers.node_program("mcp-server-everything"), transport], network.free_port()
    async with linked(f"http://127.0.0.1:{port}{path}") as owner:
        with serving(command, tmp_path, port):
            await owner.initialize()
            assert await owner.text("echo", message="hi") == "Echo: hi"
            call = owner.call("trigger-long-running-operation", duration=100, steps=1000)
            while (await owner.heard.get())[0].method != "notifications/progress":
                pass
        assert (await call).unsent is False
        with serving(command, tmp_path, port):
            assert "127.0.0.1" in await owner.ended
