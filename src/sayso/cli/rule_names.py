"""A key to the names of built-in rules, for the foot of a table."""

from __future__ import annotations

from collections.abc import Iterable

from sayso.cli.output import say
from sayso.policy.wording import BUILT_IN_RULES


def explain_built_in(rules: Iterable[str | None]) -> None:
    """On stderr, so that a pipe gets only the table."""
    names = [rule for rule in dict.fromkeys(rules) if rule and rule in BUILT_IN_RULES]
    if names:
        say("", err=True)
    for name in names:
        say(f"{name}: {BUILT_IN_RULES[name]}", err=True)
