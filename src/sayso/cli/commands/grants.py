"""`sayso grants`"""

from __future__ import annotations

from pathlib import Path

import click

from sayso.cli.options import config_option, home_option, json_option
from sayso.cli.output import local_time, print_json, print_table
from sayso.cli.state import store_at
from sayso.gate.answers import live_grants
from sayso.inbox.views import grant_view
from sayso.state.grants import Grant


@click.command("grants")
@home_option
@config_option
@json_option
def command(home: Path, config: Path | None, as_json: bool) -> None:
    """List the grants: the approvals that are remembered.

    \b
    Examples:
      sayso grants
      sayso revoke g5d0c77a1
    """
    with store_at(home, config) as store:
        grants = live_grants(store)
    if as_json:
        print_json([grant_view(grant) for grant in grants])
    else:
        print_table(
            ("ID", "SERVER", "TOOL", "SCOPE", "PROJECT", "FOR", "SINCE", "ENDS"),
            map(_row, grants),
            "No grants.",
        )


def _row(grant: Grant) -> tuple[object, ...]:
    tool = grant.tool or {"reads": "(read-only tools)", "similar": "(any tool)"}.get(
        grant.scope, "(all tools)"
    )
    who = [
        "everyone" if grant.everyone else grant.principal,
        grant.subagent and f"sub-agent {grant.subagent}",
    ]
    ends = [grant.expires and local_time(grant.expires), grant.uses_left and f"after {grant.uses_left} more"]
    limits = (", ".join(map(str, filter(None, parts))) or None for parts in (who, ends))
    return (
        grant.id,
        grant.server or None,
        tool,
        grant.sentence or grant.scope,
        grant.project,
        next(limits),
        local_time(grant.created),
        next(limits),
    )
