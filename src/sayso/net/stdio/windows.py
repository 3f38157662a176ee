"""What starting a server takes on Windows."""

from __future__ import annotations

import re
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence


def command_line(command: str, args: Sequence[str], env: Mapping[str, str]) -> str:
    """`npx` is a batch script: it is found through PATHEXT, and cmd.exe must not read its arguments."""
    program = shutil.which(command, path=env.get("PATH")) or command
    if not program.lower().endswith((".cmd", ".bat")):
        return subprocess.list2cmdline([program, *args])
    if any(re.search(r'["\r\n]', arg) for arg in args):
        raise ValueError("a batch script cannot be given a quote or a line end; start the program behind it")
    # In quotes only % is special, and an empty substring of %cd% after it stops the expansion.
    quoted = (
        '"' + re.sub(r"(\\+)$", r"\1\1", word).replace("%", "%%cd:~,%") + '"' for word in (program, *args)
    )
    return f'"{env.get("COMSPEC", "cmd.exe")}" /d /e:on /v:off /s /c "{" ".join(quoted)}"'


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
            kernel.AssignProcessToJobObject(self._handle, ctypes.c_void_p(int(vars(process)["_handle"])))

        def __del__(self) -> None:
            self._kernel.CloseHandle(self._handle)
