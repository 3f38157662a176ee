"""The lines in which two texts differ, with some around them."""

from __future__ import annotations

import itertools
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from sayso.base.text import shared_ends

Sign = Literal[" ", "-", "+", "gap"]
_CONTEXT = 3
_MOST_COMPARED = 250_000  # pairs of lines for difflib, whose time can grow with their number


class DiffLine(NamedTuple):
    sign: Sign
    text: str
    number: int | None = None  # in the new text; for a removed line, in the old one
    twin: str | None = None  # the line that it replaces, or is replaced by


def changed_lines(old: list[str], new: list[str]) -> Iterator[DiffLine]:
    """Nothing, if they are equal."""
    changes = [*_changes(old, new)]
    shown = 0  # lines of `new` that have been given or skipped
    for number, (removed, added) in enumerate(changes):
        start = max(added.start - _CONTEXT, shown)
        if start > shown and number:
            yield DiffLine("gap", f"{start - shown:,} unchanged line{'s' * (start - shown != 1)}")
        yield from (DiffLine(" ", new[at], at + 1) for at in range(start, added.start))
        paired = len(removed) == len(added)
        for step, at in enumerate(removed):
            yield DiffLine("-", old[at], at + 1, new[added[step]] if paired else None)
        for step, at in enumerate(added):
            yield DiffLine("+", new[at], at + 1, old[removed[step]] if paired else None)
        following = changes[number + 1][1].start if number + 1 < len(changes) else len(new)
        shown = min(added.stop + _CONTEXT, following)
        yield from (DiffLine(" ", new[at], at + 1) for at in range(added.stop, shown))


def _changes(old: list[str], new: list[str]) -> Iterator[tuple[range, range]]:
    """The removed and the added lines of each change. Lines that are unique in both texts split the work."""
    allowance = _MOST_COMPARED
    start, end = shared_ends(old, new)
    within = _anchors(old[start : len(old) - end], new[start : len(new) - end])
    anchors = [(start - 1, start - 1), *((start + one, start + other) for one, other in within)]
    anchors.append((len(old) - end, len(new) - end))
    for (old_before, new_before), (old_end, new_end) in itertools.pairwise(anchors):
        removed, added = range(old_before + 1, old_end), range(new_before + 1, new_end)
        while removed and added and old[removed[0]] == new[added[0]]:
            removed, added = removed[1:], added[1:]
        while removed and added and old[removed[-1]] == new[added[-1]]:
            removed, added = removed[:-1], added[:-1]
        if 0 < len(removed) * len(added) <= allowance:
            allowance -= len(removed) * len(added)
            matcher = SequenceMatcher(None, old[removed.start : removed.stop], new[added.start : added.stop])
            yield from (
                (removed[a:b], added[c:d]) for tag, a, b, c, d in matcher.get_opcodes() if tag != "equal"
            )
        elif removed and len(removed) == len(added):  # many lines that repeat, as in a table
            yield from _line_by_line(old, new, removed, added)
        elif removed or added:
            yield removed, added


def _line_by_line(
    old: list[str], new: list[str], removed: range, added: range
) -> Iterator[tuple[range, range]]:
    for differs, run in itertools.groupby(range(len(removed)), lambda at: old[removed[at]] != new[added[at]]):
        if differs:
            steps = [*run]
            yield removed[steps[0] : steps[-1] + 1], added[steps[0] : steps[-1] + 1]


def _anchors(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """The places of lines that occur once in each text: as many as keep their order."""
    in_old, in_new = Counter(old), Counter(new)
    places = {line: at for at, line in enumerate(new) if in_old[line] == in_new[line] == 1}
    pairs = [(at, places[line]) for at, line in enumerate(old) if line in places]
    # The longest increasing subsequence. `ends[n]` is the pair that best ends one of n + 1 pairs.
    ends: list[int] = []
    before: list[int] = []
    for number, (_, place) in enumerate(pairs):
        length = bisect_left(ends, place, key=lambda end: pairs[end][1])
        before.append(ends[length - 1] if length else -1)
        ends[length : length + 1] = [number]
    kept, number = [], ends[-1] if ends else -1
    while number >= 0:
        kept.append(pairs[number])
        number = before[number]
    return kept[::-1]
