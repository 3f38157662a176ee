"""What a file would hold after an edit. None wherever tools could differ, or the work would be too much."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct

from sayso.base.text import uses_crlf
from sayso.gate.edits import Replacement
from sayso.gate.patches import HUNK, FilePatch
from sayso.inbox.file_on_disk import MOST_BYTES

_MOST_SEARCHED = 100 * MOST_BYTES


class _Hunk(Struct):
    header: str
    old: list[str] = []
    new: list[str] = []


def replaced(replacements: list[Replacement], text: str) -> str | None:
    if len(replacements) * len(text) > _MOST_SEARCHED:
        return None
    for replacement in replacements:
        old, new, everywhere = replacement
        if uses_crlf(text) and "\r" not in old + new:  # as tools do
            old, new = old.replace("\n", "\r\n"), new.replace("\n", "\r\n")
        found = text.count(old) if old else 0
        if not found or (found > 1 and not everywhere) or len(text) + found * len(new) > 2 * MOST_BYTES:
            return None
        text = text.replace(old, new)
    return text


def added_text(patch: FilePatch) -> str | None:
    """Of a patch that makes a file."""
    lines = patch.lines[1:] if patch.lines and HUNK.match(patch.lines[0]) else patch.lines
    return "".join(f"{line[1:]}\n" for line in lines) if all(line[:1] == "+" for line in lines) else None


def patched(patch: FilePatch, lines: list[str]) -> list[str] | None:
    hunks = _hunks(patch)
    text = "\n".join(("", *lines, ""))
    if hunks is None or len(hunks) * len(text) > _MOST_SEARCHED:
        return None
    result: list[str] = []
    done = 0  # lines of the file that are dealt with
    for hunk in hunks:
        start = _place_of(hunk, lines, text)
        if start is None or start < done:
            return None
        result += [*lines[done:start], *hunk.new]
        done = start + len(hunk.old)
    return result + lines[done:]


def _hunks(patch: FilePatch) -> list[_Hunk] | None:
    hunks: list[_Hunk] = []
    for line in patch.lines:
        if line.startswith("@@"):
            hunks.append(_Hunk(line))
        elif line[:1] in ("", " ", "-", "+") and (hunks or not line.startswith("---")):
            hunks = hunks or [_Hunk("@@")]
            hunks[-1].old += [line[1:]] * (line[:1] != "+")
            hunks[-1].new += [line[1:]] * (line[:1] != "-")
        elif line == "*** End of File" and hunks:
            hunks[-1].header = "@@"  # tools then try the end first, whatever line it quotes
        else:
            return None
    # Some tools drop the lines that a hunk does not announce.
    counts = ((HUNK.match(hunk.header), len(hunk.old), len(hunk.new)) for hunk in hunks)
    if any(said and (int(said[2] or 1), int(said[3] or 1)) != (old, new) for said, old, new in counts):
        return None
    return [hunk for hunk in hunks if hunk.old or hunk.new]


def _place_of(hunk: _Hunk, lines: list[str], text: str) -> int | None:
    """The line that it states, the first fit after the line that it quotes, or its only fit."""
    if not hunk.old:
        return None
    stated, quoted = HUNK.match(hunk.header), hunk.header[3:]
    if stated and (start := int(stated[1]) - 1) >= 0 and lines[start : start + len(hunk.old)] == hunk.old:
        return start
    if quoted and not stated and lines.count(quoted) == 1:
        return next(_fits(hunk.old, text, text.index(f"\n{quoted}\n") + 1), None)
    fits = _fits(hunk.old, text, 0)
    first = next(fits, None)
    return first if next(fits, None) is None else None


def _fits(wanted: list[str], text: str, offset: int) -> Iterator[int]:
    """The index of each line from which on the text has these lines. It starts and ends in a line feed."""
    needle = "\n".join(("", *wanted, ""))
    while (offset := text.find(needle, offset)) >= 0:
        yield text.count("\n", 0, offset)
        offset += 1
