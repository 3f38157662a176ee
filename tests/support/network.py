"""Loopback, and nothing else."""

import ctypes
import socket
import struct
import sys
import time
from concurrent.futures import ThreadPoolExecutor

# A network namespace belongs to a thread. This one starts before the move, and is kept for installers.
_unconfined = ThreadPoolExecutor(1, "installer")


def leave_only_loopback():
    """Move this thread, and all that it starts, into an empty network namespace, where Linux allows."""
    with_network(lambda: None)
    if sys.platform != "linux" or ctypes.CDLL(None).unshare(0x40000000):  # CLONE_NEWNET
        return False
    import fcntl

    with socket.socket() as control:
        fcntl.ioctl(control, 0x8914, struct.pack("16sH22x", b"lo", 0x41))  # SIOCSIFFLAGS: up and running
    return True


def with_network(install):
    """Run `install` where it can reach the package registries. Tests themselves never can."""
    return _unconfined.submit(install).result()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for_port(port, process=None, timeout=60):
    deadline = time.monotonic() + timeout
    while True:
        try:
            socket.create_connection(("127.0.0.1", port), 1).close()
            return
        except OSError:
            assert process is None or process.poll() is None, "the process ended before it listened"
            assert time.monotonic() < deadline, f"nothing listens on port {port}"
            time.sleep(0.05)
