"""A program that makes a gate, and then forks."""

import subprocess
import sys

import pytest
from support.gateway import rule
from support.wire import PATIENCE

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely"),
]

HOST = """
import multiprocessing, sys
from sayso import Gate, ToolCall

def call(n):
    return gate.run_blocking(ToolCall("files", sys.argv[1], {"n": n}), lambda n: n)

with Gate.from_home() as gate:
    gate.bus.add_approver(lambda request: "once")
    call(-1)
    calls = range(int(sys.argv[2]))
    with multiprocessing.get_context("fork").Pool(4) as pool:
        assert pool.map_async(call, calls, 1).get(float(sys.argv[3])) == list(calls)
"""


@pytest.mark.parametrize(("tool", "count"), [("allowed", 100), ("asked_about", 8)])
def test_every_childs_call_is_answered_and_logged(user, tool, count):
    user.policy(rule("allow", mcpName="files", toolName="allowed"))
    argv = [sys.executable, "-c", HOST, tool, str(count), str(PATIENCE)]
    done = subprocess.run(argv, env=user.env, cwd=user.project, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    rows = user.json("log", "--limit", 1000)
    assert sorted(row["args"]["n"] for row in rows) == list(range(-1, count))
    assert {row["outcome"] for row in rows} == {"allowed"}
    user.cli("log", "--verify")
