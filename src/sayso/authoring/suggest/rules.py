"""Allow rules for what the user keeps approving. The engine tries each on the log before it is given."""

from __future__ import annotations

import glob
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from sayso.authoring.replay.logged import CurrentPolicy, LoggedCall, identity
from sayso.authoring.replay.possibilities import decisions, engine_of
from sayso.authoring.suggest.generalize import Reach, Sample, shape_of, split
from sayso.base.errors import PolicyError
from sayso.base.jsontext import Json
from sayso.policy.bound_rule import effective_mode
from sayso.policy.engine import PolicyEngine
from sayso.policy.match import NO
from sayso.policy.names import Names
from sayso.policy.rule import PolicyRule
from sayso.state.audit.chain import Entry, entries
from sayso.state.audit.search import Filter, scan
from sayso.state.config.snapshot import Snapshot
from sayso.state.db.database import Reader

_USUAL, _HIGHEST = 100, 999
_DEEPEST_SPLIT = 32
# A call that was put to a person and got no yes. A no that came too late for it may look like no answer.
_REFUSED = (
    "outcome != 'allowed' "
    "AND (answer = 'deny' OR decision IS NOT NULL AND (outcome = 'pending' OR decision = 'ask_user'))"
)


class RuleSuggestion(NamedTuple):
    server: str | None
    tool: str
    rule: Json
    saved: int
    open: list[str]  # arguments that it leaves free
    outranks: list[str]  # deny and ask rules


class Obstacle(NamedTuple):
    server: str | None
    tool: str
    questions: int
    why: str


def suggest(
    database: Reader, today: CurrentPolicy, wanted: Filter, least: int
) -> tuple[list[RuleSuggestion], list[Obstacle]]:
    """The filter picks the approvals. Refusals count from the whole log."""
    groups: dict[tuple[object, ...], dict[tuple[object, ...], Sample]] = defaultdict(dict)
    for entry in scan(database, replace(wanted, outcome="allowed", answered=True)):
        group = groups[entry.server, entry.tool, entry.principal, entry.subagent]
        key = entry.args, entry.redacted, entry.facts, entry.reason
        if key not in group:
            group[key] = Sample(today.read(entry))
        group[key].questions += 1
    advisor = _Advisor(least, [today.read(entry) for entry in _refusals(database)])
    for group in groups.values():
        advisor.consider(list(group.values()))
    return sorted(advisor.suggestions, key=lambda one: -one.saved), advisor.obstacles


def _refusals(database: Reader) -> Iterable[Entry]:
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


