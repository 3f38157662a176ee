"""What one edit changes: against the file on disk where that can be done, and else from the call alone."""

from __future__ import annotations

from typing import NamedTuple

from sayso.base.text import counted, lines_of, uses_crlf
from sayso.gate.edits import Edit, Replacement
from sayso.gate.patches import FilePatch
from sayso.inbox.applying import added_text, patched, replaced
from sayso.inbox.file_on_disk import OnDisk, is_huge, size_in_words
from sayso.inbox.line_diff import DiffLine, Sign, changed_lines

_SIGNS: dict[str, Sign] = {"+": "+", "-": "-", " ": " "}


class ChangedLines(NamedTuple):
    notes: list[str]  # what no line would show
    lines: list[DiffLine]


def change_of(edit: Edit, now: OnDisk) -> ChangedLines:
    if edit.patch is not None:
        notes, lines = _by_patch(edit.patch, now)
        moved = [f"The file is moved to {edit.patch.moves_to}."] if edit.patch.moves_to else []
        return ChangedLines(moved + notes, lines)
    if edit.content is not None:
        return _by_writing(edit.content, now)
    if now.is_missing and [one.old for one in edit.replacements] == [""]:  # how some tools make a file
        return _by_writing(edit.replacements[0].new, now)
    if edit.inexact and now.text is not None:
        now = OnDisk(hidden_because="An option changes how the text is looked for")
    return _by_replacing(edit.replacements, now)


def _by_writing(content: str, now: OnDisk) -> ChangedLines:
    if is_huge(content) or "\0" in content:
        kind = "binary data" if "\0" in content else f"text, {counted(content.count(chr(10)) + 1, 'line')}"
        size = size_in_words(len(content.encode(errors="replace")))
        return ChangedLines(
            [f"{'Creates' if now.is_missing else 'Fills'} the file with {size} of {kind}."], []
        )
    if now.text is None:
        note = "A new file." if now.is_missing else f"{now.hidden_because}. This replaces all that it holds."
        return ChangedLines([note], _compared("", content).lines)
    return _compared(now.text, content)


def _by_replacing(replacements: list[Replacement], now: OnDisk) -> ChangedLines:
    after = None if now.text is None else replaced(replacements, now.text)
    if now.text is not None and after is not None and not is_huge(after):
        return _compared(now.text, after)
    lines: list[DiffLine] = []
    for old, new, everywhere in replacements:
        if everywhere or lines:
            lines.append(DiffLine("gap", "wherever it occurs" if everywhere else "another replacement"))
        if is_huge(old) or is_huge(new):
            lines.append(DiffLine("gap", f"{len(old):,} characters become {len(new):,} others"))
        else:
            own = changed_lines(old.split("\n") if old else [], new.split("\n") if new else [])
            lines += (line._replace(number=None) for line in own)
    misfit = (
        "The file would be too large to compare"
        if after
        else "The text to replace is not in the file exactly once"
    )
    return ChangedLines([_only_own_text(now, misfit)], lines)


def _by_patch(patch: FilePatch, now: OnDisk) -> ChangedLines:
    if patch.unread_size:
        return ChangedLines([f"A patch of {counted(patch.unread_size, 'character')}, too large to draw."], [])
    if patch.action == "add" and (content := added_text(patch)) is not None:
        return _by_writing(content, now)
    if patch.action == "delete":
        held = _compared(now.text, "").lines if now.text is not None and not patch.lines else _as_given(patch)
        return ChangedLines(["The file is deleted."], held)
    if patch.action == "add":
        return ChangedLines(
            ["A new file." if now.is_missing else "This is meant for a new file."], _as_given(patch)
        )
    before = lines_of(now.text or "")
    if now.text is not None and (after := patched(patch, before)) is not None:
        return ChangedLines([], [*changed_lines(before, after)])
    notes = [_only_own_text(now, "sayso cannot place this patch in the file")] if patch.path else []
    return ChangedLines(notes, _as_given(patch))


def _only_own_text(now: OnDisk, misfit: str) -> str:
    why = "There is no such file" if now.is_missing else now.hidden_because or misfit
    return f"{why}, so only the call's own text is shown."


def _as_given(patch: FilePatch) -> list[DiffLine]:
    return [
        DiffLine(_SIGNS[one[0]], one[1:]) if one[:1] in _SIGNS else DiffLine("gap" if one else " ", one)
        for one in patch.lines
    ]


def _compared(old: str, new: str) -> ChangedLines:
    notes = ["The file stays as it is."] if old == new else []
    if "\n" in old and "\n" in new and uses_crlf(old) != uses_crlf(new):
        notes.append(f"Its lines will {'' if uses_crlf(new) else 'no longer '}end in CRLF.")
    if old and new and old.endswith("\n") != new.endswith("\n"):
        notes.append(f"The line feed at its end is {'added' if new.endswith(chr(10)) else 'removed'}.")
    return ChangedLines(notes, [*changed_lines(lines_of(old), lines_of(new))])
