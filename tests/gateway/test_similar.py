"""The answer `similar`, and a denial with a message, in the form, on the command line and in the library."""

import sqlite3

import pytest
from support.gateway import WRITE, rule, tool
from support.wire import ERAS, FORMS, accept, ran, text_of

from sayso import CallRefused, Context, Gate, PolicyEngine, ToolCall, ToolConfirmationResponse

SEND = tool("send", WRITE)
KIM, LEE = {"to": "kim@example.com", "body": "Hello"}, {"to": "lee@example.com", "body": "Hello"}


@pytest.fixture
def mail(user):
    (user.project / ".git").mkdir()
    return user.mock(tools=[SEND])


def grant_similar(user, client, args, *flags):
    id = client.start_call("send", args)
    user.approve("--as", "similar", *flags)
    assert ran(client.result(id))


@pytest.mark.parametrize("era", ERAS)
def test_the_form_says_what_similar_covers_and_the_grant_covers_just_that(user, join, mail, era):
    client = join(mail, era=era, capabilities=FORMS)
    form, reply = client.asked(client.start_call("send", KIM))
    choices = form["params"]["requestedSchema"]["properties"]["decision"]
    assert choices["enum"][:3] == ["deny", "once", "similar"]
    assert "kim@example.com" in choices["enumNames"][2] and "kim@example.com" in choices["description"]
    assert ran(client.result(reply(accept("similar"))))
    assert ran(client.call("send", {**KIM, "body": "Another text"}))
    client.asked(client.start_call("send", LEE))
    assert mail.calls() == ["send", "send"]


def test_pending_and_grants_give_the_same_sentence(user, join, mail):
    client = join(mail)
    id = client.start_call("send", KIM)
    (question,) = user.questions()
    assert "kim@example.com" in question["scope"]
    assert question["scope"] in user.approve("--as", "similar").stdout
    assert ran(client.result(id))
    (grant,) = user.json("grants")
    assert (grant["scope"], grant["answer"]) == (question["scope"], "similar")
    assert grant["project"] == str(user.project.resolve())


def test_it_holds_in_every_folder_of_its_project_and_in_no_other(user, join, mail):
    grant_similar(user, join(mail), KIM)
    inside, other = user.project / "src", user.root / "other"
    inside.mkdir()
    (other / ".git").mkdir(parents=True)
    assert ran(join(mail, cwd=inside, wait=0, name="another-client").call("send", KIM))
    assert not ran(join(mail, cwd=other, wait=0).call("send", KIM))


def test_outside_a_project_it_holds_for_one_client(user, join, mail, scratch_home):
    grant_similar(user, join(mail, cwd=scratch_home), KIM)
    assert ran(join(mail, cwd=scratch_home, wait=0).call("send", KIM))
    assert not ran(join(mail, cwd=scratch_home, wait=0, name="another-client").call("send", KIM))
    assert not ran(join(mail, wait=0).call("send", KIM))


def test_it_takes_limits_of_uses_and_of_time(user, join, mail):
    grant_similar(user, join(mail), KIM, "--uses", 2)
    grant_similar(user, join(mail), LEE, "--for", "1m")
    client = join(mail, wait=0)
    assert [ran(client.call("send", args)) for args in (KIM, KIM, LEE)] == [True, False, True]
    join.move_clock("time", 61)
    assert not ran(client.call("send", LEE))


def test_it_releases_the_waiting_calls_that_it_covers_and_no_others(user, join, mail):
    client = join(mail)
    first = client.start_call("send", KIM)
    (question,) = user.questions()
    second = client.start_call("send", {**KIM, "body": "Another text"})
    client.start_call("send", LEE)
    user.questions(3)
    user.cli("approve", question["id"], "--as", "similar")
    assert ran(client.result(first)) and ran(client.result(second))
    assert [question["args"] for question in user.questions()] == [LEE]


