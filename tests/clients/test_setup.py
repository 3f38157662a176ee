"""What setup asks, what it turns off, and what undo turns back on."""

import json
import os
import re
import stat
import subprocess
import sys
import tomllib

import pytest

from sayso.base.jsonfile import read_json
from sayso.cli.commands import setup
from sayso.state.config.trust import Trust, TrustEntry, save_trust

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the files below are in their Linux places")

FILES = {"command": "npx", "args": ["server-files"]}
OPENCODE = ".config/opencode/opencode.json"
LOCAL = {"type": "local", "command": ["server"]}
QUIET = ("setup", "--yes", "--no-client-prompts")
UNDO = ("setup", "--undo", "--yes")


class Home:
    """The user's files, by their path from the home folder."""

    def __init__(self, path):
        self.path = path

    def __setitem__(self, name, value):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(value if isinstance(value, str) else json.dumps(value, indent=2))

    def __getitem__(self, name):
        file = self.path / name
        return tomllib.loads(file.read_text()) if name.endswith(".toml") else read_json(file)

    def snapshot(self):
        files = (file for file in self.path.rglob("*") if file.is_file() and ".sayso" not in file.parts)
        return {file: file.read_bytes() for file in files}


@pytest.fixture
def home(scratch_home):
    return Home(scratch_home)


@pytest.fixture
def four_clients(home):
    home[".claude.json"] = {"mcpServers": {"files": FILES}}
    home[".codex/config.toml"] = '[mcp_servers.files]\ncommand = "npx"\nargs = ["server-files"]\n'
    home[".gemini/settings.json"] = {"mcpServers": {"files": FILES, "git": {"command": "git-server"}}}
    home[OPENCODE] = {"mcp": {"files": {"type": "local", "command": ["npx", "server-files"]}}}
    return home.snapshot()


def prompts_off(home):
    claude = home[".claude/settings.json"] if (home.path / ".claude/settings.json").exists() else {}
    states = {
        "claude": "mcp__files" in claude.get("permissions", {}).get("allow", []),
        "codex": home[".codex/config.toml"]["mcp_servers"]["files"].get("default_tools_approval_mode")
        == "approve",
        "gemini": home[".gemini/settings.json"]["mcpServers"]["files"].get("trust"),
        "opencode": home[OPENCODE].get("permission", {}).get("files_*") == "allow",
    }
    return [client for client, off in states.items() if off]


def test_yes_alone_believes_no_hints_and_turns_off_no_prompt(sayso, home, four_clients):
    sayso("setup", "--yes")
    assert prompts_off(home) == []
    assert all(b"--name" in data and b"--trust" not in data for data in home.snapshot().values())


def hooks_of(home):
    files = {
        "claude": ".claude/settings.json",
        "codex": ".codex/hooks.json",
        "gemini": ".gemini/settings.json",
        "opencode": ".config/opencode/plugins/sayso.js",
    }
    contents = home.snapshot()
    return [name for name, file in files.items() if b"--timeout" in contents.get(home.path / file, b"")]


EVERY_CLIENT = ["claude", "codex", "gemini", "opencode"]


@pytest.mark.parametrize(("args", "answers", "questions"), [([], "y\n", 1), (["-y", "--recommended"], "", 0)])
def test_the_whole_plan_takes_one_question_and_undo_takes_it_all_back(
    sayso, home, four_clients, args, answers, questions
):
    home[".claude/settings.json"] = {"permissions": {"deny": ["Bash(git push:*)"]}}
    home[".gemini/policies/mine.toml"] = RULE
    home[".gemini/trustedFolders.json"] = {str(home.path / "a"): "TRUST_FOLDER"}
    before, state = home.snapshot(), home.path / ".sayso"

    output = sayso("setup", *args, answers=answers)
    assert output.count("?") == questions and "+++" not in output
    assert prompts_off(home) == hooks_of(home) == EVERY_CLIENT
    assert all(
        "--trust-annotations" in one["args"] for one in home[".gemini/settings.json"]["mcpServers"].values()
    )
    assert sorted(os.listdir(state / "policies")) == ["from-claude-code.toml", "gemini-mine.toml"]
    assert Trust.read(state).entries
    assert "Nothing to change" in sayso("setup")

    sayso(*UNDO)
    assert home.snapshot() == before
    assert not os.listdir(state / "policies") and not Trust.read(state).entries


