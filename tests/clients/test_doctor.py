import json
import shlex
import sqlite3
import sys

import pytest
from support import peers


@pytest.fixture
def write(scratch_home):
    (scratch_home / ".sayso").mkdir(mode=0o700)

    def write(name, content):
        path = scratch_home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    return write


@pytest.fixture
def doctor(sayso):
    """The findings, once it is checked that each problem comes with a fix."""

    def run(*args, status):
        findings = json.loads(sayso("doctor", "--json", *args, status=status))
        assert all(finding["fix"] for finding in problems(findings))
        return findings

    return run


def problems(findings):
    return [finding for finding in findings if finding["level"] in ("warning", "error")]


def messages(findings, area):
    return "\n".join(finding["message"] for finding in findings if finding["area"] == area)


def follow(sayso, fix):
    sayso(*shlex.split(fix.partition("sayso ")[2]), *(["--yes"] if "sayso setup" in fix else []))


def test_a_new_user_has_no_problems_and_gets_no_files(sayso, scratch_home):
    assert "No problems." in sayso("doctor")
    assert not (scratch_home / ".sayso").exists()


def test_every_broken_file_is_named_at_once(doctor, write):
    config = write(".sayso/config.toml", 'mode = "yollo"')
    policy = write(".sayso/policies/a.toml", '[[rule]]\ndecision = "dney"')
    trust = write(".sayso/trust.json", "{")
    store = write(".sayso/state.db", "not a database, " * 100)
    client = write(".cursor/mcp.json", "{\n]")
    findings = doctor(status=1)
    expected = {
        "config": f"{config}:1",
        "policy": f"{policy}:2",
        "trust": trust,
        "store": store,
        "client": client,
    }
    assert [finding["area"] for finding in findings] == list(expected)
    assert all(str(expected[finding["area"]]) in finding["message"] for finding in findings)


@pytest.mark.slow
def test_each_servers_start_and_revision_and_rules_that_miss_its_tools(doctor, write):
    old = "from mcp.server.fastmcp import FastMCP; s = FastMCP(); s.tool('hello')(lambda: 1); s.run()"
    new = "from mcp.server import MCPServer; MCPServer('new').run()"
    servers = {
        "old": {"command": peers.python_program("sdk1"), "args": ["-c", old]},
        "new": {"command": sys.executable, "args": ["-c", new]},
        "absent": {"command": "no-such-program"},
        "unset": {"command": "x", "env": {"A": "${NOT_SET_ANYWHERE}"}},
    }
    write(".sayso/policies/a.toml", '[[rule]]\nmcpName = "old"\ntoolName = "helo"\ndecision = "deny"')
    findings = doctor("--config", write("servers.json", {"mcpServers": servers}), status=1)
    text = messages(findings, "server")
    assert "old (sayso serve): MCP 2025-11-25, 1 tool," in text
    assert "new (sayso serve): MCP 2026-07-28, 0 tools," in text
    typo, unset, absent = problems(findings)
    assert "hello" in typo["message"] and "NOT_SET_ANYWHERE" in unset["message"]
    assert "Install no-such-program" in absent["fix"]


def test_a_server_that_never_answers_is_given_up(doctor, write):
    servers = {"mute": {"command": sys.executable, "args": ["-c", "import sys; sys.stdin.read()"]}}
    findings = doctor("--timeout", "0.5", "--config", write("servers.json", {"servers": servers}), status=1)
    assert "no answer within 0.5 s" in messages(findings, "server")


def test_a_wrapped_server_starts_as_its_client_would_start_it(sayso, doctor, write, project, monkeypatch):
    code = "import os, sys; open('started', 'w').write(os.environ['A'] + sys.argv[1])"
    entry = {"command": sys.executable, "args": ["-c", code, "${WORD}"], "env": {"A": "$WORD-"}}
    write("project/.gemini/settings.json", {"mcpServers": {"a": entry}})
    monkeypatch.setenv("WORD", "hi")
    sayso("setup", "--yes", "--no-client-prompts")
    assert "not trusted" in messages(doctor(status=0), "server")
    sayso("trust")
    doctor("--offline", status=0)
    assert not (project / "started").exists()
    assert "a (Gemini CLI)" in messages(problems(doctor(status=1)), "server")
    assert (project / "started").read_text() == "hi-hi"


def test_an_unwrapped_server_is_found_and_its_fix_works(sayso, doctor, write):
    write(
        ".gemini/settings.json", {"mcpServers": {"a": {"command": "x"}, "b": {"command": "x", "trust": True}}}
    )
    asked, silent = problems(doctor("--offline", status=1))
    assert (asked["level"], silent["level"]) == ("warning", "error") and "prompt is off" in silent["message"]
    follow(sayso, asked["fix"])
    follow(sayso, problems(doctor("--offline", status=1))[0]["fix"])
    assert "2 servers wrapped" in messages(doctor("--offline", status=0), "client")


@pytest.mark.parametrize("change", ["removed", "shadowed", "sayso moved"])
def test_what_has_gone_wrong_since_setup_is_found_and_its_fix_works(
    sayso, doctor, write, scratch_home, change
):
    file = write(".claude.json", {"mcpServers": {"a": {"command": "x"}}})
    sayso("setup", "--yes", "--no-client-prompts")
    settings = json.loads(file.read_text())
    if change == "removed":
        del settings["mcpServers"]["a"]
    elif change == "shadowed":
        write("clone/.mcp.json", {"mcpServers": {"a": {"command": "y"}}})
        settings["projects"] = {str(scratch_home / "clone"): {}}
    else:
        settings["mcpServers"]["a"]["command"] = str(scratch_home / "gone/sayso")
    write(".claude.json", settings)
    (problem,) = problems(doctor("--offline", status=1))
    assert ("not there" if change == "sayso moved" else "prompt is still off") in problem["message"]
    follow(sayso, problem["fix"])
    left = problems(doctor("--offline", status=None))
    assert ["asked about twice" in one["message"] for one in left] == [True] * (change == "shadowed")


