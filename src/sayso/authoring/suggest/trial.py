"""Logged calls, judged again with the suggested rules added."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache

from msgspec.structs import replace

from sayso.authoring.replay.logged import LoggedCall
from sayso.authoring.replay.outcomes import ReplayEngine, decisions
from sayso.policy.loader import default_rules
from sayso.policy.match import NO
from sayso.policy.names import Names
from sayso.policy.rule import PolicyRule
from sayso.state.config.snapshot import Snapshot


class _ToolTrial:
    """One tool's share of the added rules. An engine of them all would be built again for each new rule."""

    def __init__(self, logged: LoggedCall) -> None:
        self._names, self._rules = Names.of(logged.call), list(logged.snapshot.engine.rules)
        self._seen = 0
        self._engine: ReplayEngine | None = None

    def engine_with(self, added: Sequence[PolicyRule]) -> ReplayEngine | None:
        """None if no added rule concerns the tool. `added` may only grow from one use to the next."""
        new = [rule for rule in added[self._seen :] if rule.conditions.match_names(self._names) != NO]
        self._seen = len(added)
        if new:
            self._rules += new
            self._engine = ReplayEngine(self._rules)
        return self._engine


class Trial:
    def __init__(self, added: Iterable[PolicyRule] = ()) -> None:
        self._added = list(added)
        self._tools: dict[tuple[object, ...], _ToolTrial] = {}

    def add(self, rule: PolicyRule) -> None:
        self._added.append(rule)

    def allows(self, logged: LoggedCall) -> bool:
        """Whether the added rules surely let a call run that today's rules ask about."""
        call = logged.call
        key = logged.snapshot, call.server, call.tool, call.display_name, call.is_builtin
        if key not in self._tools:
            self._tools[key] = _ToolTrial(logged)
        engine = self._tools[key].engine_with(self._added)
        return engine is not None and decisions(logged, engine) == {("allow",)}

    def first_let_through(self, rule: PolicyRule, refused: Iterable[LoggedCall]) -> LoggedCall | None:
        """A call that one more rule may allow: with today's rules, or even without the user's own."""
        alone = ReplayEngine([rule])

        @cache
        def before_and_after(snapshot: Snapshot | None) -> tuple[ReplayEngine, ReplayEngine]:
            rules = [*(snapshot.engine.rules if snapshot else default_rules()), *self._added]
            return ReplayEngine(rules), ReplayEngine([*rules, rule])

        for logged in refused:
            if not alone.chain_for(logged.call, logged.context).bound_rules:
                continue
            for snapshot in (None, logged.snapshot):
                possible = decisions(logged, *before_and_after(snapshot))
                if any(old != "allow" and new == "allow" for old, new in possible):
                    return logged
        return None


def unhindered(logged: LoggedCall) -> LoggedCall:
    """In a mode that any rule applies in, and even if sayso's own files happen to stop the call today."""
    return replace(logged, context=replace(logged.context, mode="default", interactive=True, protected=()))
