"""Clients' own tools, and the mode `auto`."""

import pytest

from sayso.policy.call import ToolCall
from sayso.policy.rule import PolicyRule
from sayso.policy.touches.inspection import touches_of
from sayso.policy.verdict import GrantScope

ADDS = {"readOnlyHint": False, "destructiveHint": False, "openWorldHint": False}


@pytest.mark.parametrize(
    ("tool", "args", "decisions"),
    [
        ("read", {"file_path": "src/a.py"}, "allow allow allow"),
        ("read", {"file_path": "/usr/include/stdio.h"}, "allow allow allow"),
        ("search", {"pattern": "x"}, "allow allow allow"),
        ("shell", {"command": "cd src && ls 2>/dev/null | head"}, "allow allow allow"),
        ("write", {"file_path": "a.md"}, "ask_user allow deny"),
        ("write", {"file_path": "/tmp/a.md"}, "ask_user allow deny"),
        ("edit", {"patch": "*** Begin Patch\n*** Delete File: a.md\n*** End Patch"}, "ask_user allow deny"),
        ("shell", {"command": "mkdir -p a && echo x > a/b"}, "ask_user allow deny"),
        ("read", {"file_path": "~/notes.md"}, "ask_user ask_user ask_user"),
        ("read", {"file_path": "../*/notes.md"}, "ask_user ask_user ask_user"),
        ("search", {"glob": "../other/**"}, "ask_user ask_user ask_user"),
        ("search", {"path": "~/..", "pattern": "x"}, "ask_user ask_user ask_user"),
        ("fetch", {"url": "https://a.test"}, "ask_user ask_user ask_user"),
        ("web_search", {"query": "x"}, "ask_user ask_user ask_user"),
        ("write", {"file_path": "../other/a.md"}, "ask_user ask_user deny"),
        ("write", {"file_path": "/etc/hosts"}, "ask_user ask_user deny"),
        ("write", {"file_path": 3}, "ask_user ask_user deny"),
        ("edit", {"patch": "nothing"}, "ask_user ask_user deny"),
        ("shell", {"command": "rm -r src"}, "ask_user ask_user deny"),
        ("shell", {"command": "ls; make"}, "ask_user ask_user deny"),
        ("shell", {"command": "git commit -m x"}, "ask_user ask_user deny"),
        ("shell", {"command": "ls '"}, "ask_user ask_user deny"),
        ("shell", {"command": "ls", "shell": "powershell"}, "ask_user ask_user deny"),
        ("shell", {"command": ["ls"]}, "ask_user ask_user deny"),
        ("ExitPlanMode", {}, "ask_user ask_user ask_user"),
    ],
)
def test_with_no_rule(world, tool, args, decisions):
    found = {
        mode: world.builtin(tool, {"mode": mode}, **args) for mode in ("default", "autoEdit", "plan", "auto")
    }
    assert " ".join(found[mode].decision for mode in ("default", "autoEdit", "plan")) == decisions
    assert found["auto"].decision == found["autoEdit"].decision
    assert found["default"].is_default is (found["default"].decision == "ask_user")


@pytest.mark.parametrize(
    ("keys", "reaches"),
    [
        ({"toolName": "shell"}, True),
        ({"toolName": "run_shell_command"}, True),
        ({"toolName": "Monitor"}, True),
        ({"toolName": "*", "commandPrefix": "make"}, True),
        ({}, False),
        ({"toolName": "*"}, False),
        ({"effect": "destructive"}, False),
        ({"args": {"command": "make"}}, False),
        ({"mcpName": "*", "commandPrefix": "make"}, False),
    ],
)
def test_which_rules_reach_a_built_in_tool(world, keys, reaches):
    call = ToolCall.builtin("shell", {"command": "make"}, cwd=world.project, client_tool="Monitor")
    for decision in ("allow", "deny"):
        world.rules = [PolicyRule(decision=decision, **keys)]
        assert world.judge(call).decision == (decision if reaches else "ask_user")


def test_a_tool_that_sayso_has_no_name_for_is_never_allowed(world):
    world.rules = [PolicyRule(decision="allow", toolName="Agent")]
    assert world.builtin("Agent", {"mode": "yolo"}).decision == "ask_user"
    world.rules = [PolicyRule(decision="deny", toolName="Agent")]
    assert world.builtin("Agent").decision == "deny"


