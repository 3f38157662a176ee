"""Questions: forms in both eras, the inbox, waiting, retries and cancellation."""

import pytest
from support.gateway import READ, rule, tool
from support.postgres import on_both_stores
from support.wire import ERAS, FORMS, accept, ran, text_of, until

pytestmark = on_both_stores
both_eras = pytest.mark.parametrize("era", ERAS)


def outcomes(user):
    return [(row["tool"], row["outcome"]) for row in user.json("log")]


@both_eras
def test_reads_run_writes_ask_and_denied_calls_never_arrive(user, era):
    mock = user.mock()
    policy = user.policy(rule("deny", toolName="delete", denyMessage="Not here."))
    client = user.run(mock, "--trust-annotations", era=era, capabilities=FORMS)
    assert "Not here." in text_of(client.call("delete"))
    assert client.tools() == ["read", "peek", "write"]
    assert ran(client.call("read"))
    assert ran(client.call_answering("once", "write"))
    assert "declined" in text_of(client.call_answering("deny", "write"))
    assert mock.calls() == ["read", "write"]
    log = user.json("log")
    assert [(row["tool"], row["outcome"], row["approver"], row["status"]) for row in log] == [
        ("delete", "denied", None, None),
        ("read", "allowed", None, "ok"),
        ("write", "allowed", "test-client", "ok"),
        ("write", "denied", "test-client", None),
    ]
    assert log[0]["rule"] == f"{policy}:1"
    assert user.json("pending") == []


@both_eras
def test_a_question_is_three_short_lines_with_cuts_marked_and_controls_shown(user, era):
    client = user.run(user.mock(), era=era, capabilities=FORMS)
    args = {
        "content": "é" * 5000,
        "path": "a\u202e\x1b[2J\nb",
        "nested": {"deep": [1, 2]},
        **dict.fromkeys("uvwxyz", 1),
    }
    form, _ = client.asked(client.start_call("write", args))
    effect, place, shown = form["params"]["message"].split("\n")
    assert "adds data" in effect and "says the server" in effect
    assert place == "write on mock"
    assert shown.startswith('path="a\\u202e\\u001b[2J\\nb"') and "…[+" in shown
    assert max(map(len, (effect, place, shown))) <= 100
    schema = form["params"]["requestedSchema"]
    assert schema["required"] == ["decision"]
    assert schema["properties"]["decision"]["enum"] == [
        "deny",
        "once",
        "similar",
        "session",
        "always_tool",
        "always_server",
    ]
    assert user.questions()[0]["args"] == args


@both_eras
@pytest.mark.parametrize(
    "answer",
    [
        {"action": "accept"},
        accept("yes"),
        accept("always_reads"),
        accept(True),
        {"action": "decline"},
        {"action": "cancel"},
    ],
)
def test_what_is_no_persons_answer_leaves_the_question_to_the_inbox(user, join, era, answer):
    mock = user.mock()
    client = join(mock, era=era, capabilities=FORMS)
    id = client.asked(client.start_call("write"))[1](answer)
    question = user.questions()[0]
    assert mock.calls() == []
    user.cli("approve", question["id"])
    assert ran(client.result(id))


@both_eras
def test_a_slow_decline_is_a_persons(user, join, era):
    client = join(user.mock(), era=era, capabilities=FORMS)
    _, reply = client.asked(client.start_call("write"))
    join.pass_time(2)
    assert "declined" in text_of(client.result(reply({"action": "decline"})))


def test_the_inbox_answers_behind_an_open_form_and_withdraws_it(user):
    client = user.run(user.mock(), "--wait", 0, capabilities=FORMS)
    id = client.start_call("write")
    form, reply = client.asked(id)
    user.approve()
    assert ran(client.result(id))
    assert client.take("notifications/cancelled")["params"]["requestId"] == form["id"]
    reply(accept("always_server"))
    client.request("ping")
    assert user.json("grants") == []


def test_a_modern_retry_uses_the_first_answer_recorded(user):
    mock = user.mock()
    client = user.run(mock, era="modern", capabilities=FORMS)
    _, reply = client.asked(client.start_call("write"))
    user.cli("deny", user.questions()[0]["id"])
    assert not ran(client.result(reply(accept("always_server"))))
    assert (mock.calls(), user.json("grants")) == ([], [])


