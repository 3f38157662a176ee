import shutil
import subprocess
import sysconfig

import click
import pytest
from support.peers import missing

from sayso.cli.commands.completion import grant_ids, question_ids


def complete(user, line):
    """What a real bash offers at the end of this line."""
    if not shutil.which("bash"):
        missing("bash is not on PATH")
    script = """
        eval "$(sayso completion bash)"
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _sayso_completion sayso
        echo "${COMPREPLY[@]}"
    """
    env = {**user.env, "PATH": f"{sysconfig.get_path('scripts')}:{user.env['PATH']}"}
    done = subprocess.run(
        ["bash", "-c", script, "-", *line.split(" ")], env=env, capture_output=True, text=True
    )
    assert not done.stderr
    return done.stdout.split()


@pytest.mark.slow
def test_bash_completes_commands_and_choices(user):
    assert complete(user, "sayso rep") == ["replay"]
    assert complete(user, "sayso log --outcome d") == ["denied"]
    assert not user.home.exists()


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_other_shells_get_their_script(history, shell):
    assert f"_SAYSO_COMPLETE={shell}_complete" in history.cli("completion", shell)


def test_ids(history):
    def offered(ids, start=""):
        ctx = click.Context(click.Command("any"))
        ctx.params["home"] = history.user.home
        return [(item.value, item.help) for item in ids(ctx, None, start)]

    assert offered(grant_ids) == [] and not history.user.home.exists()
    history.calls("a", {}, answer="always_tool")
    history.calls("b\n", {}, answer=None)
    assert offered(grant_ids) == [(history.json("grants")[0]["id"], "files a")]
    assert offered(question_ids) == [(history.json("pending")[0]["id"], "files b")]
    assert offered(question_ids, "z") == []
    history.user.config("[team]\ndatabaseUrl =")
    assert offered(grant_ids) == []


@pytest.mark.slow
def test_bash_completes_ids(history):
    history.calls("a", {}, answer="always_tool")
    history.calls("b", {}, answer=None)
    assert complete(history.user, "sayso revoke ") == [history.json("grants")[0]["id"]]
    for verb in ("approve", "deny"):
        assert complete(history.user, f"sayso {verb} ") == [history.json("pending")[0]["id"]]
