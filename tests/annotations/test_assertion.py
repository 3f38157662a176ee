import sys

import pytest
from mcp.server import MCPServer, Server
from mcp.types import ListToolsResult, Tool
from support import peers

from sayso.annotations.presets import ACTION, READ, READ_OPEN_WORLD, UPSERT
from sayso.testing import assert_annotations


def server(**hints):
    made = MCPServer("notes")
    for name, annotations in hints.items():
        made.add_tool(lambda: "", name=name, annotations=annotations)
    return made


def test_each_tool_is_a_read_or_an_exception():
    notes = server(find={**READ, "title": "Find"}, save=UPSERT)
    assert_annotations(notes, {"save": UPSERT})
    with pytest.raises(AssertionError, match=r"save: has .* add it to the exceptions"):
        assert_annotations(notes)
    with pytest.raises(AssertionError, match=r'save: has .*"idempotentHint": true.* expected'):
        assert_annotations(notes, {"save": ACTION})


@pytest.mark.parametrize(
    "hints", [None, {"readOnlyHint": True}, READ_OPEN_WORLD, {**READ, "idempotentHint": True}]
)
def test_a_new_tool_cannot_slip_by(hints):
    with pytest.raises(AssertionError, match="added: has"):
        assert_annotations(server(find=READ, added=hints))


def test_a_stale_exception_and_an_empty_list_fail():
    with pytest.raises(AssertionError, match="gone: is an exception, but is not listed"):
        assert_annotations(server(find=READ), {"gone": UPSERT})
    with pytest.raises(AssertionError, match="lists no tools"):
        assert_annotations(server())


def test_only_real_booleans_pass():
    with pytest.raises(AssertionError, match="find: has"):
        assert_annotations([{"name": "find", "annotations": {"readOnlyHint": 1, "openWorldHint": 0}}])


@pytest.mark.anyio
async def test_every_page_is_read_even_in_an_async_test():
    async def list_tools(_, params):
        cursor = params and params.cursor
        tool = Tool(
            name=cursor or "first", input_schema={"type": "object"}, annotations=None if cursor else READ
        )
        return ListToolsResult(tools=[tool], next_cursor=None if cursor else "second")

    with pytest.raises(AssertionError, match="second: has"):
        assert_annotations(Server("paged", on_list_tools=list_tools))


@pytest.mark.slow
def test_a_command_with_another_default():
    command = [peers.python_program("servers", "mcp-server-time")]
    assert_annotations(command, default={**READ, "destructiveHint": False, "idempotentHint": True})
    with pytest.raises(AssertionError, match="convert_time: has"):
        assert_annotations(command)


ILL_TYPED = """
import json, sys
hints = {"readOnlyHint": "true", "openWorldHint": False}
results = {
    "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {}},
    "tools/list": {"tools": [{"name": "find", "inputSchema": {"type": "object"}, "annotations": hints}]},
}
for message in map(json.loads, sys.stdin):
    if "id" in message:
        result = results.get(message["method"])
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "unknown"}}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **answer}), flush=True)
"""


def test_a_command_is_judged_on_what_it_really_sends():
    with pytest.raises(AssertionError, match=r'find: has \{"readOnlyHint": "true"'):
        assert_annotations([sys.executable, "-c", ILL_TYPED])


def test_a_command_in_one_string_is_refused():
    with pytest.raises(ValueError, match="Give a command as a list"):
        assert_annotations("python server.py")
