"""Two replicas on one PostgreSQL: sharing, races, and the loss of a replica or of the database."""

import http.client
import itertools
import json
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from support.http_wire import fetch
from support.postgres import PASSWORD, on_postgres, sql
from support.wire import ERAS, FORMS, MODERN, accept, ran, text_of, until

from sayso.gate.answers import answer_question, revoke_grant
from sayso.state.audit.chain import Entry
from sayso.state.audit.search import Filter, scan
from sayso.state.audit.verify import verify
from sayso.state.db.database import StoreError

pytestmark = on_postgres
NO_WAIT = ("--wait", 0)


def two(team, *flags):
    return team.replica(*flags), team.replica(*flags)


def result(team, replica, token, tool="mock__write", **args):
    return team.post(replica, token, tool, args)[2]["result"]


def race(team, replicas, token, args):
    with ThreadPoolExecutor(len(args)) as pool:
        calls = [pool.submit(result, team, replicas[n % 2], token, **one) for n, one in enumerate(args)]
    return sum(ran(call.result()) for call in calls)


def test_asked_on_one_answered_through_the_other_and_run_once(team):
    caller, approver = team.token("bot"), team.token("boss", "approver")
    one, other = two(team)
    for count, era in enumerate(ERAS, 1):
        client = one.client(era, token=caller)
        id = client.start_call("mock__write")
        (row,) = until(lambda: team.inbox(other, approver, "state")[1]["questions"])
        assert team.inbox(other, approver, f"questions/{row['id']}", {"answer": "once"})[0] == 200
        assert ran(client.result(id))
        assert team.inbox(one, approver, f"questions/{row['id']}", {"answer": "once"})[0] == 409
        assert team.mock.calls() == ["write"] * count
        until(lambda: not team.inbox(other, approver, "state")[1]["questions"])
    rows = team.user.json("log")
    assert [(row["principal"], row["approver"], row["channel"]) for row in rows] == [
        ("bot", "boss", "web")
    ] * 2
    assert len(team.inbox(one, approver, "history")[1]["entries"]) == 2


@pytest.mark.anyio
async def test_the_sdks_client_is_told_to_wait_and_its_retry_runs_on_the_other_replica(team):
    from httpx2 import AsyncClient
    from mcp import Client
    from mcp.client.streamable_http import streamable_http_client

    headers, replicas = {"Authorization": f"Bearer {team.token('bot')}"}, two(team, *NO_WAIT)

    async def call(replica, mode):
        async with (
            AsyncClient(headers=headers) as http,
            Client(streamable_http_client(replica.url, http_client=http), mode=mode) as client,
        ):
            return await client.call_tool("mock__write")

    assert "pending" in (await call(replicas[0], "legacy")).content[0].text
    answer_question(team.store, team.questions()[0].id, "once", "me", "cli")
    assert not (await call(replicas[1], MODERN)).is_error
    assert team.mock.calls() == ["write"]


def test_fifty_racing_retries_use_an_answer_once_and_a_grant_of_n_allows_n(team):
    token, replicas = team.token("bot"), two(team, *NO_WAIT)
    assert not ran(result(team, replicas[0], token))
    team.user.approve()
    assert race(team, replicas, token, [{}] * 50) == 1
    team.user.approve("--as", "always_tool", "--uses", 7)  # the other 49 share one new question
    assert race(team, replicas, token, [{"n": n} for n in range(50)]) == 7
    assert len(team.mock.calls()) == 8


def test_a_modern_retry_lands_on_any_replica_and_only_for_its_caller(team):
    team.settings("clientApprovals = true")
    team.mock.change(era="modern")
    token, replicas = team.token("bot"), two(team)
    one, other = (replica.client("modern", FORMS, token=token) for replica in replicas)
    args = {"ask": {"method": "elicitation/create", "params": {"message": "Sure?"}}}
    state = one.call("mock__write", args)["requestState"]
    retry = {"requestState": state, "inputResponses": {"sayso": accept("once")}}
    stranger = replicas[1].client("modern", FORMS, token=team.token("stranger"))
    assert stranger.error("tools/call", {"name": "mock__write", "arguments": args, **retry})["code"] == -32602
    state = other.call("mock__write", args, **retry)["requestState"]  # now the server's own question
    assert ran(one.call("mock__write", args, requestState=state, inputResponses={"q": accept("x")}))
    assert team.mock.effects() == ["write"]


