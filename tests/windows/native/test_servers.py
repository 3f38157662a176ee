"""On Windows: the main job, and starting servers."""

import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from support.bent_servers import BentServer
from support.connecting import WORKS, bent, use
from support.gateway import rule
from support.remote import mock
from support.wire import until

from sayso.base import files
from sayso.base.errors import SaysoError
from sayso.base.windows_security import descriptor_of, own_user
from sayso.net import routing
from sayso.state.config.admin_folder import windows_writers

pytestmark = pytest.mark.anyio
# The venv's python.exe only starts this one, which needs no package to be a server.
PYTHON = str(Path(sys.base_prefix, "python.exe"))
RECORD = "import json, runpy, sys; json.dump(sys.argv[1:], open('args.json', 'w')); sys.argv[1:] = ['none']"
AWKWARD = ["*", "pa$$word", "${TOKEN}", "~", '{"key":"v w"}', "a&b", "x y", "", "back\\", '\\"', "(^)", "é"]


def recording_server(folder):
    """A script that saves its arguments in the working folder, and then serves."""
    (folder / "server.py").write_text(f"{RECORD}; runpy.run_path({bent()[-1]!r})")
    return folder / "server.py"


def batch_file(path, line):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"@echo off\n{line}\n")


def test_a_read_runs_a_denied_call_does_not_and_a_write_waits_for_an_answer(user):
    server = user.mock()
    user.policy(rule("deny", toolName="delete"))
    client = user.run(server, "--trust-annotations")
    client.call("read", {"text": "é\r\n\x1a"})
    assert client.call("delete")["isError"]
    waiting = client.start_call("write")
    user.approve()
    assert not client.result(waiting).get("isError")
    assert server.calls() == ["read", "write"]
    assert server.seen("tools/call")[0]["params"]["arguments"] == {"text": "é\r\n\x1a"}
    assert client.close() == 0
    assert sorted(row["tool"] for row in user.json("log")) == ["delete", "read", "write"]


def test_no_server_outlives_a_gateway_that_is_killed(user):
    server = user.mock(stubborn=True)
    client = user.run(server)
    client.request("tools/list")
    (pid,) = server.pids()
    assert is_running(pid)
    client.process.kill()
    until(lambda: not is_running(pid), "the server to end")


def test_a_process_knows_its_parent():
    script = "from sayso.base.parent import parent_id; print(parent_id())"
    source = {"PYTHONPATH": str(Path(files.__file__).parents[2])}
    assert int(subprocess.check_output([PYTHON, "-c", script], env=os.environ | source)) == os.getpid()


def is_running(pid):
    import _winapi

    try:
        handle = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, pid)
    except OSError:
        return False
    try:
        return _winapi.WaitForSingleObject(handle, 0) == _winapi.WAIT_TIMEOUT
    finally:
        _winapi.CloseHandle(handle)


def test_the_command_passes_a_servers_arguments_on_unchanged(user):
    user.env["TOKEN"] = "secret"
    server = recording_server(user.project)
    user.start("run", "--", PYTHON, server, *AWKWARD).open().request("tools/list")
    assert json.loads((user.project / "args.json").read_text()) == AWKWARD


async def test_a_batch_file_on_path_gets_its_arguments_and_the_projects_own_is_not_run(tmp_path):
    batch_file(tmp_path / "node js/npx.cmd", f'"{PYTHON}" "{recording_server(tmp_path)}" %*')
    (tmp_path / "node js/npx").write_text("#!/bin/sh\n")  # npm installs both
    batch_file(Path.home() / "npx.cmd", "echo ran> project.txt")
    assert await use(["npx", *AWKWARD], env={"Path": f".;{tmp_path / 'node js'}"}) == WORKS
    assert json.loads((Path.home() / "args.json").read_text()) == AWKWARD
    with pytest.raises(SaysoError, match="no such command"):
        await use(["npx"], env={"PATH": "."})
    assert not (Path.home() / "project.txt").exists()


@pytest.mark.parametrize("command", ["bin\\server.exe", "./bin/server", "shell.exe"])
async def test_a_relative_program_starts_from_the_servers_own_folder(tmp_path, command):
    (tmp_path / "bin").mkdir()
    for copy in ("bin/server.exe", "shell.exe"):
        shutil.copy(os.environ["COMSPEC"], tmp_path / copy)
    batch_file(tmp_path / "serve.cmd", subprocess.list2cmdline([PYTHON, *bent("none")[1:]]))
    assert await use([command, "/c", ".\\serve.cmd"], cwd=str(tmp_path)) == WORKS


async def test_a_remote_server_works_and_tls_can_be_set_up():
    async with mock(BentServer("needs a cookie")) as origin:
        assert await use(url=origin) == WORKS
    assert routing.authorities().check_hostname


def test_a_file_is_replaced_while_another_reads_it(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    old.write_text("old")
    new.write_text("new")
    with open(old) as reader:
        with pytest.raises(PermissionError):
            os.replace(new, old)
        threading.Timer(0.05, reader.close).start()
        files.replace(new, old)
    assert files.read_bytes(old) == b"new"


def test_the_system_says_who_can_change_a_folder(tmp_path):
    descriptor = descriptor_of(tmp_path)
    assert descriptor.startswith("O:") and own_user().startswith("S-1-5-")
    assert windows_writers(descriptor, [own_user()]) == []
