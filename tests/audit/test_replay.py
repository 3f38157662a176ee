import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.gateway import READ, rule

from sayso import Context, PolicyEngine, PolicyRule, ToolCall
from sayso.authoring.replay.logged import LoggedCall
from sayso.authoring.replay.outcomes import ReplayEngine, decisions
from sayso.authoring.replay.redacted import marked
from sayso.base.jsontext import loads
from sayso.state.audit.chain import Entry
from sayso.state.audit.redact import redact

LONG = "x" * 3000
CURL = "curl -H 'Authorization: Bearer abcdef123456' https://a.test"
UNKNOWN = "undecidable"


def draft(history, *rules):
    return history.user.write(history.user.root / "draft.toml", "".join(rules))


def replay(history, *rules, flags=()):
    rows = history.json("replay", "--policy", draft(history, *rules), *flags)
    assert all(row["undecidable"] == (UNKNOWN in (row["before"], row["after"])) for row in rows)
    return [(row["tool"], row["before"], row["after"]) for row in rows]


def test_calls_through_a_gateway(user):
    wire = user.run(user.mock(), "--trust-annotations", "--wait", "0.3")
    for name in ("read", "peek", "write", "delete"):
        wire.call(name)
    wire.response(wire.start_call("unlisted"))
    rules = rule("deny", toolName=["read", "unlisted"]) + rule("allow", mcpName="mock", effect="write")
    file = user.write(user.root / "draft.toml", rules)
    rows = [(r["server"], r["tool"], r["before"], r["after"]) for r in user.json("replay", "--policy", file)]
    assert rows == [("mock", "read", "allow", "deny"), ("mock", "write", "ask_user", "allow")]
    assert "Of 4 logged calls, 2 would change." in user.cli("replay", "--policy", file).stdout


def test_before_is_todays_policy_and_grants_do_not_count(history):
    history.calls("a", {}, {}, answer="always_tool")
    history.calls("b", {})
    history.user.policy(rule("deny", toolName="b"))
    changes = replay(history, rule("allow", mcpName="files", priority=200))
    assert changes == [("a", "ask_user", "allow")] * 2 + [("b", "deny", "allow")]


def test_each_call_keeps_its_mode_caller_and_project(history, monkeypatch):
    history.user.write(history.user.project / ".sayso/policies/a.toml", rule("deny", toolName="c"))
    history.calls("a", {}, mode="yolo")
    history.calls("b", {}, subagent="scout", annotations=READ)
    history.calls("c", {})
    monkeypatch.chdir(history.user.root)
    rules = rule("ask_user", toolName="a"), rule("deny", subagent="scout")
    rules += (rule("allow", mcpName="files", toolName="c"),)
    rest = [("b", "ask_user", "deny"), ("c", "deny", "allow")]
    assert replay(history, *rules) == [("a", "allow", "ask_user"), *rest]
    assert replay(history, *rules, flags=["--mode", "default"]) == rest


def test_a_draft_that_is_in_place_and_a_policy_that_is_not(history):
    file = history.user.policy(rule("deny", toolName="a"))
    history.calls("a", {})
    assert history.json("replay", "--policy", file)[0]["before"] == "ask_user"
    empty = draft(history)
    other = history.user.root / "other-home"
    file = history.user.write(other / "p.toml", rule("deny", toolName="read"))
    history.user.run(history.user.mock(), "--policy", file).call("read")
    assert f"{file} decided" in history.cli("replay", "--policy", empty)
    assert "decided" not in history.cli("replay", "--policy", empty, "--base", file)


def test_a_bad_draft_fails_even_with_an_empty_log(history):
    assert "draft.toml:2" in history.cli("replay", "--policy", draft(history, rule("alow")), status=2)
    assert "no such policy" in history.cli("replay", "--policy", "none.toml", status=2)


def test_it_warns_of_allowing_what_was_denied(history):
    history.calls("a", {}, answer="deny")
    file = draft(history, rule("allow", mcpName="files"))
    assert "allows 1 call that you denied" in history.cli("replay", "--policy", file)


