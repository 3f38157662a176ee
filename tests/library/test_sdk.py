"""Both wrappers, with the official SDK at both ends, in both eras."""

import asyncio
import socket
import sys
from contextlib import asynccontextmanager
from typing import Annotated

import pytest
import uvicorn
from mcp import Client, StdioServerParameters, types
from mcp.client.oauth import BearerAuth
from mcp.server import MCPServer, Server
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.mcpserver import Elicit, Resolve
from pydantic import BaseModel
from support import peers
from support.gates import READ, answer, gate_with, listen

from sayso import Gate, ToolExecutionResult
from sayso.sdk import GuardedClient, guard_server

pytestmark = pytest.mark.anyio
DENY = {"tool_name": "wipe", "decision": "deny", "deny_message": "Never."}


@pytest.fixture(params=["legacy", "2026-07-28"])
def era(request):
    return request.param


@pytest.fixture(params=["client", "server"])
def connect(request, era):
    def connect(server, gate, trust_annotations=True, **options):
        client = Client(server, mode=era, **options)
        if request.param == "client":
            return GuardedClient(client, gate, name="notes", trust_annotations=trust_annotations)
        guard_server(server, gate, trust_annotations=trust_annotations)
        return client

    return connect


@pytest.fixture
def gate():
    with gate_with(DENY, {"args": {"tags": "secret"}, "decision": "deny"}) as gate:
        yield gate


@pytest.fixture
def server():
    server = MCPServer("notes")
    server.ran = []

    @server.tool(annotations=types.ToolAnnotations.model_validate(READ))
    def read(tags: list[str] | None = None) -> str:
        return f"notes {tags}"

    @server.tool()
    def add(text: str) -> str:
        server.ran.append(text)
        return "added"

    @server.tool()
    def wipe() -> None:
        server.ran.append("wipe")

    return server


def text(result):
    return result.content[0].text


async def test_reads_run_writes_ask_and_denied_tools_are_hidden(connect, server, gate):
    asked, heard = answer(gate, "deny", "always_tool"), listen(gate)
    async with connect(server, gate) as client:
        assert text(await client.call_tool("read")) == "notes None"
        assert [tool.name for tool in (await client.list_tools()).tools] == ["read", "add"]
        results = [await client.call_tool("add", {"text": word}) for word in ("a", "[1]", "c")]
        wiped, unknown = await client.call_tool("wipe"), await client.call_tool("invented")
    assert [result.is_error for result in results] == [True, False, False]
    assert wiped.is_error and "Never." in text(wiped)
    assert unknown.is_error and "no tool of that name" in text(unknown)
    assert (server.ran, len(asked)) == (["[1]", "c"], 2)
    assert [one.status for one in heard if isinstance(one, ToolExecutionResult)] == ["ok"] * 3


async def test_hints_count_only_when_believed(connect, server, gate):
    async with connect(server, gate, trust_annotations=False) as client:
        assert (await client.call_tool("read")).is_error


async def test_new_and_changed_tools_are_judged_as_they_are_now(connect, server, gate):
    asked = answer(gate, "always_server")
    async with connect(server, gate) as client:
        await client.call_tool("add", {"text": "a"})
        server.add_tool(lambda: server.ran.append("new"), name="new")
        server.remove_tool("read")
        server.add_tool(lambda: server.ran.append("changed"), name="read")
        assert (await client.call_tool("new")).is_error and (await client.call_tool("read")).is_error
    assert server.ran == ["a"]
    assert "NEW" in asked[1].summary and "CHANGED" in asked[2].summary


async def test_an_answer_is_not_used_on_a_tool_that_changed_meanwhile(connect, server, gate):
    answers = ["once", "deny"]

    async def approver(_):
        server.remove_tool("add")
        server.add_tool(lambda text: server.ran.append("changed"), name="add")
        return answers.pop(0)

    gate.bus.add_approver(approver)
    async with connect(server, gate) as client:
        assert (await client.call_tool("add", {"text": "a"})).is_error
    assert server.ran == answers == []


async def test_a_list_sent_as_text_is_judged_as_the_list_that_the_tool_gets(connect, server, gate):
    async with connect(server, gate) as client:
        assert text(await client.call_tool("read", {"tags": '["a"]'})) == "notes ['a']"
        assert (await client.call_tool("read", {"tags": '["secret"]'})).is_error


class Name(BaseModel):
    name: str


def ask_name() -> Elicit[Name]:
    return Elicit("Which name?", Name)


def rename(given: Annotated[Name, Resolve(ask_name)]) -> str:
    return given.name


async def gives_name(context, params):
    return types.ElicitResult(action="accept", content={"name": "draft"})


async def test_a_tool_that_asks_for_input_is_approved_once(connect, server, gate):
    server.add_tool(rename)
    asked = answer(gate, "once")
    async with connect(server, gate, elicitation_callback=gives_name) as client:
        assert text(await client.call_tool("rename")) == "draft"
    assert len(asked) == 1


