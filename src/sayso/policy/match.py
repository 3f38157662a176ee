"""The three answers of a condition. Doubt fails an allow rule and satisfies a deny or ask rule."""

from __future__ import annotations

from typing import Any, Final

from sayso.base.tomlfile import KeyPath

# Ordered, so that `min` is "and" and `max` is "or". Plain integers, because every call compares them.
NO: Final = 0
UNKNOWN: Final = 1
YES: Final = 2


class Invalid(Exception):
    """A bad value in a rule. `path` leads to its key, so that the loader can name the line."""

    def __init__(self, message: str, *path: str | int) -> None:
        super().__init__(message)
        self.path: KeyPath = path


def texts(value: Any, name: str, *, may_be_empty: bool = False) -> tuple[str, ...]:
    """A string or a list of strings, as a tuple."""
    items = tuple(value) if isinstance(value, list | tuple) else (value,)
    if not all(isinstance(item, str) for item in items):
        raise Invalid(f'{name} must be "text" or a list of texts, not {value!r}.')
    if not all(item.strip() for item in items) or not (items or may_be_empty):
        raise Invalid(f"{name} is empty. Give it a value, or leave it out.")
    return items


def refuse_variables(value: Any, name: str) -> None:
    """Where a variable would be taken letter for letter, the rule would load and never match."""
    for text in value if isinstance(value, list | tuple) else (value,):
        if isinstance(text, str) and ("${workspace}" in text or "${project}" in text):
            raise Invalid(
                f"{name} takes no variables here. For files, write reads, writes or"
                ' args.NAME = { under = "${project}/..." }.'
            )


def kind(value: Any) -> type:
    """The JSON type of a value: 1 and 1.0 are alike, and true is neither."""
    if isinstance(value, bool):
        return bool
    if isinstance(value, int | float):
        return float
    return str if isinstance(value, str) else type(value)


def same(left: Any, right: Any) -> bool:
    """Equality as JSON has it."""
    if isinstance(left, list | tuple) and isinstance(right, list | tuple):
        return len(left) == len(right) and all(map(same, left, right))
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same(left[key], right[key]) for key in left)
    return kind(left) is kind(right) and bool(left == right)
