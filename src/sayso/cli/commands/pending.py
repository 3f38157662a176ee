"""`sayso pending`"""

from __future__ import annotations

from pathlib import Path

import click

from sayso.base.text import cut
from sayso.cli.options import config_option, home_option, json_option
from sayso.cli.output import print_json, say
from sayso.cli.state import store_at
from sayso.gate.summary import summarize
from sayso.inbox.answering import GrantLimits, offer_for
from sayso.inbox.plain import evidence_lines
from sayso.inbox.readable import STOPPED_WAITING
from sayso.inbox.views import question_view
from sayso.state.questions import Question
from sayso.state.store import Store

_MOST_IN_DETAIL = 20  # each of these reads its files, and is compared with all other questions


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
        if as_json:
            print_json([question_view(question) for question in store.questions.open()])
            return
        questions = store.questions.queue()
        for number, question in enumerate(questions):
            _print(store, question, in_detail=number < _MOST_IN_DETAIL)
    say(
        "Answer with: sayso approve ID [--as ANSWER], or sayso deny ID"
        if questions
        else "Nothing is waiting."
    )


def _print(store: Store, question: Question, *, in_detail: bool) -> None:
    details = question.details
    effect, place, arguments = summarize(details).split("\n")
    who = f"{details.principal} (in {details.caller})" if details.principal else details.caller
    lines = [] if question.attended else [STOPPED_WAITING]
    lines += [effect.removeprefix("sayso: "), arguments]
    lines += evidence_lines(details, from_disk=True) if in_detail else []
    lines += [f"from {who}. {details.reason}", *(cut(line, 200) for line in details.change or ())]
    lines.append(f"answers: {', '.join(details.offers)}")
    if details.similar:
        lines.append(f"similar covers: {details.similar.sentence}")
    if in_detail and (offer := offer_for(store, question, "similar", GrantLimits())):
        lines += (f"  {line}" for line in offer.also_lines())
    click.echo(f"{click.style(question.id, bold=True)}  {place}")
    for line in lines:
        say(f"          {line}")
    click.echo()
