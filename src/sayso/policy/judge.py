"""The verdict on one call, or on one part of its command: what the rules say, and then the guards."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from sayso.policy import wording
from sayso.policy.bound_rule import BoundRule
from sayso.policy.chain import RuleChain
from sayso.policy.match import YES
from sayso.policy.match_input import MatchInput
from sayso.policy.verdict import Verdict

if TYPE_CHECKING:
    from sayso.policy.guards import GuardHit


class Judged(NamedTuple):
    verdict: Verdict
    subject: MatchInput
    hits: tuple[GuardHit, ...] = ()  # the guards that no rule lifts


def needs_guarding(chain: RuleChain, verdict: Verdict) -> bool:
    return chain.has_guards and not verdict.is_final_deny and id(verdict) not in chain.unguarded_allows


def with_guards(chain: RuleChain, verdict: Verdict, subject: MatchInput) -> Judged:
    if not needs_guarding(chain, verdict):
        return Judged(verdict, subject)
    from sayso.policy.guards import guard_hits

    hits = guard_hits(subject.touches)
    if hits and verdict.decision == "allow" and chain.allows_as_released(subject):
        return Judged(verdict, subject)
    hits = [hit for hit in hits if not any(_lifts(bound, hit, chain, subject) for bound in chain.allow_rules)]
    if not hits:
        return Judged(verdict, subject)
    hit = hits[0]
    why = wording.guard(
        hit.guard,
        hit.pattern or (hit.path and subject.places.shown(hit.path)),
        guessed=subject.touches.truncated or (hit.use is not None and hit.use.guessed),
    )
    return Judged(chain.guard_verdict(verdict, hit.guard, why), subject, tuple(hits))


def _lifts(bound: BoundRule, hit: GuardHit, chain: RuleChain, subject: MatchInput) -> bool:
    """A rule that names the file lifts its guard, even if it takes another rule to allow the call."""
    from sayso.policy.guards import names_the_file

    if bound.rule.imported_from or not names_the_file(bound.when, bound.rule.raw, hit, subject):
        return False
    hints_fit = bound.match_hints(subject.call, chain.hints(subject)) == YES
    return hints_fit and all(test(subject) == YES for _, test in bound.when.tests_on_arguments)
