"""A call's edits as rows to draw, with what differs within a line marked and long lines cut."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec import Struct

from sayso.base.text import counted, cut, shared_ends, visible
from sayso.gate.edits import Edit
from sayso.inbox import file_on_disk
from sayso.inbox.changes import ChangedLines, change_of
from sayso.inbox.file_on_disk import OnDisk
from sayso.inbox.line_diff import DiffLine, Sign
from sayso.inbox.readable import Stretch, pieces
from sayso.state.questions import EditedFile

_MOST_ROWS, _MOST_ROWS_OF_CARD, _MOST_ROWS_OF_WHOLE = 300, 2000, 10_000
_LONGEST_STRETCH, _LONGEST_CONTEXT = 2000, 160


class Row(Struct):
    sign: Sign
    number: int | None
    text: list[Stretch]


class Diff(Struct):
    path: str | None
    note: str | None
    rows: list[Row]
    added: int
    removed: int
    more: int  # rows that are left out


def diffs_of(edits: list[Edit], files: Mapping[str, EditedFile] | None, *, whole: bool = False) -> list[Diff]:
    """Blocks, to read the files, unless they are None."""
    diffs: list[Diff] = []
    changed: set[str | None] = set()
    for edit in edits:
        file = files.get(edit.path or "") if files else None
        names = {edit.path, file.real_path if file else None} - {None}
        if files is None:
            now = OnDisk(hidden_because="Only the inbox reads the file")
        elif names & changed:
            now = OnDisk(hidden_because="This call has changed the file already")
        else:
            now = file_on_disk.read(file)
        changed |= names | {edit.patch.moves_to if edit.patch else None}
        change = change_of(edit, now)
        if file and file.guessed and not now.hidden_because:
            change.notes.append(
                f"The server decides where a relative path leads. sayso assumes {file.real_path}."
            )
        most = (
            _MOST_ROWS_OF_WHOLE // len(edits) if whole else min(_MOST_ROWS, _MOST_ROWS_OF_CARD // len(edits))
        )
        diffs.append(_diff(edit.path, change, most, whole))
    return diffs


def _diff(path: str | None, change: ChangedLines, most_rows: int, whole: bool) -> Diff:
    rows = [_row(line, whole) for line in change.lines[:most_rows]]
    signs = [line.sign for line in change.lines]
    note = visible(" ".join(change.notes)) or None
    return Diff(
        path and cut(path, 4096), note, rows, signs.count("+"), signs.count("-"), len(signs) - len(rows)
    )


def _row(line: DiffLine, whole: bool) -> Row:
    text = line.text
    start, end = shared_ends(text, line.twin or "")
    if start + end < len(text) / 3:  # too little is left of the other line for marks to help
        start = end = 0
    before, change, after = text[:start], text[start : len(text) - end], text[len(text) - end :]
    stretches = [
        *_shortened(before, 0, _LONGEST_CONTEXT, whole, ends_line=not (change or after)),
        *_shortened(
            change, _LONGEST_STRETCH, _LONGEST_CONTEXT, whole, ends_line=not after, marked=bool(start + end)
        ),
        *_shortened(after, _LONGEST_CONTEXT, 0, whole, ends_line=True),
    ]
    return Row(line.sign, line.number, stretches)


def _shortened(
    text: str, head: int, tail: int, whole: bool, *, ends_line: bool, marked: bool = False
) -> list[Stretch]:
    def stretch(part: str, last: bool) -> list[Stretch]:
        return [Stretch("marked" if marked else "plain", pieces(part, ends_line=last))] if part else []

    missing = len(text) - head - tail
    if whole or missing < _LONGEST_CONTEXT:
        return stretch(text, ends_line)
    gap = Stretch("gap", [counted(missing, "more character")])
    return [*stretch(text[:head], False), gap, *stretch(text[len(text) - tail :], ends_line)]