def test_a_revoked_grant_or_token_stops_on_both_within_a_second(team):
    token, replicas = team.token("bot"), two(team, *NO_WAIT)
    result(team, replicas[0], token)
    grant = answer_question(team.store, team.questions()[0].id, "always_tool", "me", "cli")
    assert all(ran(result(team, replica, token)) for replica in replicas)
    revoke_grant(team.store, grant.id, "me", "cli")
    assert not any(ran(result(team, replica, token)) for replica in replicas)
    team.store.tokens.revoke("bot")
    time.sleep(1)
    assert [team.post(replica, token)[0] for replica in replicas] == [401, 401]


def test_a_replica_killed_under_load_loses_nothing(team):
    token, (doomed, survivor) = team.token("bot"), two(team)
    client = doomed.client("modern", token=token)
    granted = client.start_call("mock__write")
    answer_question(team.store, team.questions()[0].id, "always_tool", "me", "cli")
    assert ran(client.result(granted))
    for n in range(5):
        client.start_call("mock__delete", {"held": n})
    held, numbers = team.questions(5), itertools.count()

    def load():
        with suppress(OSError, http.client.HTTPException):
            while True:
                result(team, doomed, token, n=next(numbers))

    threads = [threading.Thread(target=load) for _ in range(8)]
    for thread in threads:
        thread.start()
    until(lambda: len(team.mock.calls()) > 100)
    doomed.process.kill()
    for thread in threads:
        thread.join()

    forwarded = {call["params"]["arguments"].get("n") for call in team.mock.seen("tools/call")}
    log = team.store.audit.log()
    assert forwarded <= {json.loads(row.args).get("n") for row in scan(log, Filter(outcome="allowed"))}
    assert verify(log).fault is None
    assert [(one.id, one.details) for one in team.questions(5)] == [(one.id, one.details) for one in held]
    until(lambda: not any(one.attended for one in team.questions(5)), "their calls to count as gone")
    assert ran(result(team, survivor, token))
    answer_question(team.store, held[0].id, "once", "me", "cli")
    assert ran(result(team, survivor, token, "mock__delete", **held[0].details.args))
    assert team.store.questions.open_ids() == {question.id for question in held[1:]}


@pytest.mark.parametrize("outage", ["stopped", "frozen"])
def test_without_the_database_calls_are_refused_and_service_returns_by_itself(team, postgres_server, outage):
    token, replicas = team.token("bot"), two(team)
    client = replicas[0].client("modern", token=token)
    held = client.start_call("mock__write")
    (question,) = team.questions()
    assert all(ran(result(team, replica, token, "mock__read")) for replica in replicas)
    with getattr(postgres_server, outage)(), ThreadPoolExecutor(60) as pool:
        began = time.monotonic()
        calls = [pool.submit(result, team, replicas[n % 2], token, "mock__read") for n in range(60)]
        assert [fetch(replica.port, "GET", "/healthz")[0] for replica in replicas] == [200, 200]
        said = [text_of(call.result()) for call in calls]
        assert time.monotonic() - began < 10
        assert all("has not run" in text and "PostgreSQL database is unavailable" in text for text in said)
        until(lambda: not any(map(team.is_ready, replicas)))
        assert b"PostgreSQL" in fetch(replicas[0].port, "GET", "/readyz")[2]
        assert b"sayso_ready 0" in fetch(replicas[0].port, "GET", "/metrics")[2]
        assert client.response(client.start("resources/list"))["status"] == 503
        said.append(team.user.cli("pending", status=1).stderr)
        assert "unavailable" in said[-1]
    until(lambda: all(map(team.is_ready, replicas)))
    assert team.mock.calls() == ["read"] * 2
    assert all(ran(result(team, replica, token, "mock__read")) for replica in replicas)
    team.user.cli("approve", question.id)
    assert ran(client.result(held))
    until(lambda: len(team.user.json("log", "--outcome", "denied")) == 60, "the refusals to be logged")
    team.user.cli("log", "--verify")
    assert PASSWORD not in "".join([*said, *(replica.stderr for replica in replicas)])


