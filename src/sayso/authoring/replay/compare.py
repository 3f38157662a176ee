"""Which logged calls a draft policy would decide differently."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from sayso.authoring.replay.logged import CurrentPolicy, LoggedCall, identity
from sayso.authoring.replay.outcomes import ReplayEngine, decisions
from sayso.policy.facts import Facts
from sayso.policy.loader import policy_paths
from sayso.state.audit.chain import Entry
from sayso.state.config.snapshot import Snapshot

UNDECIDABLE = "undecidable"
_REMEMBERED = 4096


class Change(NamedTuple):
    before: str  # a decision, or UNDECIDABLE
    after: str
    rule: str | None  # that decides it with the draft
    unknown: str | None  # what the log lacks, where that leaves a side undecidable: "values" or "vouched"

    @property
    def undecidable(self) -> bool:
        return UNDECIDABLE in (self.before, self.after)


class _Engines(NamedTuple):
    draft: ReplayEngine
    before: ReplayEngine
    after: ReplayEngine


class Replay:
    def __init__(self, today: CurrentPolicy, drafts: tuple[Path, ...]) -> None:
        self.today = today  # with the drafts loaded
        self.calls = 0
        self._files = {os.path.realpath(file) for draft in drafts for file in policy_paths(draft)}
        self._engines: dict[Snapshot, _Engines] = {}

    def changes(self, entries: Iterable[Entry]) -> Iterator[tuple[Entry, Change]]:
        known: dict[tuple[object, ...], Change | None] = {}
        for entry in entries:
            if entry.decision is None:  # refused before any rule was read, as an unknown tool is
                continue
            self.calls += 1
            key = (*identity(entry), entry.facts, entry.rule, entry.reason)
            if key not in known:
                if len(known) >= _REMEMBERED:
                    known.clear()
                known[key] = self._compare(self.today.read(entry))
            if change := known[key]:
                yield entry, change

    def _compare(self, logged: LoggedCall) -> Change | None:
        draft, before, after = self._engines_for(logged.snapshot)
        if not draft.chain_for(logged.call, logged.context).bound_rules:
            return None
        possible = decisions(logged, before, after)
        if all(old == new for old, new in possible):
            return None
        old, new = (side[0] if len(set(side)) == 1 else UNDECIDABLE for side in zip(*possible, strict=True))
        verdict = after.evaluate(logged.call, logged.context, Facts(vouched=logged.vouched))
        rule = verdict.rule.source if verdict.rule and verdict.decision == new else None
        if UNDECIDABLE not in (old, new):
            return Change(old, new, rule, None)
        given_vouching = (decisions(replace(logged, vouched=each), before, after) for each in (False, True))
        return Change(
            old, new, rule, "values" if any(len(each) > 1 for each in given_vouching) else "vouched"
        )

    def _engines_for(self, snapshot: Snapshot) -> _Engines:
        if snapshot not in self._engines:
            # By file, so that a draft that is already in place can be tried too.
            rules = snapshot.engine.rules
            drafted = {rule for rule in rules if os.path.realpath(rule.file or "") in self._files}
            others = (rule for rule in rules if rule not in drafted)
            self._engines[snapshot] = _Engines(
                ReplayEngine(drafted), ReplayEngine(others), ReplayEngine(rules)
            )
        return self._engines[snapshot]
