"""Allow rules for what the user keeps approving: the scopes that the answer `similar` would have saved.

The engine tries each rule on the log before it is given.
"""

from __future__ import annotations

import json
from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from sayso.authoring.replay.logged import CurrentPolicy
from sayso.authoring.suggest.approvals import ApprovedCall, approvals, refusals
from sayso.authoring.suggest.placement import Conflict, place
from sayso.authoring.suggest.trial import Trial, unhindered
from sayso.base.jsontext import Json
from sayso.policy.rule import PolicyRule
from sayso.state.audit.search import Filter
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
    refused = [unhindered(today.read(entry)) for entry in refusals(database)]
    trial = Trial()
    accepted: list[_Candidate] = []
    waiting = deque(_candidates(asked))
    while waiting:
        candidate = waiting.popleft()
        if _questions(candidate.approvals) >= least:  # a wider rule may already spare some of these calls
            candidate.approvals = [each for each in candidate.approvals if not trial.allows(each.logged)]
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
        if logged := trial.first_let_through(rule, refused):
            how = "you denied" if logged.entry.answer == "deny" else "got no approval"
            why = f"a rule for them could also allow a call that {how} ({logged.entry.id})"
            why_not.update(dict.fromkeys(candidate.approvals, why))
        else:
            trial.add(rule)
            accepted.append(candidate)

    while True:  # dropping a rule can leave another, which needed it for the same commands, with too few
        spared = {approval for approval in asked if trial.allows(approval.logged)}
        useful = [each for each in accepted if _questions(spared.intersection(each.approvals)) >= least]
        if len(useful) == len(accepted):
            break
        accepted, trial = useful, Trial(each.rule for each in useful if each.rule)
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
