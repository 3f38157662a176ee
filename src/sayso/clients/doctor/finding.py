"""The result of one check."""

from __future__ import annotations

from typing import Literal, NamedTuple

from sayso.base.errors import FileError, SaysoError

Level = Literal["ok", "note", "warning", "error"]
Area = Literal["config", "policy", "trust", "store", "server", "client", "hook"]


class CheckResult(NamedTuple):
    """A note is something to know. Warnings and errors have a fix, and make the command fail."""

    level: Level
    area: Area
    message: str
    fix: str | None = None

    @property
    def is_problem(self) -> bool:
        return self.level in ("warning", "error")


def from_error(area: Area, error: SaysoError) -> CheckResult:
    place = f"{error.file}" if isinstance(error, FileError) and error.file else "this"
    return CheckResult("error", area, str(error), f"Correct {place}, and run sayso doctor again.")


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
