"""Real records, made through the library's gate, and commands run in this process for speed."""

import json
import sqlite3
from contextlib import closing, suppress

import pytest
from click.testing import CliRunner

import sayso
from sayso.base.errors import SaysoError
from sayso.cli.main import sayso as cli


class History:
    def __init__(self, user):
        self.user = user

    def calls(self, tool, *each, answer="once", server="files", mode=None, headless=None, **fields):
        """Make a call with each set of arguments. Returns the number of questions."""
        asked = []

        def approver(request):
            asked.append(request)
            return answer

        timeout = 20 if answer else 0
        with sayso.Gate.from_home(self.user.home, timeout=timeout, mode=mode, headless=headless) as gate:
            gate.bus.add_approver(approver, "ada")
            for args in each:
                with suppress(sayso.CallRefused):
                    gate.run_blocking(sayso.ToolCall(server, tool, args, **fields), lambda **_: "done")
        return len(asked)

    def cli(self, *args, status=0):
        done = CliRunner().invoke(cli, ["--home", str(self.user.home), *map(str, args)])
        if isinstance(done.exception, SaysoError):
            assert done.exception.exit_status == status, done.exception
            return str(done.exception)
        assert done.exit_code == status, done.output or done.exc_info
        assert done.exception is None or isinstance(done.exception, SystemExit), done.exc_info
        return done.stdout if "--json" in args else done.output

    def json(self, *args, status=0):
        return json.loads(self.cli(*args, "--json", status=status))

    def sql(self, script):
        with closing(sqlite3.connect(self.user.home / "audit.db")) as db:
            db.executescript(script)


@pytest.fixture
def history(user, monkeypatch):
    monkeypatch.chdir(user.project)
    return History(user)
