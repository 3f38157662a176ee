"""Edits to JSON with comments, made in the text itself and laid out like their neighbours."""

from __future__ import annotations

import json
import re
from typing import Any, NamedTuple

from sayso.base.jsonfile import comments, parse_json, without_comments
from sayso.base.tomlfile import KeyPath
from sayso.clients.editing.editor import Editor

_REST_OF_LINE = re.compile(r"[ \t]*(,?)[ \t]*(?://.*|/\*(?:(?!\*/).)*\*/[ \t]*)?(?=\n)")
_decode = json.JSONDecoder().raw_decode
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|[\[\]{}]')


class Item(NamedTuple):
    """A member of an object, or an item of an array."""

    key: str | int
    start: int
    value: int
    end: int
    comma: int | None  # the one that follows it


class JsonEditor(Editor):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._bare = without_comments(text)  # the same offsets as `text`
        indent = re.search(r'^([ \t]+)"', self._bare, re.MULTILINE)
        self._unit = indent[1] if indent else "  "
        if not self._bare.strip():
            self._splice(len(text), len(text), "{}\n" if text[-1:] in ("", "\n") else "\n{}\n")

    parse = staticmethod(parse_json)

    def replace(self, keys: KeyPath, value: Any) -> None:
        item = self._find(keys)
        self._splice(item.value, item.end, self._dump(value, self._indent(item.start)))

    def add(self, keys: KeyPath, key: str, value: Any, after: str | None) -> None:
        opening = self._find(keys).value
        items = self._items(opening)
        index = max((number + 1 for number, item in enumerate(items) if item.key == after), default=0)
        indent = self._indent(items[0].start) if items else self._margin(opening) + self._unit
        member = f"{self._dump(key)}: {self._dump(value, indent)}"
        if items:
            self._place(opening, items, index, member)
            return
        inside = self.text[opening : self._skip(opening + 1)]
        closing = "" if "\n" in inside else "\n" + self._margin(opening)
        self._splice(opening + 1, opening + 1, f"\n{indent}{member}{closing}")

    def insert(self, keys: KeyPath, index: int, items: list[Any]) -> None:
        opening = self._find(keys).value
        text = self._dump(items)[1:-1]
        if present := self._items(opening):
            self._place(opening, present, index, text)
        else:
            self._splice(opening + 1, opening + 1, text)

    def remove(self, keys: KeyPath) -> None:
        opening = self._find(keys[:-1]).value
        # A key that is written twice would come back to life if only the last one went.
        while found := [item for item in self._items(opening) if item.key == keys[-1]]:
            self._cut(opening, found[-1])
            if isinstance(keys[-1], int):
                break
        end = self._end(opening) - 1
        if not self.text[opening + 1 : end].strip():
            self._splice(opening + 1, end, "")

    def _place(self, opening: int, items: list[Item], index: int, text: str) -> None:
        neighbour = items[max(index - 1, 0)]
        indent = self._indent(neighbour.start)
        if not index:
            if indent is None:
                self._splice(neighbour.start, neighbour.start, f"{text}, ")
            else:
                rest = _REST_OF_LINE.match(self.text, opening + 1)
                at = rest.end() if rest else opening + 1
                self._splice(at, at, f"\n{indent}{text},")
            return
        rest = _REST_OF_LINE.match(self.text, neighbour.end)
        if indent is not None and rest and bool(rest[1]) == (neighbour.comma is not None):
            self._splice(rest.end(), rest.end(), f"\n{indent}{text}{rest[1]}")
            self._splice(neighbour.end, neighbour.end, "" if rest[1] else ",")
        else:
            self._splice(neighbour.end, neighbour.end, f", {text}")

    def _cut(self, opening: int, item: Item) -> None:
        earlier = [other.comma for other in self._items(opening) if other.start < item.start]
        start, end = item.start, item.end if item.comma is None else item.comma + 1
        kept = "".join(f"{note}\n{self._margin(start)}" for note in comments(self.text[start:end]))
        gap = _past(" \t", self.text, end)
        if self.text[gap] == "\n" and (indent := self._indent(start)) is not None:
            if kept:
                kept = kept.rstrip()
            else:
                start -= len(indent) + 1
            end = gap
        elif item.comma is not None or self._indent(start) is not None:
            end = gap
        elif not kept:
            start = len(self.text[:start].rstrip(" \t"))
        self._splice(start, end, kept)
        if item.comma is None and earlier and earlier[-1] is not None:
            self._splice(earlier[-1], earlier[-1] + 1, "")

    def _find(self, keys: KeyPath) -> Item:
        start = self._skip(0)
        item = Item("", start, start, len(self.text), None)
        for key in keys:
            item = {member.key: member for member in self._items(item.value)}[key]
        return item

    def _items(self, opening: int) -> list[Item]:
        items: list[Item] = []
        at = self._skip(opening + 1)
        while self._bare[at] not in "]}":
            key, value = len(items), at
            if self._bare[opening] == "{":
                key, colon = _decode(self._bare, at)
                value = self._skip(self._skip(colon) + 1)
            end = self._end(value)
            following = self._skip(end)
            comma = following if self._bare[following] == "," else None
            items.append(Item(key, at, value, end, comma))
            at = following if comma is None else self._skip(comma + 1)
        return items

    def _end(self, start: int) -> int:
        try:
            return _decode(self._bare, start)[1]
        except ValueError:  # a trailing comma lies inside
            depth = 0
            for token in _TOKEN.finditer(self._bare, start):
                depth += (token[0] in "[{") - (token[0] in "]}")
                if not depth:
                    return token.end()
            raise

    def _skip(self, at: int) -> int:
        return _past(" \t\n", self._bare, at)

    def _margin(self, at: int) -> str:
        """The white space at the start of this line."""
        start = self.text.rfind("\n", 0, at) + 1
        return self.text[start : _past(" \t", self.text, start)]

    def _indent(self, at: int) -> str | None:
        """The margin, if nothing else comes before `at` on its line."""
        margin = self._margin(at)
        return margin if self.text.endswith("\n" + margin, 0, at) else None

    def _dump(self, value: Any, indent: str | None = None) -> str:
        spread = isinstance(value, dict) and indent is not None
        text = json.dumps(value, ensure_ascii=False, indent=self._unit if spread else None)
        return text.replace("\n", f"\n{indent}").encode(errors="backslashreplace").decode()

    def _splice(self, start: int, end: int, text: str) -> None:
        self.text = self.text[:start] + text + self.text[end:]
        self._bare = self._bare[:start] + without_comments(text) + self._bare[end:]


def _past(characters: str, text: str, at: int) -> int:
    while at < len(text) and text[at] in characters:
        at += 1
    return at
