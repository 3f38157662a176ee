"""What starting a server takes on Windows."""

from __future__ import annotations

import errno
import ntpath
import os
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

_SCRIPTS = (".bat", ".cmd")
_ENDINGS = (".com", ".exe", *_SCRIPTS)


def find_program(command: str, env: Mapping[str, str], cwd: Path, *, also_in_folder: bool = False) -> str:
    """Its full path. Raises FileNotFoundError.

    Windows would look in the working folder first, where a cloned project could keep an `npx.cmd`. Here that
    folder comes last, and only for a name with an ending, or with `also_in_folder`.
    """
    has_ending = command.lower().endswith(_ENDINGS)
    names = [command] if has_ending else [command + ending for ending in _ENDINGS]
    folders = [str(cwd)]
    if not ntpath.dirname(command):
        on_path = (folder.strip('"') for folder in _variable(env, "PATH").split(";"))
        folders = [*filter(os.path.isabs, on_path), *(folders if has_ending or also_in_folder else ())]
    for path in (os.path.join(folder, name) for folder in folders for name in names):
        if os.path.lexists(path) and not os.path.isdir(path):  # a store app's alias is no ordinary file
            return os.path.abspath(path)
    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), command)


def command_line(program: str, args: Sequence[str], env: Mapping[str, str]) -> str:
    """`npx` is a batch script, which only cmd.exe can run. cmd.exe must not act on its arguments."""
    if not program.lower().endswith(_SCRIPTS):
        return subprocess.list2cmdline([program, *args])
    if any("\n" in arg or "\r" in arg for arg in args):
        raise ValueError("a batch script cannot be given a line end; start the program behind it")
    system = _variable(env, "SYSTEMROOT") or r"C:\Windows"
    shell = _variable(env, "COMSPEC") or ntpath.join(system, "System32", "cmd.exe")
    return f'"{shell}" /d /e:on /v:off /s /c "{" ".join(map(_quoted, (program, *args)))}"'


def _quoted(word: str) -> str:
    """A doubled quote keeps cmd.exe inside the quotes, and the program behind it reads one quote.

    In quotes only % is special, and an empty substring of %cd% after it stops the expansion.
    """
    if re.fullmatch(r"[\w@+:./\\-]+", word, re.ASCII):
        return word  # a script that compares %1 would see the quotes
    word = re.sub(r'(\\+)(?="|$)', r"\1\1", word)
    return '"' + word.replace('"', '""').replace("%", "%%cd:~,%") + '"'


def _variable(env: Mapping[str, str], name: str) -> str:
    return next((value for key, value in env.items() if key.upper() == name), "")


if sys.platform == "win32":
    import ctypes

    class Job:
        """Its processes end when its handle is closed, which the system does when the gateway dies."""

        def __init__(self, process: subprocess.Popen[bytes]) -> None:
            kernel = self._kernel = ctypes.WinDLL("kernel32")
            kernel.CreateJobObjectW.restype = ctypes.c_void_p
            self._handle = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
            # JOBOBJECT_EXTENDED_LIMIT_INFORMATION, with KILL_ON_JOB_CLOSE in LimitFlags.
            limits = (ctypes.c_uint32 * (36 if ctypes.sizeof(ctypes.c_void_p) == 8 else 28))()
            limits[4] = 0x2000
            kernel.SetInformationJobObject(self._handle, 9, limits, ctypes.sizeof(limits))
            kernel.OpenProcess.restype = ctypes.c_void_p
            member = ctypes.c_void_p(
                kernel.OpenProcess(0x101, False, process.pid)
            )  # to set limits, and to end
            kernel.AssignProcessToJobObject(self._handle, member)
            kernel.CloseHandle(member)

        def __del__(self) -> None:
            self._kernel.CloseHandle(self._handle)
