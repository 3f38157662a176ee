import os
import subprocess
import sys

import pytest
from support.peers import bare_env

DEMO = [sys.executable, "-m", "sayso", "demo"]
terminal = pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")


@pytest.fixture
def env(tmp_path):
    """No Node.js, and a user's home with a broken file that the demo must not read."""
    (tmp_path / "user/.sayso").mkdir(parents=True)
    (tmp_path / "user/.sayso/config.toml").write_text("broken [")
    (tmp_path / "temp").mkdir()
    before = sorted(tmp_path.rglob("*"))
    folders = dict.fromkeys(("PATH", "TMPDIR", "TEMP"), str(tmp_path / "temp"))
    yield bare_env(tmp_path / "user", SAYSO_HOME=str(tmp_path / "user/.sayso"), **folders)
    assert sorted(tmp_path.rglob("*")) == before


def outcomes(output):
    return [line.split()[0] for line in output.split("on record")[1].splitlines() if " memory." in line]


def converse(env, *keys):
    """Run the demo in a terminal, typing the next of `keys` at each prompt."""
    import pty

    ours, theirs = pty.openpty()
    with subprocess.Popen(DEMO, env=env, stdin=theirs, stdout=theirs, stderr=theirs) as demo:
        os.close(theirs)
        output, typed = b"", 0
        try:
            while chunk := os.read(ours, 4096):
                output += chunk
                if output.count(b"Your answer [") > typed:
                    os.write(ours, keys[typed])
                    typed += 1
        except OSError:  # how Linux says that the other end has closed
            pass
        finally:
            os.close(ours)
    assert typed == len(keys)
    return demo.returncode, output.decode()


@pytest.mark.fresh_process
def test_it_completes_with_no_terminal(env):
    done = subprocess.run(DEMO, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count("1  Deny") == 1
    assert "found Drinks and Lunch\n" in done.stdout and "Passwords do not belong" in done.stdout
    assert "you answered similar" in done.stdout and "< not sent" in done.stdout
    assert "your earlier answer covers it" in done.stdout
    assert "believed" not in done.stdout and "closed-world" not in done.stdout
    assert "It first appeared in the result of read_file(notes.txt)." in done.stdout
    assert outcomes(done.stdout) == ["allowed", "allowed", "allowed", "denied", "allowed"]


@terminal
@pytest.mark.slow
def test_the_users_answers_decide(env):
    status, output = converse(env, b"nine\n", b"1\n", b"\n")
    assert status == 0 and "found Lunch" in output
    assert outcomes(output) == ["allowed", "denied", "allowed", "denied", "allowed"]


@terminal
@pytest.mark.slow
def test_leaving_at_the_question_cleans_up(env):
    status, output = converse(env, b"\x04")
    assert status == 1 and "Aborted" in output and "Traceback" not in output
