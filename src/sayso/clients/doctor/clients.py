"""Servers that clients reach without sayso, and wrappers that no longer work."""

from __future__ import annotations

import contextlib
import shutil
import tomllib
from collections.abc import Iterator
from pathlib import Path

from sayso.base.errors import SaysoError
from sayso.base.tomlfile import read_text
from sayso.clients.client import Client, ClientServer, Unsupported
from sayso.clients.doctor.finding import CheckResult, count, from_error
from sayso.clients.hooks import install as hooks
from sayso.clients.launch import Wrapper
from sayso.clients.permissions.model import ALLOW, table
from sayso.clients.prompt_setting import Switch
from sayso.clients.setup.discover import Survey
from sayso.clients.setup.namesakes import namesake
from sayso.clients.setup.prompts import check_safe, stale_reason
from sayso.clients.setup.record import Record
from sayso.clients.setup.wrapping import misread_by_sayso
from sayso.clients.wrapped import home_of


def check_clients(survey: Survey, home: Path, *, offline: bool) -> Iterator[CheckResult]:
    for client in survey.clients.values():
        try:
            yield from _client(client, survey, home, offline)
        except SaysoError as problem:
            survey.report(problem)
    if not survey.servers and not survey.problems:
        yield CheckResult("note", "client", "No client has any servers.")
    try:
        for known in Record.read(home).servers:
            if known.client in survey.clients and (why := stale_reason(survey, known)):
                title = survey.clients[known.client].title
                message = f"{title}'s own prompt is still off for {known.keys[-1]}, but {why}."
                yield CheckResult("error", "client", message, f"Run: sayso setup {known.client}")
    except SaysoError as problem:
        survey.report(problem)
    yield from (from_error("client", problem) for problem in survey.problems)


def _allows_for_namesakes(client: Client, survey: Survey, home: Path) -> Iterator[CheckResult]:
    """A server may have been added since the client's allows were carried over."""
    for path in sorted((home / "policies").glob(f"from-{client.name}*.toml")):
        try:
            rules = tomllib.loads(read_text(path)).get("rule")
        except (SaysoError, ValueError):
            continue  # the check of the policies reports it
        others = {}
        for rule in map(table, rules if isinstance(rules, list) else ()):
            name, project = rule.get("mcpName"), rule.get("project")
            if rule.get("decision") == ALLOW and isinstance(name, str):
                folder = Path(project) if isinstance(project, str) else None
                others[name] = namesake(name, client, folder, survey.servers)
        for other in filter(None, others.values()):
            message = (
                f"{_label(other)} gets the allows of a different server, carried over from {client.title}."
            )
            fix = f"Rename one of the two, or run: sayso setup {client.name}"
            yield CheckResult("warning", "client", message, fix)


def _client(client: Client, survey: Survey, home: Path, offline: bool) -> Iterator[CheckResult]:
    servers = [server for server in survey.servers if server.client is client]
    takes_hooks = client.name in hooks.SUPPORTED and client.name not in survey.unreadable
    has_hooks = takes_hooks and hooks.installed(client.name, survey.open)
    if wrapped := [server for server in servers if server.wrapper]:
        yield CheckResult("ok", "client", f"{client.title}: {count(len(wrapped), 'server')} wrapped.")
    for server in servers:
        if wrapper := server.wrapper:
            yield from _wrapped(server, wrapper, home)
        elif server.unguarded:
            yield _unwrapped(server, survey, has_hooks)
    yield from _allows_for_namesakes(client, survey, home)
    yield from _asked_twice(client, [server for server in wrapped if server.enabled], survey)
    if has_hooks:
        yield from hooks.check(client.name, survey.open, home, survey.folder, offline=offline)
    elif takes_hooks and survey.is_in_use(client):
        message = f"{client.title} has no hooks, so your rules do not reach its own shell, editor and fetch."
        yield CheckResult("note", "hook", message, f"Run: sayso setup {client.name} --hooks")


def _asked_twice(client: Client, servers: list[ClientServer], survey: Survey) -> Iterator[CheckResult]:
    if servers and not any(map(client.switch, servers)):
        message = f"{client.title} may ask about a call too. Its files do not show that."
        yield CheckResult(
            "note", "client", message, "If it does, allow the wrapped servers in its own dialog."
        )
    by_fix: dict[str, list[str]] = {}
    for server in servers:
        if client.asks_too(server, survey.open, survey.folder) and (switch := client.switch(server)):
            by_fix.setdefault(_way_to_one_prompt(server, switch, survey), []).append(server.name)
    for fix, names in by_fix.items():
        listed = ", ".join(dict.fromkeys(names))
        message = f"Calls to {listed} are asked about twice: by {client.title}, and by sayso."
        yield CheckResult("warning", "client", message, fix)


def _way_to_one_prompt(server: ClientServer, switch: Switch, survey: Survey) -> str:
    client, document = server.client, survey.open(switch.file)
    if server.in_project and document is not server.document and server.wrapper and server.wrapper.like_setup:
        return f"Run: sayso setup {client.name} --recommended"  # which leaves it to the hook
    try:
        check_safe(survey, server, switch)
    except (Unsupported, SaysoError) as reason:
        instead = f"unwrap {server.name}, and let sayso's hook guard it"
        return f"Setup keeps that prompt on: {str(reason).rstrip('.')}. Change that, or {instead}."
    if client.tool_switches(server, document):
        return f"Run: sayso setup {client.name} --recommended"
    if not switch.is_off(document):
        return f"Run: sayso setup {client.name} --no-client-prompts"
    return f"Take the ask rules for it out of {client.title}'s other settings files."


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


def _unwrapped(server: ClientServer, survey: Survey, has_hooks: bool) -> CheckResult:
    switch, silent = server.client.switch(server), False
    with contextlib.suppress(SaysoError):
        silent = bool(switch and switch.is_off(survey.open(switch.file)))
    message = f"{_label(server)} is not wrapped" + (", and its own prompt is off" if silent else "")
    if has_hooks:
        return CheckResult("note", "client", f"{message}. sayso's hook applies your rules to it.")
    if obstacle := server.obstacle:
        fix = "Keep the client's own prompt on for it."
        return CheckResult("warning" if silent else "note", "client", f"{message}: {obstacle}.", fix)
    return CheckResult(
        "error" if silent else "warning", "client", f"{message}.", f"Run: sayso setup {server.client.name}"
    )
