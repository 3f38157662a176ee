"""Which logged calls a draft policy would decide differently."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from sayso.authoring.replay.logged import CurrentPolicy, LoggedCall, identity
from sayso.authoring.replay.possibilities import decisions, engine_of
from sayso.policy.engine import PolicyEngine
from sayso.policy.loader import policy_paths
from sayso.state.audit.chain import Entry
from sayso.state.config.snapshot import Snapshot
from sayso.state.config.sources import Options

UNDECIDABLE = "undecidable"
_REMEMBERED = 4096


class Change(NamedTuple):
    before: str  # a decision, or UNDECIDABLE
    after: str
    rule: str | None  # that decides it with the draft

    @property
    def undecidable(self) -> bool:
        return UNDECIDABLE in (self.before, self.after)


class _Engines(NamedTuple):
    draft: PolicyEngine
    before: PolicyEngine
    after: PolicyEngine


class Replay:
    def __init__(self, options: Options, drafts: tuple[Path, ...]) -> None:
        self.today = CurrentPolicy(options, drafts)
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
        verdict = after.check(logged.call, logged.context)
        return Change(old, new, verdict.rule.source if verdict.rule and verdict.decision == new else None)

    def _engines_for(self, snapshot: Snapshot) -> _Engines:
        if snapshot not in self._engines:
            # By file, so that a draft that is already in place can be tried too.
            rules = snapshot.engine.rules
            drafted = {rule for rule in rules if os.path.realpath(rule.file or "") in self._files}
            others = (rule for rule in rules if rule not in drafted)
            self._engines[snapshot] = _Engines(engine_of(drafted), engine_of(others), engine_of(rules))
        return self._engines[snapshot]
