"""Users' TOML files, read as people save them, with the line of every key for error messages."""

from __future__ import annotations

import codecs
import os
import re
import tomllib
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from sayso.base.errors import FileError

KeyPath = tuple[str | int, ...]

_TOKEN = re.compile(
    r'''"""(?:\\.|[^\\])*?"{3,5}|\'\'\'.*?'{3,5}|"(?:\\.|[^"\\])*"|'[^']*'|#[^\n]*|[\[\]{}=\n]''', re.DOTALL
)
_POSITION = re.compile(r" \(at (?:line (\d+), column \d+|end of document)\)$")


def decode_text(data: bytes, file: str, error: type[FileError] = FileError) -> str:
    """UTF-8, or UTF-16 with a BOM, with any line ends turned into LF."""
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as problem:
        line = data.count(b"\n", 0, problem.start) + 1
        raise error("this is not UTF-8 text. Save the file as UTF-8.", file, line) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: str | os.PathLike[str], error: type[FileError] = FileError) -> str:
    try:
        with open(path, "rb") as file:
            data = file.read()
    except OSError as problem:
        raise error(f"cannot be read: {problem.strerror}.", path) from None
    return decode_text(data, os.fspath(path), error)


class TomlFile:
    """A parsed file. `data` is its content, and `problem` makes an error that points at a key."""

    def __init__(self, text: str, file: str, error: type[FileError] = FileError) -> None:
        self.text, self.file, self._error = text, file, error
        try:
            self.data: dict[str, Any] = tomllib.loads(text)
        except (ValueError, RecursionError) as problem:
            raise self._syntax_error(str(problem)) from None

    @classmethod
    def read(cls, path: str | os.PathLike[str], error: type[FileError] = FileError) -> TomlFile:
        return cls(read_text(path, error), os.fspath(path), error)

    def line(self, *path: str | int) -> int:
        """Where a key such as ("rule", 2, "priority") is written, or else its nearest parent."""
        while path and path not in self._lines:
            path = path[:-1]
        return self._lines.get(path, 1)

    def problem(self, message: str, *path: str | int) -> FileError:
        return self._error(message, self.file, self.line(*path))

    def _syntax_error(self, message: str) -> FileError:
        lines = self.text.rstrip("\n").split("\n")
        position = _POSITION.search(message)
        number = min(int(position[1]), len(lines)) if position and position[1] else len(lines)
        message = _POSITION.sub("", message)
        return self._error(f"invalid TOML: {message}. {_fix(message, lines[number - 1])}", self.file, number)

    @cached_property
    def _lines(self) -> dict[KeyPath, int]:
        # tomllib keeps no positions. The text is known to be valid, so a shallow scan finds them.
        lines: dict[KeyPath, int] = {}
        counts: dict[KeyPath, int] = {}
        table: KeyPath = ()
        for number, head in self._statements():
            if head.startswith("["):
                *parents, last = _key_parts(head.strip("[]"))
                table = ()
                for part in parents:
                    table += (part, counts[(*table, part)]) if (*table, part) in counts else (part,)
                table += (last,)
                if head.startswith("[["):
                    counts[table] = counts.get(table, -1) + 1
                    table += (counts[table],)
                path = table
            else:
                path = table + _key_parts(head)
            for end in range(len(path)):
                lines.setdefault(path[: end + 1], number)
        return lines

    def _statements(self) -> Iterator[tuple[int, str]]:
        """Each table header and each assigned key, with its line."""
        depth, start, number, in_value = 0, 0, 1, False
        for token in _TOKEN.finditer(self.text):
            mark = token[0]
            if mark in ("[", "{"):
                depth += 1
            elif mark in ("]", "}"):
                depth -= 1
                if not depth and not in_value:
                    yield number, self.text[start : token.end()].strip()
            elif mark == "=" and not in_value:
                in_value = True
                yield number, self.text[start : token.start()].strip()
            elif mark == "\n" and not depth:
                start, in_value = token.end(), False
            number += mark.count("\n")


def _key_parts(key: str) -> tuple[str, ...]:
    if key.isidentifier():
        return (key,)
    parts: list[str] = []
    node = tomllib.loads(f"{key} = 0")
    while isinstance(node, dict):
        ((part, node),) = node.items()
        parts.append(part)
    return tuple(parts)


def _fix(message: str, line: str) -> str:
    if any(quote in line for quote in "“”‘’"):
        return "Replace the curly quotes with straight ones."
    if "\u00a0" in line:
        return "Replace the no-break space with an ordinary one."
    if "Unescaped" in message or "hex value" in message:
        return "Put text with backslashes in 'single quotes'."
    if "overwrite" in message or "twice" in message:
        return "A key or table is written twice; a list of tables needs [[double brackets]]."
    if "Invalid value" in message:
        return 'Text needs "quotes", and true and false are lower-case.'
    return "Check the quotes and brackets on this line."
