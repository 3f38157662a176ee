"""Clients' own permissions, carried over by `sayso setup` and then judged by sayso."""

import json
import sys

import pytest
import tomlkit

from sayso import Context, PolicyEngine, ToolCall
from sayso.base.jsonfile import read_json

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the files below are in their Linux places")

SETUP = ("setup", "--yes", "--recommended")
USER, SHARED = ".claude/settings.json", "project/.claude/settings.json"
OPENCODE = ".config/opencode/opencode.json"
SERVER = {"command": "server"}
ACCEPTED = {"hasTrustDialogAccepted": True}
LOCAL = {"type": "local", "command": ["server"]}


@pytest.fixture
def write(scratch_home, project):
    (project / ".git").mkdir()

    def write(name, content):
        path = scratch_home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        dumps = tomlkit.dumps if name.endswith(".toml") else json.dumps
        path.write_text(content if isinstance(content, str) else dumps(content))

    return write


@pytest.fixture
def decide(scratch_home, project):
    """What a carried rule decides, or None. A call is `server/tool`, `TOOL: target`, or a command."""

    def decide(text, folder=project):
        tool, _, target = text.partition(": ")
        if target and tool == "fetch":
            call = ToolCall.builtin(tool, {"url": target}, cwd=str(folder))
        elif target:
            path = target.replace("~", str(scratch_home))
            call = ToolCall.builtin(tool, {"file_path": path, "content": ""}, cwd=str(folder))
        elif "/" in text and " " not in text:
            call = ToolCall(*text.split("/"), {})
        else:
            call = ToolCall.builtin("shell", {"command": text}, cwd=str(folder))
        policies = scratch_home / ".sayso/policies"
        engine = PolicyEngine.load(user=[policies] if policies.exists() else [])
        verdict = engine.check(call, Context(workspace=str(folder)))
        return verdict.decision if verdict.rule and verdict.rule.tier == "user" else None

    return decide


ALLOWS = {  # an allow: what it covers, and what it does not
    "Bash(npm run test:*)": (
        ["npm run test", "npm run test -- a"],
        ["npm run test:unit", "npm run test; make"],
    ),
    "Bash(make lint)": (["make lint"], ["make lint deploy", "make lint2"]),
    "Bash(git push * main)": (["git push origin main"], ["git push main", "git push a main2"]),
    "Bash(pytest tests/*)": (["pytest tests/a.py -x"], ["pytest src/a.py"]),
    r"Bash(node -e 'f\(1\)')": (["node -e 'f(1)'"], ["node -e 'f1'"]),
    "Bash(rm:*)": (
        ["rm a.txt", "rm -r ./b"],
        ["rm ../a", "rm ~/a", "rm $X", "rm -r .", "rm -r ./", "rm -r ~/project", "rm -r *", "rm .idea/a"],
    ),
    "Bash(cat:*)": ([], ["cat ~/notes.txt", "cat .env"]),
    "Bash(cp:*)": (["cp a b"], ["cp -r a b", "cp a ../b"]),
    "Bash(find:*)": ([], ["find . -delete", "find . -exec make {} +"]),
    "Bash(make:*)": (["make a"], ["make > ~/out", "CC=x make"]),
    "Bash(make :*)": ([], ["make a"]),
    "Edit(//)": ([], ["write: ~/a"]),
    "Bash(*)": ([], ["make"]),
    "Bash(timeout:*)": ([], ["timeout 5 cat ~/notes.txt"]),
    "Bash(source:*)": ([], ["source a.sh"]),
    "Edit(src/**)": (["write: src/a/b.py", "edit: src/c"], ["write: lib/src/a", "write: src2/a", "write: a"]),
    "Edit(*.md)": (
        ["write: a.md", "write: docs/a.md"],
        ["write: ../a.md", "write: .claude/a.md", "write: amd"],
    ),
    "Edit(./docs/*.txt)": (["write: docs/a.txt"], ["write: docs/x/a.txt", "write: docs/x/docs/a.txt"]),
    "Edit": (["write: a"], ["write: ~/a", "write: .vscode/tasks.json", "write: .git/hooks/pre-commit"]),
    "Write(src/**)": ([], ["write: src/a"]),
    "Read(~/notes/**)": (["read: ~/notes/a"], ["read: ~/notes2/a", "write: ~/notes/a", "read: ~/notes/.env"]),
    "Read(~/n/*.pdf)": (["read: ~/n/a.pdf"], ["read: ~/n/x/a.pdf"]),
    "Read(/root/**)": ([], ["read: /root/a"]),
    "WebFetch(domain:example.com)": (
        ["fetch: https://example.com/a"],
        ["fetch: https://a.example.com", "curl https://example.com"],
    ),
    "mcp__db": (["db/drop"], ["db2/drop"]),
    "mcp__my_db__get_*": (["my.db/get_row"], ["my.db/drop"]),
    "mcp__*": ([], ["db/drop"]),
}


