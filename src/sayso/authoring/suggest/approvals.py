"""What the log says that people approved and refused."""

from __future__ import annotations

import glob
from collections import defaultdict, deque
from collections.abc import Iterable

from msgspec.structs import replace

from sayso.authoring.replay.logged import CurrentPolicy, LoggedCall, identity
from sayso.authoring.replay.redacted import MARK
from sayso.base.jsontext import Json
from sayso.policy.blockers import Stopped
from sayso.policy.conditions.compiled import project_of
from sayso.policy.facts import Facts
from sayso.policy.rule import PolicyRule
from sayso.policy.similar import similar_scope
from sayso.policy.touches.inspection import touches_of
from sayso.policy.verdict import GrantScope, Verdict
from sayso.state.audit.chain import Entry, entries
from sayso.state.audit.search import Filter, scan
from sayso.state.db.database import Reader

# A call that was put to a person and got no yes. A no that came too late for it may look like no answer.
_REFUSED = (
    "outcome != 'allowed' "
    "AND (answer = 'deny' OR decision IS NOT NULL AND (outcome = 'pending' OR decision = 'ask_user'))"
)


class ApprovedCall:
    """A call that a person approved, and that today's rules still ask about."""

    def __init__(self, logged: LoggedCall, verdict: Verdict) -> None:
        self.logged, self.questions = logged, 0
        self.tool = logged.call.server, logged.call.tool
        stopped = [each for each in verdict.blockers if isinstance(each, Stopped)]
        self.asking_rules: set[PolicyRule] = {each.verdict.rule for each in stopped if each.verdict.rule}
        self.scopes: list[tuple[Json, str]] = []  # a rule's conditions and their sentence, for each part
        self.why_not = self._find_scopes(verdict)

    def tool_keys(self) -> Json:
        return _literal({"mcpName": self.tool[0], "toolName": self.tool[1]})

    def _find_scopes(self, verdict: Verdict) -> str | None:
        call, context = self.logged.call, self.logged.context
        if self.logged.names_own_files():
            return "the arguments name sayso's own files, which always asks"
        scopes = [similar_scope(verdict, [blocker]) for blocker in verdict.blockers]
        if not scopes or None in scopes:
            return _why_no_scope(self.logged, verdict)
        if MARK.search(repr(scopes)):
            return "the log hides the values that a rule would have to fix"
        caller = _literal({"principal": call.principal, "subagent": call.subagent})
        place = {"project": project_of(call, context)}
        for scope in filter(None, scopes):
            for table in scope.conditions:
                names = self.tool_keys() if "toolName" in table else {}  # a rule reads them as globs
                self.scopes.append((table | names | caller | place, scope.sentence))
        return None


def _literal(names: dict[str, str | None]) -> Json:
    return {key: glob.escape(name) for key, name in names.items() if name is not None}


def _why_no_scope(logged: LoggedCall, verdict: Verdict) -> str:
    rule = verdict.rule
    if rule and rule.tier == "admin":
        return f"the admin rule at {rule.source} asks, and no rule of yours can lift that"
    if verdict.max_grant_scope == GrantScope.NONE:
        return f"the rule at {rule.source} singles out these calls" if rule else "no grant can lift this ask"
    danger = touches_of(logged.call, logged.context).danger
    return f"no narrow rule is safe for a call that {danger}" if danger else "no narrow rule is safe for them"


def approvals(database: Reader, today: CurrentPolicy, wanted: Filter) -> list[ApprovedCall]:
    found: dict[tuple[object, ...], ApprovedCall | None] = {}
    for entry in scan(database, replace(wanted, outcome="allowed", answered=True)):
        key = (*identity(entry), entry.facts, entry.reason)
        if key not in found:
            logged = today.read(entry)
            verdict = logged.snapshot.engine.evaluate(
                logged.call, logged.context, Facts(vouched=logged.vouched)
            )
            found[key] = ApprovedCall(logged, verdict) if verdict.decision == "ask_user" else None
        if approval := found[key]:
            approval.questions += 1
    return [approval for approval in found.values() if approval]


def refusals(database: Reader) -> Iterable[Entry]:
    denied: dict[tuple[object, ...], Entry] = {}
    unanswered: dict[tuple[object, ...], deque[Entry]] = defaultdict(deque)
    for entry in entries(database, _REFUSED):
        if entry.answer == "deny":
            denied[(*identity(entry), entry.facts)] = entry
        elif '"interactive":false' not in (entry.facts or ""):
            unanswered[identity(entry)].append(entry)
    if unanswered:  # most were retried, and then approved
        for entry in entries(database, "outcome = 'allowed' AND channel IS NOT NULL"):
            waiting = unanswered.get(identity(entry))
            while waiting and waiting[0].time <= entry.time:
                waiting.popleft()
                if entry.redacted:  # those that look the same may differ, so one yes is for one of them
                    break
    return [*denied.values(), *(waiting[-1] for waiting in unanswered.values() if waiting)]
