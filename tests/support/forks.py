"""Starts `python -m sayso` without paying for its imports each time.

Importing is most of what a command costs. So on Linux, each such command that a test starts, by whatever
means, is forked from an interpreter that has done the importing. It is still a real child process, with its
own pipes, signals, folder and environment. A test about start-up itself, or about a process's memory, takes
the mark `fresh_process`; `pytest --fresh-processes` gives it to all.
"""

import ctypes
import os
import pickle
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest

_COMMAND = [sys.executable, "-m", "sayso"]
_SERVER = Path(__file__).with_name("fork_server.py")
_ADOPT_ORPHANS = 36  # PR_SET_CHILD_SUBREAPER
_NEED_LARGE_LIBRARIES = {"assistant", "demo", "login", "--http", "--url", "--web"}
_fork_exec = getattr(subprocess, "_fork_exec", None)


def _read_at_start(env):
    """The variables that an interpreter reads only once."""
    names = [name for name in env if name.startswith((b"PYTHON", b"LANG", b"LC_", b"LD_", b"TZ"))]
    return {name: env[name] for name in names if name != b"PYTHONDONTWRITEBYTECODE"}


class Forks:
    def __init__(self):
        self._env = {name: value for name, value in os.environb.items() if not name.startswith(b"SAYSO_")}
        self._env.pop(b"PYTHONDONTWRITEBYTECODE", None)
        self.servers = {large: ForkServer(self._env, large) for large in (False, True)}

    def fork_exec(self, *given):
        """Stands in for the function with which `subprocess` starts every process."""
        argv, _, _, kept_fds, cwd, pairs, stdin, _, _, stdout, _, stderr = given[:12]
        new_session, group, gid, groups, uid, umask, preexec_fn = given[15:22]
        env = dict(os.environb) if pairs is None else dict(pair.split(b"=", 1) for pair in pairs)
        unusual = len(kept_fds) > 1 or (group, gid, groups, uid, umask) != (-1, None, None, None, -1)
        if argv[:3] != _COMMAND or unusual or preexec_fn or _read_at_start(env) != _read_at_start(self._env):
            return _fork_exec(*given)
        args = [*map(os.fsdecode, argv[3:])]
        server = self.servers[b"SAYSO_DATABASE_URL" in env or not _NEED_LARGE_LIBRARIES.isdisjoint(args)]
        streams = [number if fd == -1 else fd for number, fd in enumerate((stdin, stdout, stderr))]
        return server.fork((args, os.path.abspath(cwd or "."), env, new_session), streams)


class ForkServer:
    _lock = threading.Lock()  # one for all, since adopting orphans is a setting of this whole process

    def __init__(self, env, with_large_libraries):
        self._env, self._large, self._process = env, with_large_libraries, None

    def fork(self, request, streams):
        """The id of a new child of this process."""
        with self._lock:
            self._start()
            ctypes.CDLL(None).prctl(_ADOPT_ORPHANS, 1, 0, 0, 0)
            try:
                socket.send_fds(self._control, [pickle.dumps(request)], streams)
                # In either order: the new process's id, and a 0 once it is our child.
                return int(self._control.recv(32)) + int(self._control.recv(32))
            except BaseException:
                self.close()
                raise
            finally:
                ctypes.CDLL(None).prctl(_ADOPT_ORPHANS, 0, 0, 0, 0)

    def close(self):
        if self._process:
            self._control.close()
            self._process.kill()
            self._process.wait()
            self._process = None

    def _start(self):
        if not self._process:
            self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
            argv = [sys.executable, _SERVER, str(theirs.fileno()), str(self._large)]
            with theirs:
                self._process = subprocess.Popen(
                    argv, env=self._env, cwd="/", stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()]
                )


def pytest_addoption(parser):
    parser.addoption("--fresh-processes", action="store_true", help="start a new Python for each command")


@pytest.fixture(scope="session")
def forks():
    forks = Forks()
    yield forks
    for server in forks.servers.values():
        server.close()


@pytest.fixture(autouse=True)
def forked_commands(request, monkeypatch):
    fresh = request.node.get_closest_marker("fresh_process") or request.config.option.fresh_processes
    if sys.platform == "linux" and _fork_exec and not fresh:
        monkeypatch.setattr(subprocess, "_fork_exec", request.getfixturevalue("forks").fork_exec)
