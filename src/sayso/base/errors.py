"""Errors that are meant for people. Anything else that escapes is a bug."""

from __future__ import annotations

import os
from collections.abc import Iterable


class SaysoError(Exception):
    """An action failed, and the message says why."""

    exit_status = 1


class FileError(SaysoError):
    """A file that the user wrote cannot be used."""

    exit_status = 2

    def __init__(
        self, problem: str, file: str | os.PathLike[str] | None = None, line: int | None = None
    ) -> None:
        self.problem = problem
        self.file = None if file is None else os.fspath(file)
        self.line = line
        place = f"{self.file}:{line}" if line else self.file
        super().__init__(f"{place}: {problem}" if self.file else problem)


class PolicyError(FileError):
    """A rule or a policy file is invalid."""


def nearest(word: str, known: Iterable[str]) -> str | None:
    """The known word that `word` most likely misspells."""
    import difflib

    by_folded = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(word.casefold(), by_folded, n=1, cutoff=0.6)
    return by_folded[close[0]] if close else None


def suggestion(word: str, known: Iterable[str]) -> str:
    """The sentence that follows "unknown X": the nearest word, or else all of them."""
    names = sorted(known)
    match = nearest(word, names)
    return f"Did you mean {match!r}?" if match else f"Use one of: {', '.join(names)}."
