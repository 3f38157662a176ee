import json
import socket
import subprocess
import sys
import tomllib

import pytest
from support import peers

from sayso.annotations.presets import READ
from sayso.testing import assert_annotations

SERVER = """
import sys
from mcp.server import MCPServer
from sayso.annotations.presets import READ

server = MCPServer("notes")
server.add_tool(lambda: "", name="find_notes", annotations=READ)
server.add_tool(lambda: "", name="delete_note")
if sys.argv[1:2] == ["--fd"]:
    import uvicorn
    uvicorn.run(server.streamable_http_app(), fd=int(sys.argv[2]), log_level="error")
else:
    server.run()
"""
ROWS = [
    {"tool": "find_notes", "findings": [], "suggested": {"readOnlyHint": True}},
    {
        "tool": "delete_note",
        "findings": [
            {
                "kind": "missing",
                "hint": None,
                "message": "No hints, so clients must assume that it can destroy data anywhere.",
            }
        ],
        "suggested": {"readOnlyHint": False, "destructiveHint": True},
    },
]
TOOLS = [{"name": "find_notes", "annotations": READ}, {"name": "delete_note"}]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.py").write_text(SERVER)


def lint(*args, saved=None):
    command = [
        sys.executable,
        "-m",
        "sayso",
        "lint",
        "tools",
        *(["--from", "-"] if saved is not None else []),
    ]
    return subprocess.run([*command, *args], input=json.dumps(saved), capture_output=True, encoding="utf-8")


def rows(done):
    assert done.returncode == 1, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("saved", [TOOLS, {"tools": TOOLS}, {"id": 1, "result": {"tools": TOOLS}}])
def test_saved_lists(saved, tmp_path):
    (tmp_path / "tools.json").write_text(json.dumps(saved), encoding="utf-16")  # as PowerShell's > does
    assert rows(lint("--from", "tools.json", "--json")) == ROWS


def test_exit_status_follows_the_findings():
    done = lint(saved=TOOLS)
    assert (done.returncode, done.stdout.split("\n")[1]) == (1, "    delete_note")
    done = lint("--ignore", "missing", saved={"tools": TOOLS, "nextCursor": "2"})
    assert (done.returncode, done.stdout) == (0, "No findings in 2 tools.\n")
    assert "only some" in done.stderr


@pytest.mark.parametrize(
    ("args", "saved", "cause"),
    [
        ([], {"error": {}}, "expected a tools/list result"),
        ([], [{"name": "a"}, {"name": 3}], "tool 2 must be"),
        (["--from", "absent.json"], None, "absent.json: cannot be read"),
        (["--json", "--overrides"], TOOLS, "not both"),
        (["notes"], TOOLS, "exactly one"),
        ([], None, "exactly one"),
        (["notes"], None, "no server named 'notes'"),
        (["python", "notes.py"], None, "after --"),
    ],
)
def test_bad_input(args, saved, cause):
    done = lint(*args, saved=saved)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


def test_overrides():
    odd = 'get "a.b"\\\n[mcpServers.x]\x1b\x7f\u202e😀'
    saved = [
        *TOOLS,
        {"name": odd},
        {"name": "list_users", "annotations": {"readOnlyHint": False}},
        {"name": "drop_table", "annotations": {**READ, "destructiveHint": False}},
        *({"name": name} for name in ("frobnicate\ntrust = true", "get_twice", "get_twice", "get_\ud800")),
    ]
    printed = lint("--overrides", "--name", "my.notes", saved=saved).stdout
    change = {"readOnlyHint": False, "destructiveHint": True}
    read = {"readOnlyHint": True}
    hints = {"find_notes": read, "delete_note": change, odd: read, "drop_table": change}
    assert tomllib.loads(printed) == {"mcpServers": {"my.notes": {"annotations": hints}}}
    assert '# [mcpServers."my.notes".annotations.list_users]' in printed
    assert all(line.isprintable() for line in (printed + lint(saved=saved).stdout).split("\n"))


@pytest.mark.slow
def test_a_command():
    assert rows(lint("--json", "--", sys.executable, "notes.py", "--json")) == ROWS


@pytest.mark.slow
def test_a_legacy_command_of_one_word():
    done = lint("--ignore", "meaningless", "--", peers.python_program("servers", "mcp-server-time"))
    assert (done.returncode, done.stdout) == (0, "No findings in 2 tools.\n")


def test_a_command_that_fails():
    done = lint("--", sys.executable, "-c", "raise SystemExit(3)")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("sayso: ")


@pytest.mark.skipif(sys.platform == "win32", reason="hands a socket to the server")
@pytest.mark.slow
def test_a_url():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        fd = listener.fileno()
        with subprocess.Popen([sys.executable, "notes.py", "--fd", str(fd)], pass_fds=[fd]) as server:
            try:
                url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
                assert rows(lint("--json", "--url", url)) == ROWS
                with pytest.raises(AssertionError, match="delete_note: has"):
                    assert_annotations(url)
            finally:
                server.kill()


@pytest.mark.slow
def test_a_configured_name_and_suggestions_act_only_once_copied(scratch_home, tmp_path):
    config = scratch_home / ".sayso/config.toml"
    config.parent.mkdir(mode=0o700)
    text = f"[mcpServers.notes]\ncommand = '{sys.executable}'\nargs = ['{tmp_path / 'notes.py'}']\n"
    config.write_text(text)
    printed = lint("notes", "--overrides").stdout
    assert "[mcpServers.notes.annotations.delete_note]" in printed
    assert config.read_text() == text
    config.write_text(text + printed)
    assert rows(lint("notes", "--json")) == ROWS  # the config loads, and hides nothing of the server's own
