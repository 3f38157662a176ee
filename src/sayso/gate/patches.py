"""A unified diff, or a text for `apply_patch`, taken apart by file."""

from __future__ import annotations

import re
from typing import Literal

from msgspec import Struct

from sayso.base.text import lines_of

_BEGIN, _END = "*** Begin Patch", "*** End Patch"
_LIKE_A_PATCH = re.compile(r"^(?:\s?\*\*\* Begin Patch|@@ |diff --git )", re.M)
_FILE = re.compile(r"\*\*\* (Add|Update|Delete) File:(.*)")
_MOVE = "*** Move to:"
_NO_FILE = "/dev/null"
_LONGEST, _MOST_LINES = 1 << 20, 50_000
HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@")

Action = Literal["add", "update", "delete"]
_ACTIONS: dict[str, Action] = {"Add": "add", "Update": "update", "Delete": "delete"}


class FilePatch(Struct):
    path: str | None
    lines: list[str]  # all that it says, but for headers that the other fields stand for
    action: Action = "update"
    moves_to: str | None = None
    unread_size: int = 0  # in characters, if it is too large to take apart


def is_patch(text: str) -> bool:
    return bool(_LIKE_A_PATCH.search(text))


def file_patches(text: str) -> list[FilePatch]:
    """Where tools could split it in different ways, it stays whole and has no path."""
    if len(text) > _LONGEST or text.count("\n") > _MOST_LINES:
        return [FilePatch(None, [], unread_size=len(text))]
    lines = lines_of(text)
    files = _of_apply_patch(lines) if text.lstrip().startswith(_BEGIN) else _of_unified_diff(lines)
    return files or [FilePatch(None, lines)]


def _of_apply_patch(lines: list[str]) -> list[FilePatch] | None:
    written = [at for at, line in enumerate(lines) if line.strip()]
    if (lines[written[0]].strip(), lines[written[-1]].strip()) != (_BEGIN, _END):
        return None
    files: list[FilePatch] = []
    for line in lines[written[0] + 1 : written[-1]]:
        if header := _FILE.fullmatch(line):
            files.append(FilePatch(header[2].strip(), [], _ACTIONS[header[1]]))
        elif not files:
            return None
        elif line.startswith(_MOVE) and not (files[-1].lines or files[-1].moves_to):
            files[-1].moves_to = line.removeprefix(_MOVE).strip()
        elif line.lstrip().startswith("*** ") and line != "*** End of File":
            return None  # indented, it is a header to some tools and a line of the file to others
        else:
            files[-1].lines.append(line)
    return files


def _of_unified_diff(lines: list[str]) -> list[FilePatch] | None:
    files = [FilePatch(None, [])]
    old_left = new_left = at = 0  # lines that the present hunk has announced, and not yet had
    while at < len(lines):
        line, last = lines[at], files[-1]
        names_a_file = [one[:3] for one in lines[at : at + 3]] == ["---", "+++", "@@ "]
        if names_a_file and old_left > 0 and new_left > 0:
            return None  # by the count, these are a removed and an added line
        if line.startswith("diff --git "):
            files.append(FilePatch(None, [line]))
            old_left = new_left = 0
        elif names_a_file:
            if last.path is not None or any(one.startswith("@@") for one in last.lines):
                files.append(FilePatch(None, []))
            _read_names(files[-1], line, lines[at + 1])
            at += 1
        else:
            last.lines.append(line)
            if hunk := HUNK.match(line):
                old_left, new_left = int(hunk[2] or 1), int(hunk[3] or 1)
            elif not line.startswith("\\"):
                old_left, new_left = old_left - (line[:1] != "+"), new_left - (line[:1] != "-")
        at += 1
    return [file for file in files if file.lines]


def _read_names(file: FilePatch, old_line: str, new_line: str) -> None:
    old, new = (line[3:].partition("\t")[0].strip() for line in (old_line, new_line))
    if (old == _NO_FILE or old.startswith("a/")) and (new == _NO_FILE or new.startswith("b/")):
        old, new = old.removeprefix("a/"), new.removeprefix("b/")
    file.action = "add" if old == _NO_FILE else "delete" if new == _NO_FILE else "update"
    file.path = path = old if file.action == "delete" else new
    # A line that says more, such as a new mode or a second name, stays.
    says_no_more = re.compile(r"index \w+\.\.\w+(?: 100\d+)?|(?:new|deleted) file mode 100644").fullmatch
    file.lines = [
        line for line in file.lines if line != f"diff --git a/{path} b/{path}" and not says_no_more(line)
    ]
    if file.action == "update" and old != new:
        file.lines += [old_line, new_line]