def test_the_diff_and_changing_the_plan_are_side_roads(sayso, home, four_clients):
    leave, doubt, prompts, hooks, carry = "git", "filse\nfiles", "", "n", ""
    output = sayso("setup", answers="\n".join(["d", "c", leave, doubt, prompts, hooks, carry, "y", ""]))
    assert "+++" in output and "Did you mean 'files'?" in output
    servers = home[".gemini/settings.json"]["mcpServers"]
    assert servers["git"] == {"command": "git-server"}
    assert servers["files"]["args"][:4] == ["run", "--name", "files", "--"]
    assert (prompts_off(home), hooks_of(home)) == (EVERY_CLIENT, [])


def test_hooks_alone_adds_only_hooks_and_only_to_clients_in_use(sayso, home):
    home[".claude.json"] = settings = {"mcpServers": {"files": FILES}}
    home[".claude/settings.json"] = {"permissions": {"allow": ["Bash(make:*)"]}}
    sayso("setup", "--yes", "--hooks")
    assert hooks_of(home) == ["claude"] and home[".claude.json"] == settings
    assert os.listdir(home.path / ".sayso") == ["setup"]
    sayso("setup", "--yes", "--hooks", "codex")
    assert hooks_of(home) == ["claude", "codex"]


@pytest.mark.parametrize("lost", [False, True], ids=["with the record", "without it"])
def test_undo_takes_hooks_out_of_files_that_have_changed(sayso, home, four_clients, lost):
    sayso("setup", "--yes", "--recommended")
    for file in home.snapshot():
        file.write_bytes(file.read_bytes() + b"\n")
    if lost:
        (home.path / ".sayso/setup/record.json").unlink()
    sayso(*UNDO)
    assert prompts_off(home) == hooks_of(home) == []
    assert not any(b"sayso" in data for data in home.snapshot().values())


def test_a_shared_project_file_is_left_to_the_hook(sayso, home, project):
    home["project/.mcp.json"] = shared = {"mcpServers": {"team": FILES}}
    home["project/.gemini/settings.json"] = shared
    home["project/opencode.json"] = {"mcp": {"mine": LOCAL}}
    for command in (["init", "-q"], ["add", ".gemini"]):
        subprocess.run(["git", *command], cwd=project, check=True)
    assert sayso("setup", "--yes", "--recommended").count("guarded by the hook") == 2
    assert home["project/.mcp.json"] == home["project/.gemini/settings.json"] == shared
    assert "run" in home["project/opencode.json"]["mcp"]["mine"]["command"]


def test_a_record_of_format_1_is_undone_after_more_has_been_set_up(sayso, home, four_clients):
    sayso(*QUIET)
    record = home[".sayso/setup/record.json"]
    servers = [{key: one[key] for key in one.keys() - {"tool_switches"}} for one in record["servers"]]
    home[".sayso/setup/record.json"] = {"format": 1, "files": record["files"], "servers": servers}
    sayso("setup", "--yes", "--recommended")
    assert not (home.path / ".sayso/policies").exists()  # what turned the prompts off is no permission
    sayso(*UNDO)
    assert home.snapshot() == four_clients


@pytest.mark.parametrize("answers", ["", "\n", "d\nn\n"], ids=["no terminal", "enter", "declined"])
def test_nothing_changes_without_consent(sayso, home, four_clients, answers):
    assert "nothing was changed" in sayso("setup", answers=answers, status=1)
    assert home.snapshot() == four_clients and not (home.path / ".sayso").exists()


def test_only_the_named_clients_change(sayso, home, four_clients):
    sayso(*QUIET, "codex", "gemini")
    assert prompts_off(home) == ["codex", "gemini"]
    sayso(*UNDO, "gemini")
    assert [file.parent.name for file, data in home.snapshot().items() if data != four_clients[file]] == [
        ".codex"
    ]