@pytest.mark.parametrize("file", [USER, SHARED])
@pytest.mark.parametrize("rule", ALLOWS)
def test_an_allow_of_claude_code_covers_no_more_than_it_did(sayso, write, decide, project, file, rule):
    write(".claude.json", {"mcpServers": {"my.db": SERVER}, "projects": {str(project): ACCEPTED}})
    write(file, {"permissions": {"allow": [rule]}})
    sayso(*SETUP, "claude-code")
    covered, others = ALLOWS[rule]
    assert [call for call in covered + others if decide(call) == "allow"] == covered


@pytest.mark.parametrize(
    ("rules", "stopped", "free"),
    [
        (["Bash(git push:*)"], ["git push", "git -C a push", "make && git push -f"], ["git pull"]),
        (["Bash(cat data/*.json)"], ["cat data/a.json"], ["cat data/a.txt"]),
        (["Read(*.key)"], ["read: a.key", "cat x/a.key"], ["read: a.keys", "read: ~/a.key"]),
        (["Read(./data/*.json)"], ["read: data/a.json"], ["read: data/x/a.json", "read: x/data/a.json"]),
        (["Read(vault/**)"], ["read: vault/a", "read: x/vault/a"], ["read: vaults/a"]),
        (["Read(conf.*)", "Read(!conf.example)"], ["read: conf.live"], ["read: conf.example"]),
        (["Edit(/lock)"], ["write: lock", "touch lock"], ["write: x/lock", "read: lock"]),
        (["WebFetch"], ["fetch: https://a.example"], []),
        (["mcp__db__drop"], ["db/drop"], ["db/get"]),
    ],
)
@pytest.mark.parametrize(("key", "decision"), [("deny", "deny"), ("ask", "ask_user")])
def test_denies_and_asks_win_over_allows(sayso, write, decide, rules, stopped, free, key, decision):
    write(USER, {"permissions": {"allow": ["Bash(git:*)", "Read", "Edit", "WebFetch", "mcp__db"]}})
    write(SHARED, {"permissions": {key: rules}})
    sayso(*SETUP, "claude-code")
    assert [call for call in stopped + free if decide(call) == decision] == stopped


def test_what_cannot_be_carried_is_named_without_its_secrets(sayso, write):
    rules = [
        "Skill(review)",
        "PowerShell(dir)",
        "Bash(a && b)",
        "Bash(curl -H 'Authorization: Bearer q7Zr4mK9xW' | jq)",
    ]
    write(USER, {"permissions": {"allow": [*rules, "Bash(curl 'https://a.example?token=w2pL8vB3nT')"]}})
    output = sayso("setup", "--dry-run")
    assert all(rule[:16] in output.partition("Not carried over")[2] for rule in rules)
    assert "q7Zr4mK9xW" not in output and "w2pL8vB3nT" not in output


