import itertools
import os
from pathlib import Path

import pytest

from sayso.policy.call import Context, ToolCall
from sayso.policy.engine import PolicyEngine
from sayso.policy.facts import Facts
from sayso.policy.servers import known_server


@pytest.fixture
def load(tmp_path):
    """An engine from the text of one file for each tier."""
    numbers = itertools.count()

    def load(user="", *, defaults=True, **tiers):
        paths = {}
        for tier, text in {"user": user, **tiers}.items():
            paths[tier] = tmp_path / f"{tier}{next(numbers)}.toml"
            paths[tier].write_text(text, encoding="utf-8")
        return PolicyEngine.load(**paths, defaults=defaults)

    return load


class World:
    """A home with a project in it, and short ways to judge each kind of call there."""

    def __init__(self, home):
        self.home, self.project = home, home / "project"
        for folder in (".git/hooks", "src", "../other/.git"):
            (self.project / folder).mkdir(parents=True)
        self.workspace, self.rules = self.project, []

    def path(self, name):
        return os.path.normpath(self.project / name)

    def file(self, name, text="x\n"):
        path = Path(self.path(name))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return str(path)

    def context(self, **changes):
        usual = {"workspace": str(self.workspace), "trust_annotations": True, "folder": "trusted"}
        return Context(**{**usual, "protected": (str(self.home / ".sayso"),), **changes})

    def judge(self, call, vouched=None, **context):
        return PolicyEngine(self.rules).evaluate(call, self.context(**context), Facts(vouched=vouched))

    def builtin(self, name, given=None, **args):
        return self.judge(ToolCall.builtin(name, args, cwd=self.workspace), **(given or {}))

    def shell(self, command, **given):
        return self.builtin("shell", given, command=command)

    def mcp(self, tool, given=None, hints=None, **args):
        return self.judge(ToolCall("s", tool, args, hints), **(given or {}))

    def known(self, server, tool, given=None, **args):
        return self.judge(ToolCall(server, tool, args), known_server=known_server(server), **(given or {}))


@pytest.fixture
def world(tmp_path, monkeypatch):
    home = tmp_path.resolve() / "home"
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("USERPROFILE", str(home))
    return World(home)
