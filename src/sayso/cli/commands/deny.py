"""`sayso deny`"""

from __future__ import annotations

from pathlib import Path

import click

from sayso.cli.commands.completion import question_ids
from sayso.cli.options import config_option, home_option
from sayso.cli.output import say
from sayso.cli.state import store_at, this_user
from sayso.gate.answers import answer_question


@click.command("deny")
@click.argument("id", shell_complete=question_ids)
@click.option("--message", metavar="TEXT", help="Tell the agent what to do instead.")
@home_option
@config_option
def command(id: str, message: str | None, home: Path, config: Path | None) -> None:
    """Refuse a question from `sayso pending`.

    \b
    Examples:
      sayso deny 3fa94c1e
      sayso deny 3fa94c1e --message "Write to docs/ instead"
    """
    with store_at(home, config) as store:
        answer_question(store, id, "deny", this_user(), "cli", message=message)
    say("Denied. The agent gets your message." if message else "Denied.")
