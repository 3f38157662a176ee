"""Whatever a program could use in the first release is still there. More may have been added."""

import shutil
import sys

import pytest
from support import release

RELEASED = release.frozen("surface.json")
BY_POSITION = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def test_commands_options_and_choices():
    today, lost = release.commands(), []
    for command, parameters in RELEASED["commands"].items():
        assert command in today
        for name, usage in parameters.items():
            now = today[command].get(name)
            if now is None or not set(usage) <= set(now) or ("flag" in usage) != ("flag" in now):
                lost.append(f"{command} {name}: was {usage}, is {now}")
        added = today[command].keys() - parameters.keys()
        lost += [f"{command} now needs {name}" for name in added if "optional" not in today[command][name]]
    assert lost == []


def breaks(old, new):
    """Why a call that fitted the old signature may not fit the new one."""
    if new is None or old["async"] != new["async"]:
        yield "it is called in another way"
        return
    now = {name: (place, kind, default) for place, (name, kind, default) in enumerate(new["parameters"])}
    kinds = [kind for _, kind, _ in new["parameters"]]
    for place, (name, kind, default) in enumerate(old["parameters"]):
        if name.startswith("_"):
            continue
        if kind.startswith("VAR_"):
            if kind not in kinds:
                yield f"*{name} is gone"
        elif name not in now:
            yield f"{name} is gone"
        else:
            new_place, new_kind, new_default = now.pop(name)
            moved = kind in BY_POSITION and new_place != place
            if moved or new_kind not in (kind, "POSITIONAL_OR_KEYWORD"):
                yield f"{name} is passed in another way"
            if default not in ("required", new_default):
                yield f"the default of {name} was {default}, and is {new_default}"
    for name, (_, kind, default) in now.items():
        if default == "required" and not kind.startswith("VAR_"):
            yield f"{name} is new and required"


def test_python_names_and_signatures():
    today = release.python_names()
    assert sorted(RELEASED["python"].keys() - today.keys()) == []
    callables = {name: old for name, old in RELEASED["python"].items() if old}
    del callables["sayso.SubagentGate"]  # only Gate.for_subagent makes one
    assert [f"{name}: {why}" for name, old in callables.items() for why in breaks(old, today[name])] == []


@pytest.mark.skipif(sys.platform == "win32", reason="the server is a shell script")
def test_json_fields_and_their_types(user):
    release.restore_home(user)
    today = release.json_fields(user)
    lost = {
        command: sorted(set(fields) - set(today[command])) for command, fields in RELEASED["json"].items()
    }
    assert {command: fields for command, fields in lost.items() if fields} == {}


def test_the_assistants_tools(user):
    today = release.assistant_tools(user)
    for name, old in RELEASED["assistant"].items():
        assert set(old["arguments"]) <= set(today[name]["arguments"]), name
        assert set(old["result"]) <= set(today[name]["result"]), name
        assert set(old["required"]) >= set(today[name]["required"]), name


def test_every_key_of_the_config_loads(user):
    user.home.mkdir()
    shutil.copy(release.DATA / "settings/config.toml", user.home)
    assert user.json("assistant", "sources") == []  # which reads the whole file, and connects to nothing


def test_every_key_of_rules_and_their_tests_keeps_its_meaning(user):
    done = user.cli("lint", "policy", release.DATA / "settings/rules.toml", "--offline", status=None)
    assert "4 rules, 3 tests" in done.stdout and "test-failed" not in done.stdout, done.stdout + done.stderr
