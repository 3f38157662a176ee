from pathlib import Path

import pytest

from sayso.policy.call import Context, ToolCall
from sayso.policy.engine import PolicyEngine
from sayso.policy.rule import PolicyRule
from sayso.policy.verdict import GrantScope

ALLOW_ALL = PolicyEngine([PolicyRule(decision="allow", tier="admin")])


@pytest.fixture
def context(scratch_home):
    project = scratch_home / "project"
    (project / "policies").mkdir(parents=True)
    (scratch_home / "my state").mkdir()
    (project / "link").symlink_to(scratch_home / "my state")
    protected = (scratch_home / "my state", scratch_home / "team.toml", project / "policies")
    return Context(mode="yolo", workspace=str(project), protected=tuple(map(str, protected)))


def filled(value, home):
    if isinstance(value, dict):
        return {filled(key, home): filled(item, home) for key, item in value.items()}
    if isinstance(value, list):
        return [filled(item, home) for item in value]
    return value.replace("@", str(home)) if isinstance(value, str) else value


@pytest.mark.parametrize(
    "args",
    [
        {"path": "@/my state/sayso.db"},
        {"x": "@/other/../team.toml"},
        {"x": [{"y": ["~/team.toml"]}]},
        {"files": {"../team.toml": "text"}},
        {"x": "policies"},
        {"command": "cat ~/.*/config.toml"},
        {"command": "cat ~/.{say,}so/config.toml"},
        {"path": "link"},
        {"x": "link/new/a.toml"},
        {"uri": "file://@/my%20state/a"},
        {"uri": "file:///srv/%2Esayso/config.toml"},
        {"path": "/srv/app/.sayso"},
        {"path": "C:\\app\\.SAYSO\\config.toml"},
        {"path": Path("/srv/.sayso/a")},
        {"code": "open('@/my state/a', 'w')"},
        {"command": "echo x >>$HOME/team.toml"},
        {"command": "tee \"${HOME}\"/te'am'.to\\ml"},
        {"command": "rm ~/team.*"},
        {"command": "rm -r .say*"},
        {"command": "rm -r policies"},
        {"command": "cd .. && rm team.toml"},
        {"command": "cp a link/"},
        {"command": "ls $SAYSO_HOME"},
        {"content": "word " * 1_000_000 + "~/team.toml"},
    ],
    ids=lambda args: str(args)[:50],
)
def test_naming_them_asks(context, scratch_home, args):
    verdict = ALLOW_ALL.check(ToolCall("s", "t", filled(args, scratch_home)), context)
    assert (verdict.decision, verdict.max_grant_scope, verdict.is_default) == (
        "ask_user",
        GrantScope.NONE,
        False,
    )


@pytest.mark.parametrize(
    "args",
    [
        {"path": "@"},
        {"path": "."},
        {"path": "@/team.toml.example"},
        {"path": "docs/team.toml"},
        {"path": "src/sayso/policies/a.py"},
        {"path": "a.sayso"},
        {"url": "https://docs.sayso.test/policies"},
        {"message": "Update the policies for sayso"},
        {"command": "ls ~ && grep '.*' README.md"},
        {"description": "match .* and *"},
    ],
    ids=str,
)
def test_their_neighbours_do_not(context, scratch_home, args):
    assert ALLOW_ALL.check(ToolCall("s", "t", filled(args, scratch_home)), context).decision == "allow"


def test_a_deny_stays_a_deny():
    call, rule = ToolCall("s", "t", {"path": ".sayso"}), PolicyRule(decision="deny")
    assert PolicyEngine([rule]).check(call).rule is rule
    headless = PolicyEngine().check(call, Context(interactive=False))
    assert (headless.decision, headless.max_grant_scope) == ("deny", GrantScope.NONE)


def test_arguments_that_hold_themselves():
    args = {"a": [".sayso"]}
    args["b"] = args
    assert ALLOW_ALL.check(ToolCall("s", "t", args)).decision == "ask_user"
