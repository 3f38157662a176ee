"""What a rule's tests look at during one decision."""

from __future__ import annotations

from collections.abc import Mapping
from time import monotonic
from typing import TYPE_CHECKING, Any

from sayso.policy.facts import NO_FACTS, Facts

if TYPE_CHECKING:
    from sayso.policy.shell.words import SimpleCommand

_PATTERN_SECONDS = 1.0


class MatchInput:
    """A call's arguments, with work that its rules share."""

    part: SimpleCommand | None = None  # the piece of a shell command that is being judged
    pattern_args: Mapping[str, Any] | None = None  # what argsPattern sees, where that is not `args`
    strings: tuple[str, str] | None = None  # the argument string, without and with NULs
    units: dict[str, str] | None = None  # texts as UTF-16 units
    deadline = 0.0  # for patterns; set when the first one runs

    def __init__(self, args: Mapping[str, Any], workspace: str | None, facts: Facts = NO_FACTS) -> None:
        self.args = args
        self.workspace = workspace
        self.facts = facts

    def copy(self) -> MatchInput:
        twin = MatchInput.__new__(MatchInput)
        vars(twin).update(vars(self))
        return twin

    def time_left(self) -> float:
        """All of a decision's patterns share one allowance, however many rules and list items there are."""
        now = monotonic()
        if not self.deadline:
            self.deadline = now + _PATTERN_SECONDS
        return self.deadline - now
