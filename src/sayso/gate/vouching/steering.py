"""Which of a call's values steer it, by the tool's hints, its schema and the shape of each value."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from sayso.gate.vouching import shapes
from sayso.gate.vouching.names import Role, deletes_something, explains_why, may_be_dialled, role_of, words_of

Kind = Literal["address", "name", "id", "number", "query", "prose", "unreadable"]

MAX_VALUES = 500
_MAX_DEPTH, _MAX_LENGTH = 32, 20_000
_ADDRESS_FORMATS = ("email", "idn-email", "uri", "url", "iri", "hostname", "ipv4", "ipv6")
_NAMED_ADDRESS = re.compile(r"[\w .'\"-]{0,80}<([^<>\s]+)>")
_PLAIN_OPTION = re.compile(r"[A-Za-z][\w/+-]{0,31}", re.A)
_LONG = 6  # digits


class Action(NamedTuple):
    """A call, with what is believed about its tool."""

    server: str | None
    tool: str
    args: Mapping[str, Any]
    effect: Literal["read", "write", "destructive"]
    open_world: bool
    schema: Mapping[str, Any] | None = None
    descriptive: frozenset[str] = frozenset()  # arguments that are known to be prose, whatever their names


class Value(NamedTuple):
    kind: Kind
    argument: str  # the nearest name above it
    text: str
    in_prose: bool = False  # an address that is mentioned, and is not where the call goes


def values_of(action: Action) -> list[Value]:
    """Every value that steers the call, and its prose. Too many to look up count as one unreadable."""
    values: dict[Value, None] = {}
    for value in _walk(action, "", action.args, _choices(action.schema, action.schema), 0):
        values[value] = None
        if len(values) > MAX_VALUES:
            return [Value("unreadable", value.argument, "")]
    return list(values)


def _walk(
    action: Action, name: str, value: Any, schemas: list[Mapping[str, Any]], depth: int
) -> Iterator[Value]:
    if value is None or isinstance(value, bool) or value == "":
        return
    if isinstance(value, str | int | float):
        if not any(_is_fixed(value, schema) for schema in schemas):
            yield from _classify(action, name, value, schemas)
    elif depth >= _MAX_DEPTH or not isinstance(value, Mapping | list | tuple):
        yield Value("unreadable", name, "")
    elif isinstance(value, Mapping):
        for key, item in value.items():
            field = str(key)
            declared = _below(action, schemas, "properties", field)
            entries = [] if declared else _below(action, schemas, "additionalProperties")
            # In a table such as {"kim": "editor"} the keys are values too.
            if not declared and (entries or not field.isidentifier()) and depth:
                yield from _classify(action, name, field, [])
            elif not declared and shapes.is_address(field):
                yield Value("address", name or "argument", field)
            yield from _walk(action, field, item, declared or entries, depth + 1)
    else:
        items = _below(action, schemas, "items")
        for item in value:
            yield from _walk(action, name, item, items, depth + 1)


def _classify(
    action: Action, name: str, value: str | int | float, schemas: list[Mapping[str, Any]]
) -> Iterator[Value]:
    role, digits = _role_in(action, name, value), shapes.number(value)
    text = value.strip() if isinstance(value, str) else digits
    destructive = action.effect == "destructive"
    is_id = role == "id" and not may_be_dialled(name, text or "")
    if text is None or (len(text) > _MAX_LENGTH and role != "prose"):
        yield Value("unreadable", name, "")
    elif role == "address" or any(schema.get("format") in _ADDRESS_FORMATS for schema in schemas):
        yield from _addresses(name, text)
    elif role in ("query", "prose", "title") and action.effect == "read":
        yield Value("query", name, text)
    elif role in ("prose", "title") or (role == "place" and " " in text):
        yield Value("prose", name, text)
        if action.open_world:
            yield from (Value("address", name, found, True) for found in shapes.addresses_in(text))
    elif shapes.is_date(text) and role not in ("id", "file", "name"):
        return
    elif digits is not None and is_id:
        yield Value("id", name, digits)
    elif digits is not None and role == "amount":
        if action.effect != "read":
            yield Value("number", name, digits)
    elif shapes.is_address(text, is_file=role == "file", is_id=is_id or isinstance(value, float)):
        yield from _addresses(name, text)
    elif not isinstance(value, str):
        # A bare number may be a count, or the id of what is acted on. Only its name can tell.
        is_long = len(text.partition(".")[0]) >= _LONG
        if destructive:
            yield Value("number", name, text)
        elif (action.effect == "write" and role != "measure") or (action.open_world and is_long):
            yield Value("id", name, text)
    elif not (role == "option" and _PLAIN_OPTION.fullmatch(text)):
        yield Value("name" if digits is None else "id", name, text)


def _role_in(action: Action, name: str, value: object) -> Role:
    """What is mere description when something is added may pick the victim when something is destroyed."""
    role = role_of(name)
    if action.effect != "destructive":
        return "prose" if name in action.descriptive and role != "address" else role
    names_the_thing = not set(words_of(name)[-1:]).isdisjoint(words_of(action.tool))
    if role == "other" and names_the_thing and shapes.number(value) is not None:
        return "id"  # close_ticket(ticket=13)
    if role == "prose" and deletes_something(action.tool):
        return "prose" if explains_why(name) and not names_the_thing else "name"
    return "name" if role in ("title", "place", "option") else role


def _addresses(name: str, text: str) -> Iterator[Value]:
    """One argument may list several mail addresses, each perhaps after a name."""
    is_list = "@" in text and "/" not in text
    for item in re.split("[,;]", text) if is_list else [text]:
        if trimmed := item.strip():
            named = _NAMED_ADDRESS.fullmatch(trimmed)
            yield Value("address", name, named[1] if named else trimmed)


def _is_fixed(value: object, schema: Mapping[str, Any]) -> bool:
    """Whether the tool's author chose this value."""
    listed = schema.get("enum")
    return (isinstance(listed, list) and value in listed) or value in (
        schema.get("const"),
        schema.get("default"),
    )


def _below(action: Action, schemas: list[Mapping[str, Any]], *keys: str) -> list[Mapping[str, Any]]:
    found: list[Mapping[str, Any]] = []
    for schema in schemas:
        found += _choices(_at(schema, keys), action.schema)
    return found[:64]


def _choices(schema: Any, root: Any) -> list[Mapping[str, Any]]:
    """A schema, and those that it refers to or offers as alternatives. A server may send any rubbish."""
    found: list[Mapping[str, Any]] = []
    waiting = [schema]
    while waiting and len(found) < 32:
        one = waiting.pop()
        if isinstance(one, dict) and not any(one is other for other in found):
            found.append(one)
            if isinstance(target := one.get("$ref"), str) and target.startswith("#/"):
                waiting.append(_at(root, tuple(target[2:].split("/"))))
            for key in ("anyOf", "oneOf", "allOf"):
                if isinstance(alternatives := one.get(key), list):
                    waiting += alternatives
    return found


def _at(schema: Any, keys: tuple[str, ...]) -> Any:
    for key in keys:
        schema = schema.get(key) if isinstance(schema, dict) else None
    return schema
