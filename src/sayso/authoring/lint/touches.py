"""Rules on files, hosts and hints that miss calls which their writer had in mind."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from sayso.authoring.lint.finding import Finding, KnownTool, KnownTools, about, some
from sayso.policy.conditions.compiled import TOUCH_KEYS
from sayso.policy.match import NO
from sayso.policy.rule import PolicyRule


def missed_calls(rule: PolicyRule, known: KnownTools, rules: Sequence[PolicyRule]) -> Iterator[Finding]:
    if rule.decision == "allow":
        yield from _only_guessed(rule, known)
        yield from _no_hints_fit(rule, known)
    else:
        yield from _other_arguments(rule, known, rules)


def _only_guessed(rule: PolicyRule, known: KnownTools) -> Iterator[Finding]:
    key = next((key for key in TOUCH_KEYS if key in rule.raw), None)
    tools = known.named_by(rule)
    if not key or rule.is_narrow or rule.conditions.servers is None or not tools or known.has_unlisted(rule):
        return
    if not any(tool.is_described or tool.arguments is None or "command" in tool.arguments for tool in tools):
        fix = "host" if key == "hosts" else "under"
        message = (
            f"sayso can only guess what {some(tools)} would touch, and a guess never allows."
            f" For a server that it does not know, write args.NAME = {{ {fix} = ... }} in place of {key}."
        )
        yield about(rule, "never-matches", message)


def _no_hints_fit(rule: PolicyRule, known: KnownTools) -> Iterator[Finding]:
    when, tools = rule.conditions, known.named_by(rule)
    if when.effects is None or when.servers is None or not tools or known.has_unlisted(rule):
        return
    # What a known tool does can depend on the call, as with SQL.
    if any(tool.effect in when.effects or tool.takes_sql for tool in tools):
        return
    servers = sorted({tool.names.server or "" for tool in tools})
    if any(tool.claimed_effect in when.effects for tool in tools):
        fix = "sayso does not take the server's word for it: set trustAnnotations = true on the server"
    else:
        fix = "None has hints that say so: state them in your config (`sayso lint tools --overrides`)"
    effects = " or ".join(sorted(when.effects))
    message = f"No tool of {' or '.join(servers)} counts as {effects}. {fix}, or list the tools in toolName."
    yield about(rule, "never-matches", message)


def _other_arguments(rule: PolicyRule, known: KnownTools, rules: Sequence[PolicyRule]) -> Iterator[Finding]:
    """A deny on `args.path` is silent on a tool that calls the same file `paths` or `source`."""
    named = known.named_by(rule)
    for name, spec in rule.raw.get("args", {}).items():
        holders = [tool for tool in named if name in (tool.arguments or ())]
        keys = {key for tool in holders for key, names in tool.touching.items() if name in names}
        if not keys or (isinstance(spec, Mapping) and spec.keys() & {"min", "max"}):
            continue
        servers = {tool.names.server for tool in holders}
        missed = [
            (tool, argument)
            for tool in known.tools()
            for key in sorted(keys)
            for argument in tool.touching.get(key, ())
            if tool.names.server in servers
            and argument != name
            and not any(_also_stops(other, rule, tool, argument, key) for other in rules)
        ]
        if missed:
            tools = list({id(tool): tool for tool, _ in missed}.values())
            arguments = ", ".join(dict.fromkeys(repr(argument) for _, argument in missed))
            what = "URL" if keys == {"hosts"} else "file"
            message = (
                f"args.{name} misses {some(tools)}, where a {what} is called {arguments}."
                f" Use {' or '.join(sorted(keys))}, which holds whatever the argument is called."
            )
            yield about(rule, "misses-arguments", message)


def _also_stops(other: PolicyRule, rule: PolicyRule, tool: KnownTool, argument: str, key: str) -> bool:
    when = other.conditions
    if other is rule or other.decision == "allow" or other.tier == "default":
        return False
    is_about_it = key in other.raw or argument in other.raw.get("args", {}) or not when.tests
    return is_about_it and not when.on_hints and when.match_names(tool.names) != NO
