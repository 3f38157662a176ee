"""A subclass of PolicyEngine may override `check`. The gate calls `evaluate`, and must not miss that."""

from __future__ import annotations

from sayso.policy.call import Context, ToolCall
from sayso.policy.engine import PolicyEngine
from sayso.policy.facts import NO_FACTS, Facts
from sayso.policy.verdict import Verdict


def with_own_check(engine: PolicyEngine) -> PolicyEngine:
    return engine if type(engine).check is PolicyEngine.check else _OwnCheck(engine)


class _OwnCheck(PolicyEngine):
    def __init__(self, engine: PolicyEngine) -> None:
        super().__init__(engine.rules, defaults=False)
        self._engine = engine

    def evaluate(self, call: ToolCall, context: Context, facts: Facts = NO_FACTS) -> Verdict:
        """Where the subclass differs from the rules, its verdict stands, and no grant lifts it."""
        own = self._engine.check(call, context)
        is_unchanged = own == PolicyEngine.check(self._engine, call, context)
        return self._engine.evaluate(call, context, facts) if is_unchanged else own
