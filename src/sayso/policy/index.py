"""Rules filed by name, so that those for other servers and tools are never looked at."""

from __future__ import annotations

from collections.abc import Sequence

from sayso.policy.names import Names, literal_head
from sayso.policy.rule import PolicyRule


class _Shelf:
    """Numbers filed under globs. `find` gives at least those whose glob fits the name."""

    def __init__(self) -> None:
        self._exact: dict[str, list[int]] = {}
        self._heads: dict[str, list[int]] = {}
        self._lengths: set[int] = set()

    def add(self, pattern: str, number: int) -> None:
        head = literal_head(pattern)
        if head == pattern:
            self._exact.setdefault(pattern, []).append(number)
        else:
            self._heads.setdefault(head, []).append(number)
            self._lengths.add(len(head))

    def find(self, name: str, found: set[int]) -> None:
        found.update(self._exact.get(name, ()))
        for length in self._lengths:
            found.update(self._heads.get(name[:length], ()))


class RuleIndex:
    def __init__(self, ranked: Sequence[PolicyRule]) -> None:
        self._ranked = ranked
        self._servers, self._tools = _Shelf(), _Shelf()
        self._heads: dict[int, tuple[str, ...]] = {}  # how the tool names of a server's rule start
        for number, rule in enumerate(ranked):
            servers, tools = rule.conditions.servers, rule.conditions.tools
            if servers is not None and ("*" not in servers or tools is None):
                for pattern in servers:
                    self._servers.add(pattern, number)
                self._heads[number] = ("",) if tools is None else tuple(map(literal_head, tools))
            else:
                for pattern in ("*",) if tools is None else tools:
                    self._tools.add(pattern, number)

    def candidates(self, names: Names) -> list[PolicyRule]:
        """The rules whose names may fit, highest first."""
        found: set[int] = set()
        spellings = names.spellings()
        if names.server is not None:
            self._servers.find(names.server, found)
            found = {number for name in spellings for number in found if name.startswith(self._heads[number])}
        for name in spellings:
            self._tools.find(name, found)
        return [self._ranked[number] for number in sorted(found)]