def test_a_replica_starts_while_the_database_is_down_and_lets_nobody_in(team, postgres_server):
    team.user.env["SAYSO_TOKEN"], token = "shared", team.token("bot")
    with postgres_server.stopped():
        replica = team.replica()
        assert not team.is_ready(replica)
        for credential in (token, "shared"):
            status, _, reply = team.post(replica, credential)
            assert status == 503 and "PostgreSQL" in reply["error"]["message"]
    until(lambda: team.is_ready(replica))
    assert [team.post(replica, credential)[0] for credential in (token, "shared")] == [200, 401]


def test_connections_that_are_ended_cost_no_call(team):
    token, replica = team.token("bot"), team.replica()
    assert ran(result(team, replica, token, "mock__read"))
    until(lambda: [row.status for row in scan(team.store.audit.log(), Filter())] == ["ok"])
    ours = "application_name LIKE 'sayso %' AND datname = current_database() AND state = 'idle'"
    assert sql(team.url, f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {ours}")
    assert ran(result(team, replica, token, "mock__read"))


def test_a_process_that_stalls_inside_a_transaction_loses_its_turn(team):
    token, replica = team.token("bot"), team.replica()
    with pytest.raises(StoreError), team.store.audit.log().transaction():
        until(lambda: ran(result(team, replica, token, "mock__read")))


def test_a_replica_needs_no_home_that_it_can_write(team):
    (team.user.home / "token.lock").mkdir()  # root could write anywhere
    replica = team.replica()
    assert team.post(replica, None)[0] == 401
    assert ran(result(team, replica, team.token("bot"), "mock__read"))


def test_replicas_that_start_together_migrate_once_and_refuse_a_newer_format(team):
    sql(team.url, "CREATE DATABASE untouched")
    team.url = team.url.removesuffix("postgres") + "untouched"

    def start(number):
        with team.open_store() as store:
            store.tokens.create(f"n{number}", "caller")
            return len(store.tokens.live())

    with ThreadPoolExecutor(8) as pool:
        assert max(pool.map(start, range(8))) == 8
    sql(team.url, "UPDATE sayso.formats SET format = format + 1")
    with pytest.raises(StoreError, match="upgrade this one"):
        start(9)


def test_a_row_that_the_database_rejects_fails_alone(team):
    def record(n):
        tool = os.urandom(4000).hex() if n == 5 else "t"  # too long for an index
        with suppress(StoreError):
            team.store.audit.record(Entry(str(n), time.time(), tool=tool, outcome="denied"))
            return True

    with ThreadPoolExecutor(12) as pool:
        assert [n for n, done in enumerate(pool.map(record, range(12))) if not done] == [5]
    assert verify(team.store.audit.log()).records == 11


@pytest.mark.parametrize(
    ("password", "status"),
    [("hun%zzter2", 2), ("hun@ter2", 2), ("hun/ter2", 2), ("12/ter2", 2), ("hunter2", 1)],
)
def test_a_password_is_in_no_error(user, password, status):
    url = user.env.pop("SAYSO_DATABASE_URL")
    user.config('[team]\ndatabaseUrl = "${DATABASE}"\n')
    user.env["DATABASE"] = url.replace(PASSWORD, password)
    said = user.cli("pending", status=status).stderr
    assert "password" in said and "ter2" not in said and "hun" not in said
