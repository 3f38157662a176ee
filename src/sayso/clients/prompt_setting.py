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
    # How things stood before `turn_off`:
    previous: Any = None
    created: int = 0  # how many of the last `keys` were not there

    def is_off(self, document: SettingsFile) -> bool:
        current = document.get(self.keys)
        return isinstance(current, list) and self.value in current if self.listed else current == self.value

    def turn_off(self, document: SettingsFile) -> Switch:
        """Returns a switch that remembers how to turn back."""
        if isinstance(whole := document.get(self.keys[:-1]), str):
            document.set(self.keys[:-1], {"*": whole})  # one word is short for a table of patterns
        current = document.get(self.keys)
        if self.listed and not isinstance(current, list | None):
            raise FileError(f"{self.keys[-1]!r} should be a list.", document.path)
        created = sum(document.get(self.keys[: end + 1]) is None for end in range(len(self.keys)))
        document.set(self.keys, [*(current or []), self.value] if self.listed else self.value)
        return replace(self, previous=None if self.listed else current, created=created)

    def turn_on(self, document: SettingsFile) -> None:
        if not self.is_off(document):
            return
        rest = [item for item in document.get(self.keys) if item != self.value] if self.listed else None
        document.set(self.keys, rest if self.listed else self.previous)
        for end in range(len(self.keys), len(self.keys) - self.created, -1):
            if document.get(self.keys[:end]) in ([], {}):
                document.set(self.keys[:end], None)
