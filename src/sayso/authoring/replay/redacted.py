"""What redaction left out, as plain words that pass through the engine and the shell parser unchanged."""

from __future__ import annotations

import re
from typing import Any

from sayso.state.audit.redact import OMITTED, REDACTED

REDACTED_WORD = "zq0redacted0qz"  # a whole text or number; within a text, part of one shell word
OMITTED_WORD = "zq0omitted0qz"  # anything at all
MARK = re.compile(f"{REDACTED_WORD}|{OMITTED_WORD}")
_OMITTED = re.compile(rf"{re.escape(OMITTED)}(?: \(\d+ characters in all\))?")


def marked(logged: str) -> str:
    """The JSON of redacted arguments, with these words for its marks."""
    return _OMITTED.sub(OMITTED_WORD, logged).replace(REDACTED, REDACTED_WORD)


def is_hidden(value: Any) -> bool:
    return isinstance(value, str) and (REDACTED_WORD in value or OMITTED_WORD in value)


def hides_host(url: str) -> bool:
    """Whether the first mark comes before the end of the URL's host."""
    return is_hidden(url) and bool(re.fullmatch(r"[\w+.-]*(?::/{0,2}[^/?#]*)?", MARK.split(url)[0]))


def has_hidden_key(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(is_hidden, value)) or any(map(has_hidden_key, value.values()))
    return isinstance(value, list) and any(map(has_hidden_key, value))
