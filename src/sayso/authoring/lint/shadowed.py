"""Rules that higher rules leave nothing to decide."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from sayso.authoring.lint.finding import Finding, about
from sayso.policy.call import BUILTIN_TOOLS, ToolCall
from sayso.policy.conditions.compiled import TOUCH_KEYS
from sayso.policy.engine import PolicyEngine
from sayso.policy.match import UNKNOWN, YES, same, texts
from sayso.policy.names import Names
from sayso.policy.rule import PolicyRule


def shadowed(rule: PolicyRule, engine: PolicyEngine) -> Iterator[Finding]:
    winners: dict[PolicyRule, None] = {}
    prefixes = texts(rule.raw.get("commandPrefix", []), "", may_be_empty=True) or (None,)
    for readings in _targets(rule):
        above = [other for names in readings for other in _above(rule, names, engine)]
        for prefix in prefixes:
            winner = next((other for other in above if _conditions_include(other, rule, prefix)), None)
            if winner is None:
                return
            winners[winner] = None
    if winners:
        by = " and ".join(f"the {other.decision} rule at {other.source}" for other in winners)
        if all(other.decision == rule.decision for other in winners):
            fix = "It can be removed."
        elif any(other.tier != rule.tier for other in winners):
            fix = "No priority can outrank a higher tier."
        else:
            fix = f"Give it a priority above {max(other.priority for other in winners)}, or narrow the other."
        yield about(rule, "shadowed", f"This {rule.decision} rule is hidden by {by}. {fix}")


def _targets(rule: PolicyRule) -> Iterator[list[Names]]:
    """Each thing that the rule names, in the ways that it can be read. A glob stands in for its matches."""
    servers, tools = rule.conditions.servers, rule.conditions.tools
    for tool in ("*",) if tools is None else tools:
        if servers is not None:
            yield from ([Names(server, tool)] for server in servers)
        elif joined := _splits(tool):
            yield joined
        else:
            yield [Names(None, tool)]
            if tool == "*" or rule.decision != "allow":
                yield [Names("*", tool)]


def _splits(name: str) -> list[Names]:
    if name == "mcp_*":
        return [Names("*", "*")]
    start = next((start for start in ("mcp__", "mcp_") if name.startswith(start)), "")
    rest, middle = name[len(start) :], "_" if start == "mcp_" else "__"
    cuts = [at for at in range(1, len(rest)) if rest.startswith(middle, at)]
    return [Names(rest[:at], rest[at + len(middle) :]) for at in cuts]


def _above(rule: PolicyRule, names: Names, engine: PolicyEngine) -> Iterator[PolicyRule]:
    for other in engine.index.candidates(names):
        if other is rule or other.rank < rule.rank:
            break
        # An ask that is read broadly, or may only tighten, gives way to a deny.
        is_firm = other.decision == "deny" or (other.decision == "ask_user" and rule.decision != "deny")
        written = (*(other.conditions.servers or ()), *(other.conditions.tools or ()))
        if (
            (is_firm or not other.tighten_only)
            and not any("?" in pattern or "[" in pattern for pattern in written)
            and names.match(other.conditions.servers, other.conditions.tools) >= (UNKNOWN if is_firm else YES)
        ):
            yield other


def _conditions_include(high: PolicyRule, low: PolicyRule, prefix: str | None) -> bool:
    """Whether every call that meets the low rule's other conditions meets the high rule's."""
    a, b = high.conditions, low.conditions
    if high.decision == "allow" and (high.imported_from or high.is_narrow or b.touched or low.is_narrow):
        return False  # the high rule gives way or covers less than it seems to, or the low one lifts a guard
    if _reaches_builtin_tools(low) and not _reaches_builtin_tools(high):
        return False
    if high.decision != "deny" and low.decision != "deny" and a.modes is None and "plan" in (b.modes or ()):
        return False
    sets = [
        (a.modes, b.modes),
        (a.effects, b.effects),
        (a.subagents, b.subagents),
        (a.principals, b.principals),
    ]
    if not all(_includes(*pair) for pair in sets):
        return False
    for key in ("interactive", "openWorld", "argsPattern", "commandRegex", "vouched", "project"):
        if key in high.raw and high.raw[key] != low.raw.get(key):
            return False
    # A rule matches by any one of these keys, so the high rule needs each that the low one has.
    touch_keys = low.raw.keys() & TOUCH_KEYS
    if a.touched and not (touch_keys and all(high.raw.get(key) == low.raw[key] for key in touch_keys)):
        return False
    for key in ("args", "toolAnnotations"):
        wanted, given = high.raw.get(key), low.raw.get(key)
        if wanted is not None and (
            given is None or not all(same(wanted[name], given.get(name)) for name in wanted)
        ):
            return False
    if "commandPrefix" not in high.raw:
        return True
    starts = texts(high.raw["commandPrefix"], "", may_be_empty=True)
    return prefix is not None and any(f"{prefix} ".startswith(f"{start.strip()} ") for start in starts)


def _reaches_builtin_tools(rule: PolicyRule) -> bool:
    """A catch-all that was written for MCP tools does not."""
    when = rule.conditions
    return any(when.match_names(Names.of(ToolCall.builtin(name, {}))) for name in BUILTIN_TOOLS)


def _includes(wide: Collection[str] | None, narrow: Collection[str] | None) -> bool:
    return wide is None or (narrow is not None and set(narrow) <= set(wide))
