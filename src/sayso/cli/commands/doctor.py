"""`sayso doctor`"""

from __future__ import annotations

import sys

import click

from sayso.base.text import visible
from sayso.cli.options import json_option, policy_options
from sayso.cli.output import print_json
from sayso.clients.doctor.finding import count
from sayso.state.config.sources import Options

_COLOURS = {"ok": "green", "note": "cyan", "warning": "yellow", "error": "red"}


@click.command()
@policy_options
@click.option("--offline", is_flag=True, help="Start no server.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, 3600, min_open=True),
    default=30,
    metavar="SECONDS",
    help="How long a server may take to start. Default: 30.",
)
@json_option
def command(options: Options, offline: bool, timeout: float, as_json: bool) -> None:
    """Check the config, rules, trust, store, servers and clients, and say how to fix each problem.

    Each guarded server is started once and asked for its tools; none is called. Exits 1 if there is a warning
    or an error.

    \b
    Examples:
      sayso doctor
      sayso doctor --offline --json
    """
    from sayso.clients.doctor.report import examine

    findings = examine(options, offline=offline, timeout=timeout)
    problems = sum(finding.is_problem for finding in findings)
    if as_json:
        print_json([finding._asdict() for finding in findings])
    else:
        for level, area, message, fix in findings:
            click.echo(f"{click.style(f'{level:8}', fg=_COLOURS[level])} {area:7} {visible(message)}")
            if fix:
                click.secho(f"{'':17}{visible(fix)}", bold=True)
        click.echo(f"\n{count(problems, 'problem')}." if problems else "\nNo problems.")
    sys.exit(1 if problems else 0)
