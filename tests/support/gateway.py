"""A user with a home, a project folder, mock servers and real gateway processes. See the `user` fixture."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

from support.http_wire import HttpWire
from support.wire import PATIENCE, StdioWire, until

SAYSO = [sys.executable, "-m", "sayso"]
MOCK = str(Path(__file__).parent.parent / "servers/mock.py")
READ = {"readOnlyHint": True, "openWorldHint": False}
WRITE = {"readOnlyHint": False, "destructiveHint": False, "openWorldHint": False}


def tool(name, hints=None, **more):
    return {
        "name": name,
        "inputSchema": {"type": "object"},
        **({"annotations": hints} if hints else {}),
        **more,
    }


TOOLS = [tool("read", READ), tool("peek", READ), tool("write", WRITE), tool("delete")]


def rule(decision, **keys):
    lines = [f"{key} = {json.dumps(value)}" for key, value in {"decision": decision, **keys}.items()]
    return "\n".join(["[[rule]]", *lines, ""])


def assert_no_bug(stderr):
    assert not re.search(r"Traceback|failed with \w+:|never (retrieved|awaited)", stderr), stderr


def _is_running(row):
    return row["kind"] == "call" and row["outcome"] == "allowed" and not row["status"]


class Mock:
    """tests/servers/mock.py, and what it has seen."""

    def __init__(self, folder, name, **spec):
        self.name, self._file, self._record = name, folder / f"{name}.json", folder / f"{name}.jsonl"
        self._spec = {"name": name, "era": "legacy", "tools": TOOLS, "record": str(self._record)}
        self._record.touch()
        self.change(**spec)
        self.argv = [sys.executable, "-S", MOCK, str(self._file)]

    def change(self, **spec):
        self._spec |= spec
        self._file.with_suffix(".new").write_text(json.dumps(self._spec))
        self._file.with_suffix(".new").replace(self._file)

    def entries(self):
        return [json.loads(line) for line in self._record.read_text().split("\n")[:-1]]

    def seen(self, method):
        return [entry for entry in self.entries() if entry.get("method") == method]

    def calls(self):
        """The name in each tools/call that reached it."""
        return [entry["params"]["name"] for entry in self.seen("tools/call")]

    def effects(self):
        return [entry["effect"] for entry in self.entries() if "effect" in entry]

    def pids(self):
        return [entry["pid"] for entry in self.entries() if "started" in entry]

    def table(self, **keys):
        """Its entry in a config.toml."""
        keys = {"command": self.argv[0], "args": self.argv[1:], **keys}
        lines = [f"{key} = {json.dumps(value)}" for key, value in keys.items()]
        return "\n".join([f"[mcpServers.{json.dumps(self.name)}]", *lines, ""])


class HttpGateway:
    def __init__(self, process, stderr):
        self.process, self._stderr = process, stderr

        def port():
            assert process.poll() is None, self.stderr
            return re.search(r"serving http://[^:]+:(\d+)", self.stderr)

        self.port = int(until(port, "the gateway to listen")[1])
        self.url = f"http://127.0.0.1:{self.port}/mcp"
        self._clients = []

    @property
    def stderr(self):
        return self._stderr.read_text(errors="replace")

    def client(self, era="legacy", capabilities=None, **options):
        self._clients.append(HttpWire(self.port, era, capabilities, **options))
        return self._clients[-1].open()

    def close(self):
        for client in self._clients:
            client.close()
        self.process.terminate()
        try:
            return self.process.wait(PATIENCE)
        finally:
            self.process.kill()


class User:
    def __init__(self, root):
        self.root, self.home, self.project = root, root / "sayso-home", root / "project"
        self.project.mkdir()
        self.env = {**os.environ, "SAYSO_HOME": str(self.home)}
        self._running = []

    def write(self, path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def policy(self, *rules, name="rules.toml"):
        return self.write(self.home / "policies" / name, "".join(rules))

    def config(self, *parts):
        return self.write(self.home / "config.toml", "".join(parts))

    def mock(self, name="mock", **spec):
        return Mock(self.root, name, **spec)

    def cli(self, *args, status=0, cwd=None):
        options = {"env": self.env, "cwd": cwd or self.project, "stdin": subprocess.DEVNULL, "timeout": 60}
        done = subprocess.run([*SAYSO, *map(str, args)], capture_output=True, text=True, **options)
        assert status in (None, done.returncode), done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def json(self, *args):
        deadline = time.monotonic() + 1
        while True:
            value = json.loads(self.cli(*args, "--json").stdout)
            # A gateway writes how a call ended a moment after its reply. A call may also still be running.
            rows = value if args[0] == "log" and isinstance(value, list) else []
            if time.monotonic() > deadline or not any(map(_is_running, rows)):
                return value
            time.sleep(0.03)

    def questions(self, count=1):
        """Wait until exactly this many are open."""
        return until(lambda: len(found := self.json("pending")) == count and [found], f"{count} questions")[0]

    def approve(self, *flags):
        """The one open question."""
        return self.cli("approve", self.questions()[0]["id"], *flags)

    def start(self, *args, era="legacy", capabilities=None, cwd=None, **options):
        """A stdio gateway, before the client's first word."""
        stderr = self.root / f"stderr-{len(self._running)}"
        argv = [*SAYSO, *map(str, args)]
        wire = StdioWire(
            argv, era, capabilities, stderr=stderr, env=self.env, cwd=cwd or self.project, **options
        )
        self._running.append(wire)
        return wire

    def run(self, mock, *flags, **options):
        return self.start("run", "--name", mock.name, *flags, "--", *mock.argv, **options).open()

    def serve(self, *flags, **options):
        return self.start("serve", *flags, **options).open()

    def http(self, command, *args, port=0):
        stderr = self.root / f"stderr-{len(self._running)}"
        argv = [*SAYSO, command, "--http", f"127.0.0.1:{port}", *map(str, args)]
        with open(stderr, "ab") as errors:
            process = subprocess.Popen(
                argv, stdin=subprocess.DEVNULL, stderr=errors, env=self.env, cwd=self.project
            )
        self._running.append(HttpGateway(process, stderr))
        return self._running[-1]

    def close(self):
        for one in self._running:
            one.close()
        for one in self._running:
            assert_no_bug(one.stderr)