def test_undo_restores_the_bytes_across_several_runs(sayso, home, four_clients):
    sayso("setup", "--yes")
    sayso(*QUIET, "--trust-annotations", "git")
    assert prompts_off(home) == ["claude", "codex", "gemini", "opencode"]
    sayso(*UNDO, "--dry-run")
    assert len(prompts_off(home)) == 4
    sayso(*UNDO)
    assert home.snapshot() == four_clients
    assert "Nothing to change" in sayso(*UNDO)


def test_undo_keeps_an_edit_made_between_two_runs(sayso, home):
    home[".cursor/mcp.json"] = {"mcpServers": {"a": FILES}}
    sayso("setup", "--yes")
    home[".cursor/mcp.json"] = {"mcpServers": home[".cursor/mcp.json"]["mcpServers"] | {"b": FILES}}
    sayso("setup", "--yes")
    sayso(*UNDO)
    assert home[".cursor/mcp.json"] == {"mcpServers": {"a": FILES, "b": FILES}}


def test_undo_turns_prompts_on_in_files_that_have_changed(sayso, home, four_clients):
    sayso(*QUIET)
    for file in home.snapshot():
        file.write_bytes(file.read_bytes() + b"\n")
    home[".claude/settings.json"] = {"permissions": {"allow": ["mcp__files", "Bash(ls)"]}}
    sayso(*UNDO)
    assert home[".claude/settings.json"] == {"permissions": {"allow": ["Bash(ls)"]}}
    assert {file: file.read_bytes() for file in four_clients} == {
        file: data + b"\n" for file, data in four_clients.items()
    }


def test_undo_gives_back_the_prompt_setting_that_the_user_had(sayso, home):
    servers = {"off": FILES | {"trust": True}, "on": FILES | {"trust": False}}
    home[".gemini/settings.json"] = {"mcpServers": servers}
    sayso(*QUIET)
    home[".gemini/settings.json"] = home[".gemini/settings.json"] | {"theme": "dark"}
    sayso(*UNDO)
    assert home[".gemini/settings.json"] == {"mcpServers": servers, "theme": "dark"}


def test_undo_follows_a_renamed_server(sayso, home):
    home[".gemini/settings.json"] = {"mcpServers": {"old": FILES}}
    sayso(*QUIET)
    home[".gemini/settings.json"] = {
        "mcpServers": {"new": home[".gemini/settings.json"]["mcpServers"]["old"]}
    }
    sayso(*UNDO)
    assert home[".gemini/settings.json"] == {"mcpServers": {"new": FILES}}


@pytest.mark.parametrize(("damage", "status"), [("read-only", 1), ("broken", 2)])
def test_a_server_stays_wrapped_while_its_prompt_cannot_be_turned_on(
    sayso, home, four_clients, damage, status
):
    sayso(*QUIET)
    settings = home.path / ".claude/settings.json"
    good = settings.read_text()
    settings.chmod(0o444) if damage == "read-only" else settings.write_text(good + "}")
    assert "Claude Code is left as it is" in sayso(*UNDO, status=status)
    assert "run" in home[".claude.json"]["mcpServers"]["files"]["args"]
    settings.chmod(0o644)
    settings.write_text(good)
    sayso(*UNDO)
    assert home.snapshot() == four_clients


def test_setup_turns_the_prompt_on_for_a_server_that_has_gone(sayso, home):
    home[".claude.json"] = {"mcpServers": {"files": FILES}}
    sayso(*QUIET)
    home[".claude.json"] = {"mcpServers": {}}
    assert "no longer wrapped" in sayso("setup", "--yes")
    assert home[".claude/settings.json"] == {}


def test_a_prompt_stays_on_if_it_also_covers_a_server_in_another_project(sayso, home):
    home["other/.mcp.json"] = {"mcpServers": {"my_files": FILES}}
    home[".claude.json"] = {
        "mcpServers": {"my.files": FILES, "git": FILES},
        "projects": {str(home.path / "other"): {}},
    }
    assert "prompt stays on for my.files" in sayso(*QUIET)
    assert home[".claude/settings.json"] == {"permissions": {"allow": ["mcp__git"]}}


