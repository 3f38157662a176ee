import sys

import pytest
from click.testing import CliRunner

from sayso.cli.main import main


@pytest.fixture(autouse=True)
def project(scratch_home, monkeypatch):
    """The working folder. Nothing in the environment may lead setup to a real client's files."""
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "GEMINI_CLI_TRUSTED_FOLDERS_PATH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("LOCALAPPDATA", str(scratch_home))
    folder = scratch_home / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def sayso(monkeypatch):
    """Runs the command in this process, checks its exit status and returns all that it printed."""

    def run(*args, answers="", status=0):
        monkeypatch.setattr(sys, "argv", ["pytest", *map(str, args)])
        with CliRunner().isolation(input=answers) as (_, _, output):
            try:
                main()
            except SystemExit as exit:
                code = exit.code
            sys.stdout.flush()
            text = output.getvalue().decode()
        assert status in (code, None), text
        return text

    return run
