"""On Windows: set-up, what a client then runs, and undo."""

import json
import shlex
import subprocess

from support.gateway import rule
from support.wire import StdioWire


def test_setup_wraps_a_server_that_then_works_and_undo_gives_back_the_same_bytes(user, scratch_home):
    server = user.mock()
    entry = {"command": server.argv[0], "args": server.argv[1:], "env": {"NAME": "é"}}
    settings = scratch_home / "Claude/claude_desktop_config.json"
    before = (
        b"\xef\xbb\xbf" + json.dumps({"mcpServers": {"mock": entry}}, indent=2).replace("\n", "\r\n").encode()
    )
    settings.parent.mkdir()
    settings.write_bytes(before)
    user.policy(rule("allow", mcpName="mock", toolName="read"), rule("deny", toolName="delete"))

    user.cli("setup", "--yes")
    wrapped = json.loads(settings.read_text("utf-8-sig"))["mcpServers"]["mock"]
    argv, env = [wrapped["command"], *wrapped["args"]], user.env | wrapped["env"]
    client = StdioWire(argv, "legacy", stderr=user.root / "stderr", env=env, cwd=user.project).open()
    assert client.call("read", {"env": True})["structuredContent"]["env"]["NAME"] == "é"
    assert client.call("delete")["isError"]
    assert client.close() == 0

    user.cli("setup", "--undo", "--yes")
    assert settings.read_bytes() == before


def test_the_hook_that_setup_installs_allows_and_denies_and_undo_removes_it(user, scratch_home):
    settings = user.write(scratch_home / ".claude/settings.json", '{"model": "x"}\n')
    before = settings.read_bytes()
    user.write(scratch_home / ".claude.json", "{}")
    user.policy(rule("deny", commandPrefix="git push"))
    user.cli("setup", "--yes", "--hooks")
    command = json.loads(settings.read_text())["hooks"]["PreToolUse"][0]["hooks"][0]["command"]

    def decision(tool, **given):
        payload = {"hook_event_name": "PreToolUse", "session_id": "s", "cwd": str(user.project)}
        payload |= {"permission_mode": "default", "tool_name": tool, "tool_input": given}
        # Claude Code gives the command to Git Bash, which is not here.
        words, data = shlex.split(command), json.dumps(payload, ensure_ascii=False).encode()
        done = subprocess.run(words, input=data, capture_output=True, env=user.env, check=True, timeout=60)
        return json.loads(done.stdout or "{}").get("hookSpecificOutput", {}).get("permissionDecision")

    assert decision("Bash", command="git push") == "deny"
    assert decision("Read", file_path=str(user.project / "café.py")) == "allow"
    assert decision("Read", file_path=rf"\\?\{user.project}\.ENV") == "ask"
    assert decision("PowerShell", command="git push") == "deny"
    assert any("café.py" in json.dumps(row, ensure_ascii=False) for row in user.json("log"))

    user.cli("setup", "--undo", "--yes")
    assert settings.read_bytes() == before
