"""A server's process, and everything that it starts. None of it outlives the gateway."""

from __future__ import annotations

import asyncio
import errno
import os
import re
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import IO

from sayso.base.text import cut
from sayso.net.transport import TransportError
from sayso.state.config.servers import ServerConfig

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
    if sys.platform == "win32":  # there, an entry's Path takes the place of PATH
        own = {name.upper() for name in config.env}
        base = {name: value for name, value in base.items() if name.upper() not in own}
    return base | config.env


class Child:
    """`stdin` and `stdout` are our ends of its pipes, for the caller to close. Raises TransportError."""

    def __init__(self, config: ServerConfig, folder: Path) -> None:
        assert config.command
        self._watchdog: subprocess.Popen[bytes] | None = None
        self._job: object = None
        self._stderr = _scratch_file() if config.quiet else None
        its_stdin, self.stdin = os.pipe()
        self.stdout, its_stdout = os.pipe()
        cwd = folder / (config.cwd or "")
        try:
            self._process = self._spawn(config, cwd, its_stdin, its_stdout)
        except (OSError, ValueError) as problem:
            os.close(self.stdin)
            os.close(self.stdout)
            self._kill_all()
            raise TransportError(f"cannot start {config.command!r}: {_why(problem, config, cwd)}") from None
        finally:
            os.close(its_stdin)
            os.close(its_stdout)
        loop = asyncio.get_running_loop()
        self.exited: asyncio.Future[int] = loop.create_future()
        threading.Thread(target=self._reap, args=(loop,), name="sayso-reap", daemon=True).start()

    async def end(self, seconds: float) -> None:
        """Its stdin is closed by now. Give it time to go, then insist, on the whole tree."""
        try:
            await asyncio.wait([self.exited], timeout=seconds)
            if sys.platform != "win32" and self._watchdog:
                with suppress(OSError):
                    os.killpg(self._watchdog.pid, signal.SIGTERM)
                await asyncio.wait([self.exited], timeout=seconds)
        finally:
            self._kill_all()

    def last_error_line(self) -> str:
        """What best explains a failure, of the stderr that was kept back."""
        if not self._stderr:
            return ""
        self._stderr.seek(max(self._stderr.seek(0, os.SEEK_END) - 8192, 0))
        lines = [line.strip() for line in self._stderr.read().decode(errors="replace").splitlines()]
        errors = [line for line in lines if re.match(r"(?i)[\w.]*error\b.*:", line)]
        import textwrap

        line = next(filter(None, reversed(errors or lines)), "")
        # Only whole words go, since half of a secret could not be recognised and hidden.
        return textwrap.shorten(line, 200, placeholder=" …", break_long_words=False, break_on_hyphens=False)

    def _spawn(self, config: ServerConfig, cwd: Path, stdin: int, stdout: int) -> subprocess.Popen[bytes]:
        assert config.command
        env = environment(config)

        def start(argv: str | list[str], process_group: int | None = None) -> subprocess.Popen[bytes]:
            return subprocess.Popen(
                argv,
                stdin=stdin,
                stdout=stdout,
                stderr=self._stderr,
                env=env,
                cwd=cwd,
                process_group=process_group,
            )

        if sys.platform == "win32":
            from sayso.net.stdio import windows

            program = windows.find_program(config.command, env, cwd, also_in_folder=bool(config.cwd))
            process = start(windows.command_line(program, config.args, env))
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
        try:
            return start(argv, process_group=group)
        except OSError as problem:
            if problem.errno != errno.ENOEXEC:
                raise
        # A script with no #! line. Node.js and Rust leave it to the shell, so clients do.
        return start(["/bin/sh", "-c", 'exec "$0" "$@"', *argv], process_group=group)

    def _kill_all(self) -> None:
        self._job = None  # closing a job ends its processes
        if sys.platform != "win32" and (watchdog := self._watchdog):
            self._watchdog = None
            with suppress(OSError):
                os.killpg(watchdog.pid, signal.SIGKILL)
            watchdog.communicate()
        if hasattr(self, "_process"):
            self._process.kill()
        if stderr := self._stderr:
            self._stderr = None
            stderr.close()

    def _reap(self, loop: asyncio.AbstractEventLoop) -> None:
        status = self._process.wait()
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(self.exited.set_result, status)


def _scratch_file() -> IO[bytes]:
    import tempfile

    return tempfile.TemporaryFile()


def _why(problem: Exception, config: ServerConfig, cwd: Path) -> str:
    """The cause of a failure to start, and its fix."""
    import shutil

    command, search = config.command or "", environment(config).get("PATH", os.defpath)
    if not cwd.is_dir():
        return f"no folder {cwd}; create it, or correct cwd"
    if isinstance(problem, PermissionError):
        if (cwd / command).is_dir():
            return "it is a folder; name the program inside it"
        return "permission denied; make it executable with chmod +x, or put its interpreter before it"
    if not isinstance(problem, FileNotFoundError):
        return str(getattr(problem, "strerror", None) or problem)
    path = str(cwd / command) if os.path.dirname(command) else shutil.which(command, path=search)
    if path and os.path.isfile(path):
        if sys.platform == "win32":
            return "it is no .exe, .cmd or .bat; put its interpreter before it"
        with suppress(OSError), open(path, "rb") as file:
            if (line := file.readline(200)).endswith(b"\r\n"):
                return "its #! line ends in CRLF; save it with LF line ends"
            if line.startswith(b"#!"):
                return f"its interpreter {cut(line[2:].decode(errors='replace').strip(), 120)} is missing"
    if " " in command and not config.args:
        return "no such command; if it includes arguments, give each of them separately"
    if os.path.dirname(command):
        return f"no such command; check its spelling (a relative path starts from {cwd})"
    return (
        f"no such command; check its spelling, or give its full path, since PATH here is {cut(search, 300)}"
    )
