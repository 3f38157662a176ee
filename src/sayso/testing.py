"""A test for any MCP server: no tool gets by without the hints that its author meant."""

from __future__ import annotations

import asyncio
import json
import os
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from sayso.annotations.presets import READ
from sayso.base.text import visible
from sayso.policy.hints import DEFAULTS

__all__ = ["assert_annotations"]

Hints = Mapping[str, Any]


def assert_annotations(
    server: Any, exceptions: Mapping[str, Hints] | None = None, *, default: Hints = READ
) -> None:
    """Fail unless each tool has exactly the hints of `default`, or of its entry in `exceptions`.

    `server` is a server object of the official SDK or FastMCP, a command as a list of strings, a URL, or
    tools that were already listed. An exception for a tool that is not listed fails too, as does an empty
    list. Call it from a plain or an async test, without `await`.

        assert_annotations(server, {"save_note": UPSERT, "send_mail": ACTION})
    """
    __tracebackhide__ = True
    exceptions = exceptions or {}
    tools = [_plain(tool) for tool in _tools(server)]
    problems = [] if tools else ["the server lists no tools"]
    for tool in tools:
        name = tool["name"]
        found, wanted = _hints(tool.get("annotations")), _hints(exceptions.get(name, default))
        if found != wanted:
            advice = "" if name in exceptions else ". Annotate it so, or add it to the exceptions"
            problems.append(f"{name}: has {found}, expected {wanted}{advice}")
    listed = {tool["name"] for tool in tools}
    problems += [f"{name}: is an exception, but is not listed" for name in exceptions if name not in listed]
    if problems:
        raise AssertionError("\n  ".join(["Tool annotations are not as expected:", *map(visible, problems)]))


def _hints(annotations: Any) -> str:
    """As JSON, in which 1 does not equal true."""
    given = _plain(annotations)
    given = given if isinstance(given, Mapping) else {}
    return json.dumps({hint: given[hint] for hint in DEFAULTS if given.get(hint) is not None})


def _plain(value: Any) -> Any:
    return value.model_dump(by_alias=True, exclude_none=True) if hasattr(value, "model_dump") else value


def _tools(server: Any) -> list[Any]:
    if isinstance(server, list | tuple) and not (server and isinstance(server[0], str | os.PathLike)):
        return list(server)
    # A thread of its own, because an async test already has a running loop.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, _list(server)).result()


async def _list(server: Any) -> list[Any]:
    fastmcp = sys.modules.get("fastmcp")
    if fastmcp and isinstance(server, fastmcp.FastMCP):
        async with fastmcp.Client(server) as client:
            return list(await client.list_tools())

    if isinstance(server, str | list | tuple):
        return await _probe(server)

    from mcp import Client

    async with Client(server) as client:
        page = await client.list_tools()
        tools = list(page.tools)
        while page.next_cursor is not None:
            page = await client.list_tools(cursor=page.next_cursor)
            tools += page.tools
        return tools


async def _probe(server: str | Sequence[Any]) -> list[Any]:
    """With sayso's own client, because the SDK's would read a hint of "yes" as true."""
    from sayso.gateway.upstream.probe import probe
    from sayso.state.config.home import find_home
    from sayso.state.config.naming import name_of_command, name_of_url
    from sayso.state.config.servers import ServerConfig
    from sayso.state.config.sources import Options

    if not isinstance(server, str):
        argv = [os.fspath(word) for word in server]
        config = ServerConfig(
            name=name_of_command(argv), command=argv[0], args=tuple(argv[1:]), inherit_env=True
        )
    elif server.startswith(("http://", "https://")):
        config = ServerConfig(name=name_of_url(server), url=server)
    else:
        raise ValueError(
            f"{server!r} is not a URL. Give a command as a list, such as ['python', 'server.py']."
        )
    return (await probe(config, Options(home=find_home(None), folder=Path.cwd().resolve()))).tools
