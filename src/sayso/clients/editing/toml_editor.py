"""Edits to TOML, through tomlkit."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from sayso.base.tomlfile import KeyPath, TomlFile
from sayso.clients.editing.editor import Editor

_COMMENT = re.compile(r'''"""[\s\S]*?"""|\'\'\'[\s\S]*?\'\'\'|"(?:\\.|[^"\\\n])*"|'[^'\n]*'|(#.*)''')
_HEADER = re.compile(r"^(?=[ \t]*\[)", re.MULTILINE)


class TomlEditor(Editor):
    """tomlkit moves scattered tables together, so it is shown only the one table that changes."""

    @staticmethod
    def parse(text: str, file: str) -> Any:
        return TomlFile(text, file).data

    def replace(self, keys: KeyPath, value: Any) -> None:
        with self._table(keys[:-1], holding=keys) as table:
            table[keys[-1]] = _inline(value)

    def add(self, keys: KeyPath, key: str, value: Any, after: str | None) -> None:
        if not keys and isinstance(value, dict) and any(isinstance(item, dict) for item in value.values()):
            # Tables of tables get headers: an inline table could never be added to.
            before = self.text.rstrip("\n")
            self.text = (before + "\n\n" if before else "") + tomlkit.dumps({key: value})
            return
        with self._table(keys, holding=keys) as table:
            if isinstance(table, InlineTable):  # appending to one loses its commas and spaces
                items = {**table.unwrap(), key: value}
                table.clear()
                table.update({name: _inline(item) for name, item in items.items()})
            else:
                table[key] = _inline(value)

    def insert(self, keys: KeyPath, index: int, items: list[Any]) -> None:
        with self._table(keys, holding=keys) as array:
            for offset, item in enumerate(items):
                array.insert(index + offset, item)

    def remove(self, keys: KeyPath) -> None:
        while _holds(self.text, keys):
            with self._table(keys[:-1], holding=keys) as table:
                del table[keys[-1]]
            if isinstance(keys[-1], int):
                break

    @contextmanager
    def _table(self, keys: KeyPath, holding: KeyPath) -> Iterator[Any]:
        sections = _sections(self.text)
        # The section that defines the key itself comes before those that only define tables below it.
        index = min(
            (number for number, section in enumerate(sections) if _holds(section, holding)),
            key=lambda number: max(_depth(sections[number]), len(holding)),
        )
        # Blank lines and comments at the end introduce the next table: new keys go above them.
        body, ending = _split_ending(sections[index])
        node: Any = tomlkit.parse(body + "\n")
        document = node
        for key in keys:
            node = node[key]
        yield node
        edited = tomlkit.dumps(document).rstrip("\n")
        lost = [note for note in _comments(body) if note not in _comments(edited)]
        sections[index] = "\n".join([edited, *lost] if edited else lost) + ending
        self.text = "".join(sections)


def _sections(text: str) -> list[str]:
    """`text`, cut before each table header. A bracket inside a value leaves a piece that does not parse."""
    sections, piece = [], ""
    for part in _HEADER.split(text):
        piece += part
        try:
            tomllib.loads(piece)
        except ValueError:
            continue
        sections.append(piece)
        piece = ""
    return sections


def _split_ending(section: str) -> tuple[str, str]:
    lines = section.split("\n")
    data = tomllib.loads(section)
    while len(lines) > 1 and lines[-1].lstrip()[:1] in ("", "#"):
        try:
            if tomllib.loads("\n".join(lines[:-1])) != data:
                break
        except ValueError:
            break
        lines.pop()
    body = "\n".join(lines)
    return body, section[len(body) :]


def _holds(text: str, keys: KeyPath) -> bool:
    node: Any = tomllib.loads(text)
    try:
        for key in keys:
            node = node[key]
    except (LookupError, TypeError):
        return False
    return True


def _depth(section: str) -> int:
    """How many parts its header has."""
    header = section.lstrip(" \t").partition("\n")[0]
    node, depth = tomllib.loads(header) if header.startswith("[") else {}, 0
    while isinstance(node, dict) and node:
        (node,), depth = node.values(), depth + 1
    return depth


def _comments(text: str) -> list[str]:
    return [note for note in _COMMENT.findall(text) if note]


def _inline(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update(value)
    return table
