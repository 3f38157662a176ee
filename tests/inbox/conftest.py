import asyncio
import subprocess
import sys
import threading
import time

import pytest

from sayso import CallRefused, Gate, ToolCall
from sayso.cli.state import store_at

TOOLS = [
    {"name": "write", "annotations": {"destructiveHint": True, "openWorldHint": False}},
    {"name": "remove", "description": "Removes a file."},
    {"name": "search", "annotations": {"readOnlyHint": True}},
]


class Agent:
    """Makes calls through a real gate on the scratch home, where they wait for the inbox."""

    def __init__(self, home):
        home.mkdir()
        (home / "config.toml").write_text("[inbox]\nnotify = false\n")
        self.home, self.gate, self.store = home, Gate.from_home(timeout=100), store_at(home)
        self.gate.declare("files", TOOLS, trust_annotations=True)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()
        self._calls = []

    def call(self, tool, args=None, server="files", through=None, **who):
        """A future of "allowed" or "denied". With no server, it is a client's built-in tool."""
        call = ToolCall(server, tool, args or {}, **who) if server else ToolCall.builtin(tool, args, cwd=".")

        async def outcome():
            try:
                await (through or self.gate).run(call, lambda **_: "done")
            except CallRefused:
                return "denied"
            return "allowed"

        self._calls.append(asyncio.run_coroutine_threadsafe(outcome(), self._loop))
        return self._calls[-1]

    def ask(self, *args, **options):
        """A call that has become a question. It has the question's `id`."""
        known = self.waiting()
        call = self.call(*args, **options)
        while not (new := self.waiting() - known):
            assert not call.done(), f"{call.result()} without a question"
            time.sleep(0.01)
        (call.id,) = new
        return call

    def ask_to_run(self, command):
        return self.ask("shell", {"command": command}, server=None)

    def ask_to_write(self, path, content):
        return self.ask("write", {"file_path": str(path), "content": content}, server=None)

    def rules(self, text):
        (self.home / "policies").mkdir(exist_ok=True)
        (self.home / "policies/rules.toml").write_text(text)
        time.sleep(0.05)  # a gate looks at its files every 10 ms

    def waiting(self):
        return self.store.questions.open_ids()

    def close(self):
        self.gate.close()
        for call in self._calls:
            if not call.cancelled():
                call.result(20)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self.store.close()


@pytest.fixture
def agent(scratch_home, tmp_path, monkeypatch):
    project = tmp_path / "shop"
    (project / ".git").mkdir(parents=True)
    monkeypatch.chdir(project)
    agent = Agent(scratch_home / ".sayso")
    agent.project = project
    yield agent
    agent.close()


@pytest.fixture
def owner(agent, user):
    """The `user` whose home and project are the agent's, for real gateways."""
    user.home, user.project, user.env["SAYSO_HOME"] = agent.home, agent.project, str(agent.home)
    return user


@pytest.fixture
def web(agent):
    """`sayso inbox --web`, with its `link`, `url` and `token`."""
    command = [sys.executable, "-m", "sayso", "inbox", "--web"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.link = process.stdout.readline().split()[-1]
        process.url, process.token = process.link.split("#token=")
        yield process
        process.terminate()
        assert (process.stderr.read(), process.wait()) == ("", 0)
