"""The table of programs in programs/*.toml. docs/shell.md describes its format.

Parsing it all would take longer than a hook call may, so only the section of a program in use is parsed.
"""

from __future__ import annotations

import os
import re
import tomllib
from functools import cache
from typing import Any, NamedTuple

_FOLDER = os.path.join(os.path.dirname(__file__), "programs")
_HEADER = re.compile(r'^\["(.+)"\]$', re.M)


class Option(NamedTuple):
    names: tuple[str, ...]  # spellings that mean the same
    roles: tuple[str, ...] = ()  # one for each value that it takes
    traits: frozenset[str] = frozenset()
    operands: tuple[str, ...] | None = None  # replaces the roles of the operands
    attached: bool = False  # its value may be left out, and is never the next word

    @property
    def takes_value(self) -> bool:
        return bool(self.roles) and not self.attached


class TableEntry(NamedTuple):
    """A program, or one of its sub-commands."""

    name: str
    traits: frozenset[str]
    operands: tuple[str, ...]  # their roles in order; the last one repeats
    default: str | None  # the operand that stands in for a missing file
    options: dict[str, Option]
    special: str | None  # code that the program needs, in special/
    about: frozenset[str]  # arguments that, given alone, only print a version or help
    plain: frozenset[str]  # options that leave the file names in its output as they are


@cache
def _sections() -> dict[str, str]:
    """The text of each entry, by each of its names: `["npm|pnpm i|install"]` has four."""
    sections: dict[str, str] = {}
    for file in sorted(os.listdir(_FOLDER)):
        if not file.endswith(".toml"):
            continue
        with open(os.path.join(_FOLDER, file), encoding="utf-8") as opened:
            _, *pieces = _HEADER.split(opened.read())
        for header, text in zip(pieces[::2], pieces[1::2], strict=True):
            names = [""]
            for choices in header.split(" "):
                names = [f"{start} {word}" for start in names for word in choices.split("|")]
            for name in names:
                if sections.setdefault(name[1:], text) is not text:
                    raise ValueError(f"{file} describes{name} a second time.")
    return sections


def names() -> list[str]:
    return list(_sections())


def lookup(name: str) -> TableEntry | None:
    """`name` is a program, with any sub-commands after it: "git stash list"."""
    return _entry(name) if name in _sections() else None


@cache
def _entry(name: str) -> TableEntry:
    table: dict[str, Any] = tomllib.loads(_sections()[name])
    traits = frozenset(table.pop("does", "").split())
    options = dict(_entry(table.pop("like")).options) if "like" in table else {}
    for key, roles, attached in (
        ("flags", (), False),
        ("values", ("text",), False),
        ("attached", ("text",), True),
    ):
        for spelling in _spellings(table.pop(key, ""), "long" in traits):
            options[spelling] = Option((spelling,), roles, attached=attached)
    for key in [key for key in table if key.startswith(("-", "+"))]:
        option = _option(tuple(key.split()), table.pop(key).split())
        options.update(dict.fromkeys(option.names, option))
    is_plain = not traits & {"runs", "unknown", "open"} and " " not in name
    usual = "--help --version" if is_plain else ""
    entry = TableEntry(
        name,
        traits,
        tuple(table.pop("operands", "unknown").split()),
        table.pop("default", None),
        options,
        table.pop("special", None),
        frozenset(table.pop("about", usual).split()),
        frozenset(_spellings(table.pop("plain", ""), False)),
    )
    if table:
        raise ValueError(f"The entry for {name} has unknown keys: {', '.join(table)}.")
    return entry


def _spellings(text: str, long: bool) -> list[str]:
    """`-abc` stands for three options, unless the program writes long options with one dash."""
    return [
        spelling
        for word in text.split()
        for spelling in ([word] if long or word.startswith("--") else [f"-{letter}" for letter in word[1:]])
    ]


def _option(names: tuple[str, ...], words: list[str]) -> Option:
    values = [word for word in words if word.startswith(("<", "["))]
    operands = [word for word in words if word.startswith("operands=")]
    return Option(
        names,
        tuple(word[1:-1] for word in values),
        frozenset(words) - {*values, *operands},
        tuple(operands[0].removeprefix("operands=").split(",")) if operands else None,
        attached=any(word.startswith("[") for word in values),
    )
