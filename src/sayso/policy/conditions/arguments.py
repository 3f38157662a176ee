"""`args.NAME`: conditions on one named argument. To add an operator, add it to `_OPERATORS`."""

from __future__ import annotations

import math
import posixpath
import re
from collections.abc import Callable, Mapping
from fnmatch import translate
from functools import partial
from typing import Any

from sayso.base.errors import nearest
from sayso.policy.conditions.paths import SamePath, Under
from sayso.policy.match import NO, UNKNOWN, YES, Invalid, kind, refuse_variables, texts
from sayso.policy.match_input import MatchInput
from sayso.policy.places import split_variable

Check = Callable[[Any, MatchInput], int]

_ABSENT, _UNREADABLE = object(), object()
_LISTS = (list, tuple)
_DOTS = re.compile(r"(?:^|[/\\])(?:\.|%2[eE]){2}(?:[/\\]|$)")


def argument_tests(table: Any, broad: bool) -> list[tuple[str, Callable[[MatchInput], int]]]:
    if not isinstance(table, Mapping) or not table:
        raise Invalid('args needs an argument\'s name, as in args.path = { under = "/srv" }.', "args")
    tests: list[tuple[str, Callable[[MatchInput], int]]] = []
    for name, spec in table.items():
        try:
            tests.append((f"args.{name}", _Argument(str(name), spec, broad).match))
        except Invalid as problem:
            raise Invalid(f"args.{name}: {problem}", "args", name, *problem.path) from None
    return tests


class _Argument:
    def __init__(self, name: str, spec: Any, broad: bool) -> None:
        self._name, self._broad, self._nested = name, broad, "." in name
        self._top = name.partition(".")[0]
        self._folded = self._top.casefold()
        if isinstance(spec, list | tuple):
            raise Invalid("a bare list is not a condition. Write { oneOf = [...] }.")
        if not isinstance(spec, Mapping):
            spec = {"oneOf": [spec]}
        if not spec:
            raise Invalid(f"the condition is empty. Use one of: {', '.join(_OPERATORS)}.")
        self._checks = [_operator(name, key, value, broad) for key, value in spec.items()]
        if spec.get("min", -math.inf) > spec.get("max", math.inf):
            raise Invalid("min is above max, so nothing can match. Swap them.")

    def match(self, subject: MatchInput) -> int:
        """Where servers differ in how they read the arguments, and that matters, the answer is doubt."""
        args = subject.args
        value = args.get(self._name, _ABSENT)
        if type(value) is str and len(self._checks) == 1 and not self._nested:
            result = self._checks[0](value, subject)
            if len(args) == 1 and "[" not in value:
                return result  # there is no other way to read these arguments
        else:
            result = self._match(args, subject)
        if result == (NO if self._broad else YES):
            for key, value in args.items():
                if key == self._top:
                    # The Python SDK reads a list out of a string.
                    reading = _unpacked(value) if isinstance(value, str) and "[" in value else _ABSENT
                else:
                    # Go reads keys without regard to case.
                    reading = value if str(key).casefold() == self._folded else _ABSENT
                if reading is not _ABSENT and self._match({self._top: reading}, subject) != result:
                    return UNKNOWN
        return result

    def _match(self, args: Mapping[str, Any], subject: MatchInput) -> int:
        value = args.get(self._name, _ABSENT)
        if not self._nested and not isinstance(value, _LISTS):
            return self._judge(value, subject)
        results = set()
        for item in _values(args, self._name):
            result = self._judge(item, subject)
            if (result == YES) == self._broad:
                return result
            results.add(result)
        return max(results, default=NO)

    def _judge(self, value: Any, subject: MatchInput) -> int:
        if value is _ABSENT:
            return NO
        result = YES
        for check in self._checks:
            answer = check(value, subject)
            if answer == NO:
                return NO
            if answer == UNKNOWN:
                result = UNKNOWN
        return result


def _unpacked(text: str) -> Any:
    """The texts in a JSON list. Conditions on anything else are in doubt about a string as it is."""
    if not text.lstrip().startswith("["):
        return _ABSENT
    import json

    try:
        return [item for item in json.loads(text) if isinstance(item, str)] or _ABSENT
    except (ValueError, RecursionError):
        return _ABSENT


def _values(args: Mapping[str, Any], name: str) -> list[Any]:
    """Everything that a dotted name leads to, through lists. A key may itself hold a dot."""
    found: list[Any] = []
    seen: set[tuple[int, str | None]] = set()  # a host's own objects can hold themselves
    stack: list[tuple[Any, str | None]] = [(args, name)]
    while stack:
        value, rest = stack.pop()
        if isinstance(value, list | tuple):
            if not value:
                found.append(_ABSENT)
            elif (id(value), rest) not in seen:
                seen.add((id(value), rest))
                stack += [(item, rest) for item in value]
        elif rest is None:
            found.append(value)
        elif isinstance(value, Mapping):
            step = rest.partition(".")[0]
            if value is not args and any(
                key != step and str(key).casefold() == step.casefold() for key in value
            ):
                found.append(_UNREADABLE)
            cuts = [at for at, char in enumerate(rest) if char == "." and rest[:at] in value]
            stack += [(value[rest[:at]], rest[at + 1 :]) for at in cuts]
            if rest in value:
                stack.append((value[rest], None))
            elif not cuts:
                found.append(_ABSENT)
        else:
            # Some servers take an object as JSON in a string.
            found.append(_ABSENT if value is None else _UNREADABLE)
    return found


