"""What a later sayso has written is refused clearly, and left as it is."""

import json
import sqlite3
from contextlib import closing

import pytest
from support.gateway import rule
from support.wire import PATIENCE, ran, text_of, until

ADVICE = "A newer sayso wrote it"


def newer_database(path):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(
            "CREATE TABLE novel (x); INSERT INTO novel VALUES (1); PRAGMA user_version = 99"
        )


def newer_journal(path):
    path.write_text('{"novel": 1}\n')


def newer_trust(path):
    path.write_text(json.dumps({"format": 99, "novel": 1}))


JOURNAL = "journal/00000000000000000001-00000000.v99"
FILES = {
    "state.db": newer_database,
    "audit.db": newer_database,
    JOURNAL: newer_journal,
    "trust.json": newer_trust,
}


@pytest.fixture
def newer(request, user):
    user.policy(rule("allow", mcpName="mock", toolName="read"))
    path = user.home / request.param
    path.parent.mkdir(exist_ok=True)
    FILES[request.param](path)
    before = path.read_bytes()
    yield path
    user.close()
    assert path.read_bytes() == before


def explains(text, path):
    return str(path) in text and "format 99" in text and ADVICE in text


@pytest.mark.parametrize(
    ("newer", "command"),
    [
        ("state.db", "pending"),
        ("state.db", "grants"),
        ("state.db", "approve 3fa94c1e"),
        ("audit.db", "log"),
        ("audit.db", "log --verify"),
        (JOURNAL, "log"),
        (JOURNAL, "log --verify"),
        ("trust.json", "trust"),
        ("trust.json", "distrust"),
    ],
    indirect=["newer"],
)
def test_a_command_refuses(user, newer, command):
    assert explains(user.cli(*command.split(), status=1).stderr, newer)


@pytest.mark.parametrize("newer", ["state.db", "trust.json"], indirect=True)
def test_a_gateway_does_not_start(user, newer):
    mock = user.mock()
    client = user.start("run", "--", *mock.argv)
    assert client.process.wait(PATIENCE) == 1
    assert explains(client.stderr, newer)
    assert mock.pids() == []


@pytest.mark.parametrize("newer", ["audit.db"], indirect=True)
def test_no_call_runs_on_a_newer_log(user, newer):
    mock = user.mock()
    client = user.run(mock)
    for result in (client.call("read"), client.call("read")):
        assert not ran(result) and explains(text_of(result), newer)
    assert mock.calls() == []


@pytest.mark.parametrize("newer", [JOURNAL], indirect=True)
def test_beside_a_newer_journal_calls_are_still_recorded(user, newer):
    client = user.run(user.mock())
    assert ran(client.call("read"))
    until(lambda: explains(client.stderr, newer), "a warning")
    client.close()
    aside = newer.rename(user.root / "aside")
    assert [row["tool"] for row in user.json("log")] == ["read"]
    aside.rename(newer)
