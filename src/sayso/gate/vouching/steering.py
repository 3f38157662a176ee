"""Which of a call's values steer it, by the tool's hints, its schema and the shape of each value."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from sayso.base.jsontext import loads
from sayso.gate.vouching import names, shapes
from sayso.gate.vouching.names import Role, role_of, words_of

Kind = Literal["address", "name", "id", "number", "query", "prose", "unreadable"]

MAX_VALUES = 500
_MAX_DEPTH, _MAX_LENGTH = 32, 20_000
_ADDRESS_FORMATS = ("email", "idn-email", "uri", "url", "iri", "hostname", "ipv4", "ipv6")
_NAMED_ADDRESS = re.compile(r"([\w .'\"-]{0,80})<([^<>\s@]+@[^<>\s]+)>")
_PLAIN_OPTION = re.compile(r"[A-Za-z][\w/+-]{0,31}", re.A)
_HANDLE = re.compile(r"(?<![\w@.`/])@(\w[\w-]*+)(?![.(/]\w)")
_SCALARS, _CONTAINERS = (str, int, float), (dict, list, tuple, Mapping)
_has_digit = re.compile(r"\d").search
_JOINING = frozenset(("$ref", "anyOf", "oneOf", "allOf"))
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
    in_prose: bool = False  # it is mentioned, and is not where the call goes


def values_of(action: Action) -> list[Value]:
    """Every value that steers the call, and its prose. Too many to look up count as one unreadable."""
    values: dict[Value, None] = {}
    schemas = _choices(action.schema, action.schema) if action.schema else []
    for value in _walk(action, "", action.args, schemas, 0):
        values[value] = None
        if len(values) > MAX_VALUES:
            return [Value("unreadable", value.argument, "")]
    return list(values)


def _walk(
    action: Action, name: str, value: Any, schemas: list[Mapping[str, Any]], depth: int
) -> Iterator[Value]:
    if value is None or isinstance(value, bool) or value == "":
        return
    if name == "body" and isinstance(value, str) and value.lstrip().startswith("{"):
        with suppress(ValueError, RecursionError):  # a request's body holds its real arguments
            value = loads(value)
    if isinstance(value, _SCALARS):
        if not (schemas and any(_is_fixed(value, schema) for schema in schemas)):
            yield from _classify(action, name, value, schemas)
    elif depth >= _MAX_DEPTH or not isinstance(value, _CONTAINERS):
        yield Value("unreadable", name, "")
    elif not isinstance(value, list | tuple):
        for key, item in value.items():
            field = str(key)
            declared = _below(action, schemas, "properties", field)
            entries = [] if declared else _below(action, schemas, "additionalProperties")
            # In a table such as {"kim": "editor"} the keys are values too.
            is_free = depth and not declared
            if is_free and (entries or not field.isidentifier() or names.may_name_a_person(name, field)):
                yield from _classify(action, name, field, [])
            elif not declared and shapes.is_address(field):
                yield Value("address", name or "argument", field)
            inner = names.within(name, field) if name else field
            yield from _walk(action, inner, item, declared or entries, depth + 1)
    else:
        items = _below(action, schemas, "items")
        for item in value:
            yield from _walk(action, name, item, items, depth + 1)


def _classify(
    action: Action, name: str, value: str | int | float, schemas: list[Mapping[str, Any]]
) -> Iterator[Value]:
    digits = shapes.number(value)
    text = value.strip() if isinstance(value, str) else digits
    role = _role_in(action, name, text or "")
    destructive = action.effect == "destructive"
    is_id = role == "id" and not names.may_be_dialled(name, text or "")
    is_fraction = isinstance(value, float) and not value.is_integer()
    if text is None or (len(text) > _MAX_LENGTH and role != "prose"):
        yield Value("unreadable", name, "")
    elif role == "address" or (schemas and any(one.get("format") in _ADDRESS_FORMATS for one in schemas)):
        yield from _addresses(name, text)
    elif role in ("query", "prose", "title") and action.effect == "read":
        yield Value("query", name, text)
    elif role in ("prose", "title") or (role == "place" and " " in text and _has_a_date(action)):
        yield from _prose(action, name, text)
    elif shapes.is_date(text) and role not in ("id", "file", "name"):
        return
    elif digits is not None and is_id:
        yield Value("id", name, digits)
    elif role == "amount" and (amount := digits or shapes.amount(text)):
        is_one_piece = amount == "1" and words_of(name)[-1] in ("quantity", "qty")
        if action.effect != "read" and not is_one_piece:
            yield Value("number", name, amount)
    elif shapes.is_address(text, is_file=role == "file", is_id=is_id or is_fraction):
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


def _prose(action: Action, name: str, text: str) -> Iterator[Value]:
    yield Value("prose", name, text)
    if action.open_world:
        for address in shapes.addresses_in(text):
            yield Value("address", name, address, True)
        for handle in _HANDLE.findall(text) if "@" in text else ():
            yield Value("name", name, handle, True)
    elif name not in action.descriptive and shapes.is_only_a_link(text):
        yield Value("address", name, text, True)  # such as the `content` of a DNS record


def _has_a_date(action: Action) -> bool:
    """An event's place is a description. Any other place may be where something is sent."""
    values = list(action.args.values())
    values += [inner for value in values if isinstance(value, Mapping) for inner in value.values()]
    return any(isinstance(value, str) and shapes.is_date(value) for value in values)


def _role_in(action: Action, name: str, text: str) -> Role:
    """What is mere description when something is added may pick the victim when something is destroyed."""
    role = role_of(name)
    if name in action.descriptive and role != "address":
        return "prose"
    words = words_of(name)
    noun = words[-1] if words else ""
    names_the_thing = noun in words_of(action.tool)
    if role == "option" and (names_the_thing or (noun in ("order", "unit") and _has_digit(text))):
        role = "other"  # start_unit(unit="web"), refund(order="A-17")
    if role == "prose" and names_the_thing and _is_one_word(text) and not names.gives_new_text(action.tool):
        return "id" if _has_digit(text) else "name"  # share_note(note="n-17")
    if action.effect != "destructive":
        return role
    if role == "other" and names_the_thing and shapes.number(text) is not None:
        return "id"  # close_ticket(ticket=13)
    if role == "prose" and names.deletes_something(action.tool):
        return "prose" if names.explains_why(name) and not names_the_thing else "name"
    return "name" if role in ("title", "place", "option") else role


def _is_one_word(text: str) -> bool:
    return len(text.split(None, 1)) == 1


def _addresses(name: str, text: str) -> Iterator[Value]:
    """One argument may list several mail addresses, each perhaps after a name."""
    is_list = "@" in text and "/" not in text
    for item in re.split("[,;]", text) if is_list else [text]:
        if trimmed := item.strip():
            named = _NAMED_ADDRESS.fullmatch(trimmed)
            yield Value("address", name, named[2] if named and not _hides_one(named[1]) else trimmed)


def _hides_one(shown_name: str) -> bool:
    """Whether the name before a mail address is itself somewhere to send to."""
    return any(shapes.addresses_in(shown_name))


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
        if (inner := _at(schema, keys)) is not None:
            found += _choices(inner, action.schema)
    return found[:64]


def _choices(schema: Any, root: Any) -> list[Mapping[str, Any]]:
    """A schema, and those that it refers to or offers as alternatives. A server may send any rubbish."""
    if isinstance(schema, dict) and _JOINING.isdisjoint(schema):
        return [schema]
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
