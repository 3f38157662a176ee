"""What the engine answers."""

from __future__ import annotations

from enum import IntEnum

from msgspec import Struct

from sayso.policy.rule import Decision, PolicyRule


class GrantScope(IntEnum):
    """Which grants may turn a verdict into allow."""

    NONE = 0
    TOOL = 1  # a grant for this tool, saved or for the session
    ANY = 2  # those, and grants for the server or its reads


class Verdict(Struct, frozen=True):
    """A decision, the rule behind it (None when no rule decided), and why in words."""

    decision: Decision
    rule: PolicyRule | None
    message: str
    max_grant_scope: GrantScope = GrantScope.NONE
    is_default: bool = False  # only the lack of a rule, or the default tier, is in the call's way
