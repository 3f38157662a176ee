"""JavaScript's regular expressions, rewritten for the `regex` module."""

from __future__ import annotations

import re
from functools import lru_cache

_SPACE = r"\t-\r \xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"
_SETS = {
    "d": "0-9",
    "D": r"\x00-/:-\uffff",
    "w": "0-9A-Z_a-z",
    "W": r"\x00-/:-@\[-\^`{-\uffff",
    "s": _SPACE,
    "S": r"\x00-\x08\x0e-\x1f!-\x9f\xa1-\u167f\u1681-\u1fff\u200b-\u2027\u202a-\u202e\u2030-\u205e"
    r"\u2060-\u2fff\u3001-\ufefe\uff00-\uffff",
}
_CONTROLS = {"t": "\t", "n": "\n", "v": "\v", "f": "\f", "r": "\r"}
# \A, \Z and \z are plain letters in JavaScript, which is never what their writer meant.
_ANCHORS = {"b": r"(?a:\b)", "B": r"(?a:\B)", "A": r"\A", "Z": r"\Z", "z": r"\Z"}
_ESCAPE = r"\\(?:x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|c[A-Za-z]|[pP]\{[\w=]+\}|[0-3][0-7]{0,2}|[4-7][0-7]?|.)"
_IN_CLASS = re.compile(rf"{_ESCAPE}|.", re.S)
_TOKEN = re.compile(
    rf"""(?P<reference>\\k<\w+>|\\[1-9](?![0-9]))
      | (?P<escape>{_ESCAPE})
      | (?P<set>\[(?:\\.|[^\]\\])*\])
      | (?P<open>\((?:\?(?:[:=!>]|<[=!]|P?<\w+>|-?i:))?(?!\?))
      | (?P<count>\{{[0-9]+(?:,[0-9]*)?\}})
      | .""",
    re.S | re.X,
)
_FLAGS = re.compile(r"\(\?([ims]+)\)")
_ASTRAL = re.compile("[\U00010000-\U0010ffff]+")
_MOST_REPEATS = 20_000  # the engine unrolls counted repeats in memory


def utf16(text: str) -> str:
    """Text in which each UTF-16 unit is one character, as JavaScript counts them."""
    return text if text.isascii() else _ASTRAL.sub(_pairs, text)


def _pairs(run: re.Match[str]) -> str:
    return "".join(map(_pair, run[0]))


@lru_cache(maxsize=4096)
def _pair(char: str) -> str:
    high, low = divmod(ord(char) - 0x10000, 0x400)
    return chr(0xD800 + high) + chr(0xDC00 + low)


class Translation:
    """`text` is the pattern. `across_lines` is the same with a `.` that also takes line ends."""

    def __init__(self, source: str) -> None:
        start = _FLAGS.match(source)
        flags = start[1] if start else ""
        self.anchored = False
        out = ["(?i)"] if "i" in flags else []
        sizes, last = [0], 0  # of each open group, and of the latest item, once unrolled
        for token in _TOKEN.finditer(utf16(source[start.end() if start else 0 :])):
            text, size = token[0], 1
            if token.lastgroup == "open":
                sizes.append(0)
            elif text == ")" and len(sizes) > 1:
                size = sizes.pop()
            elif token.lastgroup == "count":
                size = last * max(int(text.strip("{}").partition(",")[0]), 1)
            sizes[-1] += size
            last = size
            if sizes[-1] > _MOST_REPEATS:
                raise ValueError("its repeat counts are too large")
            self.anchored |= text in ("^", "$", r"\A", r"\Z", r"\z")
            out.append(_rewrite(text, token.lastgroup, "m" in flags))
        self.across_lines = "".join("(?s:.)" if piece == "." else piece for piece in out)
        narrow = "".join(r"[^\n\r\u2028\u2029]" if piece == "." else piece for piece in out)
        self.text = self.across_lines if "s" in flags else narrow


def _rewrite(text: str, kind: str | None, multiline: bool) -> str:
    if kind == "reference":
        group = text[3:-1] if text[1] == "k" else text[1]
        return rf"(?({group})\g<{group}>)"  # a group that took no part matches the empty string
    if kind == "escape":
        if text[1] in _ANCHORS:
            return _ANCHORS[text[1]]
        return f"[{_SETS[text[1]]}]" if text[1] in _SETS else _member(text)
    if kind == "set":
        return _set(text[1:-1])
    if kind or text in ".|)*+?":
        return text
    if text in "^$":
        return f"(?m:{text})" if multiline else r"\A" if text == "^" else r"\Z"
    if text == "(":
        raise ValueError("unknown (? group; the flags (?i), (?m) and (?s) go at the very start")
    if text in "[\\":
        raise ValueError("a [ is not closed" if text == "[" else "it ends in a backslash")
    return _literal(text)


def _set(body: str) -> str:
    negated = body.startswith("^")
    items = _IN_CLASS.findall(body[negated:])
    if not items:
        return "(?s:.)" if negated else "(?!)"
    out, at = [], 0
    while at < len(items):
        trio = items[at : at + 3]
        if len(trio) == 3 and trio[1] == "-":
            is_range = trio[0][1:] not in _SETS and trio[2][1:] not in _SETS
            out.append(_member(trio[0]) + ("-" if is_range else r"\-") + _member(trio[2]))
            at += 3
        else:
            out.append(_member(items[at]))
            at += 1
    return f"[{'^' * negated}{''.join(out)}]"


def _member(item: str) -> str:
    """A character or an escape, as it is written inside a set."""
    if len(item) == 1:
        return _literal(item)
    letter, rest = item[1], item[2:]
    if letter in _SETS:
        return _SETS[letter]
    if letter in "01234567":
        return _literal(chr(int(item[1:], 8)))
    if rest:
        return _literal(chr(ord(rest) % 32)) if letter == "c" else item
    return _literal("\b" if letter == "b" else _CONTROLS.get(letter, letter))


def _literal(char: str) -> str:
    return char if char.isalnum() else f"\\u{ord(char):04x}"
