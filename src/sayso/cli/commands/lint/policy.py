"""`sayso lint policy`"""

from __future__ import annotations

import asyncio
import sys
from pathlib import Path

import click
from msgspec import structs

from sayso.authoring.lint import lint
from sayso.authoring.lint.finding import KnownTool, KnownTools, known_tool
from sayso.base import log
from sayso.cli.known import find_catalog, names_in_clients, read_only_store
from sayso.cli.options import json_option, policy_options
from sayso.cli.output import print_json, say
from sayso.gateway.names import exposed
from sayso.policy.engine import PolicyEngine
from sayso.policy.loader import policy_paths
from sayso.state.catalogs import CachedToolList
from sayso.state.config.snapshot import Snapshot, parse
from sayso.state.config.sources import Options, SourceFile, read_sources


@click.command("policy")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(path_type=Path))
@policy_options
@click.option("--offline", is_flag=True, help="Start no server to list its tools.")
@json_option
def command(options: Options, paths: tuple[Path, ...], offline: bool, as_json: bool) -> None:
    """Find mistakes in rules, and run their [[test]] tables.

    It reads every file that a gateway in this folder would read, and each PATH as more user rules.
    The project's rules are judged as they would be once trusted. Exits 1 if it finds anything.

    \b
    Examples:
      sayso lint policy
      sayso lint policy team.toml --json
    """
    unique: dict[Path, SourceFile] = {}
    given = tuple(file for path in paths for file in policy_paths(path))
    for source in (*read_sources(options), *read_sources(structs.replace(options, policies=given))):
        unique.setdefault(source.path.resolve(), source)
    # Unlike a gateway, this fails on a broken file in a folder that is not trusted: CI never trusts one.
    files = [parse(one, options.folder, tighten_only=one.tighten_only).policy for one in unique.values()]
    rules = [rule for file in files for rule in file.rules]
    tests = [test for file in files for test in file.tests]
    snapshot = Snapshot.load(options)  # without the PATHs: linting a file must not start its servers
    for notice in snapshot.notices:
        log.warn(notice)
    known = asyncio.run(_known(snapshot, may_start=bool(rules) and not offline))
    if rules and not known.servers:
        log.warn("no server has run behind sayso yet, so names were not checked. `sayso doctor` checks them.")
    engine = PolicyEngine(rules)
    if no_project := engine.notice(snapshot.context()):
        log.warn(no_project)
    findings = lint(engine, known, tests)
    if as_json:
        print_json([finding._asdict() for finding in findings])
    else:
        for finding in findings:
            say(f"{finding.file}:{finding.line}: {finding.kind}: {finding.message}")
        say(
            f"{_count(len(rules), 'rule')}, {_count(len(tests), 'test')}, {_count(len(findings), 'finding')}."
        )
    sys.exit(1 if findings else 0)


async def _known(snapshot: Snapshot, *, may_start: bool) -> KnownTools:
    startable = snapshot.server_names() if may_start else []
    wrapped, unwrapped = names_in_clients(snapshot)
    with read_only_store(snapshot) as store:
        names = dict.fromkeys(
            [*snapshot.servers, *wrapped, *(each.server for each in store.catalogs.latest())]
        )
        found = await asyncio.gather(
            *(find_catalog(snapshot, store, name, may_start=name in startable) for name in names)
        )
    return KnownTools(
        {each.server: _tools(each) if listed else None for each, listed in found},
        {(each.server, tool): hints for each, _ in found for tool, hints in each.overrides.items()},
        {each.server: each.known_server for each, _ in found if each.known_server},
        unwrapped,
    )


def _tools(catalog: CachedToolList) -> list[KnownTool]:
    return [
        known_tool(
            catalog.server,
            tool,
            exposed(catalog.server, tool["name"]),
            believed=catalog.trust_annotations,
            overrides=catalog.overrides.get(tool["name"]),
            known_server=catalog.known_server,
        )
        for tool in catalog.tools
    ]


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
