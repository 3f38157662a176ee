"""The way from any gate to the team's webhook. Nothing more is loaded unless one is set."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from sayso.base import log
from sayso.base.errors import FileError
from sayso.state.config.team import Team
from sayso.state.questions import Question


def announcer(team: Team) -> Callable[[Question], None] | None:
    """For `ApprovalOptions.on_question`. What it returns never blocks or raises."""
    return partial(_announce, team) if team.webhook_url else None


def flush(team: Team) -> None:
    """Blocks for up to two seconds. It happens by itself at exit, but not at `os._exit`."""
    if team.webhook_url:
        from sayso.inbox.webhook_sender import SENDER

        SENDER.flush()


def _announce(team: Team, question: Question) -> None:
    from sayso.inbox.webhook_sender import SENDER, Receiver

    if not question.new:  # a retry has joined it
        return
    try:
        SENDER.send(Receiver.of(team), question)
    except (FileError, RuntimeError) as problem:  # a bad setting, or no thread to be had
        log.warn(f"the webhook was not told of question {question.id}: {problem}")
