"""Narrow grants, and rules with `narrow = true`: they cover a call only if they say all that it does."""

from __future__ import annotations

import shlex

from sayso.policy.conditions.touched import runs_anyway
from sayso.policy.match import NO, YES, texts
from sayso.policy.match_input import MatchInput
from sayso.policy.rule import PolicyRule

_COMMAND_KEYS = ("commandPrefix", "commandRegex")


def has_narrow_scope(subject: MatchInput) -> bool:
    """Whether anything narrow may cover the call, or this part of its command."""
    touches = subject.touches
    if touches.is_command and (
        subject.part is None or not subject.part.understood or subject.is_compound_line
    ):
        return False
    return not (touches.danger or subject.inspection.danger_by_name or subject.call.is_unnamed_builtin)


def match_narrowly(table: PolicyRule, subject: MatchInput) -> int:
    """The table's names, circumstances and hints are for the caller to check."""
    tests = (test for key, test in table.conditions.tests_on_arguments if key not in _COMMAND_KEYS)
    covers = (
        has_narrow_scope(subject)
        and all(test(subject) == YES for test in tests)
        and _covers_action(table, subject)
        and _covers_touches(table, subject)
    )
    return YES if covers else NO


def _covers_action(table: PolicyRule, subject: MatchInput) -> bool:
    """Whether the table takes in what the call does besides using files and reading from hosts."""
    touches, when = subject.touches, table.conditions
    if touches.is_plain and not when.on_command and (when.names_tool or not touches.presumed):
        return True
    if not subject.inspection.aims.keys() <= table.raw.get("args", {}).keys():
        return False
    if not touches.is_command:
        return not when.on_command and (when.names_tool or when.touched is None)
    # The same words, not just the same start: a grant for `make` is none for `make deploy`.
    prefixes = texts(table.raw.get("commandPrefix", ()), "", may_be_empty=True)
    return touches.scope is not None and shlex.join(touches.scope) in prefixes


def _covers_touches(table: PolicyRule, subject: MatchInput) -> bool:
    touches, touched = subject.touches, table.conditions.touched
    # A guessed URL of an unknown tool is one of its aims, which the table's `args` have fixed.
    urls = touches.urls if touches.complete or touches.is_command else ()
    if not all(touched and touched.covers_url(url, subject) for url in urls):
        return False
    covered = touched.covered_files(subject) if touched else set()
    if not all(use.guessed or use in covered or runs_anyway(use, subject) for use in touches.files):
        return False
    return bool(covered or urls or table.conditions.names_tool or touched is None)
