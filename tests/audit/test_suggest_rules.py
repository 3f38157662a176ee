import tomllib

import pytest
from support.gateway import rule
from support.touching import make_calls

from sayso import Context, PolicyEngine, ToolCall

DOCS = [{"path": f"/srv/app/docs/{name}.md", "content": name} for name in "abc"]


def suggested(history, *flags):
    """The conditions of each rule, from the TOML."""
    rules = tomllib.loads(history.cli("suggest", *flags)).get("rule", [])
    assert rules == [row["rule"] for row in history.json("suggest", *flags)]
    return [
        {
            key: value
            for key, value in each.items()
            if key not in ("mcpName", "toolName", "decision", "priority", "project", "narrow")
        }
        for each in rules
    ]


def adopt(history):
    history.user.policy(history.cli("suggest"), name="suggested.toml")


def decision(history, tool, args, server="files"):
    engine = PolicyEngine.load(user=history.user.home / "policies")
    return engine.check(ToolCall(server, tool, args)).decision


def each(name, *values):
    return [{name: value} for value in values]


def test_questions_answered_late_in_the_inbox(user):
    wire = user.run(user.mock(), "--wait", "0.3")
    for args in DOCS[:2]:
        wire.call("write", args)
        user.approve()
        wire.call("write", args)
    assert [row["saved"] for row in user.json("suggest")] == [2]
    engine = PolicyEngine.load(user=user.policy(user.cli("suggest").stdout, name="../draft.toml"))
    call = ToolCall("mock", "write", DOCS[2])
    assert engine.check(call, Context(workspace=str(user.project))).decision == "allow"
    assert engine.check(call, Context(workspace=str(user.root))).decision == "ask_user"
    wire.call("write", DOCS[2])
    user.cli("deny", user.questions()[0]["id"])  # and the call is never retried
    assert user.json("suggest") == []


def shell(command):
    return None, "shell", {"command": command}


def write(path):
    return "filesystem", "write_file", {"path": str(path), "content": "x" * 5000}


def day_of_work(project, day):
    repository = {"repo_path": str(project)}
    return [
        write(project / f"src/{day}.py"),
        (None, "edit", {"file_path": "README.md", "old_string": "a", "new_string": day}),
        ("git", "git_create_branch", {**repository, "branch_name": day}),
        ("git", "git_commit", {**repository, "message": day}),
        ("fetch", "fetch", {"url": f"https://docs.example.org/{day}"}),
        ("sqlite", "write_query", {"query": f"INSERT INTO orders VALUES ('{day}')"}),
        shell(f"git checkout -b {day}"),
    ]


def test_rules_have_the_scopes_that_similar_offered(history):
    user, project = history.user, history.user.project
    offered = make_calls(user, *day_of_work(project, "monday"), *day_of_work(project, "tuesday"))
    rows = history.json("suggest")
    assert sorted(row["scope"] for row in rows) == sorted(set(offered))
    assert sum(row["saved"] for row in rows) == len(offered) == 14
    adopt(history)
    assert history.json("lint", "policy") == []
    assert make_calls(user, *day_of_work(project, "wednesday")) == []
    beyond = [
        write(project / ".git/hooks/pre-commit"),
        write(user.root / "other/a.py"),
        ("fetch", "fetch", {"url": "https://example.org/"}),
        ("sqlite", "write_query", {"query": "DELETE FROM orders WHERE id = 1"}),
        shell("git checkout -- ."),
    ]
    assert len(make_calls(user, *beyond)) == len(beyond)


def test_a_command_with_several_parts_gets_a_rule_for_each(history):
    make_calls(history.user, *[shell("npm run check && git commit -m x")] * 2, *[shell("sudo make")] * 2)
    assert suggested(history) == [{"commandPrefix": "npm run check"}, {"commandPrefix": "git commit"}]
    said = history.cli("suggest")
    assert "2 rules would have saved 2 questions" in said and "no narrow rule is safe" in said


