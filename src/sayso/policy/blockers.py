"""What stops a call, and whether a grant covers that."""

from __future__ import annotations

import json
from functools import lru_cache

from sayso.policy.call import Context, ToolCall
from sayso.policy.chain import RuleChain
from sayso.policy.command_line import Judged
from sayso.policy.conditions.compiled import Conditions
from sayso.policy.match import YES, Invalid
from sayso.policy.rule import PolicyRule
from sayso.policy.verdict import GrantConditions, GrantScope


class Stopped:
    """A call, or one part of its command, that the rules do not allow."""

    def __init__(
        self, judged: Judged, max_grant_scope: GrantScope, chain: RuleChain, call: ToolCall, context: Context
    ) -> None:
        self.verdict, self.subject = judged
        self.max_grant_scope = max_grant_scope
        self.chain, self.call, self.context = chain, call, context

    def accepts_wide_grant(self, released: bool) -> bool:
        return self.max_grant_scope != GrantScope.NONE

    def satisfies(self, conditions: GrantConditions) -> bool:
        if self.max_grant_scope == GrantScope.NONE:
            return False
        self.subject.deadline = 0.0
        text = conditions if isinstance(conditions, str) else json.dumps(conditions)
        return any(map(self._matches, _compiled(text)))

    def _matches(self, when: Conditions) -> bool:
        part = self.subject.part
        return (
            self.chain.names.match(when.servers, when.tools) == YES
            and not when.missed_circumstance(self.call, self.context, self.chain.mode)
            and not when.on_hints
            and (part is None or (part.understood and not part.redirects))
            and all(test(self.subject) == YES for _, test in when.tests)
        )


@lru_cache(maxsize=1024)
def _compiled(text: str) -> tuple[Conditions, ...]:
    """A grant's conditions are read as those of allow rules. Damaged ones cover nothing."""
    try:
        return tuple(
            PolicyRule.from_table({**table, "decision": "allow"}, "user", None, None).conditions
            for table in json.loads(text)
        )
    except (Invalid, TypeError, ValueError):
        return ()