@pytest.mark.parametrize(
    ("args", "condition", "after"),
    [
        ({"token": "a", "path": "/a"}, 'args.path = "/a"', "deny"),
        ({"token": "a", "path": "/a"}, 'args.path = "/b"', None),
        ({"token": "a", "path": "/a"}, 'args.token = "a"', UNKNOWN),
        ({"token": "a", "path": "/a"}, 'args.token = "a"\nargs.path = "/b"', None),
        ({"token": "a"}, 'args.other = "a"', None),
        ({"pin": 5}, "args.pin = { max = 3 }", UNKNOWN),
        ({"auth": {"user": "a"}}, 'args."auth.user" = "a"', UNKNOWN),
        ({"a": "[redacted]"}, 'args.a = "b"', None),
        ({"a": ["b", "sk-" + "1" * 20]}, 'args.a = "b"', "deny"),
        ({"a": ["b"] * 9000}, 'args.a = "c"', UNKNOWN),
        ({**{f"k{n}": "v" for n in range(3000)}, "z": 1}, "args.z = 1", UNKNOWN),
        ({"url": "https://a.test/?token=b"}, 'args.url = { host = "a.test" }', "deny"),
        ({"url": "https://a.test/?token=b"}, 'args.url = { host = "b.test" }', None),
        ({"text": "drop " + LONG}, "args.text = { regex = 'drop' }", "deny"),
        ({"text": LONG}, "args.text = { regex = 'drop' }", UNKNOWN),
        ({"text": LONG}, "args.text = { regex = '^drop' }", None),
        ({"text": LONG}, "args.text = { regex = '^x*$' }", UNKNOWN),
        ({"text": LONG}, "args.text = { regex = 'redacted|characters' }", UNKNOWN),
        ({"text": LONG}, 'args.text = "short"', None),
        ({"text": LONG}, 'args.text = { glob = "x*" }', "deny"),
        ({"text": LONG}, 'args.text = { glob = "y*" }', None),
        ({"text": LONG}, 'args.text = { glob = "*y" }', UNKNOWN),
        ({"content": LONG, "path": "/a"}, """argsPattern = '"path":"/a'""", "deny"),
        ({"content": LONG, "path": "/a"}, """argsPattern = '"path":"/b'""", None),
        ({"content": LONG, "path": "/a"}, "argsPattern = 'drop'", UNKNOWN),
        ({"command": CURL}, 'commandPrefix = "curl"', "deny"),
        ({"command": CURL}, 'commandPrefix = "rm"', None),
        ({"command": CURL}, "commandRegex = 'rm .*'", None),
        ({"command": CURL}, "commandRegex = 'curl.*abc'", UNKNOWN),
        ({"command": f"echo {LONG}; rm a"}, 'commandPrefix = "rm"', UNKNOWN),
        ({"command": f"rm {LONG}"}, 'commandPrefix = "rm"', "deny"),
        ({"command": "TOKEN=a;rm a"}, 'commandPrefix = "rm"', UNKNOWN),
    ],
    ids=lambda value: str(value)[:40],
)
def test_undecidable_only_where_a_hidden_value_could_matter(history, args, condition, after):
    history.calls("t", args)
    assert replay(history, rule("deny") + condition) == ([("t", "ask_user", after)] if after else [])


def test_a_hidden_value_that_only_todays_rules_read(history):
    history.calls("t", {"token": "a"})
    history.user.policy(rule("deny") + 'args.token = "b"')
    assert replay(history, rule("ask_user", priority=1)) == []
    assert replay(history, rule("allow", mcpName="files", priority=200)) == [("t", UNKNOWN, "allow")]


WORDS = ["git", "push", "rm", "sudo", "-f", ";", "&&", ">", "'", "--token", "TOKEN=a", "pw='a b'", "\n", LONG]
TEXTS = st.lists(st.sampled_from(WORDS), min_size=1, max_size=6).map(" ".join)
VALUES = TEXTS | st.integers(0, 3) | st.lists(TEXTS, max_size=2) | st.fixed_dictionaries({"a": TEXTS})
CONDITIONS = [
    *({"commandPrefix": prefix} for prefix in ("git", "git push", "rm", "git --token push")),
    *({key: "*rm*"} for key in ("reads", "writes")),
    *({"commandRegex": source} for source in ("git .*-f", "^rm$", "sudo")),
    *({"argsPattern": source} for source in ("push", '"a":"git', '"token":1', r'\x00"a":"rm')),
    *(
        {"args": {name: spec}}
        for name in ("a", "token", "token.a", "a.a")
        for spec in (
            "git",
            {"max": 1},
            {"glob": "git*"},
            {"glob": "*rm"},
            {"regex": "^git"},
            {"regex": "t.*m"},
        )
    ),
]
RULES = st.builds(
    lambda when, **keys: PolicyRule(mcp_name="s", **when, **keys),
    st.sampled_from([{}, *CONDITIONS]),
    decision=st.sampled_from(["allow", "allow", "ask_user", "deny"]),
    priority=st.integers(1, 3),
)


@settings(max_examples=150)
@given(
    st.fixed_dictionaries({"command": TEXTS, "token": VALUES, "a": VALUES}),
    st.lists(RULES, max_size=3),
    st.lists(RULES, min_size=1, max_size=2),
)
def test_the_true_decisions_are_always_among_those_thought_possible(args, base, drafted):
    text, lost = redact(args)
    call = ToolCall("s", "t", loads(marked(text)))
    logged = LoggedCall(Entry("a", 0, redacted=lost), call, Context(), None)
    policies = base, base + drafted
    truth = tuple(PolicyEngine(rules, False).check(ToolCall("s", "t", args)).decision for rules in policies)
    assert truth in decisions(logged, *map(ReplayEngine, policies))
