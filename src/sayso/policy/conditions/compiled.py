"""The conditions of one rule, checked and compiled."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from sayso.base.errors import suggestion
from sayso.policy.call import MODES, Context, ToolCall
from sayso.policy.hints import DEFAULTS, EFFECTS
from sayso.policy.match import NO, UNKNOWN, YES, Invalid, same, texts
from sayso.policy.names import fits

if TYPE_CHECKING:
    from sayso.policy.match_input import MatchInput

T = TypeVar("T", bound=str)
Test = Callable[["MatchInput"], int]

_PATTERN_KEYS = ("commandPrefix", "commandRegex", "argsPattern")
KEYS = (
    *("mcpName", "toolName", "modes", "interactive", "subagent", "principal"),
    *("effect", "openWorld", "toolAnnotations", "args", *_PATTERN_KEYS),
)


class Conditions:
    """`broad` is true for deny and ask rules, where one item of a list is enough."""

    def __init__(self, keys: Mapping[str, Any], *, broad: bool) -> None:
        self.servers = _names(keys, "mcpName")
        self.tools = _names(keys, "toolName", may_be_empty=True)
        self.subagents = _names(keys, "subagent")
        self.principals = _names(keys, "principal")
        self.modes = _choices(keys, "modes", MODES, may_be_empty=True) or None
        self.interactive = flag(keys, "interactive")
        self.effects = _choices(keys, "effect", EFFECTS)
        self.open_world = flag(keys, "openWorld")
        self.claims = _claims(keys)
        self.on_belief = self.effects is not None or self.open_world is not None
        self.on_hints = self.on_belief or self.claims is not None
        self.on_command = "commandPrefix" in keys or "commandRegex" in keys
        self.tests = _tests(keys, broad)  # on the arguments, each under the key that a person wrote

    def missed_circumstance(self, call: ToolCall, context: Context, mode: str) -> str | None:
        """The key, if any, that rules out this caller or mode."""
        if self.modes is not None and mode not in self.modes:
            return "modes"
        if self.interactive is not None and self.interactive != context.interactive:
            return "interactive"
        for key, patterns, name in (
            ("subagent", self.subagents, call.subagent),
            ("principal", self.principals, call.principal),
        ):
            if patterns is not None and (name is None or not any(fits(each, name) for each in patterns)):
                return key
        return None

    def match_claims(self, call: ToolCall, believed: bool) -> int:
        assert self.claims is not None
        stated = call.annotations if isinstance(call.annotations, Mapping) else None
        overrides = call.overrides or {}
        if not self.claims:
            return YES if overrides else UNKNOWN if not believed else NO if stated is None else YES
        if overrides.get("destructiveHint") is True:
            overrides = {"readOnlyHint": False, **overrides}
        result = YES
        for key, wanted in self.claims.items():
            source = overrides if key in overrides else (stated or {}) if believed else None
            if source is None:
                result = UNKNOWN
            elif key not in source or not same(wanted, source[key]):
                return NO
        return result


def choice(value: Any, key: str, known: tuple[T, ...]) -> T:
    for each in known:
        if value == each:
            return each
    raise Invalid(f"{key} cannot be {value!r}. {suggestion(str(value), known)}", key)


def flag(keys: Mapping[str, Any], key: str) -> bool | None:
    value = keys.get(key)
    if not isinstance(value, bool | None):
        raise Invalid(f"{key} must be true or false, without quotes, not {value!r}.", key)
    return value


def _names(keys: Mapping[str, Any], key: str, *, may_be_empty: bool = False) -> tuple[str, ...] | None:
    if key not in keys:
        return None
    try:
        return texts(keys[key], key, may_be_empty=may_be_empty)
    except Invalid as problem:
        raise Invalid(str(problem), key) from None


def _choices(
    keys: Mapping[str, Any], key: str, known: tuple[T, ...], *, may_be_empty: bool = False
) -> frozenset[T] | None:
    values = _names(keys, key, may_be_empty=may_be_empty)
    return None if values is None else frozenset(choice(value, key, known) for value in values)


def _claims(keys: Mapping[str, Any]) -> dict[str, Any] | None:
    claims = keys.get("toolAnnotations")
    if claims is None:
        return None
    if not isinstance(claims, Mapping):
        raise Invalid("toolAnnotations must be a table, such as { readOnlyHint = true }.", "toolAnnotations")
    for hint in DEFAULTS:
        if not isinstance(claims.get(hint, False), bool):
            raise Invalid(f"{hint} must be true or false, without quotes.", "toolAnnotations", hint)
    return dict(claims)


def _tests(keys: Mapping[str, Any], broad: bool) -> tuple[tuple[str, Test], ...]:
    tests: list[tuple[str, Test]] = []
    if "args" in keys:
        from sayso.policy.conditions.arguments import argument_tests

        tests += argument_tests(keys["args"], broad)
    given = [key for key in _PATTERN_KEYS if key in keys]
    if len(given) > 1:
        raise Invalid(
            f"{given[0]} and {given[1]} cannot be in one rule. Write two rules, or use args.NAME.", given[1]
        )
    for key in given:
        try:
            tests.append((key, _pattern_test(key, keys[key], broad)))
        except Invalid as problem:
            raise Invalid(str(problem), key) from None
    return tuple(tests)


def _pattern_test(key: str, value: Any, broad: bool) -> Test:
    if key == "argsPattern":
        from sayso.policy.conditions.argstring import ArgsPattern

        return ArgsPattern(value, broad).match
    from sayso.policy.conditions.commands import CommandPrefix, CommandRegex

    return (CommandPrefix if key == "commandPrefix" else CommandRegex)(value, broad).match
