"""What the official TypeScript SDK connects to, sayso connects to. `-s` prints the comparison."""

import asyncio
import contextlib
import json
import webbrowser
from pathlib import Path

import pytest
from support import peers
from support.bent_servers import OLD, QUIRKS, BentServer, url_of
from support.connecting import STDIO_QUIRKS, WORKS, bent, login_as_advised, use, visit
from support.providers import PROVIDERS, Provider
from support.remote import mock

pytestmark = [pytest.mark.anyio, pytest.mark.slow]
# Neither version of the SDK gets through to these.
ONLY_SAYSO = {"needs a cookie", "login: Entra", "login: refuses resource", "login: resource is an id"}
ONLY_SAYSO |= {"login: issuer has no name"}


async def cases(servers):
    """By name, each with a server of its own."""
    found = {quirk: {"argv": bent(quirk)} for quirk in STDIO_QUIRKS}
    for quirk in QUIRKS:
        origin = await servers.enter_async_context(mock(BentServer(quirk)))
        found[quirk] = {"url": url_of(quirk, origin), "old": quirk in OLD}
    for name, (habits, _) in PROVIDERS.items():
        origin = await servers.enter_async_context(mock(Provider(*habits)))
        client_id = "mine" if "no registration" in habits else None
        found[f"login: {name}"] = {"url": f"{origin}/api/mcp", "login": True, "clientId": client_id}
    return found


async def with_the_sdk(wanted):
    command = ["node", Path(__file__).with_name("like_the_sdk.mjs"), peers.node_modules()]
    pipes = {"stdin": asyncio.subprocess.PIPE, "stdout": asyncio.subprocess.PIPE}
    node = await asyncio.create_subprocess_exec(*command, env=peers.bare_env(Path.home()), **pipes)
    return json.loads((await node.communicate(json.dumps(wanted).encode()))[0])


async def test_sayso_connects_wherever_the_sdk_does(monkeypatch):
    monkeypatch.setattr(webbrowser, "open", visit)
    async with contextlib.AsyncExitStack() as servers:
        by_version = {version: await cases(servers) for version in (1, 2)}
        wanted = [
            (name, case | {"version": number})
            for number in (1, 2)
            for name, case in by_version[number].items()
        ]
        outcomes = await with_the_sdk([case for _, case in wanted])
        reached = {name: [] for name, _ in wanted}
        for (name, case), outcome in zip(wanted, outcomes, strict=True):
            reached[name] += [case["version"]] if outcome == WORKS else []
        for name, case in (await cases(servers)).items():
            flags = await login_as_advised(case["url"]) if "login" in case else []
            where = {"argv": case["argv"]} if "argv" in case else {"url": case["url"]}
            assert await use(version="2025-11-25", **where) == WORKS, name
            print(f"{name:55} SDK {reached[name]!s:7} sayso {' '.join(flags) or 'as it is'}")
    assert {name for name, versions in reached.items() if not versions} == ONLY_SAYSO
