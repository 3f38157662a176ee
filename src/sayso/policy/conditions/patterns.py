"""Regular expressions whose matching time is bounded."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import regex

from sayso.policy.conditions.dialect import Translation, utf16
from sayso.policy.match import NO, UNKNOWN, YES, Invalid
from sayso.policy.match_input import MatchInput

_LONGEST = 2048
_SECONDS, _SECONDS_PER_CHARACTER = 0.1, 2e-7


class Pattern:
    def __init__(self, source: Any, key: str) -> None:
        if not isinstance(source, str) or not source:
            raise Invalid(f"{key} must be a regular expression in 'single quotes', and not empty.")
        if len(source) > _LONGEST:
            raise Invalid(f"{key} is longer than {_LONGEST} characters. Split it over several rules.")
        try:
            self._translation = Translation(source)
            self._compiled = regex.compile(self._translation.text, regex.V0)
        except (regex.error, ValueError, RecursionError, OverflowError) as problem:
            reason = getattr(problem, "msg", problem)
            raise Invalid(
                f"{key} is not a valid regular expression: {reason}."
                " Put a backslash before a bracket or other mark that stands for itself."
            ) from None
        self.anchored = self._translation.anchored
        self._has_dot = self._translation.text != self._translation.across_lines

    @cached_property
    def _across_lines(self) -> regex.Pattern[str]:
        return regex.compile(self._translation.across_lines, regex.V0)

    def search(self, text: str, subject: MatchInput, *, at_start: bool = False, partial: bool = False) -> int:
        """With `partial`, text that could go on to match counts as a match."""
        if not text.isascii():
            text = _in_units(text, subject)
        result = _run(self._compiled, text, subject, at_start, partial)
        # A line end must neither break up `drop.*table` nor hide what follows from `(?!.*drop)`.
        if (
            self._has_dot
            and result != UNKNOWN
            and ("\n" in text or "\r" in text or "\u2028" in text or "\u2029" in text)
            and _run(self._across_lines, text, subject, at_start, partial) != result
        ):
            return UNKNOWN
        return result


def _in_units(text: str, subject: MatchInput) -> str:
    """Converted once for all of a decision's patterns, since the text may be long."""
    if subject.units is None:
        subject.units = {}
    if text not in subject.units:
        subject.units[text] = utf16(text)
    return subject.units[text]


def _run(compiled: regex.Pattern[str], text: str, subject: MatchInput, at_start: bool, partial: bool) -> int:
    seconds = min(subject.time_left(), _SECONDS + len(text) * _SECONDS_PER_CHARACTER)
    if seconds <= 0:
        return UNKNOWN
    try:
        found = (compiled.match if at_start else compiled.search)(text, partial=partial, timeout=seconds)
    except (TimeoutError, MemoryError):
        return UNKNOWN
    return YES if found else NO
