"""The gate in front of the server's own tools, its settings, and its transports."""

import json
import os
import re
import subprocess
import sys
import urllib.error
import urllib.request
from contextlib import asynccontextmanager, contextmanager

import anyio
import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from support.http_wire import fetch
from support.wire import until

pytestmark = pytest.mark.anyio

ENTRY = {"title": "t", "content": "c"}
ACTING = {
    "memory.store": ENTRY,
    "memory.note": {"chunk_id": "c1", "note_text": "n"},
    "tree.tag": {"chunk_id": "c1", "tags": []},
    "agent.run_subagent": {"agent_id": "planner", "prompt": "go"},
}
ASK = '[[rule]]\neffect = "destructive"\ndecision = "ask_user"\n'


async def test_only_the_default_ask_is_left_to_the_client(user):
    user.configure("""
        [[rule]]
        mcpName = "assistant"
        args.namespace = "diary"
        decision = "ask_user"
        [[rule]]
        mcpName = "assistant"
        args.namespace = "secrets"
        decision = "deny"
        denyMessage = "Keep secrets elsewhere."
    """)
    async with user.connect() as call:
        await call("memory.store", **ENTRY)
        assert "Keep secrets elsewhere." in await call.error("memory.store", **ENTRY, namespace="secrets")
        for answer, outcome in [("deny", call.error), ("approve", call)]:
            async with anyio.create_task_group() as group:
                group.start_soon(user.answer, answer)
                await outcome("memory.store", **ENTRY, namespace="diary")
        assert [source["name"] for source in (await call("tree.list_sources"))["sources"]] == [
            "default",
            "diary",
        ]
    writes = user.log("server", "outcome", "rule")[:4]
    assert writes[0] == ("assistant", "allowed", "default:left-to-the-client")
    assert [outcome for _, outcome, _ in writes[1:]] == ["denied", "denied", "allowed"]


async def test_plan_mode_refuses_the_four_acting_tools(user):
    user.configure('[[rule]]\nmcpName = "assistant"\ndecision = "allow"')
    async with user.connect("--mode", "plan") as call:
        names = await call.names()
        assert len(names) == 9 and names.isdisjoint(ACTING)
        for tool, args in ACTING.items():
            assert "plan" in (await call.error(tool, **args)).lower()
        assert await call.titles("tree.browse") == []
    assert user.log("tool", "outcome")[:4] == [(tool, "denied") for tool in ACTING]


async def test_edits_take_effect_and_a_bad_one_changes_nothing(user):
    told = anyio.Event()

    async def on_message(message):
        if getattr(message, "method", None) == "notifications/tools/list_changed":
            told.set()

    async with user.connect(mode="legacy", message_handler=on_message) as call:
        before = await call.names()
        deny = '[[rule]]\ntoolName = "memory.store"\ndecision = "deny"'
        user.configure(f'searxngUrl = "http://127.0.0.1:1"\n{deny}')
        with anyio.fail_after(30):
            await told.wait()
        after = await call.names()
        assert (before - after, after - before) == ({"memory.store"}, {"searxng_search"})
        user.configure(f"searxngUrl = 7\n{deny}")
        await anyio.sleep(0.1)
        assert await call.names() == after
        assert "denied" in await call.error("memory.store", **ENTRY)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('searxngURL = "http://x"', "config.toml:3: unknown key 'searxngURL' in [assistant]. Did you mean"),
        ('searxngUrl = "localhost:8888"', "config.toml:3: searxngUrl must be a URL"),
        ("[assistant.agents.a]\nmaxSteps = true", "config.toml:4: maxSteps must be a whole number"),
        ('[assistant.agents.a]\nmodel = "m"', "config.toml:3: the sub-agent 'a' needs a prompt"),
    ],
)
def test_bad_settings_name_file_line_and_fix(user, text, problem):
    user.configure(text)
    result = user.run("assistant", "serve")
    assert result.returncode == 2 and problem in result.stderr and not result.stdout