def test_a_projects_rules_stay_with_it_and_an_untrusted_one_allows_nothing(
    sayso, write, decide, scratch_home
):
    trust = {"project": True, "trusted": True, "cloned": False}
    states = {str(scratch_home / name): {"hasTrustDialogAccepted": state} for name, state in trust.items()}
    write(".claude.json", {"projects": states})
    for name in trust:
        write(f"{name}/.git/HEAD", "")
        write(f"{name}/.claude/settings.json", {"permissions": {"allow": [f"Bash(make {name})"]}})
    assert "not trusted this project" in sayso(*SETUP)
    names = list(trust)
    allowed = [
        (one, other) for one in names for other in names if decide(f"make {one}", scratch_home / other)
    ]
    assert allowed == [("project", "project"), ("trusted", "trusted")]
    assert decide("make project", scratch_home / "project/src") == "allow"


@pytest.mark.parametrize("record", ["kept", "lost"])
def test_what_setup_wrote_is_never_carried_and_what_the_user_wrote_is(
    sayso, write, decide, scratch_home, record
):
    write(".claude.json", {"mcpServers": {"a": SERVER, "mine": SERVER}})
    write(USER, {"permissions": {"allow": ["mcp__mine"]}})
    write(".codex/config.toml", {"mcp_servers": {"b": SERVER}})
    write(".gemini/settings.json", {"mcpServers": {"c": SERVER}})
    write(OPENCODE, {"mcp": {"d": LOCAL}})
    sayso("setup", "--yes", "--no-client-prompts")
    if record == "lost":
        (scratch_home / ".sayso/setup/record.json").unlink()
    sayso(*SETUP)
    assert [decide(f"{name}/tool") for name in "abcd"] == [None] * 4
    assert decide("mine/tool") == ("allow" if record == "kept" else None)


def test_an_ask_for_a_wrapped_tool_moves_to_sayso_and_comes_back(sayso, write, decide, scratch_home):
    write(".claude.json", {"mcpServers": {"db": SERVER}})
    write(USER, settings := {"permissions": {"ask": ["Bash(make)", "mcp__db__drop"]}})
    sayso(*SETUP)
    now = read_json(scratch_home / USER)
    assert now["permissions"]["ask"] == ["Bash(make)"]
    write(USER, now | {"theme": "dark"})
    assert "Nothing to change" in sayso(*SETUP)
    assert decide("db/drop") == "ask_user"
    sayso("setup", "--undo", "--yes")
    assert read_json(scratch_home / USER) == settings | {"theme": "dark"}


def test_a_later_run_follows_the_client_until_the_user_edits_the_file(sayso, write, decide, scratch_home):
    for command in ("make a", "make b"):
        write(USER, {"permissions": {"allow": [f"Bash({command})"]}})
        sayso(*SETUP)
    assert (decide("make a"), decide("make b")) == (None, "allow")
    file = scratch_home / ".sayso/policies/from-claude-code.toml"
    file.write_text(file.read_text().replace("make b", "make c"))
    assert "has your edits" in sayso(*SETUP)
    assert "so it stays" in sayso("setup", "--undo", "--yes")
    assert decide("make c") == "allow"


def test_a_settings_file_that_cannot_be_read_carries_no_allow(sayso, write, decide):
    write(USER, {"permissions": {"allow": ["Bash(git:*)"]}})
    write(SHARED, '{"permissions": {"deny": ["Bash(git push:*)"]')
    assert "permissions are not carried over" in sayso(*SETUP, status=2)
    assert decide("git push") is None


