"""The value of `reads` or `writes`: a condition on absolute paths."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from fnmatch import translate
from typing import Any, Protocol

from sayso.base.errors import suggestion
from sayso.base.paths import HERE
from sayso.policy.conditions.paths import check_absolute, check_folder, expand
from sayso.policy.disk import POSIX, inside
from sayso.policy.match import NO, UNKNOWN, YES, Invalid, texts
from sayso.policy.match_input import MatchInput
from sayso.policy.places import PROJECT, check_variables, split_variable

PathTest = Callable[[str], int]

_WILDCARD = re.compile(r"[*?[]")
_ROOTED = re.compile(r"[/~$]|[A-Za-z]:[/\\]|\\\\")


class _Pattern(Protocol):
    def bind(self, subject: MatchInput) -> PathTest:
        """The test, with the variables filled in for this call."""

    def roots(self, subject: MatchInput) -> list[str] | None:
        """Paths at or below which every match lies, or None if it may be anywhere."""

    def spells(self, subject: MatchInput) -> list[str]:
        """The paths or globs that it writes out."""


class _Folder:
    """`under`, or with `exact` one path of `oneOf`."""

    def __init__(self, text: str, broad: bool, *, exact: bool = False) -> None:
        if exact:
            check_absolute(text, "oneOf")
        else:
            check_folder(text)
        self._text, self._broad, self._exact = text, broad, exact

    def roots(self, subject: MatchInput) -> list[str]:
        path, disk = expand(self._text, subject, broad=self._broad), subject.facts.disk
        if path is None:
            return []
        variable, rest = split_variable(self._text)
        if self._broad or not (variable or subject.for_grant):
            return list({path, disk.resolve(path)})
        if not variable:
            return [path]
        # An agent or a cloned repository can put a link inside the project, so an allow does not follow it.
        folder = subject.places.folder_for(variable, to_allow=True) or ""
        return list({path, disk.canonical(disk.resolve(folder) + rest) or path})

    spells = roots

    def bind(self, subject: MatchInput) -> PathTest:
        fold = HERE.folded if self._broad and HERE.ignores_case else str
        roots = [fold(root) for root in self.roots(subject)]
        if self._exact:
            return lambda path: YES if fold(path) in roots else NO
        return lambda path: YES if any(inside(fold(path), root) for root in roots) else NO


class _Glob:
    def __init__(self, text: str, broad: bool) -> None:
        check_variables(text, "a glob")
        if re.search(r"(?<!\$)\{[^{}]*,[^{}]*\}", text):
            raise Invalid('a glob has no {a,b} choices. Write a list, such as ["*.md", "*.txt"].')
        text = text if POSIX else text.replace("\\", "/")
        text = (text.rstrip("/") or text) if broad else text
        self._text, self._start, rest = text, None, text
        if _ROOTED.match(text):
            wildcard = _WILDCARD.search(text)
            cut = text.rfind("/", 0, wildcard.start()) if wildcard else len(text)
            self._start, rest = _Folder(text[:cut] or "/", broad), text[cut:]
        elif "/" in text and not text.startswith("*"):
            raise Invalid(f'a glob sees the whole path. Did you mean "{PROJECT}/{text}" or "*/{text}"?')
        self._on_name = self._start is None and "/" not in text
        # `**/` may stand for no folder at all.
        globs = {rest, rest.replace("/**/", "/"), rest.replace("/**/", "/", 1)}
        # In a deny or ask, a glob that ends in a plain name also takes in what a folder of that name holds.
        if broad and not _WILDCARD.search(rest.rpartition("/")[2]):
            globs = {f"*/{rest}"} if self._on_name else globs
            globs, self._on_name = globs | {f"{each}/*" for each in globs}, False
        flags = re.IGNORECASE if broad and HERE.ignores_case else 0
        try:
            self._fits = re.compile("|".join(map(translate, globs)), flags).match
        except (re.error, RecursionError) as problem:
            raise Invalid(f"this glob cannot be read: {problem}.") from None

    def roots(self, subject: MatchInput) -> list[str] | None:
        return self._start.roots(subject) if self._start else None

    def spells(self, subject: MatchInput) -> list[str]:
        return [self._text]

    def bind(self, subject: MatchInput) -> PathTest:
        fits = self._fits
        if self._on_name:
            return lambda path: YES if fits(os.path.basename(path)) else NO
        if self._start is None:
            return lambda path: YES if fits(_with_slashes(path)) else NO
        is_below = self._start.bind(subject)
        lengths = {len(root.rstrip(os.sep)) for root in self._start.roots(subject)}

        def test(path: str) -> int:
            rests = (_with_slashes(path[length:]) for length in lengths if is_below(path[:length] or os.sep))
            return YES if any(map(fits, rests)) else NO

        return test


class _Regex:
    def __init__(self, source: str, broad: bool) -> None:
        from sayso.policy.conditions.patterns import Pattern

        self._pattern = Pattern(source, "regex")

    def roots(self, subject: MatchInput) -> None:
        return None

    def spells(self, subject: MatchInput) -> list[str]:
        return []

    def bind(self, subject: MatchInput) -> PathTest:
        return lambda path: self._pattern.search(_with_slashes(path), subject)


def _with_slashes(path: str) -> str:
    return path if POSIX else path.replace("\\", "/")


_OPERATORS: dict[str, Callable[[str, bool], _Pattern]] = {
    "under": _Folder,
    "glob": _Glob,
    "regex": _Regex,
    "oneOf": lambda text, broad: _Folder(text, broad, exact=True),
}


class FileCondition:
    """Each operator of the table must hold, by one of its patterns."""

    def __init__(self, spec: Any, key: str, broad: bool) -> None:
        self._operators: list[list[_Pattern]] = []
        if not isinstance(spec, Mapping):
            self._operators.append([_short_form(text, broad) for text in texts(spec, key)])
            return
        if not spec:
            raise Invalid(f"{key} is empty. Use one of: {', '.join(_OPERATORS)}.")
        for name, value in spec.items():
            if name not in _OPERATORS:
                raise Invalid(
                    f"unknown condition {name!r} in {key}. {suggestion(str(name), _OPERATORS)}", name
                )
            try:
                self._operators.append([_OPERATORS[name](text, broad) for text in texts(value, name)])
            except Invalid as problem:
                raise Invalid(str(problem), name) from None

    def bind(self, subject: MatchInput) -> PathTest:
        operators = [[pattern.bind(subject) for pattern in patterns] for patterns in self._operators]

        def test(path: str) -> int:
            result = YES
            for tests in operators:
                best = max([each(path) for each in tests])
                if best == NO:
                    return NO
                if best == UNKNOWN:
                    result = UNKNOWN
            return result

        return test

    def roots(self, subject: MatchInput) -> list[str] | None:
        """Paths at or below which every match lies, or None if it may be anywhere."""
        for patterns in self._operators:
            found = [pattern.roots(subject) for pattern in patterns]
            if None not in found:
                return [root for roots in found for root in roots or ()]
        return None

    def named_paths(self, subject: MatchInput) -> list[str]:
        """The files and folders that any of its patterns starts from."""
        return [
            root for patterns in self._operators for each in patterns for root in each.roots(subject) or ()
        ]

    def spellings_of(self, path: str, subject: MatchInput) -> list[str]:
        """If the path matches: the folders, files and globs by which it does."""
        if self.bind(subject)(path) != YES:
            return []
        patterns = (pattern for patterns in self._operators for pattern in patterns)
        return [text for each in patterns if each.bind(subject)(path) == YES for text in each.spells(subject)]


def _short_form(text: str, broad: bool) -> _Pattern:
    is_folder = _ROOTED.match(text) and not _WILDCARD.search(text)
    return _Folder(text, broad) if is_folder else _Glob(text, broad)
