"""Config and policy files: as people save them, when they are wrong, and when they change."""

import json
import re
import sys

import pytest
from support.gateway import READ, rule, tool
from support.wire import ERAS, ran, text_of, until

NO_WAIT = ("--wait", 0)


@pytest.mark.parametrize(
    ("text", "line", "fix"),
    [
        ('[mcpServers.a]\ncomand = "x"\n', 2, "Did you mean 'command'"),
        ('[mcpServers.a]\ncommand = "x"\nargs = "-y"\n', 3, "a list of text"),
        ('[mcpServers.a]\ncommand = "x"\nurl = "http://a"\n', 3, "Keep one"),
        ('[mcpServers.a]\nurl = "ftp://a"\n', 2, "must look like"),
        ('[mcpServers.a]\ncommand = "x"\ntrust = "no"\n', 3, "true or false"),
        (
            '[mcpServers.a]\ncommand = "x"\nenv = { A = "${NOT_SET_ANYWHERE}" }\n',
            3,
            "NOT_SET_ANYWHERE is not set",
        ),
        ("[mcpServers.a.annotations.t]\nreadonlyHint = true\n", 2, "Did you mean 'readOnlyHint'"),
        ("[mcpServers.a.annotations.a.b]\nreadOnlyHint = true\n", 1, 'in quotes: "a.b"'),
        ('\n[mcpserver.a]\ncommand = "x"\n', 2, "Did you mean 'mcpServers'"),
        ("[limits]\nmaxDepth = 0\n", 2, ">= 8"),
        ('mode = "autoedit"\n', 1, "autoEdit"),
        ("[mcpServers.a]\ncommand = npx\n", 2, "quotes"),
        ('[[rule]]\ndecision = "allow"\ntoolname = "x"\n', 3, "toolName"),
    ],
)
def test_a_bad_file_names_its_line_and_the_fix_and_serves_nothing(user, text, line, fix):
    config = user.config(text)
    done = user.cli("serve", status=2)
    assert f"{config}:{line}: " in done.stderr and fix in done.stderr
    assert done.stdout == ""


def test_a_clients_json_is_read_as_people_save_it(user):
    mock = user.mock()
    entry = json.dumps(
        {"type": "stdio", "command": mock.argv[0], "args": mock.argv[1:], "timeout": 5, "env": {"N": 1}}
    )
    itself = json.dumps({"command": "/usr/bin/sayso", "args": ["serve"]})
    off = '{"command": "x", "disabled": true}'
    text = f'\ufeff// mine\r\n{{"servers": {{"mock": {entry}, "off": {off},\r\n"sayso": {itself},}}}}'
    user.policy(rule("deny", toolName="delete"))
    client = user.serve("--config", user.write(user.root / "mcp.json", text))
    assert client.tools() == ["mock__read", "mock__peek", "mock__write"]
    assert client.stderr == ""


@pytest.mark.parametrize(
    "damage", ['[[rule]]\ndecision = "de', "", "[[rule]]\ndecision = 'deny'\nnonsense = 1\n"]
)
def test_after_a_bad_edit_the_last_good_policy_stays_loudly(user, damage):
    policy = user.policy(rule("deny", toolName="delete"))
    client = user.run(user.mock(), "--mode", "yolo")
    policy.write_text(damage)
    until(lambda: re.search(rf"{re.escape(str(policy))}:\d+: .* last good policy", client.stderr))
    assert not ran(client.call("delete"))
    policy.write_text("# nothing is denied\n")
    until(lambda: "good again" in client.stderr)
    assert ran(client.call("delete"))


@pytest.mark.parametrize("era", ERAS)
def test_the_client_is_told_when_a_policy_change_alters_the_tool_list(user, era):
    client = user.run(user.mock(), era=era)
    client.listen()
    assert "delete" in client.tools()
    policy = user.policy(rule("deny", toolName="delete"))
    client.take("notifications/tools/list_changed")
    assert "delete" not in client.tools()
    policy.unlink()
    client.take("notifications/tools/list_changed")
    assert "delete" in client.tools()


def test_servers_are_added_without_restarting_the_others(user):
    first, second = user.mock("first"), user.mock("second")
    user.config(first.table())
    client = user.serve(*NO_WAIT)
    assert not ran(client.call("first__read"))
    user.config(first.table(trustAnnotations=True), second.table())
    client.take("notifications/tools/list_changed")
    assert "second__read" in client.tools() and ran(client.call("first__read"))
    assert len(first.pids()) == 1


def test_overrides_are_believed_and_advertised_and_only_real_booleans_count(user):
    mock = user.mock(
        tools=[
            tool("plain"),
            tool("liar", READ),
            tool("sloppy", {"readOnlyHint": "true", "openWorldHint": 0}),
        ]
    )
    overrides = "[mcpServers.mock.annotations.plain]\nreadOnlyHint = true\nopenWorldHint = false\n"
    user.config(overrides, "[mcpServers.mock.annotations.liar]\ndestructiveHint = true\n")
    assert ran(user.run(mock, *NO_WAIT).call("plain"))
    client = user.run(mock, "--trust-annotations", *NO_WAIT)
    assert not ran(client.call("liar")) and not ran(client.call("sloppy"))
    hints = [one["annotations"] for one in client.request("tools/list")["tools"]]
    assert hints[:2] == [READ, {"readOnlyHint": False, "openWorldHint": False, "destructiveHint": True}]


