"""A client's setting that turns off its own prompt for one server."""

from __future__ import annotations

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from sayso.base.errors import FileError
from sayso.clients.editing.document import Keys, SettingsFile


class Switch(Struct, frozen=True, omit_defaults=True):
    file: str
    keys: Keys
    value: Any
    listed: bool = False  # the value is one item of the list at `keys`
    removed: bool = False  # that item makes the client ask, so it is taken out
    before: str | None = None  # the key that it must come before, where order matters
    # How things stood before `turn_off`:
    previous: Any = None
    created: int = 0  # how many of the last `keys` were not there

    def is_off(self, document: SettingsFile) -> bool:
        current = document.get(self.keys)
        if not self.listed:
            return bool(current == self.value)
        return (isinstance(current, list) and self.value in current) != self.removed

    def turn_off(self, document: SettingsFile) -> Switch:
        """Returns a switch that remembers how to turn back."""
        if self.removed:
            document.set(self.keys, [item for item in document.get(self.keys) if item != self.value])
            return self
        if isinstance(whole := document.get(self.keys[:-1]), str):
            document.set(self.keys[:-1], {"*": whole})  # one word is short for a table of patterns
        current = document.get(self.keys)
        if self.listed and not isinstance(current, list | None):
            raise FileError(f"{self.keys[-1]!r} should be a list.", document.path)
        created = sum(document.get(self.keys[: end + 1]) is None for end in range(len(self.keys)))
        if self.before and current is None:
            items = list(document.get(self.keys[:-1]).items())
            items.insert([key for key, _ in items].index(self.before), (self.keys[-1], self.value))
            document.set(self.keys[:-1], dict(items))
        else:
            document.set(self.keys, [*(current or []), self.value] if self.listed else self.value)
        return replace(self, previous=None if self.listed else current, created=created)

    def turn_on(self, document: SettingsFile) -> None:
        if not self.is_off(document):
            return
        if self.removed:
            document.set(self.keys, [*(document.get(self.keys) or []), self.value])
            return
        rest = [item for item in document.get(self.keys) if item != self.value] if self.listed else None
        document.set(self.keys, rest if self.listed else self.previous)
        for end in range(len(self.keys), len(self.keys) - self.created, -1):
            if document.get(self.keys[:end]) in ([], {}):
                document.set(self.keys[:end], None)
