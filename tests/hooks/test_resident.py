"""`sayso hook` as a process, with and without the resident one."""

import asyncio
import json
import os
import shutil
import signal
import socket
import struct
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from support.gateway import rule
from support.wire import PATIENCE, until

import sayso
from sayso.clients.hooks import resident
from sayso.clients.hooks.adapters import adapter_for

pytestmark = [
    pytest.mark.fresh_process,
    pytest.mark.skipif(sys.platform != "linux", reason="it asks Linux which process listens"),
]


@pytest.fixture(autouse=True)
def with_resident(user):
    user.env["SAYSO_HOOK_RESIDENT"] = "1"
    yield
    for path in user.home.glob("hooks/*.sock"):
        path.unlink()


def start(user, command, *flags):
    argv = [sys.executable, "-X", "importtime", "-m", "sayso", "hook", "codex", *flags]
    payload, imports = user.root / "payload", user.root / "imports"
    payload.write_text(json.dumps(adapter_for("codex").shell_payload(command, "s", str(user.project))))
    with open(payload) as stdin, open(imports, "w") as stderr:
        return subprocess.Popen(
            argv, stdin=stdin, stdout=subprocess.PIPE, stderr=stderr, env=user.env, text=True
        )


def push(user):
    """Whether the hook had to load sayso in order to deny a push."""
    assert "Never push." in start(user, "git push").communicate(timeout=PATIENCE)[0]
    return "msgspec" in (user.root / "imports").read_text()


def listener(user, monkeypatch):
    monkeypatch.chdir(user.home / "hooks")
    for name in Path().glob("*.sock"):
        with socket.socket(socket.AF_UNIX) as connection:
            if not connection.connect_ex(str(name)):
                return struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[
                    0
                ]
    return None


def test_the_resident_starts_by_itself_and_the_hook_works_whatever_becomes_of_it(user, monkeypatch):
    user.policy(
        rule("deny", commandPrefix="git push", denyMessage="Never push."),
        rule("ask_user", commandPrefix="make"),
    )
    assert push(user)
    pid = until(lambda: listener(user, monkeypatch), "the resident")
    assert not push(user)
    assert "click" not in (user.root / "imports").read_text()

    user.env["TEAM_HOOK"] = "set only in this terminal"
    assert not push(user)
    user.config('[servers.db]\ncommand = "${TEAM_HOOK}"\n')
    assert push(user)
    del user.env["TEAM_HOOK"]
    assert not any(path.stat().st_mode & 0o077 for path in (Path(), *Path().glob("*.sock")))

    with start(user, "make") as waiting:
        user.questions(1)
        waiting.kill()
    user.questions(0)

    with start(user, "make") as waiting:
        user.questions(1)
        os.kill(pid, signal.SIGKILL)
        user.approve()
        assert json.loads(waiting.communicate(timeout=PATIENCE)[0]) == {}
    assert until(lambda: listener(user, monkeypatch), "another resident") != pid


@pytest.mark.slow
def test_a_stuck_resident_is_passed_over_and_an_upgrade_replaces_it(user, monkeypatch):
    code = shutil.copytree(Path(sayso.__file__).parent, user.root / "site/sayso")
    user.env["PYTHONPATH"] = str(code.parent)
    user.policy(rule("deny", commandPrefix="git push", denyMessage="Never push."))
    push(user)
    pid = until(lambda: listener(user, monkeypatch), "the resident")
    os.kill(pid, signal.SIGSTOP)
    try:
        assert push(user)
    finally:
        os.kill(pid, signal.SIGCONT)
    assert not push(user)
    assert len(user.json("log")) == 3

    (code / "_version.py").write_text('__version__ = "99"\n')
    until(lambda: push(user), "the resident to notice")
    until(lambda: push(user) is False and listener(user, monkeypatch) != pid, "its successor")


def test_an_idle_resident_ends(user, monkeypatch):
    monkeypatch.setattr(resident, "_TICK_SECONDS", 0.01)
    monkeypatch.chdir(user.root)
    asyncio.run(
        asyncio.wait_for(resident.Resident(user.home, "x", idle_seconds=0).serve(asyncio.Event()), PATIENCE)
    )
    assert list(user.home.glob("hooks/x.*")) == []


def test_a_hook_that_is_stuck_denies_before_the_clients_time_out(user):
    user.home.mkdir()
    os.mkfifo(user.home / "config.toml")  # reading it never ends
    assert "time-out" in start(user, "ls", "--timeout", "1").communicate(timeout=PATIENCE)[0]


def test_a_hook_that_cannot_load_blocks_the_call(user):
    user.write(user.root / "site/msgspec.py", "raise ImportError('half installed')")
    user.env["PYTHONPATH"] = str(user.root / "site")
    with start(user, "ls") as process:
        assert process.wait(PATIENCE) == 2
    assert "sayso doctor" in (user.root / "imports").read_text()


@pytest.mark.slow
def test_a_hook_that_leaves_at_once_still_tells_the_webhook(user):
    posts = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        user.config(f'wait = 0\n[team]\nwebhookUrl = "{url}"\nwebhookSecret = "{"s" * 32}"\n')
        user.policy(rule("ask_user", commandPrefix="make"))
        user.env["SAYSO_HOOK_RESIDENT"] = "0"
        assert "pending" in start(user, "make").communicate(timeout=PATIENCE)[0]
        assert user.questions()[0]["id"] in until(lambda: posts, "the webhook")[0]