@pytest.mark.parametrize(
    "config",
    [
        {"mcp": {"db": LOCAL}, "permission": {"db_drop": "deny"}},
        {"mcp": {"db": LOCAL}, "permission": {"*_drop": "ask"}},
        {"mcp": {"db": LOCAL}, "permission": "deny"},
        {"mcp": {"db": LOCAL}, "tools": {"db*": False}},
        {"mcp": {"db": LOCAL, "db_admin": {"type": "remote", "url": "ws://example.com"}}},
        {"mcp": {"external": LOCAL}},
    ],
)
def test_opencodes_pattern_is_not_added_where_it_would_allow_more(sayso, home, config):
    home[OPENCODE] = config
    assert "prompt stays on" in sayso(*QUIET)
    assert home[OPENCODE].get("permission") == config.get("permission")


@pytest.mark.parametrize("permission", ["ask", {"*": "ask"}])
def test_opencodes_pattern_comes_last_so_that_it_wins(sayso, home, permission):
    home[OPENCODE] = {"permission": permission, "mcp": {"db": LOCAL}}
    sayso(*QUIET)
    assert list(home[OPENCODE]["permission"].items()) == [("*", "ask"), ("db_*", "allow")]


def test_project_entries_are_wrapped_and_undone_from_anywhere(sayso, home, project, monkeypatch):
    home[".claude.json"] = {"projects": {str(project): {"mcpServers": {"mine": FILES}}, "/gone": {}}}
    home["project/.mcp.json"] = {"mcpServers": {"team": FILES}}
    home["project/.vscode/mcp.json"] = {"servers": {"code": FILES}, "inputs": []}
    home["project/.git/HEAD"] = home["project/src/file"] = ""
    before = home.snapshot()
    monkeypatch.chdir(project / "src")

    output = sayso(*QUIET)
    assert "do not commit" in output and "prompt stays on for team" in output
    assert home[".claude.json"]["projects"][str(project)]["mcpServers"]["mine"]["args"][0] == "run"
    assert home["project/.vscode/mcp.json"]["servers"]["code"]["args"][0] == "run"
    assert home["project/.claude/settings.local.json"] == {"permissions": {"allow": ["mcp__mine"]}}
    assert not (home.path / ".claude").exists()

    monkeypatch.chdir(home.path)
    sayso(*UNDO)
    assert home.snapshot() == before


@pytest.mark.parametrize("how", ["option", "variable", "entry moves HOME"])
def test_a_home_that_the_server_could_not_find_is_written_into_the_command(sayso, home, monkeypatch, how):
    home[".cursor/mcp.json"] = {
        "mcpServers": {"a": FILES | {"env": {"HOME": "/x"} if "entry" in how else {}}}
    }
    if how == "variable":
        monkeypatch.setenv("SAYSO_HOME", "../state")
    sayso("setup", "--yes", *(["--home", "../state"] if how == "option" else []))
    expected = home.path / (".sayso" if "entry" in how else "state")
    assert home[".cursor/mcp.json"]["mcpServers"]["a"]["args"][3:6] == ["--home", str(expected), "--"]


def test_backups_and_the_record_are_private_and_versioned(sayso, home, four_clients):
    sayso("setup", "--yes")
    state = home.path / ".sayso"
    assert {file.read_bytes() for file in (state / "setup/backups").iterdir()} == set(four_clients.values())
    assert all(stat.S_IMODE(path.stat().st_mode) & 0o077 == 0 for path in [state, *state.rglob("*")])
    home[".sayso/setup/record.json"] = home[".sayso/setup/record.json"] | {"format": 3}
    wrapped = home.snapshot()
    assert "newer" in sayso(*UNDO, status=1)
    assert home.snapshot() == wrapped


