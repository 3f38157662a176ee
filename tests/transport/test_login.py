"""`sayso login`, and the link's use of it, against the SDK's authorization server on loopback."""

import asyncio
import json
import os
import re
import shlex
import subprocess
import sys
import time
import webbrowser
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import keyring.backends.fail
import pytest
from click.testing import CliRunner
from support import network, peers
from support.remote import SERVERS, linked, serving

from sayso.base.errors import SaysoError
from sayso.cli.main import sayso

pytestmark = pytest.mark.anyio
FRESH = {"lifetime": 3600, "agree": True, "registers": True, "needs": None, "refreshes": 0}
ONE_CALL = """
import asyncio, sys
from support.remote import linked

async def main():
    async with linked(sys.argv[1], modern=True) as owner:
        print("ready", flush=True)
        input()
        print(await owner.text("whoami"), "mcp" in sys.modules)

asyncio.run(main())
"""


class ScratchKeyring(keyring.backend.KeyringBackend):
    priority = 1

    def __init__(self):
        self.items = {}

    def get_password(self, service, username):
        return self.items.get(username)

    def set_password(self, service, username, password):
        self.items[username] = password


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    command = [sys.executable, SERVERS / "authorization.py", "{port}"]
    with serving(command, tmp_path_factory.mktemp("server")) as origin:
        yield origin


@pytest.fixture
def control(origin):
    def control(**changes):
        return httpx2.post(f"{origin}/control", json=changes, trust_env=False).json()

    control(**FRESH, access={}, refresh={})
    return control


@pytest.fixture
def url(origin, control, monkeypatch):
    keyring.set_keyring(keyring.backends.fail.Keyring())
    monkeypatch.setattr(webbrowser, "open", visit)
    monkeypatch.chdir(Path.home())
    return f"{origin}/mcp"


def visit(page):
    httpx2.get(page, follow_redirects=True, trust_env=False)


def start(*arguments):
    env = {"PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring", "PYTHONPATH": str(peers.TESTS)}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(
        [sys.executable, *arguments], env=peers.bare_env(Path.home(), **env), text=True, **pipes
    )


def login(*arguments, status=0, **env):
    """What the command says. It runs in this process, which has already paid for importing the SDK."""
    with ThreadPoolExecutor() as pool:
        result = pool.submit(CliRunner(env=env).invoke, sayso, ["login", *arguments]).result()
    failed = isinstance(result.exception, SaysoError)
    said = result.output + (str(result.exception) if failed else "")
    assert (result.exception.exit_status if failed else result.exit_code) == status, (said, result.exception)
    assert "access-" not in said
    return said


def saved():
    [path] = Path.home().glob(".sayso/logins/*.json")
    return path


def advised(failed):
    assert failed.unsent
    return shlex.split(re.search("`sayso login (.*)`", failed.reason)[1])


def one_call_each(url, count):
    processes = [start("-c", ONE_CALL, url) for _ in range(count)]
    for process in processes:
        assert process.stdout.readline() == "ready\n"
    for process in processes:
        print(file=process.stdin, flush=True)
    outputs = [process.communicate() for process in processes]
    assert not any(errors for _, errors in outputs)
    return [output.strip() for output, _ in outputs]


@pytest.mark.slow
async def test_a_running_link_follows_a_login_and_a_logout(url, control):
    async with linked(url, modern=True) as owner:
        process = start("-m", "sayso", "login", *advised(await owner.call("whoami")), "--no-browser")
        visit(re.search(r"open (\S+)", process.stderr.readline())[1])
        assert "private file" in process.communicate()[0] and process.returncode == 0
        assert [await owner.text("whoami")] == list(control()["access"])
        if os.name == "posix":
            modes = [path.stat().st_mode & 0o777 for path in (saved(), *saved().parents[:2])]
            assert modes == [0o600, 0o700, 0o700]
        assert login(url, "--logout") == "Logged out of 127.0.0.1.\n"
        assert control()["access"] == {} and not list(Path.home().glob(".sayso/logins/*.json"))
        assert advised(await owner.call("whoami")) == [url]
    assert "no login" in login(url, "--logout")


