"""Fuzzing: any input gives an error or a decision, and never an allow by accident."""

import os
from urllib.parse import urlsplit

import tomlkit
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sayso.authoring.explain import explain
from sayso.authoring.lint import lint
from sayso.authoring.lint.finding import KnownTools, known_tool
from sayso.base.errors import PolicyError
from sayso.base.tomlfile import TomlFile
from sayso.policy.call import FOLDERS, MODES, Context, ToolCall
from sayso.policy.engine import PolicyEngine
from sayso.policy.loader import read_policy
from sayso.policy.rule import DECISIONS, PolicyRule
from sayso.policy.verdict import GrantScope


def made_of(*pieces, most=8):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


TEXT = made_of(*"ab1 /.*?+[](){}^$|\\<>-,:'\"`;&~%\n\0é🚀", "(?", "\\k", "..", "file:", "http://", "sh -c ")
SCALARS = st.booleans() | st.integers(-5, 1005) | st.floats() | TEXT
JSON = st.recursive(
    st.none() | SCALARS | st.just("\ud800"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["a", "b"]), inner),
    max_leaves=4,
)
OPERATORS = st.sampled_from(["oneOf", "glob", "regex", "under", "host", "min", "max", "b"])
VALUES = SCALARS | st.lists(SCALARS, max_size=2)
KEYS = "mcpName toolName priority modes effect toolAnnotations argsPattern commandPrefix commandRegex args"
TABLES = st.dictionaries(st.sampled_from(KEYS.split()), VALUES, max_size=1) | st.fixed_dictionaries(
    {"args": st.dictionaries(st.sampled_from(["a", "a.b"]), st.dictionaries(OPERATORS, VALUES, max_size=2))}
)
HINTS = st.dictionaries(st.sampled_from(["readOnlyHint", "destructiveHint", "openWorldHint"]), st.booleans())
CONTEXTS = st.builds(
    Context,
    mode=st.sampled_from(MODES),
    folder=st.sampled_from(FOLDERS),
    interactive=st.booleans(),
    trust=st.booleans(),
    trust_annotations=st.just(False),
    workspace=st.none(),
    protected=st.just(()),
)
CONDITIONS = [
    *({}, {"mcpName": "*"}, {"toolName": "t"}, {"modes": ["plan"]}, {"effect": "read"}, {"openWorld": True}),
    *(
        {"toolAnnotations": {"readOnlyHint": True}},
        {"args": {"a": 1}},
        {"args": {"a": "x"}},
        {"args": {"a": 2}},
    ),
    *({"commandPrefix": "ls"}, {"commandPrefix": "rm"}),
]
CALLS = st.sampled_from([{"a": 1}, {"command": "ls > a"}, {"command": "ls; rm a"}, {"command": "ls '"}])


def rules(*tiers):
    rule = st.builds(
        lambda keys, **rank: PolicyRule(**keys, **rank),
        st.sampled_from(CONDITIONS),
        decision=st.sampled_from(DECISIONS),
        priority=st.integers(0, 3),
        tier=st.sampled_from(tiers),
    )
    return st.lists(rule, max_size=4)


@settings(max_examples=200)
@given(TABLES, st.sampled_from(DECISIONS), JSON, TEXT)
def test_any_rule_gives_an_error_or_decisions(table, decision, value, command):
    text = tomlkit.dumps({"rule": [{**table, "decision": decision}]})
    try:
        engine = PolicyEngine(read_policy(TomlFile(text, "p.toml", PolicyError), "user").rules)
    except PolicyError as error:
        assert error.file == "p.toml" and error.line
        return
    call = ToolCall("s", "t", {"a": value, "command": command})
    verdict = engine.check(call)
    assert verdict.decision in (decision, "ask_user")
    explain(engine, call, Context(), verdict)
    lint(engine, KnownTools({"s": [known_tool("s", {"name": "t"})]}))


