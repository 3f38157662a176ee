"""One rule: a decision, its rank, and the conditions under which it applies."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, Literal, NoReturn, get_args

from sayso.base.errors import PolicyError, suggestion
from sayso.policy.conditions.compiled import KEYS as CONDITION_KEYS
from sayso.policy.conditions.compiled import Conditions, choice, flag
from sayso.policy.match import Invalid

Decision = Literal["allow", "ask_user", "deny"]
Tier = Literal["default", "workspace", "user", "admin"]
DECISIONS: tuple[Decision, ...] = get_args(Decision)  # mildest first
TIERS: tuple[Tier, ...] = get_args(Tier)  # lowest first

_KEYS = {"decision", "priority", "denyMessage", "allowRedirection", "importedFrom", "narrow", *CONDITION_KEYS}
_DEFAULT_TIER_KEYS = ("builtin", "only")
_ALIASES = {
    "mcpServerName": "mcpName",
    "mcpToolName": "toolName",
    "deny_message": "denyMessage",
    "allow_redirection": "allowRedirection",
}
_MEANT = {
    "host": "hosts",
    "server": "mcpName",
    "tool": "toolName",
    "action": "decision",
    "message": "denyMessage",
}


class PolicyRule:
    """A rule. It takes the keys of a `[[rule]]` table, as written there or in snake_case.

    A key whose value is None counts as left out.

    PolicyRule(mcp_name="files", tool_name="write_*", args={"path": {"under": "/srv"}}, decision="allow")
    """

    __slots__ = (
        "allows_redirection",
        "conditions",
        "decision",
        "deny_message",
        "file",
        "imported_from",
        "is_narrow",
        "line",
        "priority",
        "rank",
        "raw",
        "source",
        "tier",
        "tighten_only",
    )

    decision: Decision
    tier: Tier
    priority: int
    deny_message: str | None
    file: str | None
    line: int | None
    source: str  # where the rule comes from, in a few words
    raw: Mapping[str, Any]  # as written, with aliases resolved
    rank: tuple[int, int, int]
    allows_redirection: bool | None
    tighten_only: bool
    imported_from: str | None  # the client whose permission it was
    is_narrow: bool  # it is read as a `similar` grant is
    conditions: Conditions

    def __init__(self, *, tier: Tier = "user", **keys: Any) -> None:
        try:
            table = _canonical([(_camel(key), value) for key, value in keys.items() if value is not None])
            self._fill(table, choice(tier, "tier", TIERS), None, None, None, False)
        except Invalid as problem:
            raise PolicyError(str(problem)) from None

    @classmethod
    def from_table(
        cls,
        table: Mapping[str, Any],
        tier: Tier,
        file: str | None,
        line: int | None,
        *,
        source: str | None = None,
        tighten_only: bool = False,
    ) -> PolicyRule:
        rule = cls.__new__(cls)
        try:
            keys = _canonical(list(table.items()), _DEFAULT_TIER_KEYS if tier == "default" else ())
            rule._fill(keys, tier, file, line, source or f"{file}:{line}", tighten_only)
        except Invalid as problem:
            if problem.path:
                written = {_ALIASES.get(key, key): key for key in table}
                problem.path = (written.get(str(problem.path[0]), problem.path[0]), *problem.path[1:])
            raise
        return rule

    def _fill(
        self,
        keys: dict[str, Any],
        tier: Tier,
        file: str | None,
        line: int | None,
        source: str | None,
        tighten_only: bool,
    ) -> None:
        if "decision" not in keys:
            raise Invalid('this rule has no decision. Add decision = "allow", "deny" or "ask_user".')
        decision = choice(keys["decision"], "decision", DECISIONS)
        priority = keys.get("priority", 100)
        if isinstance(priority, float) and priority.is_integer():
            priority = int(priority)
        if type(priority) is not int or not 0 <= priority <= 999:
            raise Invalid(f"priority must be a whole number from 0 to 999, not {priority!r}.", "priority")
        for key in ("denyMessage", "importedFrom"):
            if not isinstance(keys.get(key), str | None):
                raise Invalid(f'{key} must be "text", not {keys[key]!r}.', key)
        if flag(keys, "narrow") and decision != "allow":
            raise Invalid("narrow is for allow rules only.", "narrow")
        when = Conditions(keys, broad=decision != "allow", by_user=tier != "default")
        if source is None:
            source = "code:" + "/".join(",".join(names or "*") for names in (when.servers, when.tools))
        fields = {
            "decision": decision,
            "tier": tier,
            "priority": priority,
            "deny_message": keys.get("denyMessage"),
            "imported_from": keys.get("importedFrom"),
            "is_narrow": bool(keys.get("narrow")),
            "file": file,
            "line": line,
            "source": source,
            "raw": keys,
            "rank": (TIERS.index(tier), priority, DECISIONS.index(decision)),
            "allows_redirection": flag(keys, "allowRedirection"),
            "tighten_only": tighten_only,
            "conditions": when,
        }
        for name, value in fields.items():
            object.__setattr__(self, name, value)

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise AttributeError("a PolicyRule cannot be changed; make a new one")

    __delattr__ = __setattr__

    def __copy__(self) -> PolicyRule:
        return self

    def __deepcopy__(self, memo: object) -> PolicyRule:
        return self

    def __repr__(self) -> str:
        keys = ", ".join(f"{key}={value!r}" for key, value in self.raw.items())
        return f"PolicyRule({keys}, tier={self.tier!r})"


def _camel(key: str) -> str:
    return re.sub(r"_([a-z])", lambda match: match[1].upper(), key)


def _canonical(pairs: list[tuple[str, Any]], more_keys: tuple[str, ...] = ()) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    for written, value in pairs:
        key = _ALIASES.get(written, written)
        if key not in _KEYS and key not in more_keys:
            hint = f"Did you mean {_MEANT[key]!r}?" if key in _MEANT else suggestion(key, _KEYS)
            raise Invalid(f"unknown key {written!r} in a rule. {hint}", written)
        if key in keys:
            raise Invalid(f"{key} is given twice, under two spellings. Keep one.", written)
        keys[key] = value
    return keys