def _operator(name: str, key: str, value: Any, broad: bool) -> Check:
    if key not in _OPERATORS:
        close = nearest(str(key), _OPERATORS)
        hint = f"Did you mean {close!r}?" if close else f"Use one of: {', '.join(_OPERATORS)}."
        raise Invalid(f'unknown condition {key!r}. {hint} For a nested key, write args."{name}.{key}".', key)
    try:
        return _OPERATORS[key](value, broad)
    except Invalid as problem:
        raise Invalid(str(problem), key) from None


def _one_of(options: Any, broad: bool) -> Check:
    if not isinstance(options, list | tuple) or not options:
        raise Invalid('oneOf must be a list with at least one value, such as ["a", "b"].')
    by_kind: dict[type, set[Any]] = {}
    paths: list[Check] = []
    for option in options:
        if kind(option) not in (str, float, bool) or option != option:
            raise Invalid(f'a value must be "text", a number, true or false, not {option!r}.')
        if isinstance(option, str) and split_variable(option)[0]:
            paths.append(SamePath(option, broad).check)
            continue
        refuse_variables(option, "a value")
        if isinstance(option, str) and option.startswith("~/") and broad:
            paths.append(partial(_same_absolute_path, SamePath(option, broad)))
        by_kind.setdefault(kind(option), set()).add(option)

    def check(value: Any, _: MatchInput) -> int:
        alike = by_kind.get(kind(value))
        return UNKNOWN if alike is None else YES if value in alike else NO

    def check_paths(value: Any, subject: MatchInput) -> int:
        literal = check(value, subject) if by_kind else NO
        return max(literal, *(each(value, subject) for each in paths))

    return check_paths if paths else check


def _same_absolute_path(path: SamePath, value: Any, subject: MatchInput) -> int:
    """A deny on "~/x" also meets that file under its full name."""
    is_absolute = isinstance(value, str) and subject.facts.disk.canonical(value) is not None
    return path.check(value, subject) if is_absolute else NO


def _bound(name: str, holds: Callable[[Any, Any], bool]) -> Callable[[Any, bool], Check]:
    def build(limit: Any, broad: bool) -> Check:
        if not _is_number(limit):
            raise Invalid(f"{name} must be a number, without quotes, not {limit!r}.")
        return lambda value, _: UNKNOWN if not _is_number(value) else YES if holds(value, limit) else NO

    return build


def _is_number(value: Any) -> bool:
    return kind(value) is float and (isinstance(value, int) or math.isfinite(value))


def _glob(spec: Any, broad: bool) -> Check:
    globs: list[str] = []
    for glob in texts(spec, "glob"):
        if "${" in glob:
            raise Invalid('a glob takes no variables. For a folder, write under = "${project}/...".')
        if glob.startswith("~/"):
            raise Invalid('a glob does not expand ~. For a folder, write under = "~/...".')
        if re.search(r"\{[^{}\"]*,[^{}\"]*\}", glob):
            raise Invalid('a glob has no {a,b} choices. Write a list, such as ["*.md", "*.txt"].')
        # `**/` may stand for no folder at all.
        globs += {glob, glob.replace("**/", ""), glob.replace("**/", "", 1), "".join(glob.rsplit("**/", 1))}
    try:
        fits = re.compile("|".join(map(translate, globs))).match
    except (re.error, RecursionError) as problem:
        raise Invalid(f"this glob cannot be read: {problem}.") from None
    for_paths = any("/" in glob for glob in globs)

    def check(value: Any, subject: MatchInput) -> int:
        if not isinstance(value, str) or (len(value) > 4096 and subject.time_left() <= 0):
            return UNKNOWN
        if fits(value):
            # `docs/*` must not vouch for docs/../secret.
            return UNKNOWN if for_paths and _DOTS.search(value) else YES
        return UNKNOWN if "/" in value and fits(posixpath.normpath(value).replace("//", "/")) else NO

    return check


def _regex(spec: Any, broad: bool) -> Check:
    from sayso.policy.conditions.patterns import Pattern

    refuse_variables(spec, "regex")
    patterns = [Pattern(source, "regex") for source in texts(spec, "regex")]

    def check(value: Any, subject: MatchInput) -> int:
        if not isinstance(value, str):
            return UNKNOWN
        return max([pattern.search(value, subject) for pattern in patterns])

    return check


def _under(spec: Any, broad: bool) -> Check:
    return Under(texts(spec, "under"), broad).check


def _host(spec: Any, broad: bool) -> Check:
    from sayso.policy.conditions.hosts import Hosts

    return Hosts(texts(spec, "host")).check


def _sql(spec: Any, broad: bool) -> Check:
    """Each text is a kind of statement, such as "SELECT", perhaps with its table: "INSERT orders"."""
    from sayso.policy.servers import parse_sql

    wanted = {" ".join(text.lower().split()) for text in texts(spec, "sql")}

    def check(value: Any, _: MatchInput) -> int:
        statements = parse_sql(value) if isinstance(value, str) else None
        if statements is None:
            return UNKNOWN
        fitting = [
            each.kind.lower() in wanted or " ".join((each.kind, *each.tables)).lower() in wanted
            for each in statements
        ]
        if broad and any(fitting):
            return YES
        if any(each.dangerous for each in statements):  # it may do more than its kind says
            return UNKNOWN
        return YES if all(fitting) else NO

    return check


_OPERATORS: dict[str, Callable[[Any, bool], Check]] = {
    "oneOf": _one_of,
    "glob": _glob,
    "regex": _regex,
    "under": _under,
    "host": _host,
    "sql": _sql,
    "min": _bound("min", lambda value, limit: value >= limit),
    "max": _bound("max", lambda value, limit: value <= limit),
}
