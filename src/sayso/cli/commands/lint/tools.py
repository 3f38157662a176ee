"""`sayso lint tools`"""

from __future__ import annotations

import sys
import textwrap
from collections import defaultdict
from pathlib import Path
from typing import Any

import click

from sayso.authoring.hints.lint import KINDS, ToolReport, lint
from sayso.authoring.hints.overrides import overrides
from sayso.base.errors import FileError
from sayso.base.jsonfile import parse_json, read_json
from sayso.base.text import cut
from sayso.base.tomlfile import decode_text
from sayso.cli.options import (
    config_option,
    home_option,
    json_option,
    options_for,
    remote_options,
    server_from,
)
from sayso.cli.output import print_json, say
from sayso.state.config.servers import ServerConfig
from sayso.state.config.sources import Options


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # click drops the --, and only that tells a one-word command from a configured name.
        at = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:at])
        ctx.params["argv"] = args[at + 1 :]
        return rest


@click.command("tools", cls=_Command)
@click.argument("names", nargs=-1, metavar="[SERVER | -- CMD...]")
@remote_options
@click.option("--from", "file", metavar="FILE", help="A saved tools/list result, or - for standard input.")
@click.option("--overrides", "as_overrides", is_flag=True, help="Print suggestions as config, to review.")
@click.option("--name", help="The server's name, for --overrides.")
@click.option("--ignore", multiple=True, type=click.Choice(KINDS), help="Leave out one kind. Repeatable.")
@json_option
@config_option
@home_option
def command(
    names: tuple[str, ...],
    argv: list[str],
    url: str | None,
    headers: tuple[str, ...],
    sse: bool,
    file: str | None,
    as_overrides: bool,
    name: str | None,
    ignore: tuple[str, ...],
    as_json: bool,
    config: Path | None,
    home: Path,
) -> None:
    """Find missing, ill-typed, meaningless and doubtful hints in a server's tools.

    Hints, or annotations, are what a server says about each tool, such as that it only reads. This lists the
    tools and calls none. The exit status is 1 if there is a finding.

    \b
    Examples:
      sayso lint tools -- python server.py
      sayso lint tools --url http://localhost:8000/mcp
      sayso lint tools files                   a server in your config, or one that setup wrapped
      sayso lint tools --from tools.json --json
      sayso lint tools files --overrides       suggested hints, to copy into your config
    """
    if as_json and as_overrides:
        raise click.UsageError("use --json or --overrides, not both.")
    if len(names) > 1:
        raise click.UsageError("give one server's name, or put its command after --.")
    if sum(map(bool, (names, argv, url, file))) != 1:
        raise click.UsageError("give exactly one of SERVER, -- CMD, --url and --from.")
    if (headers or sse) and not url:
        raise click.UsageError("--header and --sse go with --url.")
    if file:
        default_name, tools = "server" if file == "-" else Path(file).stem, _saved(file)
    else:
        options = options_for(home, config=config)
        server = _configured(names[0], options) if names else server_from(argv, url, headers, sse, name)
        default_name, tools = server.name, _live(server, options)
    reports = [
        report._replace(findings=[finding for finding in report.findings if finding.kind not in ignore])
        for report in lint(tools)
    ]
    if as_json:
        print_json([_row(report) for report in reports])
    elif as_overrides:
        click.echo(overrides(name or default_name, reports))
    else:
        _print_findings(reports)
    sys.exit(1 if any(report.findings for report in reports) else 0)


def _configured(name: str, options: Options) -> ServerConfig:
    from sayso.cli.known import server_named
    from sayso.state.config.snapshot import Snapshot

    snapshot = Snapshot.load(options)
    for notice in snapshot.notices:
        say(f"sayso: {notice}", err=True)
    return server_named(snapshot, name)


def _live(server: ServerConfig, options: Options) -> list[dict[str, Any]]:
    import asyncio

    from msgspec import structs

    from sayso.gateway.upstream.probe import probe

    # The user's overrides must not hide what the server itself says.
    return asyncio.run(probe(structs.replace(server, annotations={}), options)).tools


def _saved(file: str) -> list[dict[str, Any]]:
    if file == "-":
        file = "standard input"
        saved = parse_json(decode_text(sys.stdin.buffer.read(), file), file)
    else:
        saved = read_json(file)
    if isinstance(saved, dict):
        saved = saved.get("result", saved)
    tools = saved.get("tools") if isinstance(saved, dict) else saved
    if not isinstance(tools, list):
        raise FileError('expected a tools/list result: {"tools": [...]}.', file)
    for number, tool in enumerate(tools, 1):
        if not isinstance(tool, dict) or not isinstance(tool.get("name"), str):
            raise FileError(f'tool {number} must be an object with a "name" that is text.', file)
    if isinstance(saved, dict) and saved.get("nextCursor"):
        say(f"sayso: {file} has a nextCursor, so it holds only some of the server's tools.", err=True)
    return tools


def _row(report: ToolReport) -> dict[str, Any]:
    return {
        "tool": report.tool,
        "findings": [finding._asdict() for finding in report.findings],
        "suggested": report.suggestion.hints if report.suggestion else None,
    }


def _print_findings(reports: list[ToolReport]) -> None:
    """Each message once, since a server tends to make one mistake in all its tools."""
    groups = defaultdict(list)
    for report in reports:
        for finding in report.findings:
            groups[finding.kind, finding.message].append(cut(report.tool, 100))
    for (kind, message), names in sorted(groups.items(), key=lambda group: KINDS.index(group[0][0])):
        say(f"{kind}: {message}")
        for line in textwrap.wrap(", ".join(names), 104, break_on_hyphens=False):
            click.echo(f"    {line}")
    total = f"{len(reports)} tool{'' if len(reports) == 1 else 's'}"
    if not groups:
        click.echo(f"No findings in {total}.")
        return
    faulty = sum(bool(report.findings) for report in reports)
    click.echo(f"\nFindings in {faulty} of {total}. To see suggested hints, add --overrides.")
