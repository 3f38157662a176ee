import asyncio
import os
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

ROOT = Path(__file__).parents[2]


def run(*words, typed=""):
    done = subprocess.run([sys.executable, *words], input=typed, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


def test_check():
    decisions = [line.split()[0] for line in run(ROOT / "examples/check.py")]
    assert decisions == ["allow", "allow", "ask_user", "deny"]


@pytest.mark.parametrize("typed, ending", [("once\n", "to press@example.org"), ("", "gave an answer.")])
def test_blocking_host(typed, ending):
    lines = run(ROOT / "examples/blocking_host.py", typed=typed)
    assert lines[0] == "sent 'Hello' to team@example.com" and lines[-1].endswith(ending)


def test_async_host():
    *ran, declined, denied = run(ROOT / "examples/async_host.py")
    assert ran == ["[deploy: ok]", "deployed to staging"]
    assert "declined" in declined and denied.startswith("sayso denied deploy")


@pytest.mark.slow
def test_guarded_client():
    lines = run(ROOT / "examples/guarded_client.py")
    assert (lines[0], lines[-1]) == ("['read_notes', 'add_note']", "Buy milk; Call back")
    assert lines[-2].startswith("sayso denied wipe_notes")


@pytest.mark.anyio
@pytest.mark.parametrize("era", ["legacy", "auto"])
@pytest.mark.slow
async def test_guarded_server(cli, era):
    script = str(ROOT / "examples/guarded_server.py")
    server = StdioServerParameters(command=sys.executable, args=[script], env=dict(os.environ))
    async with Client(server, mode=era) as client:
        adding = asyncio.create_task(client.call_tool("add_note", {"text": "Call back"}))
        while not (waiting := await asyncio.to_thread(cli, "pending", "--json")):
            assert not adding.done()
        assert (await client.call_tool("read_notes")).content[0].text == "Buy milk"
        cli("approve", waiting[0]["id"])
        await adding
        assert (await client.call_tool("read_notes")).content[0].text == "Buy milk; Call back"


def test_the_manuals_first_example():
    code = (ROOT / "docs/library.md").read_text(encoding="utf-8").split("```python\n")[1].split("```")[0]
    assert run("-c", code, typed="once\n")[-1].endswith("sent to press@example.org")
