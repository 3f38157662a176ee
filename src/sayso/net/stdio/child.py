"""A server's process, and everything that it starts. None of it outlives the gateway."""

from __future__ import annotations

import asyncio
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from sayso.net.transport import TransportError
from sayso.state.config.servers import ServerConfig

_GRACE_SECONDS = 1.0
_BASIC = (
    "HOME LOGNAME PATH SHELL TERM USER LANG LC_ALL LC_CTYPE TMPDIR TZ APPDATA COMSPEC HOMEDRIVE HOMEPATH "
    "LOCALAPPDATA PATHEXT PROCESSOR_ARCHITECTURE PROGRAMFILES SYSTEMDRIVE SYSTEMROOT TEMP TMP USERNAME "
    "USERPROFILE"
)
# It leads the server's process group and reads a pipe from the gateway. The pipe ends when the gateway
# does, even by SIGKILL, which is more than a parent-death signal gives a launcher's children.
_WATCHDOG = "trap '' TERM INT HUP; read _; kill -TERM 0; sleep 1; kill -KILL 0"


def environment(config: ServerConfig) -> dict[str, str]:
    if config.inherit_env:
        base = {name: value for name, value in os.environ.items() if not name.startswith("SAYSO_")}
    else:
        base = {name: os.environ[name] for name in _BASIC.split() if name in os.environ}
    return base | config.env


class Child:
    """`stdin` and `stdout` are our ends of its pipes, for the caller to close. Raises LinkError."""

    def __init__(self, config: ServerConfig, folder: Path) -> None:
        assert config.command
        self._watchdog: subprocess.Popen[bytes] | None = None
        self._job: object = None
        its_stdin, self.stdin = os.pipe()
        self.stdout, its_stdout = os.pipe()
        cwd = folder / (config.cwd or "")
        try:
            self._process = self._spawn(config, cwd, its_stdin, its_stdout)
        except (OSError, ValueError) as problem:
            os.close(self.stdin)
            os.close(self.stdout)
            self._kill_all()
            why = getattr(problem, "strerror", None) or problem
            if isinstance(problem, FileNotFoundError):
                why = "no such command; check its spelling and PATH" if cwd.is_dir() else f"no folder {cwd}"
            raise TransportError(f"cannot start {config.command!r}: {why}") from None
        finally:
            os.close(its_stdin)
            os.close(its_stdout)
        loop = asyncio.get_running_loop()
        self.exited: asyncio.Future[int] = loop.create_future()
        threading.Thread(target=self._reap, args=(loop,), name="sayso-reap", daemon=True).start()

    async def end(self) -> None:
        """Its stdin is closed by now. Give it time to go, then insist, on the whole tree."""
        try:
            await asyncio.wait([self.exited], timeout=_GRACE_SECONDS)
            if sys.platform != "win32" and self._watchdog:
                with suppress(OSError):
                    os.killpg(self._watchdog.pid, signal.SIGTERM)
                await asyncio.wait([self.exited], timeout=_GRACE_SECONDS / 2)
        finally:
            self._kill_all()

    def _spawn(self, config: ServerConfig, cwd: Path, stdin: int, stdout: int) -> subprocess.Popen[bytes]:
        assert config.command
        env = environment(config)
        if sys.platform == "win32":
            from sayso.net.stdio import windows

            process = subprocess.Popen(
                windows.command_line(config.command, config.args, env),
                stdin=stdin,
                stdout=stdout,
                env=env,
                cwd=cwd,
            )
            self._job = windows.Job(process)
            return process
        with suppress(FileNotFoundError):  # an image without a shell
            self._watchdog = subprocess.Popen(
                ["/bin/sh", "-c", _WATCHDOG],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={"PATH": os.defpath},
                cwd="/",
                process_group=0,
            )
        group = self._watchdog.pid if self._watchdog else None
        argv = [config.command, *config.args]
        return subprocess.Popen(argv, stdin=stdin, stdout=stdout, env=env, cwd=cwd, process_group=group)

    def _kill_all(self) -> None:
        self._job = None  # closing a job ends its processes
        if sys.platform != "win32" and (watchdog := self._watchdog):
            self._watchdog = None
            with suppress(OSError):
                os.killpg(watchdog.pid, signal.SIGKILL)
            watchdog.communicate()
        if hasattr(self, "_process"):
            self._process.kill()

    def _reap(self, loop: asyncio.AbstractEventLoop) -> None:
        status = self._process.wait()
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(self.exited.set_result, status)