@pytest.mark.parametrize("same_entry", [False, True])
def test_what_a_running_client_saves_meanwhile_is_not_lost(sayso, home, monkeypatch, same_entry):
    home[".claude.json"] = {"mcpServers": {"files": FILES}}
    saved = {"starts": 2, "mcpServers": {"files": {"command": "other"} if same_entry else FILES}}

    def answer_slowly(question, **_):
        home[".claude.json"] = saved
        return "y"

    monkeypatch.setattr(setup.click, "prompt", answer_slowly)
    if same_entry:
        assert "has just changed" in sayso("setup", status=1)
    else:
        sayso("setup")
        assert home[".claude.json"]["mcpServers"]["files"]["args"][0] == "run"
        sayso(*UNDO)
    assert home[".claude.json"] == saved


def test_a_remote_server_without_a_token_comes_with_the_way_to_sign_in(sayso, home):
    home[".claude.json"] = {"mcpServers": {"old": {"type": "sse", "url": "https://example.com/sse"}}}
    assert "sayso login https://example.com/sse" in sayso("setup", "--yes")
    assert home[".claude.json"]["mcpServers"]["old"]["args"][3:] == [
        "--url",
        "https://example.com/sse",
        "--sse",
    ]


def test_codex_passes_on_the_variables_that_its_headers_name(sayso, home):
    home[".codex/config.toml"] = (
        '[mcp_servers.web]\nurl = "https://example.com"\nbearer_token_env_var = "TOKEN"\n'
        '[mcp_servers.web.env_http_headers]\nX-Org = "ORG"\n'
    )
    before = home[".codex/config.toml"]
    sayso("setup", "--yes")
    entry = home[".codex/config.toml"]["mcp_servers"]["web"]
    assert entry.keys() == {"command", "args", "env_vars"} and entry["env_vars"][:2] == ["ORG", "TOKEN"]
    assert {"HTTPS_PROXY", "no_proxy", "SSL_CERT_FILE"} < set(entry["env_vars"])
    assert entry["args"][5:] == [
        "--optional-header",
        "X-Org: ${ORG}",
        "--header",
        "Authorization: Bearer ${TOKEN}",
    ]
    (home.path / ".sayso/setup/record.json").unlink()
    sayso(*UNDO)
    assert home[".codex/config.toml"] == before


@pytest.mark.parametrize(
    ("file", "section", "entry", "reason"),
    [
        (
            ".claude.json",
            "mcpServers",
            {"type": "http", "url": "https://a", "headersHelper": "x"},
            "headersHelper",
        ),
        (".claude.json", "mcpServers", {"type": "ws", "url": "wss://a"}, "only http"),
        (".claude.json", "mcpServers", {"command": "x", "args": "-y"}, "args a list"),
        (".cursor/mcp.json", "mcpServers", {"url": "https://a", "auth": {"CLIENT_ID": "x"}}, "OAuth client"),
        (".gemini/settings.json", "mcpServers", {"url": "https://a", "authProviderType": "x"}, "Google"),
        (".config/Code/User/mcp.json", "servers", {"command": "x", "sandboxEnabled": True}, "sandbox"),
        (".config/zed/settings.json", "context_servers", {"settings": {}}, "extension"),
    ],
)
def test_an_entry_that_wrapping_would_break_is_left_with_the_reason(
    sayso, home, file, section, entry, reason
):
    home[file] = {section: {"odd": entry}}
    before = home.snapshot()
    assert re.search(f"odd .*not wrapped: .*{reason}", sayso(*QUIET))
    assert home.snapshot() == before


def test_zeds_nested_command_and_cursors_command_line(sayso, home):
    zed = {"context_servers": {"a": {"command": {"path": "x", "args": ["y"], "env": {"A": "1"}}}}}
    cursor = {"mcpServers": {"a": {"command": 'npx -y "my server"'}}}
    home[".config/zed/settings.json"], home[".cursor/mcp.json"] = zed, cursor
    sayso("setup", "--yes")
    nested = home[".config/zed/settings.json"]["context_servers"]["a"]["command"]
    assert (nested["args"][-3:], nested["env"]) == (["--", "x", "y"], {"A": "1"})
    assert home[".cursor/mcp.json"]["mcpServers"]["a"]["args"][-3:] == ["npx", "-y", "my server"]
    for name in (".config/zed/settings.json", ".cursor/mcp.json"):
        home[name] = json.dumps(home[name])
    sayso(*UNDO)
    assert (home[".config/zed/settings.json"], home[".cursor/mcp.json"]) == (zed, cursor)


