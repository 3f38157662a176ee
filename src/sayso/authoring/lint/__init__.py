"""Mistakes in rules that load without error: those that never match, never win, or allow too much."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from sayso.authoring.lint.finding import Finding, KnownTools
from sayso.authoring.lint.shadowed import shadowed
from sayso.authoring.lint.too_wide import too_wide
from sayso.authoring.lint.touches import missed_calls
from sayso.authoring.lint.unmatched import unmatched
from sayso.policy.engine import PolicyEngine
from sayso.policy.examples import Example


def lint(engine: PolicyEngine, known: KnownTools, tests: Sequence[Example] = ()) -> list[Finding]:
    """In the order of files and lines."""
    plain_tools = {test.call.tool for test in tests if test.call.server is None}
    findings = [
        finding
        for rule in engine.rules
        if rule.tier != "default"
        for finding in (
            *shadowed(rule, engine),
            *unmatched(rule, known, plain_tools),
            *missed_calls(rule, known, engine.rules),
            *too_wide(rule, known),
        )
    ]
    return sorted([*findings, *_failed(engine, known, tests)], key=lambda each: (each.file, each.line))


def _failed(engine: PolicyEngine, known: KnownTools, tests: Sequence[Example]) -> Iterator[Finding]:
    # Tests that were written before these keys existed do not expect the hints of a known server.
    uses_touches = any(rule.conditions.touched or rule.is_narrow for rule in engine.rules)
    for test in tests:
        # A test gives the same answer on every machine, so it takes no hints from what this one has seen.
        call = replace(test.call, overrides=known.overrides.get((test.call.server, test.call.tool)))
        context = test.context
        if uses_touches and context.known_server is None:
            context = replace(context, known_server=known.recognized.get(call.server or ""))
        verdict = engine.evaluate(call, context, test.facts)
        if verdict.decision != test.expect:
            message = (
                f"The test {test.name!r} expects {test.expect} and gets {verdict.decision}. {verdict.message}"
            )
            yield Finding("test-failed", test.file, test.line, message)
