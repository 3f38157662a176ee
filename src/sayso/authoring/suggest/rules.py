"""Allow rules for what the user keeps approving: the scopes that the answer `similar` would have saved.

The engine tries each rule on the log before it is given.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from sayso.authoring.replay.logged import CurrentPolicy, LoggedCall
from sayso.authoring.replay.outcomes import ReplayEngine, decisions
from sayso.authoring.suggest.approvals import ApprovedCall, approvals, refusals
from sayso.authoring.suggest.placement import Conflict, place
from sayso.base.jsontext import Json
from sayso.policy.loader import default_rules
from sayso.policy.rule import PolicyRule
from sayso.state.audit.search import Filter
from sayso.state.config.snapshot import Snapshot
from sayso.state.db.database import Reader

_TOO_RARE = "the calls have too little in common for a narrow rule"


class RuleSuggestion(NamedTuple):
    server: str | None  # with `tool`, what was approved most often: the rule may cover other tools too
    tool: str
    rule: Json
    scope: str  # what it covers, in a sentence
    saved: int
    outranks: list[str]  # deny and ask rules


class Obstacle(NamedTuple):
    server: str | None
    tool: str
    questions: int
    why: str


class Advice(NamedTuple):
    suggestions: list[RuleSuggestion]
    obstacles: list[Obstacle]
    saved: int  # by all the rules together; a command with several parts may need several


@dataclass(eq=False)
class _Candidate:
    conditions: Json
    scope: str
    approvals: list[ApprovedCall] = field(default_factory=list)
    rule: PolicyRule | None = None
    outranks: list[str] = field(default_factory=list)


def suggest(database: Reader, today: CurrentPolicy, wanted: Filter, least: int) -> Advice:
    """The filter picks the approvals. Refusals count from the whole log."""
    asked = approvals(database, today, wanted)
    why_not = {approval: approval.why_not or _TOO_RARE for approval in asked}
    trial = _Trial([today.read(entry) for entry in refusals(database)])
    accepted: list[_Candidate] = []
    waiting = _candidates(asked)
    while waiting:
        candidate = waiting.pop(0)
        # A wider rule may already spare some of these calls.
        candidate.approvals = [each for each in candidate.approvals if not trial.spares(each, accepted)]
        if _questions(candidate.approvals) < least:
            continue
        try:
            rule, candidate.outranks = place(candidate.conditions, candidate.approvals)
        except Conflict as conflict:
            why_not.update(dict.fromkeys(candidate.approvals, str(conflict)))
            if "toolName" not in candidate.conditions:
                waiting += _candidates(candidate.approvals, only=candidate.conditions)
            continue
        candidate.rule = rule
        if refused := trial.allows_refused(rule, accepted):
            why_not.update(dict.fromkeys(candidate.approvals, refused))
        else:
            accepted.append(candidate)

    while True:  # dropping a rule can leave another, which needed it for the same commands, with too few
        spared = {approval for approval in asked if trial.spares(approval, accepted)}
        useful = [each for each in accepted if _questions(spared.intersection(each.approvals)) >= least]
        if len(useful) == len(accepted):
            break
        accepted = useful
    left: Counter[tuple[str | None, str, str]] = Counter()
    for approval in asked:
        if approval not in spared:
            left[*approval.tool, why_not[approval]] += approval.questions
    return Advice(
        sorted((_suggestion(each, spared) for each in accepted), key=lambda one: -one.saved),
        [Obstacle(server, tool, count, why) for (server, tool, why), count in left.items() if count >= least],
        _questions(spared),
    )


def _candidates(asked: Iterable[ApprovedCall], only: Json | None = None) -> list[_Candidate]:
    """The commonest first. With `only`, those conditions for any tool become conditions for each tool."""
    found: dict[str, _Candidate] = {}
    for approval in asked:
        for conditions, scope in approval.scopes:
            if only not in (None, conditions):
                continue
            table = {**approval.tool_keys(), **conditions} if only else conditions
            sentence = scope.replace("by any tool", f"by {approval.tool[1]}") if only else scope
            key = json.dumps(table, sort_keys=True)
            found.setdefault(key, _Candidate(table, sentence)).approvals.append(approval)
    return sorted(found.values(), key=lambda each: -_questions(each.approvals))


def _questions(some: Iterable[ApprovedCall]) -> int:
    return sum(approval.questions for approval in some)


def _suggestion(candidate: _Candidate, spared: set[ApprovedCall]) -> RuleSuggestion:
    assert candidate.rule
    tools: Counter[tuple[str | None, str]] = Counter()
    for approval in candidate.approvals:
        tools[approval.tool] += approval.questions if approval in spared else 0
    server, tool = tools.most_common(1)[0][0]
    return RuleSuggestion(
        server, tool, dict(candidate.rule.raw), candidate.scope, tools.total(), candidate.outranks
    )


class _Trial:
    """Judges logged calls with the suggested rules added."""

    def __init__(self, refused: Iterable[LoggedCall]) -> None:
        # In any mode that a rule would apply in, and even if sayso's own files happen to stop the call today.
        self._refused = [
            replace(each, context=replace(each.context, mode="default", interactive=True, protected=()))
            for each in refused
        ]
        self._engines: dict[tuple[Snapshot | None, tuple[PolicyRule, ...]], ReplayEngine] = {}

    def spares(self, approval: ApprovedCall, accepted: Sequence[_Candidate]) -> bool:
        engine = self._engine(approval.logged.snapshot, _rules(accepted))
        return bool(accepted) and decisions(approval.logged, engine) == {("allow",)}

    def allows_refused(self, rule: PolicyRule, accepted: Sequence[_Candidate]) -> str | None:
        """Whether a refused call may run: with today's rules, or even without the user's own."""
        before, alone = _rules(accepted), ReplayEngine([rule])
        for refused in self._refused:
            if not alone.chain_for(refused.call, refused.context).bound_rules:
                continue
            for snapshot in (None, refused.snapshot):
                engines = self._engine(snapshot, before), self._engine(snapshot, (*before, rule))
                if any(old != "allow" and new == "allow" for old, new in decisions(refused, *engines)):
                    how = "you denied" if refused.entry.answer == "deny" else "got no approval"
                    return f"a rule for them could also allow a call that {how} ({refused.entry.id})"
        return None

    def _engine(self, snapshot: Snapshot | None, added: tuple[PolicyRule, ...]) -> ReplayEngine:
        if (snapshot, added) not in self._engines:
            if len(self._engines) > 64:
                self._engines.clear()
            rules = snapshot.engine.rules if snapshot else default_rules()
            self._engines[snapshot, added] = ReplayEngine([*rules, *added])
        return self._engines[snapshot, added]


def _rules(candidates: Iterable[_Candidate]) -> tuple[PolicyRule, ...]:
    return tuple(each.rule for each in candidates if each.rule)
