"""Servers that are missing, slow, dying or deaf, and gateways that end."""

import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support.gateway import READ, SAYSO, tool
from support.wire import ERAS, FORMS, ran, text_of, until

YOLO = ("--mode", "yolo")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.parametrize("era", ERAS)
def test_a_missing_command_is_named_to_the_client(user, era):
    client = user.start("run", "--", "no-such-server", era=era)
    opening = ("initialize", {"protocolVersion": "2025-11-25"}) if era == "legacy" else ("server/discover",)
    assert "'no-such-server': no such command" in client.error(*opening)["message"]


def test_a_dead_server_leaves_the_others_working(user):
    user.config(user.mock().table(), '[mcpServers.gone]\ncommand = "no-such-server"\n')
    client = user.serve(*YOLO)
    assert "mock__read" in client.tools() and ran(client.call("mock__read"))
    assert "no-such-server" in client.error("tools/call", {"name": "gone__x"})["message"]


def test_a_slow_server_holds_nothing_up_and_is_announced_when_it_comes(user):
    slow = user.mock("slow", delay=8)
    user.config(user.mock().table(), slow.table())
    client = user.serve(*YOLO)
    assert [name for name in client.tools() if name.endswith("read")] == ["mock__read"]
    client.take("notifications/tools/list_changed")
    assert "slow__read" in client.tools()


def test_a_remembered_catalog_is_listed_but_a_call_is_judged_on_the_live_one(user):
    slow = user.mock("slow", tools=[tool("act", READ)])
    user.config(slow.table(trustAnnotations=True))
    first = user.serve()
    assert ran(first.call("slow__act"))
    first.close()
    slow.change(delay=6, tools=[tool("act")])
    client = user.serve("--wait", 0)
    assert client.request("tools/list")["tools"][0]["annotations"] == READ
    assert "has not run" in text_of(client.call("slow__act"))


@pytest.mark.parametrize("era", ERAS)
def test_a_crash_fails_its_calls_at_once_and_none_is_repeated(user, era):
    mock = user.mock(era=era)
    client = user.run(mock, *YOLO, era=era)
    waiting = client.start_call("peek", {"sleep": 100})
    until(mock.calls)
    message = client.error("tools/call", {"name": "write", "arguments": {"exit": 3}})["message"]
    assert "status 3" in message and "not repeated" in message
    assert "error" in client.response(waiting)
    assert ran(client.call("read"))
    assert mock.calls() == ["peek", "write", "read"] and len(mock.pids()) == 2


def test_a_server_that_cannot_list_its_tools_runs_none(user):
    mock = user.mock(results={"tools/list": {"oops": 1}})
    client = user.run(mock, *YOLO)
    assert "no list of tools" in client.error("tools/list")["message"]
    assert "no list of tools" in client.error("tools/call", {"name": "read"})["message"]
    mock.change(results={})
    assert ran(client.call("read")) and mock.calls() == ["read"]


@on_linux
@pytest.mark.parametrize("how", ["stdin", signal.SIGTERM, getattr(signal, "SIGKILL", None)])
def test_no_process_outlives_the_gateway(user, how):
    mock = user.mock(stubborn=True)
    client = user.start("run", "--", "sh", "-c", f"{shlex.join(mock.argv)}; true").open()
    (pid,) = mock.pids()
    assert alive(pid)
    if how == "stdin":
        assert client.close() == 0
    else:
        client.process.send_signal(how)
    until(lambda: not alive(pid), "the server to end")


def test_a_script_may_close_stdin_and_still_read_its_answers(user):
    requests = user.write(
        user.root / "in", '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"read"}}'
    )
    with open(requests) as stdin:
        argv = [*SAYSO, "run", *YOLO, "--", *user.mock().argv]
        assert b'"structuredContent"' in subprocess.check_output(argv, stdin=stdin, env=user.env)


@on_linux
@pytest.mark.fresh_process
@pytest.mark.slow
def test_a_slow_reader_slows_the_server_down_instead_of_filling_memory(user):
    mock = user.mock()
    client = user.run(mock, *YOLO)
    client.call("read")
    client.reading.clear()
    ids = [client.start_call("read", {"size": 2 << 20}) for _ in range(100)]
    user.cli("pending")
    peak = Path(f"/proc/{client.process.pid}/status").read_text().split("VmHWM:")[1].split()[0]
    assert int(peak) < 100_000  # kB; the results are twice that
    client.reading.set()
    assert all(ran(client.result(id)) for id in ids)


def test_a_server_that_stops_reading_fails_only_its_own_calls(user):
    deaf = user.mock("deaf", deaf=True)
    user.config(user.mock().table(), deaf.table())
    client = user.serve(*YOLO)
    client.call("deaf__read")
    stuck = client.start_call("deaf__read", {"blob": "x" * (4 << 20)})
    client.request("ping")
    assert "not reading" in client.error("tools/call", {"name": "deaf__read"})["message"]
    assert ran(client.call("mock__read"))
    deaf.change(deaf=False)
    assert ran(client.result(stuck))


def test_the_stdio_path_imports_nothing_heavy(user):
    user.env["PYTHONPROFILEIMPORTTIME"] = "1"
    user.config(user.mock().table(trustAnnotations=True))
    client = user.serve("--wait", 0)
    assert ran(client.call("mock__read")) and not ran(client.call("mock__write"))
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in client.stderr.splitlines()}
    assert "msgspec" in imported and not imported & {"mcp", "pydantic", "aiohttp", "rich", "numpy", "uvicorn"}


def test_a_removed_home_gives_refusals_and_a_removed_journal_loses_no_later_call(user):
    client = user.run(user.mock(), "--trust-annotations", capabilities=FORMS)
    client.call_answering("always_tool", "write")
    assert user.json("log")
    shutil.rmtree(user.home / "journal")
    time.sleep(0.02)
    assert ran(client.call("peek")) and user.json("log")[-1]["tool"] == "peek"
    shutil.rmtree(user.home)
    assert user.json("grants") == []
    assert "was removed" in text_of(client.call("write"))
