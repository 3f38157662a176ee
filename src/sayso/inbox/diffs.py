"""A call's edits as diffs: against the file on disk where that can be done, and else from the call alone."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Mapping

from msgspec import Struct

from sayso.base.text import visible
from sayso.gate.edits import Edit, Replacement
from sayso.inbox import file_on_disk
from sayso.inbox.file_on_disk import MOST_BYTES, OnDisk, is_huge, size_in_words
from sayso.inbox.line_diff import DiffLine, Sign, changed_lines
from sayso.inbox.readable import Stretch, counted, pieces, shared_start
from sayso.state.questions import EditedFile

_MOST_ROWS, _MOST_ROWS_OF_WHOLE = 300, 10_000
_LONGEST_STRETCH, _LONGEST_CONTEXT = 2000, 160
_FILE_HEADER = re.compile(r"\s*\*\*\* (?:(Add|Update|Delete) File|Move to):(.*)|diff --git |@@")
_PATCH_NOTES = {"Add": "A new file.", "Delete": "The file is deleted."}
_SIGNS: dict[str, Sign] = {"+": "+", "-": "-", " ": " "}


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


def diffs_of(edits: list[Edit], files: Mapping[str, EditedFile], *, whole: bool = False) -> list[Diff]:
    """Blocks, to read the files."""
    diffs, seen = [], set()
    for edit in edits:
        if edit.patch is not None and is_huge(edit.patch):
            diffs.append(
                _diff(
                    edit.path,
                    f"A patch of {counted(len(edit.patch), 'character')}, too large to draw.",
                    [],
                    whole,
                )
            )
            continue
        if edit.patch is not None:
            diffs += [_diff(*section, whole) for section in _patched_files(edit.patch, edit.path)]
            continue
        if edit.path in seen:
            now = OnDisk(hidden_because="This call has changed the file already")
        else:
            now = file_on_disk.read(files.get(edit.path or ""))
        seen.add(edit.path)
        change = _replaced(edit.replacements, now) if edit.content is None else _written(edit.content, now)
        diffs.append(_diff(edit.path, *change, whole))
    return diffs


def _written(content: str, now: OnDisk) -> tuple[str | None, list[DiffLine]]:
    if is_huge(content) or "\0" in content:
        kind = "binary data" if "\0" in content else f"text, {counted(content.count(chr(10)) + 1, 'line')}"
        size = size_in_words(len(content.encode(errors="replace")))
        return f"{'Creates' if now == OnDisk() else 'Fills'} the file with {size} of {kind}.", []
    if now.text is None:
        note = (
            f"{now.hidden_because}. This replaces all that it holds." if now.hidden_because else "A new file."
        )
        return note, _compared("", content)[1]
    return _compared(now.text, content)


def _replaced(replacements: list[Replacement], now: OnDisk) -> tuple[str | None, list[DiffLine]]:
    why = now.hidden_because or "There is no such file"
    if now.text is not None:
        after = _applied(replacements, now.text)
        if after is not None and not is_huge(after):
            return _compared(now.text, after)
        why = (
            "The file would be too large to compare"
            if after
            else "The text to replace is not in the file exactly once"
        )
    lines: list[DiffLine] = []
    for old, new, everywhere in replacements:
        if everywhere or lines:
            lines.append(DiffLine("gap", "wherever it occurs" if everywhere else "another replacement"))
        if is_huge(old) or is_huge(new):
            lines.append(DiffLine("gap", f"{len(old):,} characters become {len(new):,} others"))
        else:
            lines += (line._replace(number=None) for line in changed_lines(old.split("\n"), new.split("\n")))
    return f"{why}, so only the call's own text is shown.", lines


def _applied(replacements: list[Replacement], text: str) -> str | None:
    """None where tools differ in what they would do, or the work would be too much."""
    if len(replacements) * len(text) > 100 * MOST_BYTES:
        return None
    for replacement in replacements:
        old, new, everywhere = replacement
        if _uses_crlf(text) and "\r" not in old + new:  # as tools do
            old, new = old.replace("\n", "\r\n"), new.replace("\n", "\r\n")
        found = text.count(old) if old else 0
        if not found or (found > 1 and not everywhere) or len(text) + found * len(new) > 2 * MOST_BYTES:
            return None
        text = text.replace(old, new)
    return text


def _uses_crlf(text: str) -> bool:
    return 0 < text.count("\r\n") == text.count("\n")


def _compared(old: str, new: str) -> tuple[str | None, list[DiffLine]]:
    """What no line would show is said in the note."""
    notes = ["The file stays as it is."] if old == new else []
    if "\n" in old and "\n" in new and _uses_crlf(old) != _uses_crlf(new):
        notes.append(
            "Its lines will end in CRLF." if _uses_crlf(new) else "Its lines will no longer end in CRLF."
        )
    if old and new and old.endswith("\n") != new.endswith("\n"):
        notes.append(f"The line feed at its end is {'added' if new.endswith(chr(10)) else 'removed'}.")
    return " ".join(notes) or None, [*changed_lines(_lines(old), _lines(new))]


def _lines(text: str) -> list[str]:
    ending = "\r\n" if _uses_crlf(text) else "\n"
    return text.removesuffix(ending).split(ending) if text else []


def _patched_files(patch: str, path: str | None) -> Iterator[tuple[str | None, str | None, list[DiffLine]]]:
    """A unified diff, or the format of `apply_patch`. Every line of it is shown."""
    note: str | None = None
    lines: list[DiffLine] = []
    texts = _lines(patch)
    is_unified = "*** Begin Patch" not in patch
    for number, text in enumerate(texts):
        header = _FILE_HEADER.match(text)
        if header and header[1]:
            if lines or note:
                yield path, note, lines
            path, note, lines = header[2].strip(), _PATCH_NOTES.get(header[1]), []
        elif header or (is_unified and _names_a_file(texts, number)):
            lines.append(DiffLine("gap", text))
        elif text.strip() not in ("*** Begin Patch", "*** End Patch"):
            lines.append(DiffLine(_SIGNS[text[0]], text[1:]) if text[:1] in _SIGNS else DiffLine(" ", text))
    yield path, note, lines


def _names_a_file(texts: list[str], at: int) -> bool:
    """A removed line may also start with `---`, but `+++` and `@@` do not follow that."""
    starts = [text[:3] for text in texts[at : at + 3]]
    return starts == ["---", "+++", "@@ "] or (starts[:2] == ["+++", "@@ "] and texts[at - 1][:3] == "---")


def _diff(path: str | None, note: str | None, lines: list[DiffLine], whole: bool) -> Diff:
    rows = [
        _row(line, whole) for line in itertools.islice(lines, _MOST_ROWS_OF_WHOLE if whole else _MOST_ROWS)
    ]
    signs = [line.sign for line in lines]
    return Diff(
        path and visible(path), note, rows, signs.count("+"), signs.count("-"), len(lines) - len(rows)
    )


def _row(line: DiffLine, whole: bool) -> Row:
    text, start, end = line.text, 0, 0
    if line.twin:
        start = shared_start(text, line.twin)
        end = shared_start(text[start:][::-1], line.twin[start:][::-1])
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
