"""A suggested rule's priority. It must beat the asks in its way, and take no call from another rule."""

from __future__ import annotations

from collections.abc import Sequence

from sayso.authoring.suggest.approvals import ApprovedCall
from sayso.base.errors import PolicyError
from sayso.base.jsontext import Json
from sayso.policy.match import NO
from sayso.policy.names import Names
from sayso.policy.rule import PolicyRule

_USUAL, _HIGHEST = 100, 999


class Conflict(Exception):
    """Why no such rule can be given."""


def place(conditions: Json, approvals: Sequence[ApprovedCall]) -> tuple[PolicyRule, list[str]]:
    """The rule, and the deny and ask rules that it ranks above."""
    in_way = {rule for each in approvals for rule in each.asking_rules if rule.tier in ("user", "workspace")}
    for_one_tool = "toolName" in conditions
    rivals = _rivals(approvals, for_one_tool)
    needed = max((rule.priority + 1 for rule in in_way if rule.tier == "user"), default=0)
    if needed > _HIGHEST:
        highest = max(in_way, key=lambda rule: rule.rank)
        raise Conflict(f"the rule at {highest.source} asks at the highest priority; lower that first")
    # At equal priority the stricter rule wins, so a tie is enough to stay under a rival.
    ceilings = [rule.priority for rule in rivals if rule.tier == "user" and rule.priority >= needed]
    priority = min([max(needed, _USUAL), *ceilings])
    outranked = [rule for rule in rivals if rule.tier == "workspace" or rule.priority < priority]
    for rule in outranked:
        if rule not in in_way and not (for_one_tool and _has_already_lost(rule, approvals)):
            raise Conflict(f"a rule for them would also override {rule.source}")
    try:
        rule = PolicyRule(**conditions, narrow=True, decision="allow", priority=priority)
    except PolicyError:
        raise Conflict("they hold a value that no rule can spell") from None
    return rule, sorted(rule.source for rule in outranked)


def _rivals(approvals: Sequence[ApprovedCall], for_one_tool: bool) -> list[PolicyRule]:
    """The user's and the project's deny and ask rules that may concern the same calls."""
    names = Names.of(approvals[0].logged.call)
    snapshots = {approval.logged.snapshot: None for approval in approvals}
    return [
        rule
        for snapshot in snapshots
        for rule in snapshot.engine.rules
        if rule.decision != "allow"
        and rule.tier in ("user", "workspace")
        and not (for_one_tool and rule.conditions.match_names(names) == NO)
    ]


def _has_already_lost(rule: PolicyRule, approvals: Sequence[ApprovedCall]) -> bool:
    """Whether the rule takes in every call of the tool, and yet these were asked about: an allowlist."""
    when = rule.conditions
    if when.tests or when.on_hints:
        return False
    for approval in approvals:
        call, context = approval.logged.call, approval.logged.context
        missed = when.missed_circumstance(call, context, context.effective_mode)
        # The new rule names the caller and the project, so it cannot meet a rule for others.
        if (
            missed
            and missed != "project"
            and not (missed in ("principal", "subagent") and getattr(call, missed))
        ):
            return False
    return True
