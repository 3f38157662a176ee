"""`sayso hook`. Its plain form never gets here: see sayso/entry.py."""

from __future__ import annotations

from pathlib import Path

import click

from sayso.cli.options import home_option
from sayso.clients.hooks import CLIENTS, quick


@click.command("hook")
@click.argument("client", type=click.Choice(CLIENTS))
@home_option
@click.option(
    "--timeout",
    type=click.IntRange(min=1),
    metavar="SECONDS",
    help="The time-out that the client has for this hook. Default: the client's own default.",
)
def command(client: str, home: Path, timeout: int | None) -> None:
    """Judge a client's own tool call: read its hook payload on stdin, and answer in its format.

    Clients run this themselves, once `sayso setup --hooks` has installed it.

    \b
    Example:
      sayso hook claude-code < payload.json
    """
    quick.run(client, str(home), timeout)
