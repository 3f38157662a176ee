"""`argsPattern`, and the string that it searches: the arguments as Gemini CLI prints them."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from json.encoder import encode_basestring
from typing import Any

from sayso.policy.conditions.patterns import Pattern
from sayso.policy.match import NO, UNKNOWN
from sayso.policy.match_input import MatchInput

_SURROGATE = re.compile("[\ud800-\udfff]")
_NUL = re.compile(r"(?<!\\)(?:\\\\)*(?:\\x00|\\u0000|\\0{1,3}(?![0-7]))|\x00")


class ArgsPattern:
    def __init__(self, source: Any, broad: bool) -> None:
        self._pattern = Pattern(source, "argsPattern")
        self._broad = broad
        self._wants_nuls = bool(_NUL.search(source))

    def match(self, subject: MatchInput) -> int:
        if subject.strings is None:
            try:
                pairs = _pairs(subject.pattern_args or subject.args)
            except (TypeError, ValueError, RecursionError):
                return UNKNOWN
            subject.strings = ("{" + ",".join(pairs) + "}", "{" + ",".join([f"\0{x}\0" for x in pairs]) + "}")
        plain, marked = subject.strings
        if self._wants_nuls:
            return self._pattern.search(marked, subject)
        result = self._pattern.search(plain, subject)
        if result == NO and self._broad and self._pattern.search(marked, subject):
            return UNKNOWN
        return result


def quote(text: str) -> str:
    quoted = encode_basestring(text)
    return quoted if text.isascii() else _SURROGATE.sub(lambda match: f"\\u{ord(match[0]):04x}", quoted)


def _pairs(table: Mapping[str, Any]) -> list[str]:
    keys = sorted(table, key=lambda key: str.encode(key, "utf-16-be", "surrogatepass"))
    return [f"{quote(key)}:{_print(table[key])}" for key in keys]


def _print(value: Any) -> str:
    if isinstance(value, str):
        return quote(value)
    if value is None or isinstance(value, bool):
        return "null" if value is None else "true" if value else "false"
    if isinstance(value, int):
        return int.__repr__(value)
    if isinstance(value, float):
        return _number(value)
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_print, value))}]"
    if isinstance(value, Mapping):
        return f"{{{','.join(_pairs(value))}}}"
    raise TypeError("not JSON")


def _number(value: float) -> str:
    """As JavaScript prints it."""
    if not math.isfinite(value):
        raise ValueError("not JSON")
    if not value:
        return "0"
    mantissa, _, exponent = float.__repr__(abs(value)).partition("e")
    sign, digits, power = "-" * (value < 0), mantissa.replace(".", ""), int(exponent or 0)
    if not exponent:
        return sign + mantissa.removesuffix(".0")
    if 0 < power < 21:
        return sign + digits.ljust(power + 1, "0")
    if -7 < power < 0:
        return f"{sign}0.{'0' * (-power - 1)}{digits}"
    return f"{sign}{mantissa}e{power:+d}"
