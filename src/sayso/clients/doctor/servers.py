"""Starting each server once, to see that it answers. No tool is called."""

from __future__ import annotations

import asyncio
import os
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from sayso.base.errors import SaysoError
from sayso.base.jsontext import Json
from sayso.clients.client import ClientServer
from sayso.clients.doctor.clients import home_of
from sayso.clients.doctor.finding import CheckResult, count, from_error
from sayso.clients.launch import Wrapper
from sayso.clients.setup.discover import Survey
from sayso.gateway.upstream.probe import probe
from sayso.state.config.entries import expand_variables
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
    for entry in survey.servers:
        wrapper = entry.wrapper
        if (
            not wrapper
            or wrapper.verb != "run"
            or entry.entry.get("disabled")
            or entry.entry.get("enabled") is False
        ):
            continue
        try:
            add(_as_client_starts(entry, wrapper, snapshot), home_of(wrapper), entry.client.title)
        except LookupError as reason:
            yield CheckResult(
                "note", "server", f"{entry.name} ({entry.client.title}) was not started: {reason.args[0]}"
            )

    yield from asyncio.run(_start_all(candidates, snapshot.options, seen, timeout))


async def _start_all(
    candidates: list[Candidate], options: Options, seen: dict[str, list[Json] | None], timeout: float
) -> list[CheckResult]:
    turns = asyncio.Semaphore(_AT_ONCE)

    async def start(server: ServerConfig, home: Path, users: list[str]) -> CheckResult:
        label = f"{server.name} ({', '.join(users)})"
        try:
            async with turns:
                found = await probe(server, structs.replace(options, home=home), timeout)
        except SaysoError as error:
            reason = str(error).removeprefix(f"server {server.name}: ")
            return CheckResult("error", "server", f"{label}: {reason}", _fix(server))
        seen[server.name] = [*(seen.get(server.name) or ()), *found.tools]
        era = f"{'modern' if found.modern else 'legacy'} era ({found.version})"
        tools = count(len(found.tools), "tool")
        return CheckResult("ok", "server", f"{label}: {era}, {tools}, ready in {found.seconds:.1f} s.")

    return await asyncio.gather(*(start(*candidate) for candidate in candidates))


def _fix(server: ServerConfig) -> str:
    if server.url:
        return "Check its URL and headers. If it uses OAuth, run sayso login with its URL."
    if not os.path.dirname(server.command or "") and not shutil.which(server.command or ""):
        return f"Install {server.command}, or give its absolute path."
    return "Check its command, arguments and environment. If it is only slow, raise --timeout."


def _as_client_starts(entry: ClientServer, wrapper: Wrapper, snapshot: Snapshot) -> ServerConfig:
    """Raises LookupError with the reason why only the client can start it."""
    folder = entry.folder or snapshot.options.folder
    if entry.in_project and snapshot.trust.state(folder) != "trusted":
        raise LookupError(
            f"it comes with a project that is not trusted. To check it, run: sayso trust {folder}"
        )
    if not folder.is_dir():
        raise LookupError(f"its project, {folder}, is not there.")
    if entry.entry.get("envFile"):
        raise LookupError("the client reads its envFile.")

    def text(value: object, expand: Callable[[str, Path], str] = entry.client.expand) -> str:
        try:
            return expand(str(value), folder)
        except LookupError:
            raise LookupError(f"it uses a variable that is not set here, in {entry.place}.") from None

    launch = wrapper.inner(entry.env)
    name = wrapper.value("--name") or entry.name
    if launch.url:
        twice = partial(text, expand=expand_variables)  # by the client, and then by sayso run
        headers = {header: twice(text(value)) for header, value in launch.headers.items()}
        return ServerConfig(name=name, url=twice(text(launch.url)), headers=headers, sse=launch.sse)
    if not launch.command:
        raise LookupError("it names no command.")
    command, *args = map(text, launch.command)
    return ServerConfig(
        name=name,
        command=command,
        args=tuple(args),
        env={variable: text(value) for variable, value in entry.env.items() if value is not None},
        inherit_env=True,
        cwd=str(folder / os.path.expanduser(text(entry.entry.get("cwd") or "."))),
    )
