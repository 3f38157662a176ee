import itertools
import subprocess
import sys

import pytest

from sayso.base.errors import PolicyError
from sayso.base.tomlfile import TomlFile
from sayso.policy.call import Context, ToolCall
from sayso.policy.engine import PolicyEngine
from sayso.policy.loader import read_policy
from sayso.policy.rule import PolicyRule
from sayso.policy.verdict import GrantScope

READ = {"readOnlyHint": True, "openWorldHint": False}
ADD = {"destructiveHint": False, "openWorldHint": False}
CALL = ToolCall("s", "t", {"a": 1})
TRUSTED = Context(folder="trusted", trust_annotations=True)


def allow(priority=100, **keys):
    return PolicyRule(decision="allow", priority=priority, **keys)


def ask(priority=100, **keys):
    return PolicyRule(decision="ask_user", priority=priority, **keys)


def deny(priority=100, **keys):
    return PolicyRule(decision="deny", priority=priority, **keys)


def decide(rules, call=CALL, **context):
    return PolicyEngine(rules).check(call, Context(**context)).decision


@pytest.mark.parametrize(
    "rules",
    [
        [allow(0, tier="admin"), deny(999)],
        [allow(0), deny(999, tier="workspace")],
        [allow(101), deny(100)],
        [deny(), ask(), allow()],
        [ask(), allow()],
    ],
)
def test_tier_then_priority_then_strictness(rules):
    for order in itertools.permutations(rules):
        assert PolicyEngine(order).check(CALL, TRUSTED).rule is rules[0]


@pytest.mark.parametrize(
    ("hints", "by_mode"),
    [
        (READ, "allow allow allow allow"),
        ({"readOnlyHint": True}, "ask_user ask_user ask_user allow"),
        (ADD, "ask_user allow deny allow"),
        ({"destructiveHint": False}, "ask_user ask_user deny allow"),
        ({"readOnlyHint": "true", "openWorldHint": 0}, "ask_user ask_user deny allow"),
        (None, "ask_user ask_user deny allow"),
        (["readOnlyHint"], "ask_user ask_user deny allow"),
    ],
)
def test_default_tier(hints, by_mode):
    call = ToolCall("s", "t", {}, hints)
    assert [
        decide([], call, mode=mode, trust_annotations=True)
        for mode in ("default", "autoEdit", "plan", "yolo")
    ] == by_mode.split()
    assert [decide([], call, mode=mode) for mode in ("default", "autoEdit", "plan", "yolo")] == [
        "ask_user",
        "ask_user",
        "deny",
        "allow",
    ]


def test_overrides_are_believed_when_the_server_is_not():
    assert decide([], ToolCall("s", "t", overrides=READ)) == "allow"
    warned = ToolCall("s", "t", {}, READ, overrides={"destructiveHint": True})
    assert (
        decide([allow(tool_annotations={"readOnlyHint": True})], warned, trust_annotations=True) == "ask_user"
    )


@pytest.mark.parametrize(
    ("folder", "workspace_allow", "trust", "loose_modes", "lift"),
    [
        ("trusted", "allow", "allow", "allow", GrantScope.ANY),
        ("undecided", "ask_user", "ask_user", "allow", GrantScope.ANY),
        ("distrusted", "ask_user", "ask_user", "ask_user", GrantScope.NONE),
    ],
)
def test_trust_table(folder, workspace_allow, trust, loose_modes, lift):
    assert decide([allow(tier="workspace")], folder=folder) == workspace_allow
    assert decide([deny(tier="workspace")], folder=folder) == "deny"
    assert decide([], folder=folder, trust=True) == trust
    assert decide([], folder=folder, trust=True, mode="plan") == "deny"
    for mode in ("autoEdit", "yolo"):
        assert decide([], ToolCall("s", "t", overrides=ADD), folder=folder, mode=mode) == loose_modes
    assert PolicyEngine().check(CALL, Context(folder=folder)).max_grant_scope == lift


def test_an_untrusted_ask_cannot_soften_a_deny():
    rules = [ask(tier="workspace", modes=["plan"])]
    assert decide(rules, mode="plan") == "deny"
    assert decide(rules, mode="plan", folder="trusted") == "ask_user"


