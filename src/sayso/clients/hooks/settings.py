"""sayso's entries in a `hooks` table, which Claude Code, Codex and Gemini CLI lay out alike.

The table has a list of groups for each event, and each group has a list of handlers.
"""

from __future__ import annotations

import re
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sayso.base.errors import FileError
from sayso.clients.editing.document import SettingsFile

Handler = dict[str, Any]


class Placed(NamedTuple):
    """One handler, and where it stands."""

    event: str
    group: int
    position: int
    handler: Handler
    matcher: Any

    @property
    def is_ours(self) -> bool:
        return bool(own_words(self.handler.get("command")))


def command_line(words: Sequence[str], *, powershell: bool = False) -> str:
    """`words` for the shell that runs hooks. `powershell` says which that is on Windows."""
    if sys.platform != "win32":
        return shlex.join(words)
    # Every shell there takes forward slashes, and Git Bash would swallow backslashes.
    line = shlex.join(word.replace("\\", "/") for word in words)
    return "& " + line.replace("'\"'\"'", "''") if powershell and "'" in line else line


def own_words(command: object) -> list[str]:
    """The words of a command that runs `sayso hook` and does nothing else. Empty for any other."""
    try:
        words = shlex.split(command.removeprefix("& ")) if isinstance(command, str) else []
    except ValueError:
        return []
    if "hook" not in words or any(re.fullmatch(r"[;&|<>]+|.*;", word) for word in words):
        return []
    *launcher, program = words[: words.index("hook")] or [""]
    is_sayso = re.fullmatch(r"(.*[/\\])?sayso(\.exe)?", program)
    return words if is_sayso and (not launcher or launcher[-1] == "-m") else []


def handlers(document: SettingsFile) -> Iterator[Placed]:
    events = document.get(("hooks",))
    for event, groups in events.items() if isinstance(events, dict) else ():
        for number, group in enumerate(groups if isinstance(groups, list) else ()):
            listed = group.get("hooks") if isinstance(group, dict) else None
            for position, handler in enumerate(listed if isinstance(listed, list) else ()):
                if isinstance(handler, dict):
                    yield Placed(event, number, position, handler, group.get("matcher"))


def own_handlers(document: SettingsFile) -> list[Placed]:
    return [placed for placed in handlers(document) if placed.is_ours]


def set_own_handlers(document: SettingsFile, wanted: Mapping[str, Handler]) -> None:
    """Leave exactly these handlers of sayso's, one for each event, and all of the user's own."""
    had = {placed.event for placed in own_handlers(document)}
    for event in dict.fromkeys([*wanted, *sorted(had)]):
        groups = document.get(("hooks", event))
        if not isinstance(groups, list | None):
            raise FileError(f"hooks.{event} should be a list.", document.path)
        ours = {"hooks": [wanted[event]]} if event in wanted else None
        kept: list[Any] = []
        for group in groups or ():
            if (rest := _without_ours(group)) is not None:
                kept.append(rest)
            elif ours:  # in its old place, so that the user's groups do not move
                kept.append(ours)
                ours = None
        document.set(("hooks", event), ([*kept, ours] if ours else kept) or None)
    if had and document.get(("hooks",)) == {}:
        document.set(("hooks",), None)


def _without_ours(group: Any) -> Any:
    """None if the group holds nothing else."""
    listed = group.get("hooks") if isinstance(group, dict) else None
    if not isinstance(listed, list) or not listed:
        return group
    others = [one for one in listed if not (isinstance(one, dict) and own_words(one.get("command")))]
    return group | {"hooks": others} if others else None