async def test_a_configured_name_logs_in_and_a_rejected_token_is_refreshed_once(url, control):
    (Path.home() / ".sayso").mkdir()
    config = f'[mcpServers.far]\nurl = "{url}"\n[mcpServers.near]\ncommand = "true"\n'
    (Path.home() / ".sayso/config.toml").write_text(config)
    assert "Did you mean 'far'" in login("faar", status=2)
    assert "local command" in login("near", status=2)
    login("far")
    async with linked(url) as owner:
        await owner.initialize()
        control(access={})
        tokens = await asyncio.gather(*(owner.text("whoami") for _ in range(20)))
        assert set(tokens) == set(control()["access"]) and control()["refreshes"] == 1
        control(access={}, refresh={})
        assert advised(await owner.call("whoami")) == [url]


@pytest.mark.slow
def test_of_several_processes_one_refreshes_and_none_loads_the_sdk_without_need(url, control):
    control(lifetime=1)
    login(url)
    [old] = control(lifetime=3600)["access"]
    time.sleep(1)  # until it has expired
    tokens = {line.split()[0] for line in one_call_each(url, 3)}
    assert tokens == control()["access"].keys() - {old} and control()["refreshes"] == 1
    assert one_call_each(url, 1) == [f"{tokens.pop()} False"]


async def test_with_a_keyring_no_token_is_on_disk(url, control):
    keyring.set_keyring(ScratchKeyring())
    assert "key in the keyring" in login(url)
    control(access={})
    async with linked(url, modern=True) as owner:
        token = await owner.text("whoami")
    assert token not in saved().read_text() and "refresh-" not in saved().read_text()
    keyring.get_keyring().items.clear()
    async with linked(url, modern=True) as owner:
        login(*advised(await owner.call("whoami")))
        assert await owner.text("whoami") in saved().read_text()


async def test_more_scopes_are_added_and_a_declined_login_loses_nothing(url, control):
    login(url)
    control(needs="write", agree=False)
    before = saved().read_bytes()
    async with linked(url, modern=True) as owner:
        arguments = advised(await owner.call("whoami"))
        assert "access_denied" in login(*arguments, status=1)
        assert saved().read_bytes() == before
        control(agree=True)
        login(*arguments)
        assert control()["access"][await owner.text("whoami")]["scopes"] == ["read", "write"]


async def test_a_client_that_the_user_registered_logs_in_and_refreshes(url, control):
    control(registers=False)
    redirect, port = re.search(r"redirect URI (\S+), .* --port (\d+)", login(url, status=1)).groups()
    client = {"client_id": "mine", "client_secret": "hush", "redirect_uris": [redirect], "scope": "read"}
    control(client=client | {"token_endpoint_auth_method": "client_secret_post"})
    login(url, "--client-id", "mine", "--port", port, SAYSO_CLIENT_SECRET="hush")
    control(access={})
    async with linked(url, modern=True) as owner:
        token = await owner.text("whoami")
    assert control()["access"][token]["client_id"] == "mine"


async def test_a_damaged_file_is_replaced_and_a_newer_one_is_left_alone(url):
    login(url)
    async with linked(url, modern=True) as owner:
        saved().write_text("{")
        failed = await owner.call("whoami")
        assert "damaged" in failed.reason
        login(*advised(failed))
        assert (await owner.text("whoami")).startswith("access-")
        saved().write_text(json.dumps({"version": 2}))
        assert "newer sayso" in (await owner.call("whoami")).reason
    assert "newer sayso" in login(url, "--logout", status=1)
    assert saved().exists()


def test_a_server_that_cannot_be_logged_in_to_gets_a_clear_error(url):
    assert "not HTTPS" in login(url.replace("127.0.0.1", "far.localhost"), status=1)
    assert "cannot reach" in login(f"http://127.0.0.1:{network.free_port()}", status=1)
    assert "Invalid value for SERVER" in login("http://", status=2)