def test_a_file_that_may_only_tighten():
    def admin(decision):
        file = TomlFile(f'[[rule]]\ndecision = "{decision}"', "extra.toml")
        return read_policy(file, "admin", tighten_only=True).rules

    assert decide([*admin("allow"), ask()]) == "ask_user"
    assert decide([*admin("ask_user"), deny()]) == "deny"
    assert decide([*admin("ask_user"), allow()]) == "ask_user"
    assert decide([*admin("deny"), allow()]) == "deny"


def test_only_a_rule_for_plan_overrides_its_deny():
    assert decide([allow(tier="admin")], mode="plan") == "deny"
    assert decide([ask()], mode="plan") == "deny"
    assert decide([allow(modes=["plan"])], mode="plan") == "allow"
    assert decide([allow(modes=["plan"]), ask(tier="admin")], mode="plan") == "ask_user"


@pytest.mark.parametrize(
    ("keys", "server", "tool", "allows", "denies"),
    [
        ({"mcp_name": "my_server"}, "my_server", "t", True, True),
        ({"mcp_name": "my_server"}, "my", "server_t", False, False),
        ({"mcp_name": "my"}, "my_server", "t", False, False),
        ({"mcp_name": "*"}, None, "t", False, False),
        ({"mcp_server_name": ["a", "g*"], "mcp_tool_name": "get_*"}, "git", "get_x", True, True),
        ({"mcp_name": "git", "tool_name": "git*"}, "git", "push", False, False),
        ({"mcp_name": "git", "tool_name": "git__push"}, "git", "push", True, True),
        ({"tool_name": "push"}, "git", "push", False, True),
        ({"tool_name": "push"}, None, "push", True, True),
        ({"tool_name": "push"}, "git", "PUSH", False, False),
        ({"tool_name": "m*"}, "git", "push", False, False),
        ({"tool_name": "mcp_git_push"}, "git", "push", True, True),
        ({"tool_name": "mcp__git__push"}, "git", "push", True, True),
        ({"tool_name": "mcp_git_push"}, "evil", "mcp_git_push", False, True),
        ({"tool_name": "mcp_git_*"}, "git_hub", "push", False, True),
        ({"tool_name": "mcp_git*"}, "git", "push", False, True),
        ({"tool_name": "mcp_*_push"}, "git", "push", True, True),
        ({"tool_name": "mcp_*_push"}, "git", "force_push", False, True),
        ({"tool_name": "git__*"}, "git", "push", True, True),
        ({"tool_name": "git__*"}, "git__evil", "push", False, True),
        ({"tool_name": "mcp_team_wiki_*"}, "team wiki", "find", False, True),
        ({"tool_name": []}, "git", "push", False, False),
    ],
)
def test_names(keys, server, tool, allows, denies):
    call = ToolCall(server, tool)
    assert (decide([allow(**keys)], call) == "allow", decide([deny(**keys)], call) == "deny") == (
        allows,
        denies,
    )


def test_the_name_that_the_client_sees():
    call = ToolCall("team wiki", "pages.get", display_name="team_wiki__pages_get_1f2e")
    assert decide([allow(tool_name=call.display_name)], call) == "allow"
    assert decide([deny(tool_name="team_wiki__*")], call) == "deny"


def test_a_refusal_says_why():
    missed = PolicyEngine([allow(tool_name="t")]).check(CALL, Context(interactive=False))
    assert (missed.decision, missed.rule) == ("deny", None)
    assert 'mcpName = "s" and toolName = "t"' in missed.message
    assert "Nobody can be asked" in missed.message
    assert "Use staging." in PolicyEngine([deny(deny_message="Use staging.")]).check(CALL).message


