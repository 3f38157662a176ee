"""The process that started this one. A hook's quick start imports this, so it imports nothing itself."""

import os
import sys


def parent_id() -> int:
    if sys.platform != "win32":
        return os.getppid()
    # Before 3.13, `os.getppid` takes a snapshot of the process, and under Wine that ends it.
    import ctypes

    facts = (ctypes.c_size_t * 6)()  # PROCESS_BASIC_INFORMATION, which ends with the parent's id
    this_process = ctypes.c_void_p(-1)
    ctypes.WinDLL("ntdll").NtQueryInformationProcess(this_process, 0, facts, ctypes.sizeof(facts), None)
    return int(facts[5])
