"""Instructions that one allowed call costs the gateway over stdio, counted by callgrind.

Unlike a time, the count does not depend on what else the machine is doing. To count another installed
version of sayso, give its Python.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from rig import shipped
from support.peers import bare_env

CALLS = 300
# Under callgrind the gateway is 50 times slower, so its periodic checks would be counted 50 times too often.
# This clock moves 10 µs at each look instead.
_START = """
import itertools, time
time.monotonic = itertools.count(1000.0, 1e-5).__next__
from sayso.cli.main import main
main()
"""


def count(python, home):
    shipped.write_rules(home)
    out = home / "callgrind.out"
    valgrind = ["valgrind", "-q", "--tool=callgrind", "--instr-atstart=no", "--separate-threads=yes"]
    command = [*valgrind, f"--callgrind-out-file={out}", python, "-c", _START, *shipped.command()[1:]]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=bare_env(home), cwd=home, **pipes) as gateway:

        def request(id, method, params):
            message = {"jsonrpc": "2.0", "id": id, "method": method, "params": params}
            gateway.stdin.write(json.dumps(message).encode() + b"\n")
            gateway.stdin.flush()
            return json.loads(gateway.stdout.readline())["result"]

        def calls(ids):
            for id in ids:
                result = request(id, "tools/call", {"name": "echo", "arguments": {"text": f"hello {id}"}})
                assert result["content"][0]["text"] == f"hello {id}", result

        def counting(state):
            subprocess.run(
                ["callgrind_control", "-i", state, str(gateway.pid)], capture_output=True, check=True
            )

        client = {"name": "benchmark", "version": "1"}
        request(0, "initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client})
        calls(range(1, 100))
        counting("on")
        calls(range(100, 100 + CALLS))
        counting("off")
        gateway.stdin.close()
    main_thread = out.with_name(f"{out.name}-01").read_text()
    return int(re.search(r"(?m)^totals: (\d+)", main_thread)[1]) / CALLS


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", nargs="?", default=sys.executable)
    with tempfile.TemporaryDirectory() as folder:
        print(f"{count(parser.parse_args().python, Path(folder)):,.0f} instructions a call")
