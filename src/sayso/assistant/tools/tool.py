"""A tool: its definition as clients see it, and the check of its arguments."""

from __future__ import annotations

import inspect
import re
from collections.abc import Awaitable, Callable, Mapping
from functools import cached_property
from typing import Any, get_type_hints

import msgspec

from sayso.assistant.gating import CallOrigin
from sayso.base.errors import SaysoError, suggestion
from sayso.base.text import cut

Run = Callable[[Any, CallOrigin], Awaitable[msgspec.Struct]]


class NoArguments(msgspec.Struct):
    pass


def about(description: str, **limits: Any) -> msgspec.Meta:
    """JSON Schema limits, and maxBytes, which `Tool.parse` enforces."""
    return msgspec.Meta(description=description, extra_json_schema=limits)


class AssistantTool:
    """`run` is the rest of the definition: its docstring, the type of its `args` and of its result."""

    def __init__(self, name: str, title: str, hints: Mapping[str, bool], run: Run) -> None:
        self.name, self.title, self.hints, self.run = name, title, hints, run
        self._types = get_type_hints(run)

    @cached_property
    def _arguments(self) -> dict[str, Any]:
        return _schema(self._types["args"])

    @cached_property
    def definition(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "title": self.title,
            "description": " ".join((inspect.getdoc(self.run) or "").split()),
            "inputSchema": {**_advertised(self._arguments), "additionalProperties": False},
            "outputSchema": _schema(self._types["return"]),
            "annotations": {"title": self.title, **self.hints},
        }

    def parse(self, arguments: Mapping[str, Any]) -> Any:
        """Raises SaysoError."""
        known = self._arguments["properties"]
        for name, value in arguments.items():
            if name not in known:
                advice = suggestion(name, known) if known else "This tool takes none."
                raise SaysoError(f"Unknown argument '{cut(name, 60)}'. {advice}")
            _check(name, value, known[name])
        try:
            return msgspec.convert(arguments, self._types["args"])
        except msgspec.ValidationError as problem:
            raise SaysoError(re.sub(r"(.*) - at `\$\.(.*)`", r"\2: \1", str(problem)) + ".") from None


def _check(name: str, value: Any, schema: Mapping[str, Any]) -> None:
    if "enum" in schema and value not in schema["enum"]:
        raise SaysoError(
            f"{name} cannot be '{cut(str(value), 60)}'. {suggestion(str(value), schema['enum'])}"
        )
    if type(value) is int and not schema.get("minimum", value) <= value <= schema.get("maximum", value):
        raise SaysoError(f"{name} must be from {schema['minimum']} to {schema['maximum']}, not {value}.")
    if isinstance(value, str):
        try:
            size = len(value.encode())
        except UnicodeEncodeError:
            raise SaysoError(f"{name} is not valid Unicode.") from None
        if size > schema.get("maxBytes", size):
            raise SaysoError(f"{name} is {size} bytes in UTF-8; the limit is {schema['maxBytes']} bytes.")
        if schema.get("minLength") and not value.strip():
            raise SaysoError(f"{name} must not be empty.")
    if isinstance(value, list):
        if len(value) > schema.get("maxItems", len(value)):
            raise SaysoError(f"{name} has {len(value)} items; the limit is {schema['maxItems']} items.")
        for index, item in enumerate(value):
            _check(f"{name}[{index}]", item, schema.get("items", {}))


def _advertised(schema: Mapping[str, Any]) -> dict[str, Any]:
    """Byte limits go in words. maxLength counts characters, and a large one breaks llama.cpp's grammars."""
    shown = dict(schema)
    if "maxBytes" in shown:
        shown["description"] += f" At most {shown.pop('maxBytes')} bytes."
    if "items" in shown:
        shown["items"] = _advertised(shown["items"])
    if "properties" in shown:
        shown["properties"] = {name: _advertised(one) for name, one in shown["properties"].items()}
    return shown


def _schema(kind: type) -> dict[str, Any]:
    """Without references or unions in arguments, which several model providers refuse."""
    (root,), parts = msgspec.json.schema_components([kind], ref_template="{name}")

    def plain(node: Any) -> Any:
        if isinstance(node, list):
            return [plain(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            return plain({key: parts[node["$ref"]][key] for key in ("type", "properties", "required")})
        node = {key: plain(value) for key, value in node.items()}
        if "anyOf" in node and node.get("default", ...) is None:
            (only,) = (choice for choice in node.pop("anyOf") if choice != {"type": "null"})
            del node["default"]
            node |= only
        return {"type": "string", **node} if "enum" in node else node

    schema: dict[str, Any] = plain(root)
    return schema
