"""The first release, as tests/data/release-1 holds it. tests/release/freeze.py says how that was made."""

import inspect
import json
import os
import shlex
import shutil
import sqlite3
from contextlib import closing
from importlib import import_module
from pathlib import Path

import click

from support.gateway import rule

DATA = Path(__file__).parent.parent / "data/release-1"
FROZEN_ROOT = "/srv/user"  # the user's home folder when the data was made
LOGIN_PORTS = {"plain": 18431, "sealed": 18432}  # a login is saved under its server's URL
# Questions last ten minutes. This SQL is for format 1, and runs before today's sayso sees the store.
REOPEN_QUESTIONS = "UPDATE questions SET expires = 4e9"
PUBLIC_MODULES = ("sayso", "sayso.sdk", "sayso.testing", "sayso.annotations.presets")


def frozen(name):
    return json.loads((DATA / name).read_text())


def restore_home(user, folder=DATA):
    shutil.copytree(folder / "home", user.home)
    with closing(sqlite3.connect(user.home / "state.db")) as database:
        database.executescript(REOPEN_QUESTIONS)


def files_server(user):
    """A mock under a bare command name, so that grants for it hold on any machine."""
    mock = user.mock("files")
    script = user.write(user.root / "bin/files-server", f"#!/bin/sh\nexec {shlex.join(mock.argv)}\n")
    script.chmod(0o755)
    user.env["PATH"] = f"{script.parent}{os.pathsep}{user.env['PATH']}"
    mock.argv = [script.name]
    return mock


def guard(user, name, *flags, **options):
    """A client of `files_server`, which rules and grants know as `name`."""
    return user.start("run", "--name", name, *flags, "--", "files-server", **options).open()


def commands():
    """Each command's options and arguments."""
    from sayso.cli.main import sayso

    def walk(command, words):
        yield words, {name: _usage(one) for one in command.params for name in _spellings(command, one)}
        if isinstance(command, click.Group):
            context = click.Context(command)
            for name in command.list_commands(context):
                yield from walk(command.get_command(context, name), f"{words} {name}")

    return dict(walk(sayso, "sayso"))


def _spellings(command, parameter):
    if isinstance(parameter, click.Argument):
        arguments = [one for one in command.params if isinstance(one, click.Argument)]
        return [f"argument {arguments.index(parameter) + 1}"]
    return parameter.opts + parameter.secondary_opts


def _usage(parameter):
    traits = {
        "flag": getattr(parameter, "is_flag", False),
        "many": parameter.multiple or parameter.nargs == -1,
        "optional": not parameter.required,
        f"${parameter.envvar}": parameter.envvar,
    }
    choices = [f"={choice}" for choice in getattr(parameter.type, "choices", ())]
    return [trait for trait, holds in traits.items() if holds] + choices


def python_names():
    """Each public name and member: its parameters if it can be called, else None."""
    found = {}
    for module in map(import_module, PUBLIC_MODULES):
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            found[path] = _signature(value)
            for member in dir(value) if inspect.isclass(value) else ():
                is_public = member[0] != "_" or member in ("__enter__", "__aenter__")
                if is_public and not (issubclass(value, Exception) and hasattr(Exception, member)):
                    found[f"{path}.{member}"] = _signature(getattr(value, member))
    return found


def _signature(value):
    try:
        parameters = inspect.signature(value).parameters.values()
    except (TypeError, ValueError):
        return None
    described = [[one.name, one.kind.name, _default(one)] for one in parameters if one.name != "self"]
    return {"async": inspect.iscoroutinefunction(value), "parameters": described}


def _default(parameter):
    if parameter.default is parameter.empty:
        return "required"
    is_plain = isinstance(parameter.default, str | int | float | None)
    return repr(parameter.default) if is_plain else "optional"


def json_fields(user):
    """The fields of each command's `--json`, with their types. `user` has the frozen home."""
    mock = files_server(user)
    tools = user.write(user.root / "tools.json", json.dumps({"tools": [{"name": "delete_note"}]}))
    twice = user.write(user.root / "twice.toml", rule("deny", toolName="write") * 2)
    note = user.write(user.project / "note.md", "# Bread\n\nLet the dough rise overnight.\n")
    runs = {
        "pending": [],
        "grants": [],
        "log": ["--all"],
        "log --events": [],
        "log --verify": [],
        "check": ["tool", "write", '{"path": "a"}', "--policy", twice],
        "check shell run": ['{"command": "ls && make"}', "--policy", DATA / "settings/rules.toml"],
        "check files write": ["--policy", DATA / "settings/rules.toml"],
        "replay": ["--policy", twice],
        "suggest": ["--min", 2],
        "lint policy": [twice, "--offline"],
        "lint tools": ["--from", tools],
        "doctor": ["--offline"],
        "token create": ["another", "--role", "caller", "--for", "1d"],
        "token list": [],
        "trust --list": [],
        "assistant ingest": [note],
        "assistant sources": [],
        "assistant forget": [note],
    }
    found = {}
    for command, args in runs.items():
        done = user.cli(*command.split(), *args, "--json", status=None)
        assert done.stdout, done.stderr
        found[command] = sorted(set(_fields(json.loads(done.stdout), "")))
    assert mock.calls() == []
    return found


def _fields(value, path):
    if isinstance(value, list):
        for item in value:
            yield from _fields(item, f"{path}[]")
    elif isinstance(value, dict) and not path.endswith(".args"):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from _fields(item, f"{path}.{key}")
    elif value is not None:
        yield f"{path}: {'number' if type(value) in (int, float) else type(value).__name__}"


def assistant_tools(user):
    """Each tool's arguments, those of them that are required, and the fields of its result."""
    user.config('[assistant]\nembeddingModel = false\nsearxngUrl = "https://example.com"\n')
    listed = user.start("assistant", "serve").open().request("tools/list")["tools"]
    return {
        tool["name"]: {
            "arguments": sorted(tool["inputSchema"].get("properties", ())),
            "required": sorted(tool["inputSchema"].get("required", ())),
            "result": sorted(tool["outputSchema"].get("properties", ())),
        }
        for tool in listed
    }
