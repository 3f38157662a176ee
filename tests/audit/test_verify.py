import threading

import pytest
from support.gateway import rule

from sayso.state.audit import chain as audit
from sayso.state.audit.verify import verify
from sayso.state.db import schema
from sayso.state.db.sqlite import SqliteDatabase

SWAP = "UPDATE audit SET seq = -seq WHERE seq IN (2, 3); UPDATE audit SET seq = 5 + seq WHERE seq < 0"
FORGED = "INSERT INTO audit (seq, id, time, kind, redacted, hash) VALUES ({}, 'x', 1, 'call', 0, '')"
CUT_WITH_HEAD = (
    "DELETE FROM audit WHERE seq = 5; "
    "UPDATE chain SET seq = 4, hash = (SELECT hash FROM audit WHERE seq = 4) WHERE mark = 'head'"
)


@pytest.fixture
def five(history):
    history.user.policy(rule("deny", toolName="drop"))
    history.calls("drop", *({"n": n} for n in range(5)))
    return history


@pytest.mark.parametrize(
    ("script", "record", "word"),
    [
        ("UPDATE audit SET outcome = 'allowed' WHERE seq >= 3", 3, "edited"),
        ("UPDATE audit SET args = '{' WHERE seq = 5", 5, "edited"),
        ("DELETE FROM audit WHERE seq = 2", 2, "deleted"),
        ("DELETE FROM audit WHERE seq = 1", 1, "deleted"),
        (SWAP, 2, "moved"),
        ("DELETE FROM audit WHERE seq > 3", 4, "cut"),
        ("DELETE FROM audit", 1, "cut"),
        (FORGED.format(0), 0, "added"),
        (FORGED.format(6), 6, "added"),
        ("UPDATE chain SET hash = 'f' WHERE mark = 'head'", 5, "head"),
    ],
)
def test_the_first_bad_record_is_named(five, script, record, word):
    five.sql(script)
    said = five.cli("log", "--verify", status=1)
    assert f"record {record} " in said and word in said
    assert five.json("log", "--verify", status=1)["fault"]["record"] == record
    assert isinstance(five.json("log"), list)


def test_every_column_is_covered(five):
    five.sql("CREATE TABLE copy AS SELECT * FROM audit")
    for column in (*audit.Entry.__struct_fields__, "hash"):
        five.sql(f"UPDATE audit SET {column} = 7 WHERE seq = 4")
        assert five.json("log", "--verify", status=1)["fault"]["record"] == 4
        five.sql("DELETE FROM audit; INSERT INTO audit SELECT * FROM copy")
    assert five.json("log", "--verify")["records"] == 5


def test_a_cut_stays_visible_after_more_calls(five):
    five.sql("DELETE FROM audit WHERE seq = 5")
    five.calls("drop", {})
    assert five.json("log", "--verify", status=1)["fault"]["record"] == 5


def test_a_lost_head_is_an_error(five):
    five.sql("DELETE FROM chain")
    assert "damaged" in five.cli("log", "--verify", status=1)


def test_only_a_kept_head_shows_a_rewritten_chain(five):
    head = five.cli("log", "--verify").split()[-1]
    five.calls("drop", {})
    five.cli("log", "--verify", "--head", head)
    five.sql(f"DELETE FROM audit WHERE seq = 6; {CUT_WITH_HEAD}")
    five.cli("log", "--verify")
    assert "does not pass through" in five.cli("log", "--verify", "--head", head, status=1)


def test_an_empty_log_verifies(history):
    assert "0 records" in history.cli("log", "--verify")


def test_while_gateways_write(history):
    history.user.policy(rule("allow", mcpName="*"))
    wires = [history.user.run(history.user.mock(name)) for name in "ab"]
    threads = [threading.Thread(target=lambda w=wire: [w.call("read") for _ in range(200)]) for wire in wires]
    for thread in threads:
        thread.start()
    while any(thread.is_alive() for thread in threads):
        history.cli("log", "--verify")
    assert len(history.json("log")) == 400 <= history.json("log", "--verify")["records"]


@pytest.mark.parametrize("step", range(1, 10))
@pytest.mark.parametrize("before", [10, 3000, 9999])
def test_retention_and_a_write_between_any_two_reads(step, before):
    database, reads = SqliteDatabase(None, schema.AUDIT), []

    def add(numbers):
        with database.transaction() as db:
            audit.append(db, [audit.Entry(str(n), float(n)) for n in numbers])

    class Interrupted:
        def query(self, *query):
            reads.append(query)
            if len(reads) == step:
                add([4001, 4002])
                audit.prune(database, before)
            return database.query(*query)

    add(range(4001))
    assert verify(Interrupted()).fault is None
    assert len(reads) >= step
