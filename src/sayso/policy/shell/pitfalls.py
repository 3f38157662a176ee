"""Places where Bash finds code that a plain reading of the line does not show."""

from __future__ import annotations

import re
from itertools import accumulate

from sayso.policy.shell.syntax import RawWord

# A value such as 'a[$(touch x)]' runs its command wherever Bash takes it for a number or a name.
_CODE_IN_SUBSCRIPT = re.compile(r"""\[['"\\]*(?:\$['"\\]*\(|`)""")


def has_code_in_subscript(script: str) -> bool:
    return bool(_CODE_IN_SUBSCRIPT.search(script))


def is_number(word: RawWord) -> bool:
    return all(
        piece.text in ("?", "#")
        if piece.kind == "variable"
        else piece.kind == "text" and not piece.text.strip("0123456789")
        for piece in word
    )


def may_end_substitution(body: str, delimiter: str) -> bool:
    """Whether some Bash would end `$(` inside this here-document, and then find code after it."""
    if re.search(rf"^\t*{re.escape(delimiter)}.*\)", body, re.M):
        return True
    levels = accumulate((character == "(") - (character == ")") for character in body)
    early = next((at for at, level in enumerate(levels) if level < 0), len(body))
    return bool(re.search(r'[`"]|\$\(', body[early:]))


def joins_delimiter(body: str, delimiter: str) -> bool:
    """Whether a continued line moves the end of a here-document."""
    return body.endswith("\\\n") or delimiter in (
        line.lstrip("\t") for line in body.replace("\\\n", "").split("\n")
    )
