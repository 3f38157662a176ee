"""A whole gateway in front of a remote server."""

import json
import sys

import pytest
from aiohttp import web
from support.remote import linked, mock, serving

from sayso.base.wire import jsonrpc

pytestmark = pytest.mark.anyio


class Forgetful:
    """A legacy server that knows only its newest session."""

    def __init__(self):
        self.session, self.runs, self.headers = 0, 0, []

    async def __call__(self, request):
        self.headers.append(dict(request.headers))
        if request.method != "POST":
            return web.Response(status=405)
        message = await request.json()
        if message.get("method") == "initialize":
            self.session += 1
            result = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}}
        elif request.headers.get("Mcp-Session-Id") != str(self.session):
            return web.Response(status=404)
        elif "id" not in message:
            return web.Response(status=202)
        elif message["method"] == "tools/list":
            result = {
                "tools": [{"name": name, "inputSchema": {"type": "object"}} for name in ("go", "crash")]
            }
        else:
            self.runs += 1
            if message["params"]["name"] == "crash":
                request.transport.abort()
            result = {"content": [{"type": "text", "text": f"run {self.runs}"}]}
        headers = {"Mcp-Session-Id": str(self.session)}
        return web.json_response(jsonrpc.response(message["id"], result), headers=headers)


@pytest.mark.parametrize("modern", [False, True])
async def test_sessions_are_renewed_calls_are_not_repeated_and_a_callers_token_stays_behind(tmp_path, modern):
    server, token = Forgetful(), "the-callers-own-token-0123456789"
    async with mock(server) as upstream:
        command = [sys.executable, "-m", "sayso", "run", "--http", "127.0.0.1:{port}", "--mode", "yolo"]
        with serving(
            [*command, "--url", upstream, "--header", "X-Key: k"], tmp_path, SAYSO_TOKEN=token
        ) as origin:
            async with linked(
                f"{origin}/mcp", modern=modern, headers={"Authorization": f"Bearer {token}"}
            ) as client:
                if not modern:
                    await client.initialize()
                assert await client.text("go") == "run 1"
                server.session += 1
                assert await client.text("go") == "run 2"
                assert "may have run" in json.dumps(await client.call("crash"))
                assert await client.text("go") == "run 4"
    assert all(headers["x-key"] == "k" for headers in server.headers)
    assert token not in json.dumps(server.headers)
