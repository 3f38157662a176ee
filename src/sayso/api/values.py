"""Copies of a host's arguments, made of plain JSON values and nothing else."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from sayso.base.jsontext import Json
from sayso.base.text import cut

_MAX_DEPTH = 200


class NotJson(ValueError):
    """Rules cannot judge such a value, and a person cannot be shown it."""


def json_object(value: object, name: str) -> Json:
    if not isinstance(value, Mapping):
        raise NotJson(f"{name} must be a mapping, not {type(value).__name__}")
    copy: Json = _copy(value, (name,))
    return copy


def _copy(value: Any, path: tuple[object, ...]) -> Any:
    # Exact types: a subclass may compare as one thing and act as another.
    kind = type(value)
    if value is None or kind in (str, int, bool) or (kind is float and math.isfinite(value)):
        return value
    if len(path) > _MAX_DEPTH:
        raise NotJson(f"{_place(path[:2])} contains itself, or is more than {_MAX_DEPTH} levels deep")
    if isinstance(value, list | tuple):
        return [_copy(item, (*path, index)) for index, item in enumerate(value)]
    if isinstance(value, Mapping):
        pairs = list(value.items())
        if any(type(key) is not str for key, _ in pairs):
            raise NotJson(f"{_place(path)} has a key that is not a str")
        return {key: _copy(item, (*path, key)) for key, item in pairs}
    what = value if kind is float else f"of type {kind.__name__}"
    raise NotJson(f"{_place(path)} is {what}, which is not a JSON value")


def _place(path: tuple[object, ...]) -> str:
    return cut(".".join(map(str, path)), 120)
