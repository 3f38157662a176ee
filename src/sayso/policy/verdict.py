"""What the engine answers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import Any, Protocol

from msgspec import Struct

from sayso.policy.rule import Decision, PolicyRule

# A grant's conditions: tables of a rule's keys, of which one must match. They may be given as JSON.
GrantConditions = str | Sequence[Mapping[str, Any]]


class GrantScope(IntEnum):
    """Which grants may turn a verdict into allow."""

    NONE = 0
    TOOL = 1  # a grant for this tool, saved or for the session
    ANY = 2  # those, and grants for the server, its reads or any tool


class Blocker(Protocol):
    """One thing that stops a call: a part of its command, or the whole call."""

    @property
    def max_grant_scope(self) -> GrantScope: ...

    def satisfies(self, conditions: GrantConditions) -> bool:
        """Whether a grant with these conditions covers it."""

    def accepts_wide_grant(self, released: bool) -> bool:
        """Whether a grant without conditions can cover it. `released` says that format 1 stored the grant."""


class Verdict(Struct, frozen=True):
    """A decision, the rule behind it (None when no rule decided), and why in words."""

    decision: Decision
    rule: PolicyRule | None
    message: str
    max_grant_scope: GrantScope = GrantScope.NONE
    is_default: bool = False  # no written rule and no guard is in the call's way
    blockers: tuple[Blocker, ...] = ()  # grants lift the verdict if they cover all; only from `evaluate`
    guard: str | None = None  # the guard that asks: "secret", "self-running" or "own-files"

    @property
    def is_final_deny(self) -> bool:
        """A headless run refuses what it would ask about, and a grant can still lift that."""
        return self.decision == "deny" and self.max_grant_scope == GrantScope.NONE
