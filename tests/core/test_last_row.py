"""The log's last word on a call says how it really ended."""

import json
import subprocess
import sys

import pytest
from support.gateway import rule
from support.wire import FORMS, accept, ran


def test_a_call_that_is_cancelled_before_its_question_opens_is_not_left_pending(user):
    user.policy(rule("allow", mcpName="mock", toolName="read"))
    client = user.run(user.mock())
    assert ran(client.call("read"))
    call = {"jsonrpc": "2.0", "id": "a", "method": "tools/call", "params": {"name": "write"}}
    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "a"}}
    client.write(call), user.questions(), client.write(cancel), user.questions(0)
    client.write(f"{json.dumps(call)}\n{json.dumps(cancel)}".encode())
    assert ran(client.call("read"))
    client.close()
    assert [row["outcome"] for row in user.json("log") if row["tool"] == "write"] == ["denied"] * 2


def test_a_form_that_is_answered_at_another_gateway_is_logged_as_it_ended(user, join):
    user.policy(rule("allow", mcpName="mock", toolName="read"))
    mock = user.mock()
    older, newer = (join(mock, era="modern", capabilities=FORMS) for _ in range(2))
    assert ran(older.call("read"))
    form = newer.call("write")
    retry = {
        "requestState": form["requestState"],
        "inputResponses": dict.fromkeys(form["inputRequests"], accept("once")),
    }
    assert ran(older.call("write", **retry))
    assert [(row["outcome"], row["status"]) for row in user.json("log")] == [("allowed", "ok")] * 2


SCRIPT = """
import multiprocessing, sys
from sayso import Gate, ToolCall

def call(n):
    gate.run_blocking(ToolCall("files", "write", {"n": n}), lambda n: n)

gate = Gate.from_home(mode="yolo")
if sys.argv[1] == "pool":
    with multiprocessing.get_context("fork").Pool(2) as pool:
        pool.map(call, range(4))
else:
    list(map(call, range(4)))
"""


@pytest.mark.parametrize("where", ["script", "pool"])
def test_a_process_that_ends_without_closing_its_gate_has_logged_each_result(user, where):
    if where == "pool" and sys.platform != "linux":
        pytest.skip("only Linux forks safely")
    subprocess.run([sys.executable, "-c", SCRIPT, where], env=user.env, cwd=user.project, check=True)
    assert [row["status"] for row in user.json("log")] == ["ok"] * 4
