"""Text from tools and models: taken apart, and made safe to show to a person."""

from __future__ import annotations

import re
from collections.abc import Sequence

_SHORT = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}
# Python calls these printable, but they draw nothing: fillers, joiners and variation selectors.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)
_WORD_IN_A_NAME = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def visible(text: str) -> str:
    """One line in which control, bidirectional and invisible characters are spelt out."""
    if not text.isprintable():
        text = text.translate({ord(char): _escape(char) for char in set(text) if not char.isprintable()})
    return _BLANK.sub(lambda match: _escape(match[0]), text)


def cut(text: str, width: int) -> str:
    """`visible(text)` in about `width` characters. A cut keeps both ends and says how much is missing."""
    if len(text) <= width and len(shown := visible(text)) <= width:
        return shown
    room = max(width - len(f"…[+{len(text)}]…"), 2)
    head = _fit(text, room - room // 3)
    tail = _fit(text[: -room - 1 : -1], room // 3)[::-1]
    missing = len(text) - len(head) - len(tail)
    return f"{visible(head)}…[+{missing}]…{visible(tail)}" if missing > 0 else visible(text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def split_name(name: str) -> list[str]:
    """`filePaths` and `FILE_PATHS` both give ["file", "paths"]."""
    return [word.lower() for word in _WORD_IN_A_NAME.findall(name)]


def uses_crlf(text: str) -> bool:
    return 0 < text.count("\r\n") == text.count("\n")


def lines_of(text: str) -> list[str]:
    """In a text with mixed endings, a carriage return stays part of its line."""
    ending = "\r\n" if uses_crlf(text) else "\n"
    return text.removesuffix(ending).split(ending) if text else []


def shared_ends(one: Sequence[str], other: Sequence[str]) -> tuple[int, int]:
    """How many characters, or lines, two texts have in common at their start, and after that at their end."""
    start = _shared_start(one, other)
    return start, _shared_start(one[start:][::-1], other[start:][::-1])


def _shared_start(one: Sequence[str], other: Sequence[str]) -> int:
    low, high = 0, min(len(one), len(other))
    while low < high:  # by halves, since comparing slices is far quicker than a loop over characters
        middle = (low + high + 1) // 2
        low, high = (middle, high) if one[low:middle] == other[low:middle] else (low, middle - 1)
    return low


def where_they_differ(one: str, other: str, context: int) -> tuple[str, str]:
    """Both texts, with no more than about `context` characters of what they share at each end."""
    before, after = (shared - context if shared > 2 * context else 0 for shared in shared_ends(one, other))

    def focused(text: str) -> str:
        return "…" * bool(before) + text[before : len(text) - after] + "…" * bool(after)

    return focused(one), focused(other)


def _fit(text: str, width: int) -> str:
    """The longest start of `text` whose visible form fits."""
    text = text[:width]
    while len(visible(text)) > width:
        text = text[:-1]
    return text


def _escape(char: str) -> str:
    code = ord(char)
    return _SHORT.get(char) or (f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}")
