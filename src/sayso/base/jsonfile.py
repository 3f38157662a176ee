"""Users' JSON files, read as people save them: with comments, trailing commas, a BOM or nothing at all."""

from __future__ import annotations

import json
import os
import re
from typing import Any

from sayso.base.errors import FileError
from sayso.base.tomlfile import read_text

_STRING = r'"(?:[^"\\\r\n]|\\.)*+"'
_COMMENT = re.compile(rf"({_STRING})|//[^\r\n]*|/\*[\s\S]*?\*/")
_TRAILING_COMMA = re.compile(rf"({_STRING}|[\[{{]\s*,)|,(?=\s*[\]}}])")  # "[,]" stays an error


def read_json(path: str | os.PathLike[str]) -> Any:
    return parse_json(read_text(path), os.fspath(path))


def parse_json(text: str, file: str) -> Any:
    text = text.removeprefix("\ufeff")
    try:
        try:
            return json.loads(text)
        except json.JSONDecodeError:
            plain = _TRAILING_COMMA.sub(_blank, without_comments(text))
            return json.loads(plain) if plain.strip() else {}
    except json.JSONDecodeError as problem:
        lines = text.rstrip().split("\n")
        number = min(problem.lineno, len(lines))
        message = problem.msg.removesuffix(" at").removesuffix(" starting")
        raise FileError(
            f"invalid JSON: {message}. {_fix(message, lines[number - 1])}", file, number
        ) from None
    except (ValueError, RecursionError):
        raise FileError("invalid JSON: a value is too long or too deeply nested.", file) from None


def without_comments(text: str) -> str:
    """`text` with spaces for its comments, so that everything else stays where it was."""
    return _COMMENT.sub(_blank, text)


def comments(text: str) -> list[str]:
    return [match[0] for match in _COMMENT.finditer(text) if not match[1]]


def _blank(match: re.Match[str]) -> str:
    return match[1] or re.sub(r"[^\r\n]", " ", match[0])


def _fix(message: str, line: str) -> str:
    if any(quote in line for quote in "“”‘’"):
        return "Replace the curly quotes with straight ones."
    if "\u00a0" in line:
        return "Replace the no-break space with an ordinary one."
    if "escape" in message:
        return "Write each backslash twice."
    if "delimiter" in message:
        return "Check the commas and brackets on this line and the one before."
    return 'Check the "quotes" and brackets on this line.'