def test_entries_wrapped_by_hand_are_respected_and_a_moved_sayso_is_found_again(sayso, home):
    by_hand = {
        "a": {"command": "sayso", "args": ["run", "--policy", "p.toml", "--", "x"]},
        "all": {"command": "uvx", "args": ["sayso", "serve"]},
    }
    moved = {"command": "/gone/bin/sayso", "args": ["run", "--name", "b", "--", "x"]}
    assistant = {"command": "sayso", "args": ["assistant", "serve"]}
    home[".cursor/mcp.json"] = {"mcpServers": by_hand | {"b": moved, "c": assistant}}
    sayso("setup", "--yes")
    servers = home[".cursor/mcp.json"]["mcpServers"]
    assert os.path.exists(servers["b"]["command"]) and servers["b"]["args"] == moved["args"]
    assert servers["c"] == assistant  # it has its own gate
    home[".cursor/mcp.json"] = json.dumps({"mcpServers": servers})
    assert "wrapped by hand" in sayso(*UNDO)
    assert home[".cursor/mcp.json"]["mcpServers"].items() >= by_hand.items()


def test_a_misspelt_server_is_refused(sayso, home, four_clients):
    assert "Did you mean 'files'?" in sayso("setup", "--yes", "--trust-annotations", "filse", status=2)
    assert home.snapshot() == four_clients


RULE = '[[rule]]\nmcpName = "files"\ntoolName = "write_file"\ndecision = "deny"\npriority = 100\n'


@pytest.fixture
def gemini(home):
    home[".gemini/settings.json"] = {"mcpServers": {"files": FILES}}
    home[".gemini/policies/mine.toml"] = RULE
    levels = {"a": "TRUST_FOLDER", "a/no": "DO_NOT_TRUST", "b/child": "TRUST_PARENT", "c/d": "TRUST_FOLDER"}
    home[".gemini/trustedFolders.json"] = {str(home.path / name): level for name, level in levels.items()}


@pytest.mark.parametrize(("args", "answers"), [(["--yes", "--carry-over"], ""), ([], "y\n")])
def test_geminis_policies_and_folders_carry_over(sayso, home, gemini, args, answers):
    state = home.path / ".sayso"
    save_trust(state, home.path / "c", TrustEntry(False))
    sayso("setup", *args, answers=answers)
    assert (state / "policies/gemini-mine.toml").read_text() == RULE
    states = [Trust.read(state).state(home.path / name) for name in ("a/x", "a/no/x", "b/x", "c/d", "e")]
    assert states == ["trusted", "distrusted", "trusted", "distrusted", "undecided"]
    assert "Nothing to change" in sayso("setup", "--carry-over")


def test_yes_alone_carries_nothing_over(sayso, home, gemini):
    assert "denies included" in sayso(*QUIET)
    assert os.listdir(home.path / ".sayso") == ["setup"]


def test_one_bad_gemini_policy_stops_them_all(sayso, home, gemini):
    home[".gemini/policies/typo.toml"] = RULE.replace("deny", "dney")
    assert "typo.toml:4" in sayso("setup", "--yes", "--carry-over", status=2)
    assert not (home.path / ".sayso/policies").exists()


@pytest.mark.parametrize("flags", [(), ("--hooks",), ("--undo",)])
def test_with_nobody_to_answer_the_advice_applies_the_plan_that_was_shown(home, sayso, flags):
    home[".claude.json"] = {"mcpServers": {"files": FILES}}
    sayso("setup", "--yes")
    advice = re.search(r"add (--.*)\.", sayso("setup", *flags, status=1))[1]
    assert "Done." in sayso("setup", *flags, *advice.split())
    assert "Nothing to change." in sayso("setup", *flags)