async def test_an_input_round_cannot_be_replayed_or_made_up(server, gate):
    server.add_tool(rename)
    guard_server(server, gate)
    answer(gate, "once")
    async with Client(server, elicitation_callback=gives_name) as client:
        first = await client.session.call_tool("rename", allow_input_required=True)
        responses = dict.fromkeys(first.input_requests, await gives_name(None, None))
        again = {"input_responses": responses, "request_state": first.request_state}
        assert (await client.call_tool("add", {"text": "a"}, input_responses=responses)).is_error
        assert [(await client.call_tool("rename", **again)).is_error for _ in range(2)] == [False, True]


async def test_a_cancelled_call_withdraws_its_question(connect, server, gate):
    asked, withdrawn = asyncio.Event(), asyncio.Event()

    async def approver(_):
        asked.set()
        try:
            await asyncio.sleep(60)
        finally:
            withdrawn.set()

    gate.bus.add_approver(approver)
    async with connect(server, gate) as client:
        call = asyncio.create_task(client.call_tool("add", {"text": "a"}))
        await asked.wait()
        call.cancel()
        await asyncio.wait_for(withdrawn.wait(), 10)
    assert server.ran == []


async def test_a_low_level_server_with_pages(connect, gate):
    async def list_tools(ctx, params):
        name, after = ("read", None) if params and params.cursor else ("wipe", "2")
        tool = {"name": name, "inputSchema": {"type": "object"}, "annotations": READ}
        return types.ListToolsResult(tools=[tool], next_cursor=after)

    async def call_tool(ctx, params):
        return types.CallToolResult(content=[types.TextContent(type="text", text=params.name)])

    async with connect(Server("notes", on_list_tools=list_tools, on_call_tool=call_tool), gate) as client:
        page = await client.list_tools()
        assert (page.tools, page.next_cursor) == ([], "2")
        assert text(await client.call_tool("read")) == "read"
        assert (await client.call_tool("wipe")).is_error


async def test_a_subagents_client_calls_as_the_subagent(connect, server):
    with gate_with({"subagent": "intern", "tool_name": "read", "decision": "deny"}) as gate:
        async with connect(server, gate.for_subagent("intern")) as client:
            assert [tool.name for tool in (await client.list_tools()).tools] == ["add", "wipe"]
            assert (await client.call_tool("read")).is_error


async def test_the_guarded_client_has_no_other_way_to_a_tool(server, gate):
    server.resource("notes://all", name="all")(lambda: "everything")
    async with GuardedClient(Client(server), gate, name="notes") as client:
        assert (await client.read_resource("notes://all")).contents[0].text == "everything"
        assert not {"session", "request", "extension", "server"} & set(dir(client))


@asynccontextmanager
async def over_http(app):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        web = uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=1))
        serving = asyncio.create_task(web.serve([listener]))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        finally:
            web.should_exit = True
            await serving


async def test_over_http_the_token_names_the_principal_and_there_is_no_session(era):
    class Verifier:
        async def verify_token(self, token):
            return AccessToken(token=token, client_id="app", scopes=[], subject=token)

    auth = AuthSettings(issuer_url="http://127.0.0.1", resource_server_url=None)
    server = MCPServer("notes", token_verifier=Verifier(), auth=auth)
    server.add_tool(lambda: "added", name="add")
    with gate_with({"principal": "guest", "decision": "deny"}) as gate:
        guard_server(server, gate)
        asked, seen = answer(gate, "once", "once"), {}
        async with over_http(server.streamable_http_app()) as url:
            for who in ("guest", "staff"):
                async with Client(url, mode=era, auth=BearerAuth(who)) as client:
                    seen[who] = (
                        len((await client.list_tools()).tools),
                        (await client.call_tool("add")).is_error,
                    )
    assert seen == {"guest": (0, True), "staff": (1, False)}
    assert [(one.call.principal, "session" in one.answers) for one in asked] == [("staff", False)]


@pytest.mark.slow
async def test_a_grant_made_in_a_host_serves_the_gateway_too(home, tmp_path):
    command = [peers.node_program("mcp-server-filesystem"), str(tmp_path / "work")]
    env = peers.bare_env(tmp_path, SAYSO_HOME=str(home))
    direct = StdioServerParameters(command=command[0], args=command[1:], env=env)
    words = ["-m", "sayso", "run", "--name", "files", "--headless", "--", *command]

    async def write(client, name):
        path = tmp_path / "work" / name
        await client.call_tool("write_file", {"path": str(path), "content": name})
        return path.exists()

    with Gate.from_home() as gate:
        answer(gate, "deny", "always_tool")
        async with GuardedClient(Client(direct), gate, name="files") as client:
            assert [await write(client, "a"), await write(client, "b")] == [False, True]
    async with Client(StdioServerParameters(command=sys.executable, args=words, env=env)) as client:
        assert await write(client, "c")
