"""Starting each server once, to see that it answers. No tool is called."""

from __future__ import annotations

import asyncio
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from sayso.base.errors import SaysoError
from sayso.base.jsontext import Json
from sayso.clients.doctor.finding import CheckResult, count, from_error
from sayso.clients.secrets import without_secrets
from sayso.clients.setup.discover import Survey
from sayso.clients.wrapped import all_wrapped
from sayso.gateway.upstream.probe import probe
from sayso.state.audit.secrets import is_secret_name
from sayso.state.config.servers import ServerConfig
from sayso.state.config.snapshot import Snapshot
from sayso.state.config.sources import Options

_AT_ONCE = 4


class Candidate(NamedTuple):
    server: ServerConfig
    home: Path  # where its login is kept
    users: list[str]


def check_servers(
    snapshot: Snapshot, survey: Survey, seen: dict[str, list[Json] | None], timeout: float
) -> Iterator[CheckResult]:
    """Adds to `seen` the tools that each lists."""
    candidates: list[Candidate] = []

    def add(server: ServerConfig, home: Path, user: str) -> None:
        same = next((one for one in candidates if (one.server, one.home) == (server, home)), None)
        if same is None:
            candidates.append(Candidate(server, home, [user]))
        elif user not in same.users:
            same.users.append(user)

    for name in snapshot.server_names():
        try:
            add(snapshot.server(name), snapshot.options.home, "sayso serve")
        except SaysoError as error:
            yield from_error("server", error)
    for wrapped in all_wrapped(snapshot, survey):
        title = wrapped.entry.client.title
        if wrapped.config and wrapped.may_start:
            add(structs.replace(wrapped.config, trust=False, trust_annotations=False), wrapped.home, title)
        else:
            message = f"{wrapped.entry.name} ({title}) was not started: {wrapped.why_not}"
            yield CheckResult("note", "server", message)

    yield from asyncio.run(_start_all(candidates, snapshot.options, seen, timeout))


async def _start_all(
    candidates: list[Candidate], options: Options, seen: dict[str, list[Json] | None], timeout: float
) -> list[CheckResult]:
    turns = asyncio.Semaphore(_AT_ONCE)

    async def start(server: ServerConfig, home: Path, users: list[str]) -> CheckResult:
        label = f"{server.name} ({', '.join(users)})"
        try:
            async with turns:
                found = await probe(server, structs.replace(options, home=home), timeout, quiet=True)
        except SaysoError as error:
            reason = str(error).removeprefix(f"server {server.name}: ")
            settings = {
                "url": server.url,
                "headers": server.headers,
                "env": {name: value for name, value in os.environ.items() if is_secret_name(name)}
                | server.env,
                "args": [server.command, *server.args, reason],
            }
            (reason,) = without_secrets([reason], settings)  # a server's last words may quote them
            return CheckResult("error", "server", f"{label}: {reason}", _fix(server))
        seen[server.name] = [*(seen.get(server.name) or ()), *found.tools]
        revision = f"MCP {found.version}"
        tools = count(len(found.tools), "tool")
        return CheckResult("ok", "server", f"{label}: {revision}, {tools}, ready in {found.seconds:.1f} s.")

    return await asyncio.gather(*(start(*candidate) for candidate in candidates))


def _fix(server: ServerConfig) -> str:
    if server.url:
        return "Check its URL and headers."  # where a login is needed, the message gives the command
    if not os.path.dirname(server.command or "") and not shutil.which(server.command or ""):
        if " " in (server.command or ""):
            return "Give only the program as its command, with its arguments and variables apart."
        return f"Install {server.command}, or give its absolute path."
    return "Check its command, arguments and environment. If it is only slow, raise --timeout."