def test_an_allowed_command_may_redirect_only_where_the_mode_lets_it_write(world):
    world.rules = [PolicyRule(decision="allow", commandPrefix="make")]
    assert world.shell("make 2>&1 | tail").decision == "allow"
    assert world.shell("make > log").decision == "ask_user"
    assert world.shell("make > log", mode="autoEdit").decision == "allow"
    for target in ("~/log", "$TARGET"):
        assert world.shell(f"make > {target}", mode="autoEdit").decision == "ask_user"


def test_a_line_that_may_hide_a_denied_command_goes_to_a_person(world):
    world.rules = [PolicyRule(decision="deny", commandPrefix="git push")]
    hidden = world.shell("cat script | sh")
    assert (hidden.decision, hidden.max_grant_scope, hidden.is_default) == (
        "ask_user",
        GrantScope.NONE,
        False,
    )
    assert world.shell("sudo git push").is_final_deny
    assert world.shell("cat script | sh", mode="yolo").is_final_deny
    assert world.shell("cat script | sh", interactive=False).is_final_deny
    world.rules = [PolicyRule(decision="deny", commandPrefix="git push", tier="admin")]
    assert world.shell("cat script | sh").is_final_deny


def test_an_agent_cannot_answer_for_itself(world):
    world.rules = [PolicyRule(decision="allow", toolName=["shell", "write"])]
    for command in ("sayso approve 1", "ls && python -m sayso trust .", "uvx sayso hook codex", "sayso $X 1"):
        assert world.shell(command, mode="yolo").is_final_deny, command
    assert world.shell("sayso check s approve").decision == "allow"
    for verdict in (
        world.builtin("write", file_path="~/.sayso/a.toml"),
        world.shell("tool .sayso/config.toml"),
    ):
        assert (verdict.guard, verdict.max_grant_scope) == ("own-files", GrantScope.NONE)
    assert world.builtin("write", file_path="a.md", content="See ~/.sayso").decision == "allow"


def test_only_reads(world):
    for command, only_reads in {"cat ~/a | wc": True, "ls > a": False, "curl https://a.test": False}.items():
        call = ToolCall.builtin("shell", {"command": command}, cwd=world.project)
        assert touches_of(call, world.context()).only_reads is only_reads


def test_auto_runs_what_is_local_or_vouched_for(world):
    auto, vouched = {"mode": "auto"}, {"mode": "auto", "vouched": True}
    for verdict in (
        world.known("filesystem", "write_file", auto, path=world.path("a.md"), content=""),
        world.known("git", "git_commit", auto, repo_path=str(world.project), message="x"),
        world.mcp("send", vouched, to="kim@a.test"),
        world.builtin("fetch", vouched, url="https://a.test"),
        world.shell("cd src && npm test | tail", **vouched),
    ):
        assert verdict.decision == "allow"
    for verdict in (
        world.known("filesystem", "write_file", auto, path=world.path("../other/a.md"), content=""),
        world.known("git", "git_commit", auto, repo_path=world.path("../other"), message="x"),
        world.mcp("add", auto, ADDS),
        world.mcp("send", {**auto, "trust": True, "vouched": False}),
        world.mcp("send", {**vouched, "trust_annotations": False}),
        world.builtin("fetch", auto, url="https://a.test"),
    ):
        assert (verdict.decision, verdict.is_default) == ("ask_user", False)
        assert not verdict.blockers[0].accepts_wide_grant(released=True)
    for command in ("git push --force", "rm -rf src", "cat .env", "make; eval $X"):
        assert world.shell(command, **vouched).decision == "ask_user"
    assert world.shell("make", **auto).is_default
    assert world.mcp("send", {**vouched, "folder": "distrusted"}).decision == "ask_user"


@pytest.mark.parametrize(("vouched", "decision"), [(True, "allow"), (False, "ask_user"), (None, "ask_user")])
def test_the_key_vouched(world, vouched, decision):
    world.rules = [PolicyRule(decision="allow", vouched=True)]
    assert world.mcp("send", {"vouched": vouched}).decision == decision
    world.rules = [PolicyRule(decision="ask_user", vouched=False), PolicyRule(decision="allow", priority=1)]
    assert world.mcp("send", {"vouched": vouched}).decision == decision
