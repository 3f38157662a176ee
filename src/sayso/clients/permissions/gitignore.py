"""Claude Code's patterns for files, which are like gitignore's, as a condition for `reads` or `writes`."""

from __future__ import annotations

import os
import re
from pathlib import Path

from sayso.clients.permissions.commands import literal
from sayso.clients.permissions.model import Keys, Untranslatable

_SLASH, _IN_A_NAME = r"[/\\]", r"[^/\\]"
_WILD = re.compile(r"(?<!\\)[*?\[]")
_PIECE = re.compile(r"\\.|\*+|\[[!^]?[\w.-]+\]|.", re.DOTALL)


def path_condition(pattern: str, source: Path, project: Path | None, *, broad: bool) -> Keys:
    """`/x` starts at `source`. Where the two readings differ, `broad` is for a deny or an ask."""
    start, rest = _start(pattern, source)
    names = [name for name in rest.split("/") if name not in ("", ".")]
    if not names and not broad:
        raise Untranslatable("it names no file")
    if ".." in names:
        raise Untranslatable("its path leads up through ..")
    if start is None and not pattern.startswith("./"):
        # A bare name matches at any depth. So does one folder and all in it, in a deny or an ask.
        is_bare = len(names) == 1 and (broad or bool(_WILD.search(rest)))
        names = ["**", *names] if is_bare or (broad and names[1:] == ["**"]) else names
    while names[-1:] == ["**"]:  # a match on a folder covers all that is in it
        names.pop()
    fixed = []
    while names and not _WILD.search(names[0]):
        fixed.append(re.sub(r"\\(.)", r"\1", names.pop(0)))
    if any("*" in name or "${" in name for name in fixed):
        raise Untranslatable("a name in it holds * or ${")
    starts = [start] if start else ["${project}", "${workspace}"] if broad else ["${workspace}"]
    condition: Keys = {"under": ["/".join([one.rstrip("/"), *fixed]) or "/" for one in starts]}
    if not names:
        return condition
    tail = _regex(names) + f"({_SLASH}|$)"
    if start:
        base = os.path.realpath(os.path.expanduser(condition["under"][0]))
    else:
        # Only a project's own rule knows its root. A deny must hold in the project's worktrees too.
        base = os.path.join(project, *fixed) if project and not broad else ""
    if base:
        return condition | {"regex": _case() + "^" + _path(base.rstrip("/\\")) + tail}
    anchor = "".join(_SLASH + literal(name) for name in fixed)
    if (
        names[0] == "**" and len(names) == 2 and not broad
    ):  # the file's own name, since a parent's may lie above
        return condition | {"regex": _case() + _regex(names[1:]) + "$"}
    if broad:
        return condition | {"regex": _case() + anchor + tail}
    if not fixed:
        raise Untranslatable("it starts with a wildcard, in whichever folder Claude Code runs")
    # The folders must occur once, and so at the place where `under` has them.
    return condition | {"regex": f"{_case()}^(?!.*(?={anchor}{_SLASH}).+{anchor}{_SLASH}).*{anchor}{tail}"}


def except_for(condition: Keys, patterns: list[str]) -> Keys:
    """`condition`, less the files that later patterns with a `!` take out of it."""
    tails = [_regex([name for name in one.split("/") if name not in ("", ".")]) for one in patterns]
    if not tails:
        return condition
    regex = condition.get("regex", "").removeprefix(_case())
    return condition | {"regex": f"{_case()}^(?!.*(?:{'|'.join(tails)})$).*?{regex}"}


def _start(pattern: str, source: Path) -> tuple[str | None, str]:
    """The folder that it starts from, which is None for the working folder, and the rest."""
    if os.name == "nt" and (drive := re.match(r"(?://)?([A-Za-z])(?::[/\\]|(?<=//.)/)", pattern)):
        return f"{drive[1].upper()}:/", pattern[drive.end() :]
    if pattern.startswith("//"):
        if os.name == "nt":
            raise Untranslatable("it names no drive")
        return "/", pattern[2:]
    if pattern == "~" or pattern.startswith("~/"):
        return "~", pattern[2:]
    return (source.as_posix(), pattern[1:]) if pattern.startswith("/") else (None, pattern)


def _regex(names: list[str]) -> str:
    def piece(match: re.Match[str]) -> str:
        text = match[0]
        if text[0] == "[" and len(text) > 1:
            return re.sub(r"^\[[!^]", r"[^/\\\\", text)
        return {"*": f"{_IN_A_NAME}*", "?": _IN_A_NAME}.get(text[0]) or literal(text[-1])

    return "".join(f"({_SLASH}.*)?" if name == "**" else _SLASH + _PIECE.sub(piece, name) for name in names)


def _path(path: str) -> str:
    return _SLASH.join(map(literal, re.split(r"[/\\]", path)))


def _case() -> str:
    return "(?i)" if os.name == "nt" else ""
