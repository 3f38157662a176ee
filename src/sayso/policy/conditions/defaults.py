"""`only`: the tests that defaults.toml names, for what a rule's keys cannot say."""

from __future__ import annotations

from collections.abc import Callable

from sayso.policy.match import NO, YES
from sayso.policy.match_input import MatchInput


def _free_files(subject: MatchInput, *, may_edit: bool) -> bool:
    from sayso.policy.touches.model import is_free

    touches = subject.touches
    if subject.is_compound_line or not touches.is_plain or touches.network or touches.danger:
        return False
    return all(is_free(use, subject.places, may_edit=may_edit) for use in touches.files)


def _local_changes(subject: MatchInput) -> bool:
    if not subject.context.trust_annotations or subject.inspection.known is None:
        return False
    touches = subject.touches
    is_edit = touches.is_plain and any(use.changes for use in touches.files)
    if not touches.complete or not (is_edit or touches.adds_locally) or touches.network or touches.danger:
        return False
    return all(subject.places.in_project(target) for use in touches.files for target in use.targets)


def is_vouched_for(subject: MatchInput) -> bool:
    """Whether `auto` takes the call for the person's own."""
    call = subject.call
    if subject.facts.vouched is not True:
        return False
    if not (call.is_builtin or subject.context.trust_annotations or call.overrides):
        return False
    if not subject.inspection.is_command:
        return not call.is_builtin or (call.tool in ("fetch", "web_search") and not subject.touches.danger)
    line, *parts = subject.inspection.parts
    if parts and not line.complete and not line.presumed:
        return False
    return all(not part.danger and (part.is_plain or part.scope) for part in parts or [line])


def _as_test(holds: Callable[[MatchInput], bool]) -> Callable[[MatchInput], int]:
    return lambda subject: YES if holds(subject) else NO


TESTS = {
    "free reads": _as_test(lambda subject: _free_files(subject, may_edit=False)),
    "free edits": _as_test(lambda subject: _free_files(subject, may_edit=True)),
    "local changes": _as_test(_local_changes),
    "vouched": _as_test(is_vouched_for),
}
