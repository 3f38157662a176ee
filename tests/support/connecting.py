"""Connecting to a server as the gateway does, and logging in as a user who follows each error's advice."""

import asyncio
import contextlib
import re
import shlex
import sys
from pathlib import Path

from click.testing import CliRunner

from sayso.base.errors import SaysoError
from sayso.base.wire import jsonrpc
from sayso.base.wire.revisions import MODERN
from sayso.cli.main import sayso
from sayso.gateway.upstream.connection import ClientInfo
from sayso.gateway.upstream.supervisor import Supervisor
from sayso.state.config.limits import Limits
from sayso.state.config.servers import ServerConfig
from sayso.state.config.sources import Options
from support import peers

STDIO_QUIRKS = [
    "ends lines with CRLF",
    "logs to stdout",
    "refuses notifications with -32600",
    "refuses notifications with -32601",
    "exits on an unknown method",
    "refuses an unknown method without its id",
]
WORKS = {"tools": ["a", "b"], "text": "done"}


def bent(*args):
    return [sys.executable, "-S", str(peers.TESTS / "servers/bent.py"), *map(str, args)]


class Bystander:
    def on_message(self, upstream, connection, message, parent):
        if message.id is not None:
            connection.send(jsonrpc.response(message.id, {}))

    def on_tools(self, *_):
        pass

    on_trouble = on_tools


@contextlib.asynccontextmanager
async def supervised(argv=None, limits=None, **fields):
    fields |= {"command": argv[0], "args": tuple(argv[1:])} if argv else {}
    options = Options(home=Path.home() / ".sayso", folder=Path.home())
    supervisor = Supervisor(ServerConfig(name="bent", **fields), limits or Limits(), options, Bystander())
    try:
        async with asyncio.timeout(60):
            yield supervisor
    finally:
        await supervisor.close()


async def use(argv=None, version=MODERN, **fields):
    """List the tools and call one. It gives WORKS if all goes well."""
    client = ClientInfo(version)
    async with supervised(argv, **fields) as supervisor:
        await supervisor.tools(client)
        result = await supervisor.connection.call("tools/call", {"name": "a", "arguments": {}})
        names = [tool["name"] for tool in supervisor.tools_page["tools"]]
        return {"tools": names, "text": result["content"][0]["text"]}


async def login(*arguments):
    """Whether it worked, and what it said."""
    result = await asyncio.to_thread(CliRunner().invoke, sayso, ["login", "--no-keyring", *arguments])
    assert result.exception is None or isinstance(result.exception, SaysoError | SystemExit), result.exc_info
    return result.exit_code == 0, result.output + str(result.exception or "")


async def login_as_advised(url):
    """Log in, and add what each error says to. It gives the names of the flags that it took."""
    flags = []
    for _ in range(5):
        worked, said = await login(url, *flags)
        if worked:
            return [word for word in flags if word.startswith("--")]
        error = said[said.index("cannot log in") :]
        if "--client-id ID --redirect-uri URI" in error:
            flags += ["--client-id", "mine", "--redirect-uri", "http://localhost/callback"]
        else:
            advice = re.search(r"with `(--.*)`|add (--.*)", error)
            assert advice, error
            flags += shlex.split(advice[1] or advice[2])
    raise AssertionError(said)


def visit(page):
    """A browser whose user agrees to everything."""
    import httpx2

    httpx2.get(page, follow_redirects=True, trust_env=False, verify=False)
