import os
import socket
import subprocess

from support import network, peers


def test_tests_and_what_they_start_have_no_network_but_loopback():
    def namespace():
        return os.readlink("/proc/thread-self/ns/net")

    if not os.path.exists("/proc/thread-self") or namespace() == network.with_network(namespace):
        peers.missing("only root on Linux can confine the tests")
    assert subprocess.check_output(["readlink", "/proc/self/ns/net"], text=True).strip() == namespace()
    assert not [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))]
