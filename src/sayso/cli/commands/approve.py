"""`sayso approve`"""

from __future__ import annotations

from pathlib import Path

import click

from sayso.base.durations import duration
from sayso.cli.commands.completion import question_ids
from sayso.cli.options import config_option, home_option
from sayso.cli.output import say
from sayso.cli.state import store_at, this_user
from sayso.gate.answers import SCOPES, answer_question
from sayso.inbox.answering import GrantLimits, offer_for


@click.command("approve")
@click.argument("id", shell_complete=question_ids)
@click.option("--as", "answer", type=click.Choice(["once", *SCOPES]), default="once", help="Default: once.")
@click.option("--for", "seconds", type=duration, metavar="30m", help="End the grant after this long.")
@click.option(
    "--uses", type=click.IntRange(1, 10**9), metavar="N", help="End it after N calls, this one included."
)
@click.option("--everyone", is_flag=True, help="Give the grant to all callers, not only the one who asked.")
@home_option
@config_option
def command(
    id: str,
    answer: str,
    seconds: float | None,
    uses: int | None,
    everyone: bool,
    home: Path,
    config: Path | None,
) -> None:
    """Approve a question from `sayso pending`.

    \b
    Examples:
      sayso approve 3fa94c1e
      sayso approve 3fa94c1e --as similar
      sayso approve 3fa94c1e --as similar --uses 20
      sayso approve 3fa94c1e --as always_server --for 30m
    """
    if answer == "once" and (seconds or uses or everyone):
        raise click.UsageError(
            "--for, --uses and --everyone shape a grant. Add --as similar, or another scope."
        )
    with store_at(home, config) as store:
        question = store.questions.get(id)
        offer = offer_for(store, question, answer, GrantLimits(seconds, uses, everyone)) if question else None
        grant = answer_question(
            store, id, answer, this_user(), "cli", seconds=seconds, uses=uses, everyone=everyone
        )
    if question and not question.attended:
        say("The call has stopped waiting, so it has not run. Ask the agent to try again.")
    if grant is None:
        say("Approved, for this one call.")
        return
    assert offer
    say(f"Approved, and granted: {offer.covers} {offer.limits}")
    for line in offer.also_lines():
        say(line)
    say(f"To take it back: sayso revoke {grant.id}")
