"""`sayso revoke`"""

from __future__ import annotations

from pathlib import Path

import click

from sayso.cli.commands.completion import grant_ids
from sayso.cli.options import config_option, home_option
from sayso.cli.output import say
from sayso.cli.state import store_at, this_user
from sayso.gate.answers import revoke_grant


@click.command("revoke")
@click.argument("id", shell_complete=grant_ids)
@home_option
@config_option
def command(id: str, home: Path, config: Path | None) -> None:
    """Take back a grant from `sayso grants`. Running gateways follow at once.

    \b
    Example:
      sayso revoke g5d0c77a1
    """
    with store_at(home, config) as store:
        revoke_grant(store, id, this_user(), "cli")
    say("Revoked.")
