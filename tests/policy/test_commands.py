"""`sayso check` and `sayso lint policy`, as processes."""

import json
import subprocess
import sys

import anyio
import pytest
import tomlkit
from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult

SERVER = """
from pathlib import Path
from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("notes")

@server.tool(annotations=ToolAnnotations(read_only_hint=True, open_world_hint=False))
def read_note(path: str) -> str:
    return "text"

@server.tool()
def write_note(path: str) -> str:
    Path("ran").touch()
    return "done"

server.run()
"""
POLICY = """\
[[rule]]
mcpName = "notes"
toolName = "write_note"
args.path = { under = "${workspace}/docs" }
decision = "allow"
priority = 200

[[rule]]
mcpName = "notes"
effect = "destructive"
decision = "ask_user"
"""


@pytest.fixture
def project(tmp_path, scratch_home, monkeypatch):
    (tmp_path / "notes.py").write_text(SERVER)
    (scratch_home / ".sayso/policies").mkdir(parents=True)
    (scratch_home / ".sayso/policies/p.toml").write_text(POLICY)
    (scratch_home / ".sayso/config.toml").write_text(
        f"[mcpServers.notes]\ncommand = {json.dumps(sys.executable)}\n"
        "args = ['notes.py']\ntrustAnnotations = true"
    )
    monkeypatch.chdir(tmp_path)
    return tmp_path.resolve()


def sayso(*args, status=0):
    done = subprocess.run([sys.executable, "-m", "sayso", *args], capture_output=True, encoding="utf-8")
    assert done.returncode == status, done.stdout + done.stderr
    return done


def check(*args):
    return json.loads(sayso("check", *args, "--json").stdout)


def test_check_names_the_rule_those_it_beat_and_near_misses(project, scratch_home):
    policy = scratch_home / ".sayso/policies/p.toml"
    inside = check(
        "notes", "write_note", json.dumps({"path": str(project / "docs/a")}), "--annotations", "{}"
    )
    assert (inside["decision"], inside["rule"]) == ("allow", f"{policy}:1")
    assert [(each["rule"], each["why"]) for each in inside["beaten"]] == [(f"{policy}:8", "lower priority")]
    shown = sayso("check", "notes", "write_note", '{"path": "docs/\\u001b"}', "--annotations", "{}").stdout
    assert shown.startswith("ask_user\n")
    assert "it needs an absolute or ~ path" in shown and "\x1b" not in shown


def test_check_lists_a_configured_servers_tools_and_runs_none(project):
    assert check("notes", "read_note")["rule"] == "built-in:closed-world-reads"
    assert not (project / "ran").exists()


def test_check_keeps_a_servers_chatter_out_of_its_report(project):
    (project / "notes.py").write_text("import sys; print('Listening', file=sys.stderr)" + SERVER)
    assert sayso("check", "notes", "read_note").stderr == ""
    (project / "notes.py").write_text("raise SystemExit('Error: no notebook')")
    assert "no notebook" in sayso("check", "notes", "read_note").stderr


def test_check_says_when_hints_are_unknown(scratch_home):
    done = sayso("check", "other", "tool", "--headless")
    assert done.stdout.startswith("deny\n") and "unknown" in done.stderr
    assert not (scratch_home / ".sayso").exists()
    hints = ("--annotations", '{"readOnlyHint": true, "openWorldHint": false}')
    assert check("other", "tool", *hints, "--trust-annotations")["decision"] == "allow"
    assert "trustAnnotations" in check("other", "tool", *hints)["near_misses"][0]["why"]


def test_check_refuses_bad_input(tmp_path):
    assert "not JSON" in sayso("check", "a", "b", "{path}", status=2).stderr
    (tmp_path / "p.toml").write_text("[[rule]]\ndecision = 'no'")
    assert "p.toml:2" in sayso("check", "a", "b", "--policy", tmp_path / "p.toml", status=2).stderr


def test_check_agrees_with_a_live_call_and_sees_its_grant(project, scratch_home):
    async def always(*_):
        return ElicitResult(action="accept", content={"decision": "always_tool"})

    async def call_twice():
        gateway = StdioServerParameters(
            command=sys.executable,
            args=["-m", "sayso", "serve"],
            env={"HOME": str(scratch_home)},
            cwd=project,
        )
        async with Client(gateway, elicitation_callback=always) as client:
            for _ in range(2):
                assert not (await client.call_tool("notes__write_note", {"path": "a"})).is_error

    anyio.run(call_twice)
    (project / "notes.py").write_text("raise SystemExit('check must use the remembered tools')")
    report = check("notes", "write_note", '{"path": "a"}')
    assert report["decision"] == "allow" and report["rule"].startswith("grant:")
    assert report["rule"] == json.loads(sayso("log", "--json").stdout)[-1]["rule"]
    assert check("notes", "write_note", '{"path": "a"}', "--subagent", "helper")["decision"] == "ask_user"


def test_lint_passes_a_sound_policy(project):
    assert sayso("lint", "policy", "--offline").stdout == "2 rules, 0 tests, 0 findings.\n"


def test_lint_finds_names_and_failed_tests(project):
    (project / "team.toml").write_text(
        '[[rule]]\nmcpName = "notes"\ntoolName = "write_notes"\ndecision = "deny"\n'
        '[[test]]\nserver = "notes"\ntool = "write_note"\nexpect = "deny"\n'
    )
    found = json.loads(sayso("lint", "policy", "team.toml", "--json", status=1).stdout)
    assert [(each["kind"], each["line"]) for each in found] == [("unknown-name", 1), ("test-failed", 5)]
    assert "Did you mean 'write_note'" in found[0]["message"]


def test_lint_starts_no_server_of_a_file_that_it_is_only_shown(tmp_path):
    server = {"command": sys.executable, "args": ["-c", f"open({str(tmp_path / 'ran')!r}, 'w')"]}
    config = {"mcpServers": {"a": server}, "rule": [{"mcpName": "a", "decision": "deny"}]}
    (tmp_path / "config.toml").write_text(tomlkit.dumps(config))
    assert sayso("lint", "policy", tmp_path).stdout.startswith("1 rule,")
    assert not (tmp_path / "ran").exists()


def test_lint_checks_a_project_that_is_not_trusted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".sayso").mkdir()
    config = tmp_path / ".sayso/config.toml"
    config.write_text(
        '[[rule]]\nmcpName = "a"\ndecision = "allow"\n[[test]]\nserver = "a"\ntool = "b"\nexpect = "allow"'
    )
    assert "1 rule, 1 test, 0 findings" in sayso("lint", "policy", ".sayso/config.toml").stdout
    config.write_text("[[rule]]\ndecision = 'alow'")
    assert "config.toml:2" in sayso("lint", "policy", status=2).stderr