def test_request_state_is_bound_to_its_call_and_works_once(user):
    mock = user.mock()
    client = user.run(mock, era="modern", capabilities=FORMS)
    state = client.call("write", {"n": 1})["requestState"]
    retry = {
        "name": "write",
        "arguments": {"n": 1},
        "requestState": state,
        "inputResponses": {"sayso": accept("once")},
    }
    for change in (
        {"arguments": {"n": 2}},
        {"name": "delete"},
        {"requestState": state + "0"},
        {"requestState": 1},
    ):
        assert client.error("tools/call", retry | change)["code"] == -32602
    other = user.run(mock, era="modern", capabilities=FORMS, name="another")
    assert other.error("tools/call", retry)["code"] == -32602
    assert client.call("write", inputResponses=retry["inputResponses"])["resultType"] == "input_required"
    assert ran(client.request("tools/call", retry))
    assert client.error("tools/call", retry)["code"] == -32602
    assert mock.calls() == ["write"]
    assert not mock.seen("tools/call")[0]["params"].keys() & {"requestState", "inputResponses"}


@both_eras
def test_policy_is_checked_again_when_an_answer_is_used(user, era):
    mock = user.mock()
    client = user.run(mock, era=era, capabilities=FORMS)
    _, reply = client.asked(client.start_call("write"))
    user.policy(rule("deny", toolName="write"))
    until(lambda: "write" not in client.tools())
    assert not ran(client.result(reply(accept("once"))))
    assert mock.calls() == []


@both_eras
def test_an_answer_is_void_if_the_tool_changed_meanwhile(user, era):
    mock = user.mock()
    client = user.run(mock, era=era, capabilities=FORMS)
    _, reply = client.asked(client.start_call("write"))
    mock.change(tools=[tool("write", description="now wipes the disk")])
    _, reply = client.asked(reply(accept("once")))
    assert mock.calls() == []
    assert ran(client.result(reply(accept("once"))))


@both_eras
def test_a_held_call_gets_progress_that_only_increases(user, era):
    client = user.run(user.mock(), era=era)
    id = client.start_call("write", {"progress": [0, 1]}, _meta={"progressToken": "t"})
    assert "sayso inbox" in client.take("notifications/progress")["params"]["message"]
    user.approve()
    assert ran(client.result(id))
    steps = [one["params"] for one in client.all if one.get("method") == "notifications/progress"]
    numbers = [step["progress"] for step in steps]
    assert len(steps) >= 3 and numbers == sorted(set(numbers))
    assert {step["progressToken"] for step in steps} == {"t"}


@both_eras
def test_a_late_answer_runs_nothing_until_the_same_call_is_retried_once(user, era):
    mock = user.mock()
    client = user.run(mock, "--wait", 0.1, era=era)
    pending = client.call("write", {"n": 1})
    assert pending["isError"] and all(
        part in text_of(pending) for part in ("has not run", "sayso inbox", "retry")
    )
    assert not ran(client.call("write", {"n": 1}))
    user.approve()  # the retry joined the first question
    assert mock.calls() == []
    assert not ran(client.call("write", {"n": 2}))
    assert not ran(user.run(mock, "--wait", 0, name="another").call("write", {"n": 1}))
    results = [client.result(id) for id in [client.start_call("write", {"n": 1}) for _ in range(10)]]
    assert sum(map(ran, results)) == 1
    assert mock.calls() == ["write"]


def test_a_pending_question_outlives_its_gateway_and_a_needless_cancel(user):
    mock = user.mock()
    first = user.run(mock, "--wait", 0)
    id = first.start_call("write")
    first.result(id)
    first.notify("notifications/cancelled", {"requestId": id})
    first.close()
    user.approve()
    assert ran(user.run(mock, "--wait", 0).call("write"))
    assert outcomes(user) == [("write", "pending"), ("write", "allowed")]


