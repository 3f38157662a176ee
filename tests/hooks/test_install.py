"""The edits that install and remove hooks, and the checks for what turns one off."""

import json
import sys
import tomllib

import pytest
from support.agents import save

from sayso.clients.hooks import install
from sayso.clients.setup.discover import Survey

FILES = {
    "claude-code": ".claude/settings.json",
    "codex": ".codex/hooks.json",
    "gemini": ".gemini/settings.json",
    "opencode": ".config/opencode/plugins/sayso.js",
}
PROGRAM = (sys.executable, "-P", "-m", "sayso")
THEIRS = {"matcher": "Bash", "hooks": [{"type": "command", "command": "audit && sayso hook codex"}]}


@pytest.fixture
def edit(user):
    def edit(change, client, *more):
        survey = Survey([], user.project)
        change(client, survey.open, *more)
        changed = [document for document in survey.documents.values() if document.changed]
        for document in changed:
            document.save()
        return changed

    return edit


def problems(user, client, offline=True):
    results = install.check(client, Survey([], user.project).open, user.home, user.project, offline=offline)
    return [result.message for result in results if result.is_problem]


@pytest.mark.parametrize("client", ["claude-code", "codex", "gemini"])
def test_hooks_go_beside_the_users_own_and_come_out_again(client, edit, user, scratch_home):
    file, event = scratch_home / FILES[client], "BeforeTool" if client == "gemini" else "PreToolUse"
    save(file, before := {"theme": "dark", "hooks": {event: [THEIRS]}})
    assert not install.installed(client, Survey([], user.project).open)

    edit(install.install, client, ("/old place/sayso",), user.home)
    edit(install.install, client, PROGRAM, user.home)
    theirs, ours = json.loads(file.read_text())["hooks"][event]
    assert theirs == THEIRS and ours["hooks"][0]["command"].startswith(sys.executable)
    assert edit(install.install, client, PROGRAM, user.home) == []

    edit(install.remove, client)
    assert json.loads(file.read_text()) == before


def test_the_plugin_is_written_and_removed_but_never_over_someone_elses(edit, user, scratch_home):
    file = scratch_home / FILES["opencode"]
    edit(install.install, "opencode", PROGRAM, user.home)
    assert problems(user, "opencode") == []
    edit(install.remove, "opencode")
    assert not file.exists()

    file.write_text("export const Mine = async () => ({});\n")
    with pytest.raises(Exception, match="sayso did not write this plugin"):
        edit(install.install, "opencode", PROGRAM, user.home)
    assert edit(install.remove, "opencode") == []


def test_codex_keeps_trusting_a_hook_of_the_users_that_moves_up(edit, user, scratch_home):
    file, config = scratch_home / FILES["codex"], scratch_home / ".codex/config.toml"
    edit(install.install, "codex", PROGRAM, user.home)
    hooks = json.loads(file.read_text())
    hooks["hooks"]["PreToolUse"].append(THEIRS)
    save(file, hooks)
    with open(config, "a") as text:
        text.write(f'\n[hooks.state."{file}:pre_tool_use:1:0"]\ntrusted_hash = "sha256:theirs"\n')

    edit(install.remove, "codex")
    state = {f"{file}:pre_tool_use:0:0": {"trusted_hash": "sha256:theirs"}}
    assert tomllib.loads(config.read_text()) == {"hooks": {"state": state}}


def replacing(old, new):
    return lambda path: path.write_text(path.read_text().replace(old, new))


def writing(settings):
    return lambda path: save(path, settings)


@pytest.mark.parametrize(
    ("client", "file", "change", "found"),
    [
        (
            "claude-code",
            "./.claude/settings.local.json",
            writing({"disableAllHooks": True}),
            "disableAllHooks",
        ),
        ("claude-code", FILES["claude-code"], replacing('"timeout": 660', '"timeout": 30'), "time-out"),
        (
            "claude-code",
            FILES["claude-code"],
            replacing('"onFailure": "block"', '"async": true'),
            "background",
        ),
        (
            "claude-code",
            FILES["claude-code"],
            replacing('"hooks": [', '"matcher": "Bash", "hooks": ['),
            "some tools",
        ),
        (
            "claude-code",
            FILES["claude-code"],
            replacing('"PreToolUse"', '"PreTool"'),
            "no sayso hook for PreToolUse",
        ),
        ("claude-code", FILES["claude-code"], replacing(sys.executable, "/gone/python"), "not there"),
        ("codex", "./.codex/config.toml", writing({"features": {"hooks": False}}), "features.hooks"),
        ("codex", ".codex/config.toml", writing({}), "not trusted"),
        (
            "codex",
            ".codex/config.toml",
            replacing("trusted_hash", "enabled = false\ntrusted_hash"),
            "are off",
        ),
        ("codex", FILES["codex"], replacing('"timeout": 660', '"timeout": 700'), "not trusted"),
        (
            "codex",
            FILES["codex"],
            replacing('"Stop": [', '"Stop": [{"hooks": [{"type": "http"}]},'),
            "type http",
        ),
        (
            "gemini",
            "./.gemini/settings.json",
            writing({"hooksConfig": {"enabled": False}}),
            "enabled = false",
        ),
        ("gemini", "./.gemini/settings.json", writing({"hooksConfig": {"disabled": ["sayso"]}}), "disabled"),
        (
            "gemini",
            ".gemini/trustedFolders.json",
            replacing("TRUST_FOLDER", "DO_NOT_TRUST"),
            "does not trust",
        ),
        ("gemini", FILES["gemini"], replacing("660000", "99999999999"), "time-out"),
        ("opencode", FILES["opencode"], replacing("throw new Error(reply.reason)", ""), "was edited"),
    ],
)
def test_the_check_finds_what_turns_a_hook_off(client, file, change, found, edit, user, scratch_home):
    save(scratch_home / ".gemini/trustedFolders.json", {str(user.root): "TRUST_FOLDER"})
    edit(install.install, client, PROGRAM, user.home)
    assert problems(user, client) == []
    change(user.project / file if file.startswith("./") else scratch_home / file)
    assert any(found in problem for problem in problems(user, client))


@pytest.mark.slow
@pytest.mark.parametrize("client", FILES)
def test_the_check_runs_the_installed_command(client, edit, user, scratch_home):
    save(scratch_home / ".gemini/trustedFolders.json", {str(user.root): "TRUST_FOLDER"})
    edit(install.install, client, PROGRAM, user.home)
    assert problems(user, client, offline=False) == []
    assert user.json("log") == []
    user.policy("[[rule]\n")
    [problem] = problems(user, client, offline=False)
    assert "rules.toml" in problem