def test_literal_claims_need_belief_or_the_servers_name():
    call, claims = ToolCall("s", "t", {}, {"readOnlyHint": True}), {"readOnlyHint": True}
    assert decide([allow(tool_annotations=claims)], call) == "ask_user"
    assert decide([allow(tool_annotations=claims, mcp_name="s*")], call) == "ask_user"
    assert decide([allow(tool_annotations=claims, mcp_name="s")], call) == "allow"
    assert decide([allow(tool_annotations=claims)], call, trust_annotations=True) == "allow"
    assert decide([deny(tool_annotations={"destructiveHint": True})], call) == "deny"


def test_callers():
    rules = [allow(principal="ci-*", subagent="reviewer")]
    engine = PolicyEngine(rules)
    callers = [("reviewer", "ci-7"), ("reviewer", "dev"), (None, "ci-7"), ("reviewer", None)]
    decisions = [engine.check(ToolCall("s", "t", {}, None, *caller)).decision for caller in callers]
    assert decisions == ["allow", "ask_user", "ask_user", "ask_user"]


def test_a_doubtful_ask_never_displaces_a_deny():
    assert decide([ask(200, args={"a": "text"}), deny()]) == "deny"
    assert decide([ask(200, args={"a": "text"}), allow()]) == "ask_user"
    assert decide([ask(200, args={"a": 1}), deny()]) == "ask_user"


@pytest.mark.parametrize(
    ("rules", "lift"),
    [
        ([], GrantScope.ANY),
        ([ask(mcp_name="s")], GrantScope.ANY),
        ([ask(tool_name="mcp_s_*")], GrantScope.ANY),
        ([ask(mcp_name="s", tool_name="t")], GrantScope.TOOL),
        ([ask(effect="destructive")], GrantScope.TOOL),
        ([ask(args={"a": 1})], GrantScope.NONE),
        ([ask(tier="admin")], GrantScope.NONE),
        ([deny()], GrantScope.NONE),
        ([ask(300), ask(200, args={"a": 1})], GrantScope.NONE),
        ([ask(300), allow(200), ask(100, args={"a": 1})], GrantScope.ANY),
        ([ask(300), deny(200)], GrantScope.TOOL),
        ([ask(300), deny(200, args={"a": 1})], GrantScope.NONE),
        ([ask(300), allow(200), deny(100)], GrantScope.ANY),
        ([ask(300), ask(tier="workspace", tool_name="t")], GrantScope.TOOL),
    ],
)
def test_which_grants_can_lift(rules, lift):
    verdict = PolicyEngine(rules).check(CALL)
    assert (verdict.max_grant_scope, verdict.is_default) == (lift, not rules)


def test_headless():
    headless = Context(interactive=False)
    fallback = PolicyEngine().check(CALL, headless)
    assert (fallback.decision, fallback.max_grant_scope, fallback.is_default) == (
        "deny",
        GrantScope.ANY,
        True,
    )
    assert PolicyEngine([ask()]).check(CALL, headless).decision == "ask_user"


@pytest.mark.parametrize(
    ("rules", "context", "hidden"),
    [
        ([deny(tool_name="t")], {}, True),
        ([deny(args={"a": 1})], {}, False),
        ([allow(200, args={"a": 2}), deny()], {}, False),
        ([deny(200, args={"a": 2}), deny()], {}, True),
        ([ask(200), deny()], {}, False),
        ([allow()], {"mode": "plan"}, True),
        ([], {"interactive": False}, False),
    ],
)
def test_hidden_tools(rules, context, hidden):
    assert PolicyEngine(rules).hides(ToolCall("s", "t"), Context(**context)) is hidden


def test_a_rule_from_python_is_checked_and_fixed():
    with pytest.raises(PolicyError, match="Did you mean 'toolName'"):
        allow(tool_nam="x")
    with pytest.raises(PolicyError, match="tier cannot be"):
        allow(tier="root")
    with pytest.raises(AttributeError):
        deny().decision = "allow"


def test_heavy_libraries_load_only_when_needed():
    script = """
import sys
from sayso.policy.engine import PolicyEngine, PolicyRule, ToolCall
rules = [PolicyRule(decision="deny", command_prefix="rm", args={"p": {"under": "/x"}})]
PolicyEngine(rules).check(ToolCall("s", "t", {"command": "git status"}))
print(sorted({"regex", "tree_sitter", "difflib"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
