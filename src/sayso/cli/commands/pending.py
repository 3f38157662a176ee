"""`sayso pending`"""

from __future__ import annotations

from pathlib import Path

import click

from sayso.base.text import cut
from sayso.cli.options import config_option, home_option, json_option
from sayso.cli.output import print_json, say
from sayso.cli.state import store_at
from sayso.gate.summary import summarize
from sayso.inbox.views import question_view


@click.command("pending")
@home_option
@config_option
@json_option
def command(home: Path, config: Path | None, as_json: bool) -> None:
    """List the questions that wait for an answer.

    \b
    Examples:
      sayso pending
      sayso pending --json       with the arguments in full
    """
    with store_at(home, config) as store:
        questions = store.questions.open()
    if as_json:
        print_json([question_view(question) for question in questions])
        return
    for question in questions:
        details = question.details
        effect, place, arguments = summarize(details).split("\n")
        click.echo(f"{click.style(question.id, bold=True)}  {place}")
        changes = [cut(line, 200) for line in details.change or ()]
        who = f"{details.principal} (in {details.caller})" if details.principal else details.caller
        why = f"from {who}. {details.reason}"
        for line in (effect.removeprefix("sayso: "), arguments, why, *changes):
            say(f"          {line}")
        say(f"          answers: {', '.join(details.offers)}")
        if details.similar:
            say(f"          similar covers: {details.similar.sentence}")
        click.echo()
    say(
        "Answer with: sayso approve ID [--as ANSWER], or sayso deny ID"
        if questions
        else "Nothing is waiting."
    )