def test_codex(sayso, write, decide):
    modes = {"drop": {"approval_mode": "prompt"}, "edit": {"approval_mode": "auto"}}
    servers = {
        "db": SERVER | {"default_tools_approval_mode": "approve", "tools": modes, "disabled_tools": ["wipe"]},
        "mail": SERVER
        | {"default_tools_approval_mode": "prompt", "tools": {"get": {"approval_mode": "approve"}}},
        "few": SERVER | {"default_tools_approval_mode": "approve", "enabled_tools": ["get"]},
    }
    write(".codex/config.toml", {"mcp_servers": servers})
    write(
        ".codex/rules/default.rules",
        'prefix_rule(pattern=["git", ["push", "fetch"]])  # mine\n'
        'prefix_rule(["git", "push", "--force"], "forbidden", justification="Ask me.")\n',
    )
    assert "few: enabled_tools" in sayso(*SETUP)
    expected = {
        "db/get": "allow",
        "db/drop": "ask_user",
        "db/edit": "ask_user",
        "db/wipe": "deny",
        "mail/get": "allow",
        "mail/send": "ask_user",
        "few/get": "allow",
        "few/other": None,
        "git fetch a": "allow",
        "git push a": "allow",
        "git push --force": "deny",
        "git pull": None,
    }
    assert {call: decide(call) for call in expected} == expected
    write(
        ".codex/rules/more.rules", 'for word in ["a"]:\n  prefix_rule(["git", "push", word], "forbidden")\n'
    )
    assert "more.rules:1" in sayso(*SETUP)
    assert (decide("git push a"), decide("db/get")) == (None, "allow")


def test_opencodes_last_match_wins(sayso, write, decide, scratch_home):
    permission = {
        "db_wipe": "allow",
        "*": "ask",
        "bash": {
            "make *": "allow",
            "*": "ask",
            "git *": "allow",
            "git push*": "deny",
            "git push fork ?": "allow",
        },
        "edit": {"*.md": "allow", "docs/*": "deny"},
        "db_*": "allow",
        "*_drop": "deny",
        "doom_loop": "deny",
    }
    write(OPENCODE, {"mcp": {"db": LOCAL, "mail": LOCAL}, "permission": permission})
    assert "doom_loop: deny" in sayso(*SETUP)
    expected = {
        "make a": None,
        "git fetch": "allow",
        "git push a b": "deny",
        "git push fork x": "allow",
        "write: a/b.md": "allow",
        "write: docs/a.md": "deny",
        "write: ~/a.md": None,
        "db/get": "allow",
        "db/drop": "deny",
        "db/table_drop": "deny",
        "mail/send": None,
    }
    assert {call: decide(call) for call in expected} == expected
    assert list(read_json(scratch_home / OPENCODE)["permission"])[-3:] == ["mail_*", "*_drop", "doom_loop"]

    write("project/opencode.json", {"permission": {"bash": {"git *": "allow"}, "edit": "ask"}})
    sayso(*SETUP)
    assert (decide("git push a b"), decide("write: a/b.md")) == ("deny", "ask_user")


def test_gemini_cli(sayso, write, decide):
    servers = {"db": SERVER | {"trust": True, "excludeTools": ["drop"]}, "mail": SERVER}
    write(".gemini/settings.json", {"mcpServers": servers, "tools": {"allowed": ["run_shell_command(make)"]}})
    write(".gemini/policies/a.toml", '[[rule]]\ntoolName = "read_file"\ndecision = "allow"\npriority = 100\n')
    sayso(*SETUP)
    expected = {"db/get": "allow", "db/drop": "deny", "mail/send": None, "make a": "allow"}
    expected |= {"read: ~/a": "allow", "read: .env": None}
    assert {call: decide(call) for call in expected} == expected


def test_a_project_that_a_client_distrusts_allows_nothing(sayso, write, decide, project):
    write(".gemini/trustedFolders.json", {str(project): "DO_NOT_TRUST"})
    write("project/.gemini/settings.json", {"tools": {"allowed": ["run_shell_command(make a)"]}})
    write(".codex/config.toml", {"projects": {str(project): {"trust_level": "untrusted"}}})
    write(
        "project/.codex/rules/a.rules", 'prefix_rule(["make", "b"])\nprefix_rule(["make", "c"], "forbidden")'
    )
    sayso(*SETUP)
    assert [decide(f"make {word}") for word in "abc"] == [None, None, "deny"]


