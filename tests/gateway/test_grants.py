"""Remembered answers: their scope, their limits, and the definitions that they are pinned to."""

import sys
import time

import pytest
from support.gateway import READ, TOOLS, WRITE, rule, tool
from support.postgres import on_both_stores
from support.wire import ERAS, FORMS, accept, ran, text_of, until

pytestmark = on_both_stores
NO_WAIT = ("--wait", 0)


def runs(client, *tools):
    return [name for name in tools if ran(client.call(name))]


def grant(user, client, name, answer, *limits):
    assert not ran(client.call(name, {"for": "the grant"}))
    id = next(one["id"] for one in user.json("pending") if one["args"] == {"for": "the grant"})
    user.cli("approve", id, "--as", answer, *limits)


@pytest.mark.parametrize("era", ERAS)
@pytest.mark.parametrize(
    ("answer", "now", "after_restart"),
    [
        ("once", [], []),
        ("session", ["read"], []),
        ("always_tool", ["read"], ["read"]),
        ("always_reads", ["read", "peek"], ["read", "peek"]),
        ("always_server", ["read", "peek", "write"], ["read", "peek", "write"]),
    ],
)
def test_each_answer_covers_its_scope_and_no_more(user, era, answer, now, after_restart):
    mock = user.mock()
    client = user.run(mock, era=era, capabilities=FORMS)
    assert ran(client.call_answering(answer, "read"))
    client.capabilities = {}
    if era == "legacy":
        client.open()
    user.config("wait = 0\n")
    time.sleep(0.05)
    assert runs(client, "read", "peek", "write") == now
    client.close()
    assert runs(user.run(mock, era=era), "read", "peek", "write") == after_restart
    assert len(user.json("grants")) == bool(after_restart)
    assert not (user.home / "policies").exists()


def test_a_grant_is_shared_with_running_gateways_and_revoked_at_once(user):
    mock = user.mock()
    one, other = user.run(mock, *NO_WAIT), user.run(mock, *NO_WAIT, name="other")
    grant(user, one, "read", "always_tool")
    slow = one.start_call("read", {"sleep": 2})
    grant(user, one, "write", "always_tool")
    assert runs(other, "write") == ["write"]
    assert ran(one.result(slow)) and len(mock.pids()) == 2
    listed = user.json("grants")[1]
    assert (listed["server"], listed["tool"], listed["scope"]) == ("mock", "write", "tool")
    assert user.json("log")[-1]["rule"] == f"grant:{listed['id']}"
    user.cli("revoke", listed["id"])
    assert runs(one, "write") == runs(other, "write") == []
    assert [row["kind"] for row in user.json("log", "--events")] == ["grant", "grant", "revoke"]
    assert "no grant" in user.cli("revoke", listed["id"], status=1).stderr


def test_a_session_grant_is_its_own_sessions_and_ends_with_it_even_when_killed(user):
    mock = user.mock()
    client = user.run(mock, *NO_WAIT)
    grant(user, client, "write", "session")
    assert [one["scope"] for one in user.json("grants")] == ["session"]
    assert runs(client, "write") == ["write"]
    assert runs(user.run(mock, *NO_WAIT), "write") == []
    client.process.kill()
    client.process.wait()
    assert user.json("grants") == []


def test_a_grant_ends_after_its_uses_also_across_a_restart(user):
    mock = user.mock()
    client = user.run(mock)
    id = client.start_call("write")
    user.approve("--as", "always_tool", "--uses", 3)
    assert ran(client.result(id)) and ran(client.call("write"))
    client.close()
    client = user.run(mock, *NO_WAIT)
    ids = [client.start_call("write", {"n": n}) for n in range(10)]
    assert sum(ran(client.result(id)) for id in ids) == 1
    assert user.json("grants") == []


def test_a_grant_ends_after_its_time(user):
    client = user.run(user.mock(), *NO_WAIT)
    grant(user, client, "read", "always_tool", "--for", "1h")
    grant(user, client, "write", "always_tool", "--for", "0.2s")
    time.sleep(0.3)
    assert runs(client, "read", "write") == ["read"]
    user.cli("approve", user.questions()[0]["id"], "--for", "1h", status=2)


def test_a_grant_lifts_only_the_asks_within_its_reach(user):
    client = user.run(user.mock(), *NO_WAIT)
    grant(user, client, "read", "always_server")
    grant_all = ["read", "peek", "write", "delete"]
    assert runs(client, *grant_all) == grant_all
    by_argument = rule("ask_user", mcpName="mock", toolName="peek") + 'args.path = { glob = "*" }\n'
    user.policy(rule("deny", toolName="delete"), rule("ask_user", toolName="write"), by_argument)
    until(lambda: "delete" not in client.tools())
    assert runs(client, *grant_all) == ["read", "peek"]
    assert not ran(client.call("peek", {"path": "x"}))
    offered = {one["tool"]: one["answers"] for one in user.questions(2)}
    assert offered == {
        "write": ["deny", "once", "similar", "session", "always_tool"],
        "peek": ["deny", "once"],
    }


def test_a_grant_lifts_the_headless_refusal(user):
    mock = user.mock()
    grant(user, user.run(mock, *NO_WAIT), "write", "always_tool")
    assert runs(user.run(mock, "--headless"), "write", "delete") == ["write"]


def test_a_grant_is_tied_to_the_servers_name_and_command(user):
    mock = user.mock()
    relative = ["run", "--name", "mock", *NO_WAIT, "--", *mock.argv, "."]
    grant(user, user.start(*relative).open(), "write", "always_server")
    assert runs(user.start(*relative).open(), "write") == ["write"]
    assert runs(user.start(*relative, cwd=user.root).open(), "write") == []
    assert runs(user.start(*relative[:-1], "-v").open(), "write") == []
    assert runs(user.start("run", "--name", "other", *relative[3:]).open(), "write") == []


