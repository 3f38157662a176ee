"""sayso's own files: the config, the rules, folder trust and the store."""

from __future__ import annotations

import os
import shlex
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from sayso.authoring.lint import lint
from sayso.authoring.lint.finding import KnownTool, KnownTools, known_tool
from sayso.base.errors import FileError, SaysoError
from sayso.base.jsontext import Json
from sayso.clients.doctor.finding import CheckResult, Level, count, from_error
from sayso.clients.setup.discover import Survey
from sayso.clients.setup.record import Record
from sayso.clients.wrapped import all_wrapped, unwrapped_names
from sayso.policy.wording import folder_state
from sayso.state.audit.verify import verify
from sayso.state.config.snapshot import Snapshot, parse
from sayso.state.config.sources import Options, read_sources
from sayso.state.config.storage import open_store
from sayso.state.config.trust import Trust


def load(options: Options) -> tuple[Snapshot, list[CheckResult]]:
    """A gateway stops at the first broken file. This names them all, and goes on with the others."""
    findings, sources = [], []
    for source in read_sources(options):
        try:
            parse(source, options.folder)
            sources.append(source)
        except FileError as error:
            findings.append(from_error("config" if source.is_config else "policy", error))
    try:
        trust = Trust.read(options.home)
    except SaysoError as error:
        findings.append(from_error("trust", error))
        trust = Trust({})
    snapshot = Snapshot(options, sources, trust)
    if not any(finding.area == "config" for finding in findings):
        names = snapshot.server_names()
        servers = f", and sayso serve has {count(len(names), 'server')}" if names else ""
        findings.append(CheckResult("ok", "config", f"The mode is {snapshot.mode}{servers}."))
    return snapshot, findings


def check_trust(snapshot: Snapshot) -> Iterator[CheckResult]:
    folder = snapshot.options.folder
    yield CheckResult("ok", "trust", f"{folder} is {folder_state(snapshot.folder)}.")
    for notice in snapshot.notices:
        message, _, command = notice.partition(" To use them, run: ")
        if command and snapshot.folder != "distrusted":
            yield CheckResult("warning", "trust", message, f"Read those files, then run: {command}")
        else:
            yield CheckResult("note", "trust" if command else "config", message)


def check_store(snapshot: Snapshot, seen: dict[str, list[Json] | None]) -> Iterator[CheckResult]:
    """Adds to `seen` the tools of the servers that have run before."""
    home = snapshot.options.home
    if not home.exists() and not snapshot.team.database_url:
        yield CheckResult("ok", "store", f"Nothing is stored yet; {home} is made when it is needed.")
        return
    if os.name == "posix" and home.exists() and home.stat().st_mode & 0o077:
        yield CheckResult(
            "warning", "store", f"Other users can enter {home}.", f"Run: chmod 700 {shlex.quote(str(home))}"
        )
    try:
        with open_store(snapshot, lambda _: None) as store:
            for catalog in store.catalogs.latest():
                seen[catalog.server] = seen.get(catalog.server) or catalog.tools
            report = verify(store.audit.log())
    except SaysoError as error:
        fix = (
            "Check databaseUrl under [team], and that the database is running."
            if snapshot.team.database_url
            else "Check its permissions and the free space. If it is damaged, move it away to start anew."
        )
        yield CheckResult("error", "store", str(error), fix)
        return
    if fault := report.fault:
        fix = "Keep a copy as evidence, and find out what wrote to it. sayso log --verify checks it again."
        yield CheckResult("error", "store", f"Record {fault.record} of the audit log {fault.problem}.", fix)
    else:
        yield CheckResult(
            "ok", "store", f"It opens, and its log of {count(report.records, 'record')} is intact."
        )


def check_policy(
    snapshot: Snapshot, survey: Survey, seen: Mapping[str, list[Json] | None]
) -> Iterator[CheckResult]:
    overrides: dict[tuple[str | None, str], Json] = {
        (name, tool): hints
        for name, entry in snapshot.servers.items()
        for tool, hints in entry.policy()["annotations"].items()
    }
    configs = {each.name: each.config for each in all_wrapped(snapshot, survey) if each.config}
    for name in snapshot.server_names():
        with suppress(SaysoError):  # the check of the servers reports it
            configs[name] = snapshot.server(name)
    folder = snapshot.options.folder
    recognized = {name: known for name, config in configs.items() if (known := config.recognized(folder))}

    def described(name: str, tool: Json) -> KnownTool:
        believed = name not in configs or configs[name].trust_annotations
        own = overrides.get((name, tool["name"]))
        return known_tool(name, tool, believed=believed, overrides=own, known_server=recognized.get(name))

    servers = {
        name: None if tools is None else [described(name, tool) for tool in tools]
        for name, tools in seen.items()
    }
    tests = [test for file in snapshot.files for test in file.policy.tests]
    known_tools = KnownTools(servers, overrides, recognized, unwrapped_names(survey))
    findings = lint(snapshot.engine, known_tools, tests)
    carried: Collection[str] = ()
    with suppress(SaysoError):  # the check of the clients reports it
        carried = Record.read(snapshot.options.home).policies
    for finding in findings:
        place = f"{finding.file}:{finding.line}"
        # What was carried over is as the user had it in the client, and so is no fault of the set-up.
        level: Level = "note" if Path(finding.file or "").name in carried else "warning"
        yield CheckResult(
            level, "policy", f"{place}: {finding.message}", f"Edit {place}; sayso lint policy checks it."
        )
    if not findings:
        rules = sum(len(file.policy.rules) for file in snapshot.files)
        yield CheckResult("ok", "policy", f"{count(rules, 'rule')} loaded, beside the built-in ones.")