LOCAL = {"type": "local", "command": ["x"]}
ASKING = {
    "claude": {".claude.json": {"mcpServers": {"a": {"command": "x"}}}},
    "claude, for one tool": {
        ".claude.json": {"mcpServers": {"a": {"command": "x"}}},
        ".claude/settings.json": {"permissions": {"allow": ["mcp__a"], "ask": ["mcp__a__drop"]}},
    },
    "claude, in a shared file": {"project/.mcp.json": {"mcpServers": {"a": {"command": "x"}}}},
    "codex": {".codex/config.toml": '[mcp_servers.a]\ncommand = "x"\n'},
    "codex, for one tool": {
        ".codex/config.toml": '[mcp_servers.a]\ncommand = "x"\ntools.drop.approval_mode = "prompt"\n'
    },
    "gemini": {".gemini/settings.json": {"mcpServers": {"a": {"command": "x"}}}},
    "opencode": {"project/opencode.json": {"mcp": {"a": LOCAL}, "permission": {"*": "ask", "a_rm": "deny"}}},
    "opencode, for one tool": {
        "project/opencode.json": {"mcp": {"a": LOCAL}, "permission": {"a_drop": "ask"}}
    },
}


@pytest.mark.parametrize("case", ASKING)
def test_a_call_that_would_be_asked_about_twice_is_found_and_its_fix_works(sayso, doctor, write, case):
    for name, content in ASKING[case].items():
        write(name, content)
    sayso("setup", "--yes")
    (problem,) = problems(doctor("--offline", status=1))
    assert "Calls to a are asked about twice" in problem["message"]
    follow(sayso, problem["fix"])
    doctor("--offline", status=0)


def test_opencode_asks_nothing_unless_it_is_told_to(sayso, doctor, write):
    write(".config/opencode/opencode.json", {"mcp": {"a": LOCAL}})
    sayso("setup", "--yes")
    assert "has no hooks" in messages(doctor("--offline", status=0), "hook")


def test_an_entry_that_uses_another_home(sayso, doctor, write, tmp_path):
    write(".cursor/mcp.json", {"mcpServers": {"a": {"command": "x"}}})
    sayso("setup", "--yes", "--home", tmp_path)
    assert "do not reach this inbox" in messages(doctor("--offline", status=1), "client")
    doctor("--offline", "--home", tmp_path, status=0)


def test_project_files_that_are_ignored(sayso, doctor, write):
    write("project/.sayso/config.toml", "wait = 5")
    (problem,) = problems(doctor(status=1))
    follow(sayso, problem["fix"])
    assert "is trusted" in messages(doctor(status=0), "trust")


def test_an_open_home_and_an_edited_log(sayso, doctor, write, scratch_home):
    sayso("trust")
    assert "1 record is intact" in messages(doctor(status=0), "store")
    (scratch_home / ".sayso").chmod(0o755)
    log = sqlite3.connect(scratch_home / ".sayso/audit.db", isolation_level=None)
    log.execute("UPDATE audit SET reason = 'other'")
    log.close()
    home, chain = problems(doctor(status=1))
    assert "chmod 700" in home["fix"] and "does not match its hash" in chain["message"]


def test_the_assistant_needs_no_wrapping(doctor, write):
    write(
        ".gemini/settings.json", {"mcpServers": {"me": {"command": "sayso", "args": ["assistant", "serve"]}}}
    )
    assert not problems(doctor("--offline", status=0))


def test_a_noisy_server_that_fails_gets_one_line_without_its_secrets(sayso, write, capfd):
    code = "import os, sys; print('noise\\n' * 90, file=sys.stderr); sys.exit('refused ' + os.environ['A'])"
    entry = {"command": sys.executable, "args": ["-c", code], "env": {"A": "q7Zr4mK9xW2p"}}
    write(".cursor/mcp.json", {"mcpServers": {"a": entry}})
    sayso("setup", "--yes")
    output = sayso("doctor", status=1) + capfd.readouterr().err
    assert "refused [hidden]" in output and output.count("noise") <= 1


def test_a_long_an_inherited_or_a_misplaced_secret_is_hidden_too(sayso, write, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "q7Zr4mK9xW2p")
    quoting = {"command": "sh", "args": ["-c", "echo refused $SHOP_TOKEN $A >&2; exit 1"]}
    servers = {"a": quoting | {"env": {"A": "q7Zr4mK9-" * 40}}, "b": {"command": "API_KEY=q7Zr4mK9xW npx b"}}
    write(".claude.json", {"mcpServers": servers})
    sayso("setup", "--yes")
    output = sayso("doctor", status=1)
    assert "refused [hidden]" in output and "q7Zr4" not in output and "Give only the program" in output


def test_a_rule_may_name_a_server_that_only_a_hook_guards(sayso, write, doctor):
    write(".claude.json", {"mcpServers": {"files": {"command": "server"}}})
    sayso("setup", "--yes", "--recommended")
    write("project/.mcp.json", {"mcpServers": {"tracker": {"command": "server"}}})
    rule = '[[rule]]\nmcpName = "{}"\ntoolName = "close"\ndecision = "deny"\n'.format
    write(".sayso/policies/mine.toml", rule("tracker"))
    assert "0 findings" in sayso("lint", "policy", "--offline")
    assert problems(doctor("--offline", status=0)) == []
    write(".sayso/policies/mine.toml", rule("tracer"))
    assert "Did you mean 'tracker'?" in sayso("lint", "policy", "--offline", status=1)
