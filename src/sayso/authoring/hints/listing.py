"""A listed tool, reduced to what can be read in it. Any part may be absent or of the wrong type."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

_WORD = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_READ_AT_MOST = 4000  # characters of any one text


class Argument(NamedTuple):
    name: str
    words: list[str]
    description: str
    types: set[str]
    choices: list[str]
    required: bool

    def may_be(self, *types: str) -> bool:
        return not self.types or not self.types.isdisjoint(types)


class ListedTool(NamedTuple):
    """It has no hints, so nothing that is inferred from it can depend on them."""

    name: str
    words: list[str]
    title: str
    description: str
    arguments: list[Argument]


def words(text: str) -> list[str]:
    """The lower-case words of a snake, camel, kebab or dotted name, or of a sentence."""
    return [word.lower() for word in _WORD.findall(text[:_READ_AT_MOST])]


def read_tool(listed: Mapping[str, Any]) -> ListedTool:
    title = _text(listed.get("title")) or _text(_object(listed.get("annotations")).get("title"))
    schema = _object(listed.get("inputSchema"))
    arguments = _arguments(schema, schema)
    if len(arguments) == 1:
        # Many servers wrap every argument in one object, such as `params` or `request`.
        (wrapper,) = schema["properties"].values()
        inner = [argument for form in _forms(wrapper, schema) for argument in _arguments(form, schema)]
        arguments = inner or arguments
    name = listed["name"]
    return ListedTool(name, words(name), title, _text(listed.get("description")), arguments)


def _arguments(schema: Mapping[str, Any], root: Mapping[str, Any]) -> list[Argument]:
    required = _list(schema.get("required"))
    found = []
    for name, given in _object(schema.get("properties")).items():
        forms = _forms(given, root)
        description = next(filter(None, (_text(form.get("description")) for form in forms)), "")
        types = [kind for form in forms for kind in [form.get("type"), *_list(form.get("type"))]]
        choices = [choice for form in forms for choice in [form.get("const"), *_list(form.get("enum"))]]
        kinds = set(_texts(types)) - {"null"}
        found.append(Argument(name, words(name), description, kinds, _texts(choices), name in required))
    return found


def _forms(schema: Any, root: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """A schema with its alternatives and what it refers to. References may form a cycle."""
    forms = [_object(schema)]
    for form in forms:
        if len(forms) > 200:
            break
        for key in ("anyOf", "oneOf", "allOf"):
            forms += map(_object, _list(form.get(key)))
        if (reference := _text(form.get("$ref"))).startswith("#/"):
            target = root
            for step in reference.split("/")[1:]:
                target = _object(target.get(step))
            forms.append(target)
    return forms


def _object(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _text(value: Any) -> str:
    return value[:_READ_AT_MOST] if isinstance(value, str) else ""


def _texts(values: list[Any]) -> list[str]:
    return [value for value in values if isinstance(value, str)]