class _Advisor:
    def __init__(self, least: int, refusals: Iterable[LoggedCall]) -> None:
        self.suggestions: list[RuleSuggestion] = []
        self.obstacles: list[Obstacle] = []
        self._least = least
        self._refusals: dict[str | None, list[LoggedCall]] = defaultdict(list)
        for one in refusals:
            # In any mode that the rule would apply in, and even if sayso's own files happen to stop it today.
            context = replace(one.context, mode="default", interactive=True, protected=())
            self._refusals[one.call.server].append(replace(one, context=context))
        self._by_tool: dict[tuple[str | None, str], list[PolicyRule]] = defaultdict(list)
        self._accepted: list[PolicyRule] = []  # for the tool in hand
        self._engines: dict[tuple[Snapshot | None, PolicyRule | None], PolicyEngine] = {}
        self._waiting: dict[Sample, str] = {}  # what no rule spares yet, and why

    def consider(self, samples: Sequence[Sample]) -> None:
        """The approvals of one tool, for one caller."""
        call = samples[0].logged.call
        self._accepted = self._by_tool[call.server, call.tool]
        self._engines.clear()
        self._waiting, liftable = {}, []
        for one in samples:
            if ("ask_user",) in decisions(one.logged, self._engine(one.logged.snapshot)):
                barrier = _barrier(one.logged)
                self._waiting[one] = barrier or "the calls have too little in common for a narrow rule"
                liftable += [] if barrier else [one]
        self._cover(liftable, _DEEPEST_SPLIT)
        reasons: Counter[str] = Counter()
        for one, why in self._waiting.items():
            reasons[why] += one.questions
        for why, questions in reasons.items():
            if questions >= self._least:
                self.obstacles.append(Obstacle(call.server, call.tool, questions, why))

    def _cover(self, samples: Sequence[Sample], depth: int) -> None:
        """One general rule, or else rules for the parts of the group, and then a list of what is left."""
        if self._try(samples, "general"):
            return
        for group in split(samples) if depth and self._enough(samples) else ():
            self._cover(group, depth - 1)
        if not self._try(samples, "listed"):
            self._try(samples, "exact")

    def _try(self, samples: Sequence[Sample], reach: Reach) -> bool:
        samples = [one for one in samples if one in self._waiting]
        if not self._enough(samples):
            return False
        call = samples[0].logged.call
        in_way = {rule for one in samples if (rule := _asker(one.logged))}
        written = {rule for one in samples for rule in _written_for(one.logged)}
        priority = _priority(in_way, written)
        outranked = [rule for rule in written if rule.tier == "workspace" or rule.priority < priority]
        exact: set[str] = set()
        for rule in outranked:
            needed = set() if rule in in_way else _arguments_to_fix(rule, samples)
            if needed is None:
                return self._blame(samples, f"a rule for them would also override {rule.source}")
            exact |= needed
        shape = shape_of(samples, exact, reach)
        if shape is None:
            return False
        names = {"mcpName": call.server, "toolName": call.tool}
        names |= {"principal": call.principal, "subagent": call.subagent}
        table: Json = {key: glob.escape(name) for key, name in names.items() if name is not None}
        table |= {**shape.conditions, "decision": "allow", "priority": priority}
        try:
            rule = PolicyRule(**table)
        except PolicyError:  # a host or a name that no rule can spell
            return False
        if why := self._harm(rule, call.server):
            return self._blame(samples, why)
        spared = [one for one in samples if self._spares(rule, one.logged)]
        if not self._enough(spared):
            return False
        self._accepted.append(rule)
        self._engines.clear()
        for one in spared:
            del self._waiting[one]
        saved, sources = sum(one.questions for one in spared), sorted({rule.source for rule in outranked})
        self.suggestions.append(RuleSuggestion(call.server, call.tool, table, saved, shape.open, sources))
        return not self._enough([one for one in samples if one in self._waiting])

    def _harm(self, rule: PolicyRule, server: str | None) -> str | None:
        """Whether a refused call may run: by the suggestions alone, or together with today's rules."""
        for refused in self._refusals[server]:
            if not self._engine(None, rule).chain_for(refused.call, refused.context).bound_rules:
                continue
            engines = self._engine(None, rule), self._engine(refused.snapshot, rule)
            for alone, joined, now in decisions(refused, *engines, self._engine(refused.snapshot)):
                if alone == "allow" or (joined == "allow" and now != "allow"):
                    how = "you denied" if refused.entry.answer == "deny" else "got no approval"
                    return f"a rule for them could also allow a call that {how} ({refused.entry.id})"
        return None

    def _spares(self, rule: PolicyRule, logged: LoggedCall) -> bool:
        return decisions(logged, self._engine(logged.snapshot, rule)) == {("allow",)}

    def _engine(self, snapshot: Snapshot | None, candidate: PolicyRule | None = None) -> PolicyEngine:
        if (snapshot, candidate) not in self._engines:
            if len(self._engines) > 64:
                self._engines.clear()
            rules = [*(snapshot.engine.rules if snapshot else ()), *self._accepted]
            self._engines[snapshot, candidate] = engine_of([*rules, candidate] if candidate else rules)
        return self._engines[snapshot, candidate]

    def _enough(self, samples: Iterable[Sample]) -> bool:
        return sum(one.questions for one in samples) >= self._least

    def _blame(self, samples: Iterable[Sample], why: str) -> bool:
        self._waiting.update(dict.fromkeys(samples, why))
        return False


def _asker(logged: LoggedCall) -> PolicyRule | None:
    return logged.snapshot.engine.check(logged.call, logged.context).rule


def _barrier(logged: LoggedCall) -> str | None:
    """Why no rule of the user's can spare this question."""
    if logged.names_own_files():
        return "the arguments name sayso's own files, which always asks"
    rule = _asker(logged)
    if rule and rule.tier == "admin":
        return f"the admin rule at {rule.source} asks, and no rule of yours can lift that"
    if rule and rule.tier == "user" and rule.priority == _HIGHEST:
        return f"the rule at {rule.source} asks at the highest priority; lower that first"
    return None


def _written_for(logged: LoggedCall) -> Iterator[PolicyRule]:
    """The user's and the project's deny and ask rules that may concern this tool."""
    call, engine = logged.call, logged.snapshot.engine
    names = Names(call.server, call.tool, call.display_name)
    for rule in engine.index.candidates(names):
        written = rule.decision != "allow" and rule.tier in ("user", "workspace")
        if written and names.match(rule.conditions.servers, rule.conditions.tools) != NO:
            yield rule


def _priority(in_way: Iterable[PolicyRule], written: Iterable[PolicyRule]) -> int:
    """Above the rules that ask, and otherwise under every deny and ask. At a tie the stricter rule wins."""
    needed = max((rule.priority + 1 for rule in in_way if rule.tier == "user"), default=0)
    ceilings = [rule.priority for rule in written if rule.tier == "user" and rule.priority >= needed]
    return min([max(needed, _USUAL), *ceilings])


def _arguments_to_fix(rule: PolicyRule, samples: Sequence[Sample]) -> set[str] | None:
    """What must keep its approved value, so that an outranked rule loses no other call, if anything can."""
    when = rule.conditions
    if when.tests:
        keys = {"command" if key.startswith("command") else key for key, _ in when.tests}
        fixed = {key.removeprefix("args.") for key in keys}
        present = all(name in one.values for one in samples for name in fixed)
        return fixed if present and "argsPattern" not in keys else None
    for one in samples:
        call, context = one.logged.call, one.logged.context
        missed = when.missed_circumstance(call, context, effective_mode(context))
        if missed and not (missed in ("principal", "subagent") and getattr(call, missed)):
            return None
    return set()
