"""What every store promises, on SQLite and on PostgreSQL."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.postgres import on_both_stores
from support.wire import until

from sayso.gate.answers import AnswerError, answer_question
from sayso.state.audit import chain
from sayso.state.audit.chain import Entry, Result
from sayso.state.audit.search import Filter, scan, search, written
from sayso.state.audit.verify import verify
from sayso.state.catalogs import CachedToolList
from sayso.state.continuations import Continuation
from sayso.state.db.database import StoreError
from sayso.state.questions import QuestionDetails

pytestmark = on_both_stores
ODD = "a\0b \ud800 é '; DROP TABLE audit; -- ? $1 %s"


@pytest.fixture
def stores(team):
    with team.open_store() as other:
        yield team.store, other


def race(stores, work, count=20):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(work, [stores[n % 2] for n in range(count)]))


def ask(store, hold=0, **args):
    facts = {"effect": "write", "open_world": False, "believed": False, "read_only": False, "rule": None}
    names = dict.fromkeys(("server", "tool", "reason", "caller", "identity", "digest", "catalog"), "x")
    subject = QuestionDetails(args=args, offers=["deny", "once", "always_tool"], lift=2, **facts, **names)
    return store.questions.ask(os.urandom(4).hex(), "key", subject, life=60, hold=hold, form=False, limit=9)


def call(id, **fields):
    return Entry(
        id, fields.pop("time", time.time()), **{"server": "s", "tool": "t", "outcome": "allowed", **fields}
    )


def test_racing_askers_share_a_question_one_answer_counts_and_one_call_takes_it(stores):
    asked = race(stores, ask)
    (id,) = {question.id for question in asked}
    assert sum(question.new for question in asked) == 1

    def answer(store):
        try:
            return answer_question(store, id, "once", "me", "cli") is None
        except AnswerError:
            return False

    assert sum(race(stores, answer)) == 1
    assert [status.answer for status in race(stores, lambda store: store.questions.take(id)) if status] == [
        "once"
    ]


def test_a_counted_grant_and_a_ticket_are_spent_exactly(stores):
    grant = answer_question(stores[0], ask(stores[0]).id, "always_tool", "me", "cli", uses=7)
    assert sum(race(stores, lambda store: store.grants.use(grant.id))) == 7
    ticket = stores[0].continuations.issue("bound", Continuation("call", state=2**70), 60)
    assert stores[1].continuations.redeem(ticket, "other") is None
    assert [*filter(None, race(stores, lambda store: store.continuations.redeem(ticket, "bound")))] == [
        Continuation("call", state=2**70)
    ]


def test_a_held_question_is_joined_only_once_its_process_has_gone(team):
    with team.open_store() as holder:
        held = ask(holder, hold=60)
        own = ask(team.store)
        assert own.id != held.id
        team.store.questions.take(own.id)

    def joins():
        found = ask(team.store)
        return found.id == held.id or not team.store.questions.take(found.id)

    until(joins)
    assert [question.id for question in team.store.questions.open()] == [held.id]


def test_a_failed_transaction_leaves_nothing_and_a_commit_is_noticed(stores):
    one, other = stores
    with pytest.raises(StoreError), one.state.transaction() as db:
        db.execute("INSERT INTO definitions VALUES ('d', '1')")
        db.execute("INSERT INTO definitions VALUES ('d', '2')")
    assert other.state.query("SELECT * FROM definitions") == []
    before = other.state.changes()
    ask(one)
    until(lambda: other.state.changes() != before)


def test_odd_text_stays_text(stores):
    one, other = stores
    ask(one, text=ODD, big=2**70)
    assert other.questions.open()[0].details.args == {"text": ODD, "big": 2**70}
    assert other.questions.get(ODD) is None
    one.catalogs.remember(CachedToolList(server="s", identity="i", hello={}, tools=[{"name": ODD}]))
    assert other.catalogs.get("s").tools == [{"name": ODD}]
    one.audit.record(call("1", tool=ODD))
    assert [entry.id for entry in scan(other.audit.log(), Filter(tool=ODD))] == ["1"]
    assert verify(other.audit.log()).fault is None


def test_racing_writers_make_one_chain_that_shows_an_edit(stores):
    def work(store):
        store.audit.record(call(id := os.urandom(8).hex()))
        store.audit.finish(Result(id, "ok", 5))

    race(stores, work, 40)
    until(lambda: [entry.status for entry in scan(stores[0].audit.log(), Filter())] == ["ok"] * 40)
    log = stores[1].audit.log()
    assert verify(log).fault is None
    with log.transaction() as db:
        db.execute("UPDATE audit SET tool = 'other' WHERE seq = 3")
    assert verify(log).fault.record == 3


def test_the_log_is_searched_paged_and_pruned(stores):
    one, other = stores
    for n in range(5):
        one.audit.record(
            call(f"c{n}", time=100.25 + n, args=f'{{"path":"Read_Me{n}"}}', principal=f"p{n % 2}")
        )
    one.audit.log()
    other.audit.finish(Result("c4", "error", 9))
    until(lambda: search(other.audit.log(), Filter(), 1).entries[0].status == "error")
    log = other.audit.log()

    def ids(entries):
        return [entry.id for entry in entries]

    page = search(log, Filter(principal="p0"), 2)
    assert ids(page.entries + search(log, Filter(principal="p0"), 2, page.next).entries) == ["c4", "c2", "c0"]
    assert ids(scan(log, Filter(text="read_me3"))) == ["c3"]
    assert ids(scan(log, Filter(text="%"))) == []
    assert ids(written(log, Filter(), 1, 3)) == ["c1", "c2"]
    chain.prune(log, 102)
    assert ids(scan(log, Filter())) == ["c2", "c3", "c4"]
    assert (verify(log).removed, verify(log).fault) == (2, None)


def test_a_gateway_applies_retention(team):
    team.store.audit.record(call("old", time=100.0))
    team.store.audit.log()
    with team.open_store(retention=3600) as store:
        store.audit.record(call("new"))
        until(lambda: [entry.id for entry in scan(store.audit.log(), Filter())] == ["new"])


def test_tokens_are_made_listed_and_revoked_and_never_stored(team):
    user = team.user
    made = user.json("token", "create", "bot", "--role", "caller", "--for", "1d")
    second = user.cli("token", "create", "bot", "--role", "approver").stdout.strip()
    kept = user.json("token", "list")
    assert kept[0] == {key: value for key, value in made.items() if key != "token"} and made["expires"]
    stored = str(team.store.state.query("SELECT * FROM tokens")) + str(user.json("log", "--events"))
    assert made["id"] in stored and made["token"] not in stored and second not in stored
    assert len(user.cli("token", "revoke", "bot").stdout.splitlines()) == 2
    assert team.store.tokens.live() == []
    assert "no token" in user.cli("token", "revoke", made["id"], status=1).stderr
    user.cli("token", "create", "oidc:bot", "--role", "caller", status=2)
