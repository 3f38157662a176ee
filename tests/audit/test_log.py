import json
import signal
import subprocess
import time

import pytest
from support.gateway import SAYSO, rule
from support.wire import until

from sayso.cli.state import store_at
from sayso.state.audit import chain
from sayso.state.audit.search import BadCursor, Filter, search


def test_a_gateway_records_the_whole_story(user):
    file = user.policy(rule("ask_user", toolName="write"))
    wire = user.run(user.mock())
    call = wire.start_call("write", {"path": "/a", "password": "hunter2"})
    user.approve()
    wire.result(call)
    (row,) = until(lambda: [row for row in user.json("log") if row["status"]])
    expected = {
        "server": "mock",
        "tool": "write",
        "args": {"path": "/a", "password": "[redacted]"},
        "redacted": True,
        "outcome": "allowed",
        "rule": f"{file}:1",
        "answer": "once",
        "channel": "cli",
        "status": "ok",
    }
    assert {key: row[key] for key in expected} == expected
    assert "test-client" in row["caller"] and row["approver"] and row["duration_ms"] > 0
    logs = [*user.home.glob("audit.db*"), *user.home.glob("journal/*")]
    assert not any(b"hunter2" in path.read_bytes() for path in logs)


def test_filters(history):
    history.calls("write", {"path": "C:\\Übung 100%"}, {"path": "/b_c"})
    middle = history.json("log")[-1]["time"]
    time.sleep(0.005)
    history.calls("drop", {"path": "/bxc"}, server="db", answer="deny", principal="bo")

    def paths(*flags):
        return [row["args"]["path"][-3:] for row in history.json("log", *flags)]

    assert paths() == paths("--since", "1h") == ["00%", "b_c", "bxc"]
    for flags in (["--server", "db"], ["--tool", "drop"], ["--outcome", "denied"], ["--principal", "bo"]):
        assert paths(*flags) == ["bxc"]
    assert paths("--since", middle) == paths("-n", 2) == ["b_c", "bxc"]
    assert paths("--until", middle) == paths("%") == paths("c:\\übung", "WRITE") == ["00%"]
    assert paths("b_c") == ["b_c"]
    assert paths("' OR 1=1 --") == paths("--until", "2001-01-01") == []
    assert "Nothing in the log matches" in history.cli("log", "--tool", "x")


@pytest.mark.parametrize(
    "flags", ["--since soon", "--verify --tool a", "--head abc", "--events --outcome denied", "-n 1 --all"]
)
def test_bad_usage(history, flags):
    assert "Error" in history.cli("log", *flags.split(), status=2)


def fill(user, times):
    with store_at(user.home) as store, store.audit.log().transaction() as db:
        rows = (chain.Entry(f"{n:06}", when, tool="t", args="{}") for n, when in enumerate(times))
        chain.append(db, rows)


def test_exports_hold_every_row_and_the_table_says_that_it_does_not(history):
    fill(history.user, [1e9 + n // 700 for n in range(4500)])  # equal times, across pages
    ids = [f"{n:06}" for n in range(4500)]
    assert [row["id"] for row in history.json("log")] == ids
    assert [json.loads(line)["id"] for line in history.cli("log", "--jsonl").splitlines()] == ids
    table = history.cli("log")
    assert len(table.splitlines()) == 52 and "latest 50" in table
    assert len(history.cli("log", "--all").splitlines()) == 4501


def test_pages_neither_skip_nor_repeat_while_rows_arrive(history):
    fill(history.user, [1e9 + n // 4 for n in range(10)])
    with store_at(history.user.home) as store:
        database, seen, cursor = store.audit.log(), [], None
        for _ in range(4):
            entries, cursor = search(database, Filter(), 3, cursor)
            seen += [entry.id for entry in entries]
            with database.transaction() as db:
                chain.append(db, [chain.Result(f"{n:06}", "ok", 1) for n in range(10)])
                chain.append(db, [chain.Entry(f"new{len(seen)}", 2e9)])
        assert (seen, cursor) == ([f"{n:06}" for n in range(9, -1, -1)], None)
        with pytest.raises(BadCursor):
            search(database, Filter(), before="nan_1")


def test_events(history):
    history.calls("write", {}, answer="always_tool")
    history.cli("revoke", history.json("grants")[0]["id"])
    history.cli("trust")
    history.cli("distrust")
    assert [row["kind"] for row in history.json("log", "--events")] == [
        "grant",
        "revoke",
        "trust",
        "distrust",
    ]
    assert "ada (bus)" in history.cli("log", "--events")
    assert len(history.json("log")) == 1


def test_a_tools_text_cannot_steer_the_terminal(history):
    args = {"a": "\x1b[2J\x9b\u202e\ud800\0"}
    history.calls("t\x1b[2J\n", args)
    for flags in ([], ["--all"], ["--json"], ["--jsonl"]):
        assert history.cli("log", *flags).replace("\n", "").isprintable()
    assert history.json("log")[0]["args"] == args
    assert history.json("log", "--verify")["ok"]


def test_follow(user, tmp_path):
    user.policy(rule("allow", toolName="read", mcpName="mock"), rule("deny", toolName="delete"))
    wire = user.run(user.mock(), "--headless")
    wire.call("delete", {"n": 1})
    out = tmp_path / "out"
    with open(out, "w") as file:
        argv = [*SAYSO, "log", "--follow", "--jsonl", "--outcome", "denied"]
        process = subprocess.Popen(argv, env=user.env, stdout=file)
    try:
        until(out.read_text)
        wire.call("read", {"n": 2})
        wire.call("delete", {"n": 3})
        until(lambda: out.read_text().count("\n") > 1)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0
    finally:
        process.kill()
    assert [json.loads(line)["args"]["n"] for line in out.read_text().splitlines()] == [1, 3]


def test_retention_removes_old_rows_and_the_rest_verifies(history):
    now = time.time()
    fill(history.user, [now - 9e5, now + 9e8, *[now - 8e5] * 2500, now - 60])  # one from a wrong clock
    head = history.json("log", "--verify")["head"]
    history.user.config("[audit]\nretentionDays = 7\n")
    assert [row["id"] for row in history.json("log")] == ["002502"]
    report = {"ok": True, "records": 1, "removed": 2502, "head": head, "fault": None}
    assert history.json("log", "--verify") == report
    history.user.config("[audit]\nretentionDays = 0.0001\n")
    assert history.json("log", "--verify", "--head", head) == {**report, "records": 0, "removed": 2503}


def test_a_refused_later_round_does_not_erase_that_the_call_was_forwarded(history):
    with store_at(history.user.home) as store:
        for outcome in ("pending", "allowed", "denied"):
            store.audit.record(chain.Entry("a", 1e9, outcome=outcome))
        assert store.audit.log().query("SELECT outcome FROM audit ORDER BY seq") == [
            ("allowed",),
            ("denied",),
        ]
    assert [row["outcome"] for row in history.json("log")] == ["denied"]