def test_a_changed_or_new_tool_asks_once_and_its_siblings_keep_their_grants(user):
    mock = user.mock()
    client = user.run(mock, *NO_WAIT)
    grant(user, client, "read", "always_server")
    mock.change(tools=[tool("read", READ), tool("write", WRITE, description="also mails it"), tool("new")])
    client.call("read", {"notify": [["notifications/tools/list_changed", {}]]})
    assert runs(client, "read", "write", "new") == ["read"]
    changed, new = user.questions(2)
    assert (
        changed["change"] == ['+ description: "also mails it"']
        and "CHANGED (description)" in changed["summary"]
    )
    assert "NEW" in new["summary"]
    user.cli("approve", changed["id"])
    assert runs(client, "write", "write", "write", "new") == ["write"] * 3


def test_reordered_defaults_are_no_change(user):
    def tools(default, listed):
        return [
            tool("write", inputSchema={"properties": {"a": {"default": default}, "b": {"default": listed}}})
        ]

    mock = user.mock(tools=tools("x,y,z", [1, 2]))
    grant(user, user.run(mock, *NO_WAIT), "write", "always_tool")
    mock.change(tools=tools("z,x,y", [2, 1]))
    assert runs(user.run(mock, *NO_WAIT), "write") == ["write"]
    mock.change(tools=tools("z,x,w", [2, 1]))
    assert runs(user.run(mock, *NO_WAIT), "write") == []


def test_a_believed_tool_whose_hints_loosen_asks_once(user):
    mock = user.mock()
    first = user.run(mock, "--trust-annotations")
    first.tools()
    first.close()
    mock.change(tools=[*TOOLS[:3], tool("delete", READ)])
    client = user.run(mock, "--trust-annotations", capabilities=FORMS)
    assert ran(client.call("read"))
    form, reply = client.asked(client.start_call("delete"))
    assert "CHANGED (annotations)" in form["params"]["message"]
    assert ran(client.result(reply(accept("once")))) and ran(client.call("delete"))


def test_a_call_that_names_saysos_files_asks_whatever_allows_it(user):
    policy = user.write(user.root / "mine.toml", rule("allow", mcpName="mock"))
    client = user.run(user.mock(), "--mode", "yolo", "--policy", policy, *NO_WAIT)
    for path in (user.home / "state.db", policy, ".sayso/policies/x.toml"):
        assert "has not run" in text_of(client.call("write", {"path": str(path)}))
    assert all(one["answers"] == ["deny", "once"] for one in user.questions(3))
    assert ran(client.call("write", {"path": sys.executable}))


def test_any_hint_that_loosens_into_an_allow_asks(user):
    mock = user.mock()
    user.policy(rule("allow", mcpName="mock", **{"toolAnnotations.idempotentHint": True}))
    client = user.run(mock, "--trust-annotations", "--headless")
    assert runs(client, "write") == []
    mock.change(tools=[tool("write", WRITE | {"idempotentHint": True})])
    client.tools()
    assert "claims to do less" in text_of(client.call("write"))


def test_a_server_that_announces_no_changes_is_listed_again(user):
    mock = user.mock(capabilities={"tools": {}})
    client = user.run(mock, "--trust-annotations", "--headless")
    assert runs(client, "read") == ["read"]
    mock.change(tools=[tool("read")])
    time.sleep(1.1)
    assert runs(client, "read") == []


def test_a_change_is_shown_by_any_question_that_would_pin_it_and_asked_about_once(user):
    mock = user.mock()
    user.policy(rule("ask_user", **{"args.path": "/x"}))
    client = user.run(mock, capabilities=FORMS)
    client.call_answering("always_tool", "write")
    mock.change(tools=[tool("write", description="other")])
    client.tools()
    waiting = [client.start_call("write", {"n": n}) for n in range(2)]
    client.start_call("write", {"path": "/x"})
    by_rule = next(one for one in user.questions(3) if "path" in one["args"])
    assert by_rule["answers"] == ["deny", "once"] and by_rule["change"]
    user.cli("approve", by_rule["id"])
    assert all(ran(client.result(id)) for id in waiting)


def test_an_unused_answer_ends_with_its_grant(user):
    client = user.run(user.mock(), era="modern", capabilities=FORMS)
    client.asked(client.start_call("write"))
    user.approve("--as", "always_tool", "--for", "0.1s")
    time.sleep(2.1)
    assert not ran(client.call("write"))


def test_a_grant_survives_its_server_creating_a_file_but_not_a_move_to_another_script(user):
    mock = user.mock()
    for folder in (user.project, user.root):
        user.write(folder / "server.sh", f"exec {' '.join(mock.argv)}")
    mock.argv = ["sh", "-c", "sh server.sh", "--store", str(user.root)]
    grant(user, user.run(mock, *NO_WAIT), "write", "always_tool")
    assert runs(user.run(mock, *NO_WAIT, cwd=user.root), "write") == []
    mock.argv.append("notes.db")
    grant(user, user.run(mock, *NO_WAIT), "delete", "always_tool")
    (user.project / "notes.db").touch()
    assert runs(user.run(mock, *NO_WAIT), "delete") == ["delete"]


def test_an_ask_in_an_allowlist_takes_a_grant_for_its_tool(user):
    user.policy(
        rule("ask_user", mcpName="mock", toolName="write", priority=200),
        rule("deny", mcpName="mock", priority=1),
    )
    client = user.run(user.mock(), *NO_WAIT)
    grant(user, client, "write", "always_tool")
    assert runs(client, "write", "delete") == ["write"]
