"""Busy servers, locked stores and clocks that jump."""

import json
import sqlite3
import time
from contextlib import closing, contextmanager

import pytest
from support.gateway import rule
from support.wire import FORMS, accept, ran, text_of, until

QUESTION = {"method": "elicitation/create", "params": {"message": "Which?", "requestedSchema": {}}}
BUSY_TIMEOUT = 10  # what SQLite would wait for each write


def test_behind_a_busy_server_denials_come_at_once_and_the_rest_queue(user, join):
    user.policy(rule("deny", toolName="delete"), rule("allow", mcpName="mock", toolName="read"))
    mock = user.mock(serial=True)
    client = join(mock, capabilities=FORMS)
    _, approve = client.asked(client.start_call("write"))
    busy = client.start_call("read", {"until": str(user.root / "done")})
    until(mock.effects)
    join.pass_time(35)  # so that what it listed is no longer fresh
    denied, queued, approved = client.start_call("delete"), client.start_call("read"), approve(accept("once"))
    until(lambda: not user.json("pending"))
    join.pass_time(5)
    assert "denied" in text_of(client.result(denied))
    join.pass_time(65)
    (user.root / "done").touch()
    assert [ran(client.result(id)) for id in (busy, queued, approved)] == [True] * 3
    assert sorted(mock.effects()) == ["read", "read", "write"]


@contextmanager
def locked(path):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("BEGIN IMMEDIATE")
        yield


@pytest.fixture
def client(user):
    """Its gateway has asked once, so that it has nothing else to write."""
    client = user.run(user.mock(), "--wait", 2, capabilities=FORMS, era="modern")
    assert ran(client.call_answering("once", "write"))
    client.capabilities = {}
    return client


def test_questions_for_a_locked_store_do_not_wait_one_after_another(user, client):
    with locked(user.home / "state.db"):
        started = time.monotonic()
        for id in [client.start_call("write", {"n": n}) for n in range(3)]:
            assert not ran(client.result(id))
            assert time.monotonic() - started < BUSY_TIMEOUT - 1


def test_a_locked_store_does_not_hold_up_the_end(user, client):
    with locked(user.home / "state.db"):
        for n in range(3):
            client.start_call("write", {"n": n})
        client.request("server/discover")
        client.process.terminate()
        client.process.wait(BUSY_TIMEOUT - 1)


def test_a_wait_ends_on_time_when_the_clock_steps_back(user, join):
    client = join(user.mock(), wait=3)
    id = client.start_call("write")
    user.questions()
    join.move_clock("time", -3600)
    join.pass_time(4)
    assert "pending" in text_of(client.result(id))


def test_a_call_that_completed_behind_a_servers_question_is_logged_as_it_ended(user, join):
    mock = user.mock(serial=True)
    client = join(mock, mode="yolo", era="modern", capabilities=FORMS)
    # The server asks, and then finishes the call without waiting for the answer.
    asks = json.dumps({"jsonrpc": "2.0", "id": "q", **QUESTION})
    id = client.start_call("write", {"print": [asks], "until": str(user.root / "done")})
    assert client.result(id)["resultType"] == "input_required"
    (user.root / "done").touch()
    assert ran(client.call("read"))  # which this server answers only after the first
    client.close()
    assert [(row["tool"], row["status"]) for row in user.json("log")] == [("write", "ok"), ("read", "ok")]


@pytest.mark.parametrize("answer", ["once", "deny"])
def test_a_forms_answer_that_cannot_be_saved_ends_the_call(user, join, monkeypatch, answer):
    monkeypatch.setattr("sayso.state.store._LOCKED_SECONDS", 0.2)
    client = join(user.mock(), capabilities=FORMS)
    id = client.start_call("write")
    _, reply = client.asked(id)
    with locked(user.home / "state.db"):
        assert "locked" in text_of(client.result(reply(accept(answer))))