def test_a_denied_hook_file_does_not_cost_the_rule_for_edits(history):
    user = history.user
    make_calls(user, write(user.project / "a"), write(user.project / "b"))
    make_calls(user, write(user.project / ".git/hooks/x"), answer="deny")
    assert suggested(history) == [{"writes": {"under": "${project}"}}]
    make_calls(user, (None, "write", {"file_path": "c", "content": ""}), answer="deny")
    assert suggested(history) == []


def test_a_rule_keeps_to_its_tool_where_it_would_override_a_projects_deny(history):
    user = history.user
    user.write(user.project / ".sayso/policies/a.toml", rule("deny", toolName="move_file"))
    make_calls(user, write(user.project / "a"), write(user.project / "b"))
    assert [row["rule"]["toolName"] for row in history.json("suggest")] == ["write_file"]


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        ([{}, {}], [{}]),
        ([{"a": 1}], []),
        (DOCS, [{"args": {"path": {"under": "/srv/app/docs"}}}]),
        ([*DOCS, {"path": "/srv/app/.env", "content": ""}], [{"args": {"path": {"under": "/srv/app/docs"}}}]),
        (
            each("path", "/a/b/x/1", "/a/b/x/2", "/a/b/y/1", "/a/b/y/2"),
            [{"args": {"path": {"under": f"/a/b/{name}"}}} for name in "xy"],
        ),
        (each("path", *(f"/home/me/{n}" for n in range(9))), []),
        (
            each("url", "https://a.test/1", "https://a.test/?token=2"),
            [{"args": {"url": {"host": ["a.test"]}}}],
        ),
        (each("limit", 5, 20, 10), [{}]),
        (each("to", *(f"{n}@a.test" for n in range(9))), []),
        (each("command", "git add a", "git add b", "git push"), [{"commandPrefix": "git add"}]),
        (each("command", *(f"python -c {n}" for n in range(9))), []),
        ([{"repo": "a", "token": "b"}] * 2, [{"args": {"repo": {"oneOf": ["a"]}}}]),
    ],
    ids=lambda value: str(value)[:50],
)
def test_rules_are_narrow_and_save_what_they_claim(history, calls, expected):
    assert history.calls("t", *calls) == len(calls)
    assert suggested(history) == expected
    saved = sum(row["saved"] for row in history.json("suggest"))
    adopt(history)
    assert suggested(history) == []
    assert history.calls("t", *calls) == len(calls) - saved
    assert history.calls("other", calls[0]) == history.calls("t", calls[0], server="other") == 1


def test_odd_names_and_values_stay_text(history):
    args = {'a "b"\n repo': 'c\\"\n\x7f\u202e\U000e0100é', "channel": 1e22}
    history.calls("*\n[[rule]]", args, args, server="[a]*")
    adopt(history)
    assert decision(history, "*\n[[rule]]", args, "[a]*") == "allow"
    assert decision(history, "x\n[[rule]]", args, "[a]*") == "ask_user"
    assert decision(history, "*\n[[rule]]", args, "ab") == "ask_user"


def test_a_rule_is_for_the_caller_who_was_approved(history):
    history.calls("t", {}, {}, principal="bo", subagent="scout")
    assert suggested(history) == [{"principal": "bo", "subagent": "scout"}]
    assert suggested(history, "--min", 3) == []


