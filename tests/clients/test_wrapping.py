"""A wrapped entry, started as its client would start it."""

import json
import os
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import tomlkit

from sayso.base.jsonfile import read_json

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the files below are in their Linux places")

RECORDING = str(Path(__file__).parent.parent / "servers/recording.py")
CODEX, GEMINI, CLAUDE = ".codex/config.toml", ".gemini/settings.json", ".claude.json"
OPENCODE = ".config/opencode/opencode.json"
SECTIONS = {CODEX: "mcp_servers", OPENCODE: "mcp"}
KEY = "q7Zr4mK9xW2pL8vB3nT6"


class Entries:
    """One entry, named `a`, in a client's file."""

    def __init__(self, home):
        self.home = home

    def __setitem__(self, file, entry):
        settings = {SECTIONS.get(file, "mcpServers"): {"a": entry}}
        (self.home / file).parent.mkdir(parents=True, exist_ok=True)
        (self.home / file).write_text(
            tomlkit.dumps(settings) if file == CODEX else json.dumps(settings, indent=1)
        )

    def __getitem__(self, file):
        path = self.home / file
        settings = tomllib.loads(path.read_text()) if file == CODEX else read_json(path)
        return settings[SECTIONS.get(file, "mcpServers")]["a"]


@pytest.fixture
def entries(scratch_home):
    return Entries(scratch_home)


