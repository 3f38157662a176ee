"""The facts that a result yields. Every result in `auto` comes through here, so a small one must be quick."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from sayso.gate.vouching import facts, shapes
from sayso.gate.vouching.names import makes_something, nouns_of, reads_a_file, role_of
from sayso.gate.vouching.steering import Action

MAX_VALUES = 4000  # fields of one result, and as many mentions
_MAX_FIELD, _MAX_FIELD_WORDS = 100, 8

Leaf = tuple[str | None, str]  # a field's name and its value as text. A bare text has no name.

_plain_words = re.compile(r"[^\W_]+").findall
# What stands out in free text: a word with a digit or a sign in it, or a run of capitalised words.
_PLAIN = re.compile(r"[a-z \n]*+").fullmatch
_NOTABLE = re.compile(r"[^\W\d_]*+[\d_.@/:#-]")
_CAPITALISED = re.compile(r"\b[A-Z][a-z]{1,30}+(?: [A-Z][a-z]{1,30}+){0,4}+")


def of_result(action: Action, documents: list[Any], *, failed: bool) -> set[str]:
    """`documents` are the result's parts, each as JSON data or as text."""
    found: set[str] = set()
    is_read = action.effect == "read"
    leaves = _leaves(documents)
    if is_read and (not leaves or (len(leaves) == 1 and leaves[0][0] is None and _PLAIN(leaves[0][1]))):
        return found  # such as "no results"
    arguments = _texts_in(action.args.values())
    if not is_read:
        kept = [*filter(_is_short, arguments)][:MAX_VALUES]
        found.update(map(facts.written, map(shapes.canonical, kept)))
    # A tool that repeats what the model gave it does not vouch for that.
    given = set(_plain_words(" ".join(arguments).lower()))
    # Anyone may have written a file, and that it holds JSON does not make it the tool's own record.
    is_record = not (failed or action.open_world or reads_a_file(action.tool, action.args))
    fields: dict[tuple[str, str], None] = {}
    prose: dict[str, None] = {}
    for name, text in leaves:
        if name is None or not _is_short(text):
            prose[text] = None
            continue
        if " " in text:
            prose[text] = None
        if len(fields) >= MAX_VALUES or (name, text) in fields:
            continue
        if given.issuperset(_plain_words(text.lower())):
            continue
        fields[name, text] = None
        value = shapes.canonical(text)
        if not is_record or role_of(name) in ("prose", "title"):  # a mail's sender chooses its subject
            found.add(facts.mentioned(value))
            continue
        found.add(facts.seen(value))
        if text[0] in "-0123456789" and (digits := shapes.number(text)) is not None:
            found.add(facts.seen_as(name, digits))
    if prose and not _PLAIN(whole := "\n".join(prose)):
        found.update(_mentions(whole, given))
    if not failed and action.effect == "write" and makes_something(action.tool):
        found.update(_made(action, documents, fields))
    return found


def _made(action: Action, documents: list[Any], fields: dict[tuple[str, str], None]) -> list[str]:
    """`id` and `issue_number` are those of what `create_issue` made. `owner_id` is not."""
    nouns = nouns_of(action.tool)
    if not nouns:
        return []
    ids = [
        text
        for document in documents
        if isinstance(document, dict)
        for name, value in document.items()
        if (name, text := _text(value)) in fields and role_of(name) == "id" and nouns_of(name) <= nouns
    ]
    return [facts.made(action.server, noun, shapes.canonical(id)) for id in ids[:10] if id for noun in nouns]


def _mentions(text: str, given: set[str]) -> list[str]:
    """Addresses come first, in case there is no room for all."""
    notable = list(filter(_NOTABLE.match, shapes.pieces(" ".join(dict.fromkeys(text.split())))))
    if len(notable) > MAX_VALUES // 2:
        notable.sort(key=lambda piece: "@" not in piece and "://" not in piece and not piece[-6:].isdigit())
    values = list(dict.fromkeys([*shapes.grouped_numbers(text), *notable, *_CAPITALISED.findall(text)]))
    return [
        facts.mentioned(shapes.canonical(value))
        for value in values[:MAX_VALUES]
        if not given.issuperset(_plain_words(value.lower()))
    ]


def _leaves(documents: list[Any]) -> list[Leaf]:
    """Each text and number, level by level."""
    leaves: list[Leaf] = []
    waiting: list[tuple[str | None, Any]] = [(None, document) for document in documents]
    for name, value in waiting:  # which grows meanwhile
        if isinstance(value, str):
            leaves.append((name, value.strip()))
        elif isinstance(value, dict):
            waiting += value.items()
            if "@" in "".join(value):
                leaves += [(None, key) for key in value if "@" in key]
        elif isinstance(value, list):
            waiting += [(name or "", item) for item in value]
        elif digits := shapes.number(value):
            leaves.append((name, digits))
    return leaves


def _texts_in(values: Iterable[Any]) -> list[str]:
    texts = []
    for value in values:
        if isinstance(value, str):
            texts.append(value.strip())
        else:
            texts += [text for _, text in _leaves([value])]
    return texts


def _text(value: object) -> str | None:
    return value.strip() if isinstance(value, str) else shapes.number(value)


def _is_short(text: str) -> bool:
    return 0 < len(text) <= _MAX_FIELD and "\n" not in text and text.count(" ") < _MAX_FIELD_WORDS
