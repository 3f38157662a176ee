"""What a file format must be able to do, and the smallest steps from one value to another."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

from sayso.base.tomlfile import KeyPath


class Editor(ABC):
    """`text` has LF line ends and is known to be valid."""

    def __init__(self, text: str) -> None:
        self.text = text

    @staticmethod
    @abstractmethod
    def parse(text: str, file: str) -> Any: ...

    @abstractmethod
    def replace(self, keys: KeyPath, value: Any) -> None: ...

    @abstractmethod
    def remove(self, keys: KeyPath) -> None: ...

    @abstractmethod
    def add(self, keys: KeyPath, key: str, value: Any, after: str | None) -> None:
        """A new key in the table at `keys`."""

    @abstractmethod
    def insert(self, keys: KeyPath, index: int, items: list[Any]) -> None:
        """New items in the list at `keys`."""

    def change(self, keys: KeyPath, old: Any, new: Any) -> None:
        """Touch only what differs, so that comments inside a table or a list stay where they are."""
        if old == new:
            return
        if isinstance(old, dict) and isinstance(new, dict):
            previous = None
            for key, value in new.items():
                if key in old:
                    self.change((*keys, key), old[key], value)
                else:
                    self.add(keys, key, value, after=previous)
                previous = key
            for key in old:
                if key not in new:
                    self.remove((*keys, key))
        elif isinstance(old, list) and isinstance(new, list):
            tail = _shared(old[::-1], new[::-1])
            old, new = old[: len(old) - tail], new[: len(new) - tail]
            head = _shared(old, new)
            if new[head:]:
                self.insert(keys, head, new[head:])
            for _ in old[head:]:
                self.remove((*keys, len(new)))
        else:
            self.replace(keys, new)


def _shared(one: list[Any], other: list[Any]) -> int:
    differences = (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))
