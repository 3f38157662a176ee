"""Each client's payloads and replies, broken ones included."""

import codecs
import json
import sqlite3
from contextlib import closing

import pytest
from support.gateway import rule

from sayso.clients.hooks import CLIENTS
from sayso.clients.hooks.adapters import adapter_for

PATCH = "*** Begin Patch\n*** Update File: a.txt\n*** Move to: private/a.txt\n@@\n-a\n+b\n*** End Patch\n"
POLICY = [
    rule("deny", reads="*/private/*"),
    rule("deny", writes="*/private/*"),
    rule("deny", hosts="private.example"),
]


def payload(hooks, client, name, args):
    if client == "opencode":
        call = {"input": {"tool": name, "sessionID": "s", "callID": "c"}, "output": {"args": args}}
        return {"event": "tool.execute.before", "directory": str(hooks.user.project), **call}
    return hooks.event("BeforeTool" if client == "gemini" else "PreToolUse", tool_name=name, tool_input=args)


def denial(reply):
    """The reason, in whichever format."""
    output = reply.get("hookSpecificOutput", reply)
    denied = output.get("permissionDecision", output.get("decision")) == "deny"
    return output.get("permissionDecisionReason", output.get("reason")) if denied else None


@pytest.mark.parametrize(
    ("client", "name", "args"),
    [
        ("claude-code", "Monitor", {"command": "tail -f private/log"}),
        ("claude-code", "NotebookEdit", {"notebook_path": "private/a.ipynb", "new_source": "x"}),
        ("claude-code", "Grep", {"pattern": "x", "path": "private/a.txt"}),
        ("claude-code", "WebFetch", {"url": "https://private.example/", "prompt": "Read"}),
        ("codex", "apply_patch", {"command": PATCH}),
        ("codex", "view_image", {"path": "private/a.png"}),
        ("gemini", "run_shell_command", {"command": "cat a.txt", "dir_path": "private"}),
        ("gemini", "replace", {"file_path": "private/a.txt", "old_string": "a", "new_string": "b"}),
        ("gemini", "web_fetch", {"prompt": "Compare https://a.example/ with https://private.example/b"}),
        ("opencode", "bash", {"command": "cat a.txt", "workdir": "private"}),
        ("opencode", "write", {"filePath": "private/a.txt", "content": "x"}),
        ("opencode", "apply_patch", {"patchText": PATCH}),
        ("opencode", "webfetch", {"url": "https://private.example/"}),
    ],
)
def test_one_rule_reaches_each_clients_tools(client, name, args, hooks, user):
    user.policy(*POLICY)
    assert "doctor" not in denial(hooks.send(client, payload(hooks, client, name, args)))
    harmless = json.loads(json.dumps(args).replace("private", "public"))
    assert denial(hooks.send(client, payload(hooks, client, name, harmless))) is None


def test_gemini_is_not_told_to_ask_unless_it_is_known_to_be_interactive(hooks, user):
    user.policy(rule("ask_user", toolName="run_shell_command"))
    user.config("wait = 0\n")
    assert "pending" in denial(
        hooks.send("gemini", payload(hooks, "gemini", "run_shell_command", {"command": "ls"}))
    )


def test_an_ambiguous_name_in_opencode_gets_the_stricter_verdict(hooks, user):
    user.policy(rule("allow", mcpName="db"), rule("deny", mcpName="db_admin"))
    servers = {"mcp": {"db": {"command": ["one"]}, "db_admin": {"command": ["two"]}}}
    assert hooks.send("opencode", payload(hooks, "opencode", "db_count", {}) | servers)["decision"] == "allow"
    assert denial(hooks.send("opencode", payload(hooks, "opencode", "db_admin_drop", {}) | servers))


@pytest.mark.parametrize("client", CLIENTS)
def test_a_broken_payload_is_denied(client, hooks, user):
    good = adapter_for(client).shell_payload("ls", "s", str(user.project))
    text = json.dumps(good)
    assert denial(hooks.send(client, codecs.BOM_UTF8 + text.encode() + b"\r\n")) is None
    broken = [b"", b"[]", b"{}", b"\xff", b"[" * 100_000, text[:-9].encode()]
    broken += [text.replace('"ls"', wrong).encode() for wrong in ("null", '["ls"]', "7")]
    broken += [
        {key: value for key, value in good.items() if key != gone}
        for gone in good.keys() - {"session_id", "event"}
    ]
    broken += [good | {key: "Renamed"} for key in good.keys() & {"hook_event_name", "event"}]
    for one in broken:
        assert "payload" in denial(hooks.send(client, one)), one


@pytest.mark.parametrize(("file", "text"), [("policies/rules.toml", "[[rule]\n"), ("state.db", "x" * 5000)])
def test_a_file_that_breaks_denies_calls_until_it_is_mended(file, text, hooks, user):
    assert hooks.shell("ls").decision() == "allow"
    for old in user.home.glob(file + "*"):
        old.unlink()
    user.write(user.home / file, text)
    call = hooks.shell("ls")
    assert (
        call.decision() == "deny" and file.rpartition("/")[2] in call.reason and "sayso doctor" in call.reason
    )
    assert hooks.send("claude-code", hooks.event("UserPromptSubmit", prompt="Mend it.")) == {}
    (user.home / file).unlink()
    assert hooks.shell("ls").decision() == "allow"


@pytest.mark.parametrize(
    ("guest", "shell"),
    [
        (
            {"hook_event_name": "preToolUse", "cursor_version": "2.4", "conversation_id": "c", "cwd": ""},
            "Shell",
        ),
        ({"hook_event_name": "PreToolUse", "timestamp": "2026-01-01T00:00:00Z"}, "run_in_terminal"),
    ],
)
def test_cursor_and_vs_code_are_held_to_denies_and_otherwise_left_alone(guest, shell, hooks, user):
    user.policy(rule("deny", commandPrefix="git push"))

    def send(name, args):
        return hooks.send("claude-code", guest | {"tool_name": name, "tool_input": args})

    assert denial(send(shell, {"command": "git push"}))
    assert send(shell, {"command": "ls"}) == send(shell, {"command": "make"}) == {}
    assert send("Write", {"path": "a.txt"}) == send("MCP:search", "text") == {}
    assert hooks.send("claude-code", guest | {"hook_event_name": "beforeSubmitPrompt", "prompt": "Hi"}) == {}


def test_a_store_that_a_newer_sayso_has_migrated_meanwhile_denies_calls(hooks, user):
    for _ in range(2):
        assert hooks.shell("ls").decision() == "allow"
    with closing(sqlite3.connect(user.home / "state.db")) as database:
        database.execute("PRAGMA user_version = 99")
    assert (call := hooks.shell("ls")).decision() == "deny" and "A newer sayso" in call.reason


def test_a_prompt_or_a_result_that_is_not_json_is_let_through_but_no_call_passes_for_one(hooks):
    def send(event, rest):
        return hooks.send("gemini", b'{"hook_event_name": "%s", %s}' % (event, rest))

    deep = b"[" * 100_000
    assert send(b"BeforeAgent", b'"prompt": "\xff"') == send(b"AfterTool", b'"tool_response": ' + deep) == {}
    assert denial(send(b"BeforeTool", b'"tool_input": {"hook_event_name": "AfterTool", "a": ' + deep))


def test_a_notice_from_opencode_gets_no_answer(hooks):
    assert hooks.send("opencode", {"event": {"type": "session.idle", "properties": {}}}) == {}