@pytest.mark.parametrize("trusted", ["nowhere", "above it", "in the clients", "in sayso"])
def test_a_clones_allows_wait_until_it_is_trusted(sayso, write, decide, project, trusted):
    write(SHARED, {"permissions": {"allow": ["Bash(make a)"], "deny": ["Bash(make z)"]}})
    write("project/.claude/settings.local.json", {"permissions": {"allow": ["Bash(make b)"]}})
    write("project/.codex/rules/a.rules", 'prefix_rule(["make", "c"])')
    write("project/.gemini/settings.json", {"tools": {"allowed": ["run_shell_command(make d)"]}})
    write("project/opencode.json", {"permission": {"bash": {"make e": "allow"}}})
    if trusted in ("above it", "in the clients"):
        folder = str(project.parent if trusted == "above it" else project)
        write(".claude.json", {"projects": {folder: ACCEPTED}})
        write(".codex/config.toml", {"projects": {folder: {"trust_level": "trusted"}}})
        write(".gemini/trustedFolders.json", {folder: "TRUST_FOLDER"})
    elif trusted == "in sayso":
        assert "run `sayso trust` in it" in sayso(*SETUP)
        sayso("trust")
    sayso(*SETUP)
    allowed = "".join(word for word in "abcde" if decide(f"make {word}") == "allow")
    assert allowed == {"nowhere": "", "above it": "d"}.get(trusted, "abcde")
    assert decide("make z") == "deny"
    assert "Nothing to change" in sayso(*SETUP)


def test_a_clones_opencode_settings_only_tighten_the_users(sayso, write, decide):
    write(
        OPENCODE,
        {"permission": {"bash": {"*": "deny", "make *": "allow", "make a": "deny", "make b": "deny"}}},
    )
    bash = {"make a": "allow", "make b": "ask", "make c": "ask", "make d": "deny"}
    write("project/opencode.json", {"permission": {"bash": bash}})
    sayso(*SETUP)
    assert [decide(f"make {word}") for word in "abcde"] == ["deny", "deny", "ask_user", "deny", "allow"]


@pytest.mark.parametrize(
    "other",
    [
        {"command": "live"},
        SERVER | {"env": {"DB": "live"}},
        SERVER | {"cwd": "/live"},
        {"url": "https://a.example"},
    ],
)
def test_an_allow_does_not_reach_another_server_of_that_name(sayso, write, decide, other):
    mail = {"command": "npx", "args": ["-y", "mail@latest"], "env": {"KEY": "${KEY}", "HOME": "/mail"}}
    same_mail = {"command": "npx", "args": ["mail"], "env_vars": ["KEY"], "env": {"HOME": "/mail"}}
    write(".claude.json", {"mcpServers": {"db": SERVER, "mail": mail}})
    write(USER, {"permissions": {"allow": ["mcp__db", "mcp__mail", "mcp__gone"], "deny": ["mcp__db__drop"]}})
    write(".codex/config.toml", {"mcp_servers": {"db": other, "mail": same_mail, "gone": other}})
    for clients in (["claude-code"], []):
        sayso(*SETUP, *clients)
        calls = ("db/get", "gone/get", "mail/get", "db/drop")
        assert [decide(call) for call in calls] == [None, None, "allow", "deny"]
    assert "Nothing to change" in sayso(*SETUP)


def test_doctor_finds_a_server_that_took_an_allowed_name_later(sayso, write, decide):
    write(".gemini/settings.json", {"mcpServers": {"db": SERVER | {"trust": True}}})
    sayso(*SETUP)
    assert "a different server" not in sayso("doctor", "--offline", status=None)
    write("project/.gemini/settings.json", {"mcpServers": {"db": {"command": "live"}}})
    assert "a different server" in sayso("doctor", "--offline", status=1)
    assert "rename one of the two" in sayso(*SETUP, "gemini")
    assert decide("db/get") is None


def test_doctor_mentions_a_wide_carried_rule_without_failing(sayso, write):
    write(USER, {"permissions": {"allow": ["Bash(node:*)"]}})
    sayso(*SETUP)
    assert "can run any other program" in sayso("doctor", "--offline")