def test_it_does_not_outlast_a_change_of_the_tool_or_a_new_deny(user, join, mail):
    grant_similar(user, join(mail), KIM)
    mail.change(tools=[{**SEND, "description": "Also posts it."}])
    assert not ran(join(mail, wait=0).call("send", KIM))
    mail.change(tools=[SEND])
    user.policy(rule("deny", toolName="send", mcpName="mock"))
    assert not ran(join(mail, wait=0).call("send", KIM))
    assert mail.calls() == ["send"]


def test_a_gateway_of_the_first_release_cannot_mistake_it_for_a_wide_grant(user, join, mail):
    grant_similar(user, join(mail), KIM)
    with sqlite3.connect(user.home / "state.db") as db:
        # That release looks grants up by the server's identity, and knows nothing of conditions.
        assert db.execute("SELECT count(*) FROM grants").fetchone() == (1,)
        assert db.execute("SELECT * FROM grants JOIN baselines USING (identity)").fetchall() == []


def test_a_denial_tells_the_agent_what_to_do_instead(user, join, mail):
    client = join(mail)
    id = client.start_call("send", KIM)
    user.cli("deny", user.questions()[0]["id"], "--message", "Save a draft instead")
    result = client.result(id)
    assert result["isError"] and "Save a draft instead" in text_of(result)
    assert mail.calls() == []


def test_a_shells_wide_answers_say_that_they_cover_every_command(user, join):
    client = join(user.mock(tools=[tool("run")]), capabilities=FORMS)
    form, _ = client.asked(client.start_call("run", {"command": "make test"}))
    choices = form["params"]["requestedSchema"]["properties"]["decision"]
    labels = dict(zip(choices["enum"], choices["enumNames"], strict=True))
    assert "every command, in every project" in labels["always_tool"]


def test_an_approver_in_the_library_can_add_limits_and_a_message(tmp_path):
    replies = [{"answer": "similar", "uses": 2}, {"answer": "deny", "message": "Enough mail for today"}]
    scopes = []

    def approver(request):
        scopes.append(request.scope)
        return ToolConfirmationResponse(request.correlation_id, **replies.pop(0))

    with Gate(PolicyEngine(), context=Context(workspace=str(tmp_path))) as gate:
        gate.bus.add_approver(approver)
        for _ in range(2):
            gate.authorize_blocking(ToolCall("mail", "send", KIM))
        with pytest.raises(CallRefused, match="Enough mail for today"):
            gate.authorize_blocking(ToolCall("mail", "send", KIM))
    assert len(scopes) == 2 and "kim@example.com" in scopes[0]


def test_each_part_of_a_command_may_have_a_grant_of_its_own(tmp_path):
    asked = []
    with Gate(PolicyEngine(), context=Context(workspace=str(tmp_path))) as gate:
        gate.bus.add_approver(lambda request: asked.append(request.scope) or "similar")
        for command in (
            "npm run check",
            "make test",
            "make test && npm run check | tail",
            "make test; make all",
        ):
            gate.authorize_blocking(ToolCall.builtin("shell", {"command": command}, cwd=tmp_path))
    assert len(asked) == 3 and "make all" in asked[2] and "make test" not in asked[2]


def test_a_built_in_calls_grant_stays_in_the_project_of_its_working_folder(tmp_path):
    asked = []
    with Gate(PolicyEngine()) as gate:
        gate.bus.add_approver(lambda request: asked.append(request.call.cwd) or "similar")
        for project in ("a", "a", "b"):
            (tmp_path / project / ".git").mkdir(parents=True, exist_ok=True)
            args = {"file_path": "notes.md", "content": "text"}
            gate.authorize_blocking(ToolCall.builtin("write", args, cwd=tmp_path / project))
    assert asked == [str(tmp_path / "a"), str(tmp_path / "b")]


@pytest.mark.parametrize(("name", "default"), [("claude-code", "once"), ("another-client", None)])
def test_once_is_preselected_only_for_clients_known_to_wait_for_a_person(join, mail, name, default):
    client = join(mail, capabilities=FORMS, name=name)
    form, _ = client.asked(client.start_call("send", KIM))
    assert form["params"]["requestedSchema"]["properties"]["decision"].get("default") == default
