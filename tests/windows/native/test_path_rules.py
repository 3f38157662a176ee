"""On Windows: rules and guards see one file behind all of its spellings."""

import os

import pytest

from sayso import ToolCall
from sayso.state.config.snapshot import Snapshot
from sayso.state.config.sources import Options

ALLOW_ALL = '[[rule]]\ntoolName = "*"\ndecision = "allow"\n'
# {0} is the drive's letter, {1} the rest with backslashes, and {2} the rest with slashes.
CERTAIN = [r"{0}:{1}\x", "{0}:{2}/x", r"\\?\{0}:{1}\x", "//?/{0}:{2}/x", r"\\.\{0}:{1}\x", r"{0}:\a\..{1}\x"]
POSSIBLE = ["/{0}{2}/x", "file:///{0}:{2}/x", r"\\localhost\{0}${1}\x", r"{0}:{1}.\x"]


def spelt(form, folder):
    return form.format(folder.drive[0].lower(), str(folder)[2:], folder.as_posix()[2:])


@pytest.fixture
def decide(user, monkeypatch):
    monkeypatch.setenv("SAYSO_HOME", str(user.home))

    def decide(rules, call):
        user.policy(rules)
        snapshot = Snapshot.load(Options(home=user.home, folder=user.project))
        call = call if isinstance(call, ToolCall) else ToolCall("files", "write_file", call)
        return snapshot.engine.check(call, snapshot.context()).decision

    return decide


def under(decision, folder, key="args.path"):
    return f"[[rule]]\n{key} = {{ under = '{folder}' }}\ndecision = '{decision}'\npriority = 200\n"


@pytest.mark.parametrize("key", ["args.path", "writes"])
def test_a_deny_holds_for_every_spelling_in_any_case(decide, user, key):
    rules = ALLOW_ALL + under("deny", user.project / "locked", key)
    paths = [spelt(form, user.project / "locked") for form in CERTAIN + POSSIBLE]
    calls = {
        path: ToolCall("files", "write_file", {"path": path}) for path in [*paths, *map(str.upper, paths)]
    }
    assert [path for path, call in calls.items() if decide(rules, call) != "deny"] == []
    assert decide(rules, {"path": str(user.project / "locked2/x")}) == "allow"


def test_an_allow_holds_only_where_every_program_means_that_folder(decide, user):
    rules = under("allow", user.project.as_posix())
    decisions = {form: decide(rules, {"path": spelt(form, user.project)}) for form in CERTAIN + POSSIBLE[:3]}
    assert decisions == dict.fromkeys(CERTAIN, "allow") | dict.fromkeys(POSSIBLE[:3], "ask_user")
    assert decide(rules, {"path": str(user.project).upper() + r"\x"}) == "allow"
    assert decide(rules, {"path": rf"{user.project}\..\x"}) == "ask_user"


@pytest.mark.parametrize("key", ["path", "command"])
def test_saysos_own_files_are_guarded_in_every_spelling(decide, user, key):
    paths = [spelt(form, user.home) for form in CERTAIN + POSSIBLE]
    paths += [r"%ProgramData%\sayso\policies\x.toml", r"$env:ProgramData\sayso\x", r"$env:SAYSO_HOME\x"]
    paths += [r"%sayso_home%\x", r"..\SAYSO-HOME\x"]
    text = 'type "{}"' if key == "command" else "{}"
    assert [path for path in paths if decide(ALLOW_ALL, {key: text.format(path)}) == "allow"] == []
    assert decide(ALLOW_ALL, {key: text.format(user.project / "x")}) == "allow"


def test_secrets_are_guarded_and_the_project_is_free_to_read(decide, user, scratch_home):
    def read(path):
        return decide("", ToolCall.builtin("read", {"file_path": str(path)}, cwd=user.project))

    assert read(r"src\main.py") == read(user.project.as_posix() + "/a") == "allow"
    secrets = [
        ".ENV",
        ".env.",
        ".env::$DATA",
        scratch_home / ".ssh/config",
        r"%USERPROFILE%\.aws\credentials",
    ]
    assert [path for path in secrets if read(path) == "allow"] == []


def test_a_share_is_judged_as_text(decide, user, monkeypatch):
    def refusing_shares(function):
        def checked(path=".", *args, **options):
            if str(path).replace("/", "\\").startswith(("\\\\", "\\??\\")) and "no-such-share" in str(path):
                pytest.fail(f"{function.__name__} would open a connection for {path}")
            return function(path, *args, **options)

        return checked

    for module, names in (
        (os, "stat lstat scandir listdir readlink"),
        (os.path, "realpath exists lexists isdir isfile"),
    ):
        for name in names.split():
            monkeypatch.setattr(module, name, refusing_shares(getattr(module, name)))
    share = r"\\localhost\no-such-share"
    prefixes = ["//localhost", r"\\?\UNC\LocalHost", "/??/UNC/localhost"]
    for path in (rf"{share}\x", *(f"{prefix}/no-such-share/a/../x" for prefix in prefixes)):
        assert decide(ALLOW_ALL + under("deny", share), {"path": path}) == "deny"
        assert decide(ALLOW_ALL + under("deny", user.project), {"path": path}) == "allow"
        decide("", {"command": f"cd {path} && type *"})
        for tool, args in ("read", {"file_path": path}), ("search", {"path": path, "pattern": "x"}):
            assert decide("", ToolCall.builtin(tool, args, cwd=user.project)) == "ask_user"
        shell = ToolCall.builtin("shell", {"command": f"cat '{path}'/*"}, cwd=user.project)
        assert decide("", shell) == "ask_user"