@pytest.mark.parametrize("rule_of_its_own", [False, True])
@pytest.mark.slow
async def test_behind_a_gateway_a_question_is_asked_once(user, rule_of_its_own):
    """Unless the gateway cannot have seen the rule."""
    (user.folder / "own.toml").write_text(ASK)
    args = ["-m", "sayso", "assistant", "serve", "--home", str(user.home), "--wait", "0"]
    user.configure(f"""{ASK}
        [mcpServers.me]
        command = {json.dumps(sys.executable)}
        args = {json.dumps([*args, "--policy", "own.toml"] if rule_of_its_own else args)}
    """)
    program, *words = user.command("serve")
    async with Client(
        StdioServerParameters(command=program, args=words, env=user.env, cwd=user.folder)
    ) as client:
        with anyio.fail_after(60):
            while not (tools := (await client.list_tools(cache_mode="refresh")).tools):
                await anyio.sleep(0.1)
        (name,) = (tool.name for tool in tools if tool.title == "Store an entry")
        async with anyio.create_task_group() as group:
            group.start_soon(user.answer, "approve")
            result = await client.call_tool(name, ENTRY)
    assert result.is_error is rule_of_its_own
    assert len(user.json("pending")) == rule_of_its_own


@contextmanager
def serving(user, *flags):
    command = user.command("assistant", "serve", "--http", "127.0.0.1:0", *flags)
    with subprocess.Popen(
        command, env=user.env, cwd=user.folder, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            yield re.search(r"http://\S+/mcp", server.stderr.readline())[0]
        finally:
            server.terminate()
        assert "Traceback" not in server.stderr.read()
    assert server.returncode == 0 or os.name == "nt"


@asynccontextmanager
async def over_http(url, token, mode):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        yield client


async def test_http_needs_the_token_and_serves_both_eras(user):
    user.configure('[[rule]]\ntoolName = "memory.store"\ndecision = "ask_user"')
    with serving(user, "--wait", "0") as url:
        token = (user.home / "token").read_text().strip()
        assert urllib.request.urlopen(url.replace("/mcp", "/healthz")).status == 200
        for headers, status in [
            ({}, 401),
            ({"Authorization": "Bearer wrong"}, 401),
            ({"Authorization": f"Bearer {token}", "Origin": "http://other.example"}, 403),
            ({"Authorization": f"Bearer {token}", "Host": "other.example"}, 403),
        ]:
            with pytest.raises(urllib.error.HTTPError) as refused:
                urllib.request.urlopen(urllib.request.Request(url, b"{}", headers))
            assert refused.value.code == status
        for mode, answer in [("legacy", "session"), ("auto", "once")]:
            async with over_http(url, token, mode) as client:
                entry = {"title": "t", "content": mode}
                assert (await client.call_tool("memory.store", entry)).is_error
                await user.answer("approve", "--as", answer)
                assert (await client.call_tool("memory.store", entry)).structured_content["changed"]
    assert user.run("assistant", "serve", "--no-auth").returncode == 2


async def test_rules_see_a_named_caller_and_revoking_it_stops_its_waiting_call(user):
    user.configure('[[rule]]\nprincipal = "bot"\ndecision = "ask_user"')
    token = user.json("token", "create", "bot", "--role", "caller")["token"]

    async def person():
        await user.until_pending(1)
        await anyio.to_thread.run_sync(user.run, "token", "revoke", "bot")
        # A server notices a revoked token within a second, not at once.
        headers = {"Authorization": f"Bearer {token}"}
        port = httpx2.URL(url).port
        await anyio.to_thread.run_sync(until, lambda: fetch(port, body={}, headers=headers)[0] == 401)
        await user.answer("approve")

    with serving(user) as url:
        async with over_http(url, token, "auto") as client, anyio.create_task_group() as group:
            group.start_soon(person)
            assert "revoked" in (await client.call_tool("memory.store", ENTRY)).content[0].text
    assert user.json("assistant", "sources") == []


@pytest.mark.skipif(os.name == "nt", reason="needs signals")
def test_a_signal_ends_it_while_stdin_is_open(user):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        user.command("assistant", "serve"), env=user.env, cwd=user.folder, **pipes
    ) as server:
        server.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        server.stdin.flush()
        assert json.loads(server.stdout.readline())["id"] == 1
        server.terminate()
        assert server.wait(30) == 0


async def test_the_webhook_is_told_of_a_question(user, endpoint):
    endpoint.script.append({})
    rule = '[[rule]]\nmcpName = "assistant"\ndecision = "ask_user"\n'
    user.configure(f'[team]\nwebhookUrl = "{endpoint.url}"\nwebhookSecret = "{"s" * 32}"\n{rule}')
    async with user.connect("--wait", "0") as call:
        assert "pending" in await call.error("memory.store", **ENTRY)
    (question,), (posted,) = user.json("pending"), until(lambda: endpoint.requests)
    data = posted.json["data"]
    assert (data["id"], data["server"], data["tool"]) == (question["id"], "assistant", "memory.store")
