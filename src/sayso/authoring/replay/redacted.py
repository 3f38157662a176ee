"""What redaction left out, as plain words that pass through the engine and the shell parser unchanged."""

from __future__ import annotations

import re
from typing import Any

from sayso.state.audit.redact import OMITTED, REDACTED

HOLE = "zq0redacted0qz"  # a whole text or number; within a text, part of one shell word
GAP = "zq0omitted0qz"  # anything at all
MARK = re.compile(f"{HOLE}|{GAP}")
_OMITTED = re.compile(rf"{re.escape(OMITTED)}(?: \(\d+ characters in all\))?")


def marked(logged: str) -> str:
    """The JSON of redacted arguments, with these words for its marks."""
    return _OMITTED.sub(GAP, logged).replace(REDACTED, HOLE)


def is_hidden(value: Any) -> bool:
    return isinstance(value, str) and (HOLE in value or GAP in value)


def has_hidden_key(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(is_hidden, value)) or any(map(has_hidden_key, value.values()))
    return isinstance(value, list) and any(map(has_hidden_key, value))