@pytest.mark.parametrize(
    ("approved", "denied", "rules"),
    [
        (DOCS, {"path": "/etc/passwd", "content": "a"}, 1),
        (DOCS, {"path": "/srv/app/docs/secret.md", "content": "a"}, 0),
        (DOCS, {**DOCS[0], "force": True}, 1),
        (DOCS[:1] * 3, DOCS[0], 0),
        ([{"repo": "a", "token": "good"}] * 3, {"repo": "a", "token": "bad"}, 0),
        ([{"repo": "a", "token": "good"}] * 3, {"repo": "b", "token": "bad"}, 1),
        (each("path", "/a/b/1", "/a/b/2"), {"path": "/a/c/token=1"}, 0),
        ([{"z": 1}] * 2, {**{f"k{n}": "v" for n in range(3000)}, "z": 1}, 0),
        (each("command", "git add a", "git add b"), {"command": "git add " + "c" * 3000}, 0),
        (each("command", "make a", "make a", "make c", "make c"), {"command": "make a && make c"}, 1),
    ],
    ids=lambda value: str(value)[:40],
)
@pytest.mark.parametrize("answer", ["deny", None])
def test_a_refused_call_is_never_allowed(history, approved, denied, rules, answer):
    history.calls("t", *approved)
    history.calls("t", denied, answer=answer)
    assert len(suggested(history)) == rules
    adopt(history)
    assert decision(history, "t", denied) != "allow"


def test_an_approved_retry_does_not_speak_for_a_call_that_only_looks_the_same(history):
    history.calls("t", {"token": "bad"}, answer=None)
    for _ in range(2):
        history.calls("t", {"token": "good"}, answer=None)
        history.cli("approve", history.json("pending")[-1]["id"])
        history.calls("t", {"token": "good"}, answer=None)
    assert [row["outcome"] for row in history.json("log")].count("allowed") == 2
    assert suggested(history) == []


def test_a_denial_counts_whatever_the_filter(history):
    history.calls("t", {}, answer="deny", principal="bo")
    history.calls("t", {}, {})
    assert "you denied" in history.cli("suggest", "--since", history.json("log")[1]["time"])


def test_it_ranks_just_above_the_ask_in_its_way(history):
    history.user.policy(rule("ask_user", mcpName="files", priority=500))
    history.calls("t", *DOCS)
    assert history.json("suggest")[0]["rule"]["priority"] == 501
    adopt(history)
    assert history.calls("t", *DOCS) == 0


@pytest.mark.parametrize("ask", ["", rule("ask_user", priority=500)])
@pytest.mark.parametrize(
    ("condition", "extra"),
    [
        ('args.path = { glob = "*.env" }', {"path": "/srv/app/docs/.env"}),
        ("args.force = true", {"force": True}),
        ("argsPattern = 'drop'", {"content": "drop"}),
    ],
)
def test_it_takes_nothing_from_a_deny_rule(history, ask, condition, extra):
    history.user.policy(ask and ask + 'args.path = { under = "/srv" }\n', rule("deny", priority=5), condition)
    history.calls("t", *DOCS, *DOCS)
    adopt(history)
    assert decision(history, "t", DOCS[0] | extra) != "allow"
    assert history.calls("t", *DOCS) == (3 if ask else 0)


def test_it_takes_nothing_from_a_projects_deny_rule(history):
    history.user.write(history.user.project / ".sayso/policies/a.toml", rule("deny", subagent="scout"))
    history.calls("t", *DOCS)
    assert suggested(history) == [] and "would also override" in history.cli("suggest")


def test_it_says_what_cannot_be_lifted(history):
    admin = history.user.write(history.user.root / "admin.toml", rule("ask_user", toolName="a"))
    history.user.policy(rule("ask_user", toolName="b", priority=999))
    history.calls("a", {}, {})
    history.calls("b", {}, {})
    history.calls("c", *each("path", *[str(history.user.home / "config.toml")] * 2))
    said = history.cli("suggest", "--admin-policy", admin)
    assert tomllib.loads(said) == {}
    assert all(words in said for words in ("the admin rule at", "highest priority", "sayso's own files"))


def test_a_late_denial_outlasts_later_approvals(history):
    history.calls("t", {"token": "bad"}, answer=None)
    history.cli("deny", history.json("pending")[0]["id"])
    history.calls("t", {"token": "good"}, {"token": "good"})
    assert suggested(history) == [] and "you denied" in history.cli("suggest")


def test_own_files_named_only_past_a_cut(history):
    history.calls("t", *each("text", *["x " * 2000 + "~/.sayso/config.toml"] * 2))
    assert suggested(history) == [] and "own files" in history.cli("suggest")
