"""The conditions of one rule, checked and compiled."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import TYPE_CHECKING, Any, TypeVar

from sayso.base.errors import suggestion
from sayso.policy.call import BUILTIN_TOOLS, MODES, Context, ToolCall
from sayso.policy.hints import DEFAULTS, EFFECTS
from sayso.policy.match import NO, UNKNOWN, YES, Invalid, refuse_variables, same, texts
from sayso.policy.names import Names, fits
from sayso.policy.project import find_project, project_key

if TYPE_CHECKING:
    from sayso.policy.conditions.touched import TouchConditions
    from sayso.policy.match_input import MatchInput

T = TypeVar("T", bound=str)
Test = Callable[["MatchInput"], int]

_PATTERN_KEYS = ("commandPrefix", "commandRegex", "argsPattern")
TOUCH_KEYS = ("reads", "writes", "hosts")
KEYS = (
    *("mcpName", "toolName", "modes", "interactive", "subagent", "principal", "project"),
    *("effect", "openWorld", "toolAnnotations", "args", *_PATTERN_KEYS, *TOUCH_KEYS, "vouched"),
)


class Conditions:
    """`broad` is true for deny and ask rules, where one item of a list is enough."""

    def __init__(self, keys: Mapping[str, Any], *, broad: bool, by_user: bool = True) -> None:
        self.servers = _names(keys, "mcpName")
        self.tools = _names(keys, "toolName", may_be_empty=True)
        self.subagents = _names(keys, "subagent")
        self.principals = _names(keys, "principal")
        self.modes = _choices(keys, "modes", MODES, may_be_empty=True) or None
        if by_user and self.modes and "autoEdit" in self.modes:
            self.modes |= {"auto"}  # which does all that autoEdit does for built-in tools
        self.projects = _projects(keys)
        self.interactive = flag(keys, "interactive")
        self.effects = _choices(keys, "effect", EFFECTS)
        self.open_world = flag(keys, "openWorld")
        self.claims = _claims(keys)
        self.on_belief = self.effects is not None or self.open_world is not None
        self.on_hints = self.on_belief or self.claims is not None
        self.on_command = "commandPrefix" in keys or "commandRegex" in keys
        self.names_tool = self.on_command or bool({*(self.servers or ()), *(self.tools or ())} - {"*"})
        self.uses_variables = "${" in repr([keys.get(key) for key in ("args", *TOUCH_KEYS)])
        self.vouched = flag(keys, "vouched")
        self.for_builtin_tools = keys.get("builtin") is True
        self.touched: TouchConditions | None = None
        if any(key in keys for key in TOUCH_KEYS):
            from sayso.policy.conditions import touched

            self.touched = touched.TouchConditions(
                keys, broad=broad, names_tool=self.names_tool, on_command=self.on_command
            )
        # Each test stands under the key that a person wrote.
        self.tests_on_arguments = _tests(keys, broad)
        self.tests = (*self.tests_on_arguments, *(self.touched.tests() if self.touched else ()))

    def match_names(self, names: Names) -> int:
        """A catch-all that was written for MCP tools does not reach a client's built-in ones."""
        if names.aliases is None:
            return NO if self.for_builtin_tools else names.match(self.servers, self.tools)
        if self.on_command and names.tool != "shell":
            return NO
        if names.tool in BUILTIN_TOOLS and (self.for_builtin_tools or self.on_command or self.touched):
            return names.match(self.servers, self.tools)
        return names.match(self.servers, tuple(each for each in self.tools or () if each != "*"))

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
        if self.projects is not None and project_of(call, context) not in map(project_key, self.projects):
            return "project"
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


def project_of(call: ToolCall, context: Context) -> str:
    """What the key `project` is compared with."""
    folder = context.workspace or call.cwd or os.curdir
    return project_key(context.project or find_project(folder) or folder)


def _projects(keys: Mapping[str, Any]) -> tuple[str, ...] | None:
    folders = _names(keys, "project")
    if not all(os.path.isabs(os.path.expanduser(folder)) for folder in folders or ()):
        raise Invalid('project needs the absolute path of a project, such as "~/code/shop".', "project")
    return folders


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
            build = partial(_pattern_test, key, keys[key], broad)
            tests.append(
                (key, _on_first_use(build) if key == "commandRegex" and "importedFrom" in keys else build())
            )
        except Invalid as problem:
            raise Invalid(str(problem), key) from None
    if (wanted := keys.get("vouched")) is not None:
        tests.append(("vouched", lambda subject: _match_vouched(wanted, subject.facts.vouched)))
    if "only" in keys:
        from sayso.policy.conditions.defaults import TESTS

        tests.append(("only", TESTS[keys["only"]]))
    return tuple(tests)


def _on_first_use(build: Callable[[], Test]) -> Test:
    """Set-up imports hundreds of patterns that it has checked, and most processes never need one."""

    @cache
    def built() -> Test:
        try:
            return build()
        except Invalid:
            return lambda subject: UNKNOWN

    def test(subject: MatchInput) -> int:
        return built()(subject)

    return test


def _match_vouched(wanted: bool, vouched: bool | None) -> int:
    return UNKNOWN if vouched is None else YES if vouched == wanted else NO


def _pattern_test(key: str, value: Any, broad: bool) -> Test:
    refuse_variables(value, key)
    if key == "argsPattern":
        from sayso.policy.conditions.argstring import ArgsPattern

        return ArgsPattern(value, broad).match
    from sayso.policy.conditions.commands import CommandPrefix, CommandRegex

    return (CommandPrefix if key == "commandPrefix" else CommandRegex)(value, broad).match
