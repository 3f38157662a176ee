"""Servers that clients reach without sayso, and wrappers that no longer work."""

from __future__ import annotations

import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path

from sayso.base.errors import SaysoError
from sayso.clients.client import ClientServer
from sayso.clients.doctor.finding import CheckResult, count, from_error
from sayso.clients.launch import Wrapper
from sayso.clients.setup.discover import Survey
from sayso.clients.setup.plan import stale_reason
from sayso.clients.setup.record import Record
from sayso.clients.setup.wrapping import misread_by_sayso
from sayso.clients.wrapped import home_of


def check_clients(survey: Survey, home: Path) -> Iterator[CheckResult]:
    yield from (from_error("client", problem) for problem in survey.problems)
    for client in survey.clients.values():
        servers = [server for server in survey.servers if server.client is client]
        if wrapped := [server for server in servers if server.wrapper]:
            yield CheckResult("ok", "client", f"{client.title}: {count(len(wrapped), 'server')} wrapped.")
        for server in servers:
            if wrapper := server.wrapper:
                yield from _wrapped(server, wrapper, home)
            elif server.unguarded:
                yield _unwrapped(server, survey)
    if not survey.servers and not survey.problems:
        yield CheckResult("note", "client", "No client has any servers.")
    try:
        for known in Record.read(home).servers:
            if (
                known.switch
                and known.client in survey.clients
                and (why := stale_reason(survey, known, known.switch))
            ):
                title = survey.clients[known.client].title
                message = f"{title}'s own prompt is still off for {known.keys[-1]}, but {why}."
                yield CheckResult("error", "client", message, f"Run: sayso setup {known.client}")
    except SaysoError as problem:
        if str(problem) not in map(str, survey.problems):
            yield from_error("client", problem)


def _label(server: ClientServer) -> str:
    return f"{server.client.title}: {server.name} in {server.place}"


def _wrapped(server: ClientServer, wrapper: Wrapper, home: Path) -> Iterator[CheckResult]:
    program, name = wrapper.program[0], server.client.name
    if wrapper.moved:
        message = f"{_label(server)} runs {program}, which is not there."
        yield CheckResult("error", "client", message, f"Run: sayso setup {name}")
    elif "$" not in program and not shutil.which(program):
        message = f"{_label(server)} runs {program}, which is not a program on PATH."
        yield CheckResult("warning", "client", message, "Give the absolute path of sayso as its command.")
    if misread := misread_by_sayso(server, wrapper):
        message = f"{_label(server)} gives its {' and '.join(misread)} to sayso, and not only to the server."
        by_hand = "Use sayso run --cwd DIR for a folder, and -- env NAME=VALUE COMMAND for a variable."
        yield CheckResult(
            "warning", "client", message, f"Run: sayso setup {name}" if wrapper.like_setup else by_hand
        )
    theirs = home_of(wrapper)
    if "$" not in str(theirs) and "SAYSO_HOME" not in server.env and theirs.resolve() != home.resolve():
        message = f"{_label(server)} uses the home {theirs}, so its questions do not reach this inbox."
        yield CheckResult(
            "warning", "client", message, f"Use --home {theirs} with sayso inbox, or edit the entry."
        )


def _unwrapped(server: ClientServer, survey: Survey) -> CheckResult:
    switch, silent = server.client.switch(server), False
    with contextlib.suppress(SaysoError):
        silent = bool(switch and switch.is_off(survey.open(switch.file)))
    message = f"{_label(server)} is not wrapped" + (", and its own prompt is off" if silent else "")
    if obstacle := server.obstacle:
        fix = "Keep the client's own prompt on for it."
        return CheckResult("warning" if silent else "note", "client", f"{message}: {obstacle}.", fix)
    return CheckResult(
        "error" if silent else "warning", "client", f"{message}.", f"Run: sayso setup {server.client.name}"
    )
