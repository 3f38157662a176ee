"""Recognising a server entry that starts sayso itself."""

from __future__ import annotations

import re
from collections.abc import Sequence

_LAUNCHER = re.compile(r"uvx?|pipx|poetry|pdm|hatch|pixi|env|cmd|wsl|nice|nohup|exec|py|python[\d.]*w?")
_TAKES_VALUE = frozenset(
    (
        "--from",
        "--with",
        "--spec",
        "--project",
        "--directory",
        "--package",
        "--python",
        "-p",
        "-C",
        "-d",
        "-u",
    )
)


def sayso_arguments(command: str, args: Sequence[str]) -> Sequence[str] | None:
    """What sayso is given, if sayso is the program. Elsewhere, the word is just somebody's argument."""
    if _program(command) == "sayso":
        return args
    if not _LAUNCHER.fullmatch(_program(command)):
        return None
    for at, word in enumerate(args):
        if at and args[at - 1] in _TAKES_VALUE:
            continue
        if _program(word) == "sayso":
            return args[at + 1 :]
        part_of_launch = word.startswith("-") or "=" in word or word.lower() in ("run", "tool", "/c")
        if not (part_of_launch or _LAUNCHER.fullmatch(_program(word))):
            break
    return None


def _program(word: str) -> str:
    """Without its folder, ending, extras and version."""
    return re.sub(r"(?:\.exe|\.cmd|(?:[\[@]|==).*)$", "", re.split(r"[/\\]", word)[-1].lower())
