"""Servers that start, work or stop slowly, and what is said of one that cannot start."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.connecting import WORKS, bent, supervised, use
from support.gateway import SAYSO

from sayso.base.errors import SaysoError
from sayso.gateway.upstream.connection import ClientInfo
from sayso.gateway.upstream.probe import probe
from sayso.state.config.limits import Limits
from sayso.state.config.servers import ServerConfig
from sayso.state.config.sources import Options

pytestmark = pytest.mark.anyio
posix_only = pytest.mark.skipif(os.name != "posix", reason="it runs shell scripts")
CALL = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "a"}}).encode()


def script(text, mode=0o755):
    path = Path.home() / "server"
    path.write_bytes(text.encode())
    path.chmod(mode)
    return str(path)


async def test_a_start_that_takes_too_long_names_the_setting_which_then_helps():
    limits = Limits(start_timeout=0.05)
    with pytest.raises(SaysoError, match=r"within 0\.05 s.*--start-timeout"):
        await use(bent("starts slowly", 0.3), limits=limits)
    assert await use(bent("starts slowly", 0.3), limits=limits, start_timeout=30) == WORKS


async def test_a_server_has_time_to_flush_after_its_input_ends():
    assert await use(bent("stops slowly", 1.25)) == WORKS
    assert (Path.home() / "flushed").exists()


async def test_a_list_waits_behind_a_clients_call(monkeypatch):
    class Call(asyncio.Future):
        resolve = asyncio.Future.set_result

    monkeypatch.setattr("sayso.gateway.upstream.supervisor._LIST_SECONDS", 0.5)
    async with supervised(bent("works slowly", 1.5)) as supervisor:
        await supervisor.tools(ClientInfo())
        supervisor.connection.start(supervisor.connection.new_id(), "tools/call", {}, call := Call())
        assert supervisor.busy
        await supervisor.tools(ClientInfo(), anew=True)
        assert call.done() and not supervisor.busy


@pytest.mark.slow
def test_piped_requests_are_answered_after_a_slow_start_and_slow_work(user):
    running = []
    for quirk in ("starts slowly", "works slowly"):
        argv = [*SAYSO, "run", "--mode", "yolo", "--", *bent(quirk, 4)]
        running.append(subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=user.env))
        running[-1].stdin.write(CALL)
        running[-1].stdin.close()
    for process in running:
        with process:
            assert json.loads(process.stdout.read())["result"]["content"][0]["text"] == "done"


def test_a_piped_call_that_needs_a_person_is_told_so(user):
    done = subprocess.run([*SAYSO, "run", "--", *bent("none")], input=CALL, capture_output=True, env=user.env)
    assert "did not run" in json.loads(done.stdout)["error"]["message"]


@posix_only
def test_the_gateway_does_not_wait_for_answers_that_nobody_will_read(user):
    argv = [*SAYSO, "run", "--mode", "yolo", "--", *bent("starts slowly", 100)]
    user.config("[limits]\nstopTimeout = 0.1\n")
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=user.env) as process:
        process.stdin.write(CALL)
        process.stdin.close()
        process.stdout.close()
        assert process.wait(45) == 0


@posix_only
async def test_a_script_without_a_first_line_for_its_interpreter_is_left_to_the_shell():
    assert await use([script('exec "$@"\n'), *bent("none")]) == WORKS


@posix_only
@pytest.mark.parametrize(
    ("command", "said"),
    [
        (lambda: "no-such-server", "give its full path, since PATH here is"),
        (lambda: "./no-such-server", "a relative path starts from"),
        (lambda: "no-such-server --stdio", "give each of them separately"),
        (lambda: script("#!/bin/sh\n", 0o644), "chmod"),
        (lambda: script("#!/bin/sh\r\n"), "CRLF"),
        (lambda: script("#!/gone/python\n"), "its interpreter /gone/python is missing"),
        (lambda: str(Path.home()), "it is a folder"),
        (lambda: script("#!/bin/sh\nexit 3\n"), "exited with status 3 before it answered"),
    ],
)
async def test_a_failure_to_start_names_its_cause(command, said):
    with pytest.raises(SaysoError, match=said):
        await use([command()])


async def test_a_quiet_probe_keeps_stderr_back_and_quotes_only_its_error(capfd):
    def quietly(*argv):
        config = ServerConfig(name="x", command=argv[0], args=argv[1:])
        return probe(config, Options(home=Path.home(), folder=Path.home()), quiet=True)

    assert len((await quietly(*bent("logs to stdout"))).tools) == 2
    with pytest.raises(SaysoError, match=r"status 1: ModuleNotFoundError: No module named 'gone'$"):
        await quietly(sys.executable, "-S", "-c", "import gone")
    assert capfd.readouterr().err == ""