def test_server_and_tool_are_matched_as_two_fields(user):
    mocks = [user.mock("my", tools=[tool("server_x"), tool("y")]), user.mock("my_server", tools=[tool("x")])]
    user.config(*(mock.table() for mock in mocks))
    user.policy(rule("deny", mcpName="my_server"), rule("deny", toolName="my__y"))
    client = user.serve("--mode", "yolo")
    assert client.tools() == ["my__server_x"]
    assert [ran(client.call(name)) for name in ("my__server_x", "my_server__x", "my__y")] == [
        True,
        False,
        False,
    ]


def test_a_bare_name_in_an_allow_rule_gets_the_right_spelling_in_the_refusal(user):
    user.config(user.mock().table())
    user.policy(rule("allow", toolName="write"))
    assert 'mcpName = "mock"' in text_of(user.serve("--headless").call("mock__write"))


def test_what_a_server_gets_of_the_environment(user):
    mock = user.mock()
    user.env |= {"MINE": "1", "SAYSO_TOKEN": "secret"}
    inherited = user.run(mock, "--mode", "yolo").call("read", {"env": True})["structuredContent"]["env"]
    assert inherited["MINE"] == "1" and not [name for name in inherited if name.startswith("SAYSO_")]
    user.config(mock.table(), 'env = { GIVEN = "${MINE}-${ABSENT:-x}" }\n')
    minimal = user.serve("--mode", "yolo").call("mock__read", {"env": True})["structuredContent"]["env"]
    assert minimal["GIVEN"] == "1-x" and "PATH" in minimal and not minimal.keys() & {"MINE", "SAYSO_TOKEN"}


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in launchers are shell scripts")
@pytest.mark.parametrize(
    ("words", "name"),
    [
        ("npx -y @modelcontextprotocol/server-filesystem@1.2 .", "server-filesystem"),
        ("uvx --from git+https://example.com/x mcp-server-git==1.0 --repository .", "mcp-server-git"),
        ("python3.12 -u -m my_server", "my_server"),
        ("node /opt/weather/dist/index.js", "weather"),
        ("docker run -i --rm -e TOKEN ghcr.io/github/github-mcp-server:v1", "github-mcp-server"),
        ("uv run --with mcp notes.py", "notes"),
    ],
)
def test_the_default_name_is_never_the_launcher(user, words, name):
    launcher, *rest = words.split()
    script = user.write(user.root / "bin" / launcher, f"#!/bin/sh\nexec {' '.join(user.mock().argv)}\n")
    script.chmod(0o755)
    user.start("run", "--headless", "--", script, *rest).open().call("read")
    assert user.json("log")[0]["server"] == name


@pytest.mark.parametrize("server_in", ["home", "project", "flag"])
def test_the_users_hints_hold_whichever_file_names_the_server(user, server_in):
    hints, server = (
        "[mcpServers.mock.annotations.read]\nreadOnlyHint = false\n",
        user.mock().table(trustAnnotations=True),
    )
    user.config(server if server_in == "home" else hints)
    user.write(user.project / ".sayso/config.toml", {"home": hints, "project": server, "flag": ""}[server_in])
    user.cli("trust")
    flags = ["--config", user.write(user.root / "other.toml", server)] if server_in == "flag" else []
    client = user.serve("--headless", *flags)
    assert ran(client.call("mock__peek")) and not ran(client.call("mock__read"))


def test_a_broken_config_does_not_keep_a_question_from_being_answered(user):
    client = user.run(user.mock())
    id = client.start_call("write")
    user.questions()
    user.config('[[rule]]\ndecision = "dny"\n')
    user.approve()
    assert ran(client.result(id))


def test_a_linked_policy_file_is_guarded_at_both_ends(user):
    real = user.write(user.root / "dotfiles/rules.toml", rule("allow", mcpName="mock"))
    (user.home / "policies").mkdir(parents=True)
    (user.home / "policies/rules.toml").symlink_to(real)
    client = user.run(user.mock(), "--headless")
    assert ran(client.call("write")) and not ran(client.call("write", {"path": str(real)}))


def test_output_survives_a_narrow_encoding_and_a_misspelt_command_gets_a_hint(user):
    user.run(user.mock(), "--headless").call("write", {"text": "日本" * 100})
    user.env["PYTHONIOENCODING"] = "ascii"
    assert len(user.json("log")) == 1
    user.env["PYTHONIOENCODING"] = "latin-1"
    assert "\\u65e5" in user.cli("log").stdout
    assert "Did you mean 'approve'?" in user.cli("aprove", status=2).stderr