@given(st.integers(0, 60), st.integers(0, 3), TEXT)
@example(0, 0, "")
def test_a_damaged_deny_file_is_refused_or_keeps_its_deny(at, cut, text):
    good = '[[rule]]\nmcpName = "s"\nargs.a = { min = 1 }\ndecision = "deny"\n'
    damaged = good[:at] + text + good[at + cut :]
    try:
        rules = read_policy(TomlFile(damaged, "p.toml", PolicyError), "user").rules
    except PolicyError:
        assert damaged != good
        return
    assert [rule.decision for rule in rules] == ["deny"]
    if (rules[0].raw.get("mcpName"), rules[0].raw.get("args")) == ("s", {"a": {"min": 1}}):
        # In yolo, only the rule stands between the call and an allow.
        assert (
            PolicyEngine(rules).check(ToolCall("s", "t", {"a": 1}), Context(mode="yolo")).decision == "deny"
        )


@settings(max_examples=150)
@given(made_of("a.test", "b.test", *"@:/\\#?.[]% \t", "80", most=5))
def test_an_allowed_url_has_that_host_for_another_parser(rest):
    engine = PolicyEngine([PolicyRule(decision="allow", args={"url": {"host": "a.test"}})])
    for url in (f"http://{rest}", f"http://a.test{rest}", f"http://{rest}a.test"):
        if engine.check(ToolCall("s", "t", {"url": url})).decision == "allow":
            for reading in (url, url.replace("\\", "/")):
                assert urlsplit(reading).hostname.rstrip(".") == "a.test"


def test_an_allowed_path_really_is_inside(tmp_path):
    root = tmp_path.resolve() / "in"
    (root / "a").mkdir(parents=True)
    (root / "out").symlink_to(tmp_path)
    (root / "a/out").symlink_to("..")
    engine = PolicyEngine([PolicyRule(decision="allow", args={"path": {"under": str(root)}})])

    @settings(max_examples=150)
    @given(made_of("/a", "/out", "/in", "/..", "/.", "/", "x"))
    def check(rest):
        path = f"{root}{rest}"
        if engine.check(ToolCall("s", "t", {"path": path})).decision == "allow":
            for reading in (path, os.path.normpath(path)):
                assert os.path.commonpath([os.path.realpath(reading), root]) == str(root)

    check()


@settings(max_examples=100)
@given(rules("workspace", "user", "admin"), CONTEXTS, CALLS, HINTS)
def test_unbelieved_hints_change_nothing(rules, context, args, hints):
    engine = PolicyEngine(rules)
    assert engine.check(ToolCall("s", "t", args, hints), context) == engine.check(
        ToolCall("s", "t", args), context
    )


@settings(max_examples=150)
@given(
    rules("user", "admin"), rules("workspace"), CONTEXTS.filter(lambda each: each.folder != "trusted"), CALLS
)
def test_an_untrusted_workspace_only_tightens(own, workspace, context, args):
    call = ToolCall("s", "t", args)
    before, after = (PolicyEngine(each).check(call, context) for each in (own, own + workspace))
    assert DECISIONS.index(after.decision) >= DECISIONS.index(before.decision)
    assert before.decision == "allow" or after.max_grant_scope <= before.max_grant_scope


@settings(max_examples=150)
@given(rules("workspace", "user", "admin"), CONTEXTS, CALLS)
def test_no_grant_gets_past_a_deny(rules, context, args):
    call = ToolCall("s", "t", args)
    without_asks = PolicyEngine(rule for rule in rules if rule.decision != "ask_user").check(call, context)
    engine = PolicyEngine(rules)
    verdict = engine.check(call, context)
    if without_asks.decision == "deny" and without_asks.rule and without_asks.rule.decision == "deny":
        # A higher ask may leave an allowlist's last deny to a grant for the tool, but no other deny.
        most = GrantScope.NONE if without_asks.rule.conditions.tests else GrantScope.TOOL
        assert verdict.decision != "allow" and verdict.max_grant_scope <= most
    if engine.hides(call, context):
        assert (verdict.decision, verdict.max_grant_scope) == ("deny", GrantScope.NONE)
