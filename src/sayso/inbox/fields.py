"""A call's arguments as rows. Those that say where or how it acts come first, and are never folded."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator, Mapping
from typing import Any, NamedTuple

from msgspec import Struct

from sayso.base.jsontext import dumps
from sayso.base.text import cut, visible
from sayso.gate.edits import KeyPath
from sayso.gate.summary import TARGET
from sayso.inbox.readable import LONGEST_UNFOLDED, pieces

_MOST_FIELDS, _MOST_AIMING = 40, 500
_FEW = 8  # so many are taken in at a glance, in their own order
_HEAD, _TAIL = (12, 1000), (3, 200)  # lines and characters
_AIMING_NAME = re.compile(
    r"script|code|^(?:args?|argv|cc|bcc|env|mode|action|method)$|recipient|account|amount|channel|table"
    r"|environment|operation|role|permission|visibility|force|delete|remove|drop|overwrite",
    re.I,
)
_ADDRESS = re.compile(r"(?:\w+://|[/~]|\.\.?/|[A-Za-z]:\\|[\w.+-]+@[\w-]+\.)\S*")
_LIKE_JSON = re.compile(r"|true|false|null|[-+.\deE]{1,40}|\[\]|\{\}")


class Field(Struct):
    """One argument, or one leaf of a nested one. `head` and `tail` are as `pieces` gives them."""

    name: str
    literal: bool  # JSON, not a string
    head: list[str]
    missing: int = 0  # characters between the two
    tail: list[str] = []


class Fields(Struct):
    rows: list[Field]
    more: int

    @property
    def shortened(self) -> bool:
        return self.more > 0 or any(row.missing or "…[+" in row.name for row in self.rows)


class _Leaf(NamedTuple):
    keys: KeyPath
    value: Any
    aims: bool


def fields_of(args: Mapping[str, Any], *, but: Container[KeyPath] = (), whole: bool = False) -> Fields:
    """`but` has the values that are shown in another way. Whatever is left out is counted."""
    leaves = [leaf for name, value in args.items() for leaf in _leaves((name,), value, but)]
    aiming = [leaf for leaf in leaves if leaf.aims]
    if len(leaves) > _FEW:
        leaves = aiming + [leaf for leaf in leaves if not leaf.aims]
    else:
        first = {leaf.keys[0] for leaf in aiming}
        leaves.sort(key=lambda leaf: (leaf.keys[0] not in first, len(str(args[str(leaf.keys[0])])) > 200))
    shown = leaves if whole else leaves[: max(_MOST_FIELDS, min(len(aiming), _MOST_AIMING))]
    return Fields([_field(leaf, whole) for leaf in shown], len(leaves) - len(shown))


def _leaves(keys: KeyPath, value: Any, but: Container[KeyPath]) -> Iterator[_Leaf]:
    if keys in but:
        return
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from _leaves((*keys, key), item, but)
    elif isinstance(value, list) and (len(dumps(value)) > 60 or any(isinstance(one, dict) for one in value)):
        for number, item in enumerate(value):
            yield from _leaves((*keys, number), item, but)
    else:
        name = next(key for key in reversed(keys) if isinstance(key, str))
        is_address = isinstance(value, str) and _ADDRESS.fullmatch(value)
        is_named = TARGET.search(name) or _AIMING_NAME.search(name)
        yield _Leaf(keys, value, bool(is_named or is_address or value is True))


def _name(keys: KeyPath) -> str:
    def step(key: str | int) -> str:
        if isinstance(key, int):
            return f"[{key}]"
        # Quoted, so that a key with a dot cannot pass for a nested one.
        return "." + (key if re.fullmatch(r"[\w-]+", key) else dumps(key).decode())

    return "".join(map(step, keys))[1:]


def _field(leaf: _Leaf, whole: bool) -> Field:
    # A string that could be taken for a number, a list or nothing is shown in its quotes.
    plain = isinstance(leaf.value, str) and not _LIKE_JSON.fullmatch(leaf.value)
    text = leaf.value if plain else dumps(leaf.value).decode()
    name = visible(_name(leaf.keys)) if whole else cut(_name(leaf.keys), 60)
    head = "\n".join(text[: _HEAD[1]].split("\n")[: _HEAD[0]])
    tail = "\n".join(text[-_TAIL[1] :].split("\n")[-_TAIL[0] - text.endswith("\n") :])
    missing = len(text) - len(head) - len(tail)
    if whole or missing < 20 or (leaf.aims and len(text) <= LONGEST_UNFOLDED):
        return Field(name, not plain, pieces(text))
    return Field(name, not plain, pieces(head), missing, pieces(tail))
