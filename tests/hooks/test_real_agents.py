"""The four real clients, with hooks from `sayso setup` and a scripted model."""

import json
import subprocess

import pytest
from support import agents
from support.gateway import SAYSO, rule, tool

from sayso.clients.hooks.adapters import adapter_for

pytestmark = [pytest.mark.slow, pytest.mark.timeout(300)]

POLICY = [
    rule("deny", commandPrefix="git push", denyMessage="Never push."),
    rule("ask_user", commandPrefix="touch asked"),
    rule("ask_user", mcpName="plain"),
]
# Each lets everything run by itself, so whatever is stopped, sayso has stopped.
UNGUARDED = {
    agents.ClaudeCode: ["--allowedTools=Bash,mcp__plain"],
    agents.Codex: ["--sandbox", "workspace-write"],
    agents.Gemini: ["--yolo"],
    agents.Opencode: [],
}


def git(folder, *arguments):
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize("kind", UNGUARDED)
def test_a_push_is_denied_an_ask_reaches_a_person_and_an_mcp_call_is_asked_once(kind, user):
    git(user.project, "init", "-b", "main")
    git(user.project, "commit", "--allow-empty", "-m", "First")
    git(user.project, "init", "--bare", "remote.git")
    user.policy(*POLICY)
    wrapped, plain = user.mock("wrapped", tools=[tool("jot")]), user.mock("plain", tools=[tool("mail")])
    asked = []

    def answer(question):
        command = question["args"].get("command")
        asked.append(command or question["tool"])
        assert not list(user.project.glob("asked*"))
        user.cli("deny" if command == "touch asked no" else "approve", question["id"])

    with kind(user, [wrapped]) as agent:
        user.cli("setup", agent.name, "--yes", "--hooks", "--no-client-prompts")
        agent.add_server(plain)
        assert "hooks are live" in user.cli("doctor", status=None).stdout
        script = [
            agent.shell("git push remote.git main"),
            agent.shell("touch asked no"),
            ("jot", {"text": "one"}),
            ("mail", {"text": "two"}),
            agent.shell("touch asked yes"),
        ]
        pushed, declined, *_ = agent.run(script, *UNGUARDED[kind], answer=answer)

    assert "Never push" in pushed and git(user.project / "remote.git", "branch") == ""
    assert "declined" in declined and not (user.project / "no").exists()
    assert (user.project / "yes").exists()
    assert asked == ["touch asked no", "jot", "mail", "touch asked yes"]
    assert wrapped.calls() == ["jot"] and plain.calls() == ["mail"]
    log = user.json("log")
    assert [(row["server"], row["tool"], row["outcome"], row["status"]) for row in log] == [
        (None, "shell", "denied", None),
        (None, "shell", "denied", None),
        ("wrapped", "jot", "allowed", "ok"),
        ("plain", "mail", "allowed", "ok"),
        (None, "shell", "allowed", "ok"),
    ]
    assert len({row["conversation"] for row in log}) == 1


def grant_similar(user, command):
    """As if the person had once answered `similar` to this command in the project."""
    payload = adapter_for("claude-code").shell_payload(command, "earlier", str(user.project))
    options = {"env": user.env, "text": True, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    for event in ("PreToolUse", "PermissionRequest"):
        with subprocess.Popen([*SAYSO, "hook", "claude-code"], **options) as hook:
            hook.stdin.write(json.dumps(payload | {"hook_event_name": event}))
            hook.stdin.close()
            if event == "PermissionRequest":
                user.approve("--as", "similar")


LIMITS = {
    agents.ClaudeCode: (["--permission-mode", "plan"], {}),
    agents.Codex: (
        ["--sandbox", "read-only"],
        {"sandbox_permissions": "require_escalated", "justification": "Need it"},
    ),
    agents.Gemini: (["--approval-mode", "plan"], {}),
    agents.Opencode: (["--agent", "plan"], {}),
}


@pytest.mark.parametrize("kind", LIMITS)
def test_no_grant_defeats_plan_mode_or_the_sandbox(kind, user):
    git(user.project, "init")
    flags, escalation = LIMITS[kind]
    settings = {"agent": {"plan": {"permission": {"bash": "ask"}}}} if kind is agents.Opencode else {}
    with kind(user, **settings) as agent:
        user.cli("setup", agent.name, "--yes", "--hooks")
        grant_similar(user, "touch made")
        call = ("write_file", {"file_path": "made", "content": ""}) if kind is agents.Gemini else None
        agent.run([call or agent.shell("touch made", **escalation)], *flags, to_the_end=False)
    assert not (user.project / "made").exists()
    assert user.json("log")[-1]["rule"].startswith("grant:")  # so sayso alone would have let it run


def test_gemini_in_a_terminal_asks_in_its_own_dialog(user):
    user.policy(rule("ask_user", commandPrefix="touch"))
    with agents.Gemini(user) as agent:
        user.cli("setup", agent.name, "--yes", "--hooks")
        with agent.in_terminal([agent.shell("touch asked")], "--yolo") as terminal:
            terminal.wait_for("Allow once")
            assert user.json("pending") == [] and not (user.project / "asked").exists()
            terminal.wait_until(lambda: terminal.type("\r") or agent.model.results)
    assert [(row["outcome"], row["channel"]) for row in user.json("log")] == [("allowed", "client")]


@pytest.mark.parametrize("kind", [agents.ClaudeCode, agents.Opencode])
def test_the_inbox_races_the_clients_dialog(kind, user):
    git(user.project, "init")
    settings = {"permission": {"bash": "ask"}} if kind is agents.Opencode else {}
    with kind(user, **settings) as agent:
        user.cli("setup", agent.name, "--yes", "--hooks")
        commands = ["git checkout -b one", "git checkout -b two", "touch by-dialog"]
        with agent.in_terminal([agent.shell(command) for command in commands]) as terminal:

            def question_about(command):
                found = [one for one in user.json("pending") if one["args"]["command"] == command]
                return found and found[0]["id"]

            terminal.wait_for("Allow once" if kind is agents.Opencode else "Do you want to proceed?")
            user.cli("approve", terminal.wait_until(lambda: question_about(commands[0])), "--as", "similar")
            terminal.wait_until(lambda: question_about(commands[2]))
            terminal.wait_until(lambda: terminal.type("\r") or len(agent.model.results) == 3)
            user.questions(0)
    assert (user.project / "by-dialog").exists()
    log = [
        (row["outcome"], row["channel"], row["status"]) for row in user.json("log") if row["kind"] == "call"
    ]
    assert log == [("allowed", "cli", "ok"), ("allowed", "grant", "ok"), ("allowed", "client", "ok")]
