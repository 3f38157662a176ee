"""Lengths of time, as people type and read them."""

from __future__ import annotations

import re

_UNITS = {"week": 604_800, "day": 86_400, "hour": 3600, "minute": 60, "second": 1}
_SECONDS_BY_LETTER = {name[0]: seconds for name, seconds in _UNITS.items()}
_PART = (
    r"(\d{1,9}(?:\.\d+)?) ?(w(?:eeks?)?|d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?) ?"
)


def duration(text: str) -> float:
    """Seconds, from text such as 90s, 1h30m or 2 days. Raises ValueError."""
    if not re.fullmatch(f"(?:{_PART})+", text):
        raise ValueError(f"{text!r} is not a duration; write it like 90s, 30m, 2h or 7d")
    seconds = sum(float(number) * _SECONDS_BY_LETTER[unit[0]] for number, unit in re.findall(_PART, text))
    if not seconds:
        raise ValueError("a duration must be more than zero")
    return seconds


def in_words(seconds: float) -> str:
    """Such as "1 hour 30 minutes"."""
    parts, left = [], max(round(seconds), 1)
    for name, size in _UNITS.items():
        number, left = divmod(left, size)
        if number:
            parts.append(f"{number} {name}{'s' * (number != 1)}")
    return " ".join(parts)
