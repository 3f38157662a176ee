"""Why `reads`, `writes`, `hosts`, `vouched` or `narrow` did not match a call, in words."""

from __future__ import annotations

from sayso.base.text import cut
from sayso.policy.conditions.touched import runs_anyway
from sayso.policy.match import NO
from sayso.policy.match_input import MatchInput
from sayso.policy.rule import PolicyRule


def touch_miss(rule: PolicyRule, result: int, subject: MatchInput) -> str | None:
    """None if the rule is about another kind of call altogether, so that it is no near miss."""
    touches, places = subject.touches, subject.places
    changes = [use for use in touches.files if use.changes]
    present = {
        "reads": len(changes) < len(touches.files),
        "writes": bool(changes),
        "hosts": bool(touches.urls),
    }
    touched = rule.conditions.touched
    keys = [each for each in present if each in rule.raw]
    if keys and not any(present[each] for each in keys):
        return None
    if rule.decision != "allow":
        return f"the call touches nothing that fits the rule's {' or '.join(f'`{key}`' for key in keys)}"
    if rule.is_narrow and not rule.conditions.names_tool and not touches.is_plain:
        return None
    if rule.is_narrow and (danger := touches.danger or subject.inspection.danger_by_name):
        return f"a narrow rule never covers a call that {danger}"
    if not touches.complete and not rule.is_narrow:
        return "sayso does not know all that this call touches, and a guess never allows"
    if result != NO:
        return "the call does more than use files and hosts, so the rule must name its server or tool"
    if rule.conditions.uses_variables and places.project is None:
        return "this folder is a home or a root, which is no project"
    covered = touched.covered_files(subject) if touched else set()
    for use in touches.files:
        if not use.guessed and use not in covered and not runs_anyway(use, subject):
            target = places.shown(use.targets[-1] if use.targets else use.path)
            return f"it does not cover {'writing' if use.changes else 'reading'} {cut(target, 120)}"
    for url in touches.urls:
        if not (touched and touched.covers_url(url, subject)):
            return f"it does not cover the request to {cut(url, 120)}"
    return "it does not cover all that the call does"


def vouched_miss(subject: MatchInput) -> str:
    vouched = subject.facts.vouched
    if vouched is None:
        return "whether the call is vouched for is not known; see --vouched"
    return f"the call is {'' if vouched else 'not '}vouched for"