def call_through(entry, project):
    """Starts the entry as Codex does, and returns the result of one call."""
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    requests = [("initialize", hello), ("tools/call", {"name": "nothing", "arguments": {}})]
    with subprocess.Popen(
        [entry["command"], *entry["args"]],
        env={"PATH": os.defpath, "HOME": os.environ["HOME"], **entry.get("env", {})},
        cwd=project / entry.get("cwd", "."),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        for number, (method, params) in enumerate(requests):
            request = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
            print(json.dumps(request), file=process.stdin, flush=True)
            reply = next(reply for reply in map(json.loads, process.stdout) if reply.get("id") == number)
    return json.dumps(reply)


def test_the_server_gets_its_folder_and_variables_while_the_projects_rules_hold(
    sayso, entries, project, tmp_path
):
    (project / ".sayso/policies").mkdir(parents=True)
    rule = '[[rule]]\nmcpName = "a"\ndecision = "deny"\ndenyMessage = "Not in this project."\n'
    (project / ".sayso/policies/no.toml").write_text(rule)
    (tmp_path / "click.py").write_text("raise SystemExit('not for sayso')")
    env = {"PYTHONPATH": str(tmp_path), "PYTHONHOME": "/no/such/python", "HOME": str(tmp_path), "A": "1"}
    arguments = ["*", "pa$$word", "${TOKEN}", "--config", '{"key":"v"}', "", "--", "--home"]
    record = tmp_path / "record.json"
    args = ["-E", RECORDING, str(record), *arguments]
    entries[CODEX] = before = {"command": sys.executable, "args": args, "env": env, "cwd": str(tmp_path)}
    sayso("setup", "--yes")

    assert "Not in this project." in call_through(entries[CODEX], project)
    assert json.loads(record.read_text()) == {
        "args": arguments,
        "env": {"PATH": os.defpath, **env},
        "cwd": str(tmp_path),
    }
    assert "Nothing to change" in sayso("setup", "--yes")
    (entries.home / ".sayso/setup/record.json").unlink()
    sayso("setup", "--undo", "--yes")
    assert entries[CODEX] == before


def test_an_entry_that_the_first_release_wrapped_is_found_by_doctor_and_mended(sayso, entries):
    args = ["run", "--name", "a", "--trust-annotations", "--", "server"]
    program = str(Path(sys.executable).with_name("sayso"))
    entries[GEMINI] = {
        "command": program,
        "args": args,
        "cwd": "/srv",
        "env": {"PYTHONHOME": "/x"},
        "trust": True,
    }
    assert "PYTHONHOME and cwd" in sayso("doctor", "--offline", status=1)
    sayso("setup", "--yes")
    assert entries[GEMINI]["args"] == ["-E", "-P", "-m", "sayso", *args[:4], "--cwd", "/srv", "--", "server"]
    assert "PYTHONHOME" not in sayso("doctor", "--offline")


def test_an_entry_follows_the_sayso_that_was_set_up_last(sayso, entries, tmp_path):
    ours, link, older = Path(sys.executable).with_name("sayso"), tmp_path / "sayso", tmp_path / "old/sayso"
    link.symlink_to(ours)
    older.parent.mkdir()
    older.touch()
    for program, expected in ((link, link), (older, ours)):
        entries[CLAUDE] = {"command": str(program), "args": ["run", "--name", "a", "--", "server"]}
        sayso("setup", "--yes")
        assert entries[CLAUDE]["command"] == str(expected)


def test_what_a_client_ignores_or_blocks_stays_so(sayso, entries):
    entries[CLAUDE] = {"command": "server", "cwd": "/srv", "url": "https://example.com"}
    entries[GEMINI] = {"command": "server", "env": {"LD_PRELOAD": "x.so"}}
    sayso("setup", "--yes")
    assert entries[CLAUDE]["args"] == ["run", "--name", "a", "--", "server"]
    assert entries[GEMINI]["env"] == {"LD_PRELOAD": "x.so"}


@pytest.mark.parametrize("file", [CLAUDE, CODEX, GEMINI, OPENCODE])
@pytest.mark.parametrize(
    "url",
    [
        f"https://a.example/mcp?apiKey={KEY}",
        f"https://a.example/s/{KEY}/mcp",
        f"https://me:{KEY}@a.example/mcp",
    ],
)
def test_a_key_in_a_url_is_neither_shown_nor_on_the_command_line(sayso, entries, file, url):
    entries[file] = before = {"url": url} | ({"type": "remote"} if file == OPENCODE else {})
    output = sayso("setup", "--dry-run") + sayso("setup", "--yes") + sayso("doctor", "--offline", status=None)
    entry = entries[file]
    assert KEY not in str([entry["command"], entry.get("args")])
    assert entry.get("env", entry.get("environment"))["SAYSO_URL"] == url
    assert "sayso login a" in output
    output += sayso("setup", "--undo", "--yes")
    assert KEY not in output and entries[file] == before


@pytest.mark.parametrize("file", [CLAUDE, CODEX])
@pytest.mark.parametrize(
    "settings",
    [
        {"env": {"OPENAPI_MCP_HEADERS": json.dumps({"Authorization": f"Bearer {KEY}", "Version": "1"})}},
        {"env": {"SENTRY": KEY}},
        {"env": {"PEM": f"é\n{KEY}\n"}},
        {"env": {"DATABASE": f"postgres://me:{KEY}@db/shop"}},
        {"args": ["--api-key", KEY]},
        {"args": [f"--key={KEY}"]},
        {"args": ["run", "-e", f"GITHUB_PAT={KEY}"]},
        {"args": ["--header", f"X-Api-Key: {KEY}"]},
        {"args": ["--header", f"X-Tenant: {KEY}"]},
        {"args": ["--config", json.dumps({"apiKey": KEY})]},
        {"args": [f"https://a.example/{KEY}/sse"]},
    ],
)
def test_the_diff_shows_no_secret(sayso, entries, file, settings):
    entries[file] = {"command": "server", **settings}
    if file == CLAUDE:  # on one line, so that all of it is in the diff
        (entries.home / file).write_text(json.dumps(read_json(entries.home / file)))
    output = sayso("setup", "--dry-run")
    assert "--name" in output and KEY not in output


@pytest.mark.parametrize(
    ("file", "entry"),
    [
        (GEMINI, {"url": "https://a.example/mcp", "oauth": {"scopes": ["read", "write:all"]}}),
        (CODEX, {"url": "https://a.example/mcp", "scopes": ["read", "write:all"]}),
        (OPENCODE, {"type": "remote", "url": "https://a.example/mcp", "oauth": {"scope": "read write:all"}}),
    ],
)
def test_scopes_reach_the_login_and_come_back(sayso, entries, file, entry):
    entries[file] = entry
    scopes = ["--scope", "read", "--scope", "write:all"]
    assert shlex.join(["sayso", "login", entry["url"], *scopes]) in sayso("setup", "--yes")
    assert (entries[file].get("args") or entries[file]["command"])[-4:] == scopes
    (entries.home / ".sayso/setup/record.json").unlink()
    sayso("setup", "--undo", "--yes")
    assert entries[file] == entry


def test_check_and_lint_know_a_wrapped_server_as_its_entry_has_it(sayso, entries):
    entries[CLAUDE] = {"command": sys.executable, "args": [RECORDING, os.devnull]}
    sayso("setup", "--yes", "--trust-annotations", "a")
    hints = json.dumps({"readOnlyHint": True, "openWorldHint": False})
    assert json.loads(sayso("check", "a", "nothing", "--annotations", hints, "--json"))["decision"] == "allow"
    assert "nothing" in sayso("lint", "tools", "a", status=None)


def test_a_long_start_is_given_its_time(sayso, entries):
    entries[CODEX] = {"command": "server", "startup_timeout_sec": 300}
    sayso("setup", "--yes")
    assert entries[CODEX]["args"][3:5] == ["--start-timeout", "300"]


def test_gemini_hands_over_the_network_settings_that_it_would_hide(sayso, entries, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://me:secret@proxy.example")
    entries[GEMINI] = {"httpUrl": "https://a.example/mcp"}
    sayso("setup", "--yes")
    wanted = {"NODE_EXTRA_CA_CERTS": "${NODE_EXTRA_CA_CERTS:-}", "HTTPS_PROXY": "${HTTPS_PROXY:-}"}
    assert entries[GEMINI]["env"].items() >= wanted.items()


@pytest.mark.parametrize(
    ("file", "entry", "reason"),
    [
        (CLAUDE, {"type": "http", "url": "https://a", "headers": {"A": "${NPM_TOKEN}"}}, "keeps NPM_TOKEN"),
        (GEMINI, {"url": "https://a/mcp?$filter=x"}, "for a variable"),
        (CODEX, {"url": "https://a", "oauth_resource": "api://b"}, "only Codex can use"),
        (CODEX, {"url": "https://a", "http_headers": {"X.Key": "b"}}, "a header named"),
    ],
)
def test_what_cannot_be_kept_is_not_wrapped(sayso, entries, file, entry, reason):
    entries[file] = entry
    assert reason in sayso("setup", "--yes")
    assert entries[file] == entry


def test_an_entry_that_a_project_overrides_in_part_is_not_wrapped(sayso, entries, project):
    entries[CODEX] = entry = {"command": "server", "args": ["--mine"]}
    (project / ".codex").mkdir()
    (project / CODEX).write_text('[mcp_servers.a]\nargs = ["--ours"]\n')
    assert "merges it with the entry in" in sayso("setup", "--yes")
    assert entries[CODEX] == entry


@pytest.mark.parametrize(
    "file",
    [
        ".config/devin/config.json",
        "project/.devin/mcp_config.json",
        "project/.devin/config.local.json",
        ".copilot/mcp-config.json",
        ".kiro/settings/mcp.json",
        ".config/Code/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json",
    ],
)
def test_doctor_finds_the_servers_of_other_clients(sayso, entries, file):
    entries[file] = {"command": "server"}
    assert "is not wrapped" in sayso("doctor", "--offline", status=1)


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("https://a.example/s/{}/sse", "qZrTmKwLpVbNxHcd"),
        ("https://a.example/{}/mcp", "k7Qp2x"),
        ("https://a.example/mcp;key={}", "hunter"),
        ("https://{}.a.example/mcp", "e0f31c9a77b24d58"),
    ],
)
def test_a_key_of_any_shape_stays_off_the_command_line(sayso, entries, url, key):
    entries[CLAUDE] = {"type": "http", "url": url.format(key)}
    assert key not in sayso("setup", "--yes") + str(entries[CLAUDE]["args"])


def test_the_diff_leaves_out_unchanged_lines_that_may_hold_a_secret(sayso, scratch_home):
    (file := scratch_home / CODEX).parent.mkdir()
    file.write_text('[mcp_servers.a]\n# the old one was hunter\ncommand = "server"\n')
    output = sayso("setup", "--dry-run")
    assert " [mcp_servers.a]" in output and "hunter" not in output


def test_undo_takes_the_trust_in_its_hooks_out_of_a_config_that_codex_has_changed(sayso, scratch_home):
    (file := scratch_home / CODEX).parent.mkdir()
    file.write_text('model = "a"\n')
    sayso("setup", "--hooks", "--yes")
    file.write_text(file.read_text().replace('"a"', '"b"'))
    sayso("setup", "--undo", "--yes")
    assert file.read_text().strip() == 'model = "b"'
