"""What stops a call, and whether a grant covers that."""

from __future__ import annotations

import json
from functools import lru_cache

from sayso.policy.chain import RuleChain
from sayso.policy.conditions.defaults import is_vouched_for
from sayso.policy.judge import Judged
from sayso.policy.match import YES, Invalid
from sayso.policy.rule import PolicyRule
from sayso.policy.verdict import GrantConditions, GrantScope


class Stopped:
    """A call, or one part of its command, that is not allowed."""

    def __init__(self, judged: Judged, max_grant_scope: GrantScope, chain: RuleChain) -> None:
        self.verdict, self.subject, self.hits = judged
        self.max_grant_scope, self._chain = max_grant_scope, chain

    def accepts_wide_grant(self, released: bool) -> bool:
        if self.max_grant_scope == GrantScope.NONE:
            return False
        if self._chain.mode == "auto" and not is_vouched_for(self.subject):
            return False
        # A grant from before the guards keeps its meaning.
        return not self.hits or (released and not self.subject.call.is_builtin)

    @property
    def can_be_granted(self) -> bool:
        """Whether any narrow grant is safe."""
        from sayso.policy.narrow import has_narrow_scope

        return self.max_grant_scope != GrantScope.NONE and has_narrow_scope(self.subject)

    def satisfies(self, conditions: GrantConditions) -> bool:
        if not self.can_be_granted:
            return False
        self.subject.deadline, self.subject.for_grant = 0.0, True
        text = conditions if isinstance(conditions, str) else json.dumps(conditions)
        return any(self._is_for_this_tool(table) and self._covers(table) for table in _compiled(text))

    def _is_for_this_tool(self, table: PolicyRule) -> bool:
        when, subject = table.conditions, self.subject
        if when.match_names(self._chain.names) != YES or when.claims is not None:
            return False
        if when.missed_circumstance(subject.call, subject.context, self._chain.mode):
            return False
        # What sayso knows of a call comes before what its server claims.
        hints = subject.touches.hints if subject.touches.is_plain else self._chain.hints(subject)
        effect_fits = when.effects is None or hints.effect in when.effects
        return effect_fits and when.open_world in (None, hints.open_world)

    def _covers(self, table: PolicyRule) -> bool:
        from sayso.policy.guards import names_the_file
        from sayso.policy.narrow import match_narrowly

        return match_narrowly(table, self.subject) == YES and all(
            hit.path and names_the_file(table.conditions, table.raw, hit, self.subject) for hit in self.hits
        )


@lru_cache(maxsize=1024)
def _compiled(text: str) -> tuple[PolicyRule, ...]:
    """A grant's conditions are read as those of allow rules. Damaged ones cover nothing."""
    try:
        tables = json.loads(text)
        return tuple(
            PolicyRule.from_table({**each, "decision": "allow"}, "user", None, None) for each in tables
        )
    except (Invalid, TypeError, ValueError):
        return ()