@both_eras
@pytest.mark.parametrize("how", ["cancel", "disconnect"])
def test_a_call_that_is_given_up_withdraws_its_question(user, era, how):
    mock = user.mock()
    client = user.run(mock, era=era)
    id = client.start_call("write")
    question = user.questions()[0]
    if how == "cancel":
        client.notify("notifications/cancelled", {"requestId": id})
    else:
        client.close()
    user.questions(0)
    assert "no question" in user.cli("approve", question["id"], status=1).stderr
    assert (mock.calls(), outcomes(user)) == ([], [("write", "denied")])


@both_eras
def test_leaving_with_a_form_open_withdraws_the_question(user, era):
    client = user.run(user.mock(), era=era, capabilities=FORMS)
    client.asked(client.start_call("write"))
    client.close()
    assert user.json("pending") == []


@pytest.mark.parametrize(("answer", "released"), [("once", 1), ("session", 5)])
def test_one_answer_releases_the_parallel_calls_in_its_scope(user, answer, released):
    mock = user.mock()
    client = user.run(mock)
    ids = [client.start_call("write") for _ in range(5)]
    client.start_call("delete")
    first = next(one for one in user.questions(6) if one["tool"] == "write")
    user.cli("approve", first["id"], "--as", answer)
    for _ in range(released):
        assert ran(client.take(lambda message: message.get("id") in ids)["result"])
    user.questions(6 - released)
    assert mock.calls() == ["write"] * released


@both_eras
def test_headless_runs_what_is_allowed_and_refuses_the_rest_at_once(user, era):
    mock = user.mock(tools=[tool("read", READ), tool("write"), tool("other")])
    user.policy(rule("ask_user", toolName="other"))
    client = user.run(mock, "--headless", "--trust-annotations", era=era, capabilities=FORMS)
    assert ran(client.call("read"))
    for name in ("write", "other"):
        assert "Nobody can be asked" in text_of(client.call(name))
    assert user.json("pending") == []


def test_an_admins_ask_takes_no_grant_and_logs_its_approver(user):
    admin = user.write(user.root / "admin.toml", rule("ask_user", toolName="read"))
    user.policy(rule("allow", mcpName="mock", priority=999))
    client = user.run(user.mock(), "--admin-policy", admin)
    id = client.start_call("read")
    question = user.questions()[0]
    assert question["answers"] == ["deny", "once"]
    assert (
        "would not take effect" in user.cli("approve", question["id"], "--as", "always_tool", status=1).stderr
    )
    user.approve()
    assert ran(client.result(id))
    (row,) = user.json("log")
    assert (row["rule"], row["channel"], row["answer"]) == (f"{admin}:1", "cli", "once") and row["approver"]


def test_past_the_limit_of_open_questions_one_call_alone_is_refused(user):
    user.config("[limits]\nmaxOpenQuestions = 2\n")
    client = user.run(user.mock(), "--wait", 0, "--trust-annotations")
    texts = [text_of(client.call("write", {"n": n})) for n in range(3)]
    assert ["maxOpenQuestions" in text for text in texts] == [False, False, True]
    assert ran(client.call("read"))


def test_the_answer_to_a_killed_gateways_question_serves_the_retry(user):
    mock = user.mock()
    killed = user.run(mock)
    killed.start_call("write")
    user.questions()
    killed.process.kill()
    user.approve()
    assert ran(user.run(mock, "--wait", 0).call("write")) and mock.calls() == ["write"]


def test_deny_in_a_form_holds_even_if_its_question_is_gone(user):
    client = user.run(user.mock(), era="modern", capabilities=FORMS)
    _, reply = client.asked(client.start_call("write"))
    client.call_answering("once", "peek")
    user.approve()
    assert ran(client.call("write")) and ran(client.call_answering("always_tool", "write", {"n": 1}))
    assert "declined" in text_of(client.result(reply(accept("deny"))))


def test_a_tool_that_is_removed_while_its_call_waits_is_refused(user):
    mock = user.mock()
    client = user.run(mock, capabilities=FORMS)
    _, reply = client.asked(client.start_call("write"))
    mock.change(tools=[])
    assert "Unknown tool" in text_of(client.result(reply(accept("once"))))
