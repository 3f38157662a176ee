"""What a prompt, an approved call and a result each vouch for.

A fact is a short string: its kind, and a value in canonical form. The person's facts and results' facts are
kept apart, and an address is only ever looked up among the person's.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from sayso.gate.vouching import commands, shapes
from sayso.gate.vouching.names import makes_something, nouns_of, role_of, words_of
from sayso.gate.vouching.steering import Action, values_of

RUN = 4  # words; a longer run is known by its runs of this length
MAX_PROMPT = 20_000  # characters; of a longer prompt only the two ends are read
MAX_FIELDS = 4000  # facts of each sort from one result
_MAX_FIELD, _MAX_FIELD_WORDS = 100, 8

_QUOTED = re.compile(
    r"""(?<!\w)(?:"([^"\n]{1,200})"|'([^'\n]{1,200})'|`([^`\n]{1,200})`|“([^”\n]{1,200})”)"""
)
_AMOUNT = re.compile(r"[$€£¥]?(-?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?)[$€£¥]?")
# What stands out in free text: a word with a digit or a sign in it, or a run of capitalised words.
_NOTABLE = re.compile(r"[^\W\d_]*+[\d_.@/:#-]")
_CAPITALISED = re.compile(r"\b[A-Z][a-z]{1,30}+(?: [A-Z][a-z]{1,30}+){0,4}+")


def said(value: str) -> str:
    return f"said {value}"


def stressed(word: str) -> str:
    """The person set this word apart, with quotes, a capital or a sign."""
    return f"stressed {word}"


def said_number(digits: str) -> str:
    return f"number {digits}"


def typed(command: str) -> str:
    return f"typed {command.strip()}"


def approved(value: str, action: Action) -> str:
    """A yes to adding to a file is no yes to deleting it, so a destructive tool has facts of its own."""
    tool = f"{action.server!r} {action.tool!r}" if action.effect == "destructive" else "any"
    return f"approved {tool} {value}"


def seen(value: str) -> str:
    return f"seen {value}"


def seen_as(field: str, digits: str) -> str:
    return f"field {'_'.join(words_of(field))} {digits}"


def made(server: str | None, noun: str, value: str) -> str:
    """Ids are often small numbers, so that of a new event must not pass for that of a file."""
    return f"made {server!r} {noun} {value}"


def mentioned(value: str) -> str:
    """Vouches for nothing. It lets a question say where a value came from."""
    return f"mentioned {value}"


def of_prompt(text: str) -> set[str]:
    if len(text) > MAX_PROMPT:
        # Half a word may be another address, so the words at the cuts go too.
        start, end = text[: MAX_PROMPT // 2], text[-MAX_PROMPT // 2 :]
        whole = [*start.rsplit(None, 1)[:-1], *end.split(None, 1)[1:]]
        return {fact for part in whole for fact in of_prompt(part)}
    text = text.removeprefix("\ufeff")
    written = shapes.words(text)
    words = [shapes.canonical(word) for word in written]
    facts = {said(" ".join(words[at : at + size])) for size in range(1, RUN + 1) for at in range(len(words))}
    for piece in {*written, *shapes.pieces(text)}:
        facts.update(_of_word(piece))
    for match in _QUOTED.finditer(text):
        value = shapes.canonical(match[match.lastindex or 0])
        facts |= {said(value), stressed(value)}
    facts.update(said(shapes.canonical(number)) for number in shapes.grouped_numbers(text))
    facts.update(typed(command) for command in commands.typed_in(text))
    return facts


def _of_word(word: str) -> Iterator[str]:
    value = shapes.canonical(word)
    yield said(value)
    if amount := _AMOUNT.fullmatch(word):
        yield said_number(shapes.number(amount[1].replace(",", "")) or "")
    inner = [re.sub(r"^[#@]|['’]s$", "", word)]  # "#general", "@kim" and "Kim's"
    if "/" in word and "@" not in word[1:]:  # "acme/shop", or a link to an issue
        parts = re.split("[/#]", word)
        inner += [part for part in parts if part and not shapes.is_address(part)]
        yield from (said(f"#{part}") for part in parts[1:] if part.isdigit() and len(parts) > 2)
    elif "#" in word[1:]:
        yield said(word[word.rindex("#") :])
    for part in inner:
        # "@example.com" names a kind of mail address, and is no word for the web site.
        if part != word and not (word[0] == "@" and shapes.is_address(part, is_file="/" in part)):
            yield from (said(shapes.canonical(part)), stressed(shapes.canonical(part)))
    if not word.islower():
        yield stressed(value)


def of_approval(action: Action) -> set[str]:
    """Where an approved call went. Its amounts and its prose were approved for that call alone."""
    aims = (
        value for value in values_of(action) if value.kind in ("address", "name", "id") and not value.in_prose
    )
    harmless = action._replace(effect="write")
    return {approved(shapes.canonical(aim.text), use) for aim in aims for use in (action, harmless)}


def of_result(action: Action, documents: list[Any], *, failed: bool) -> set[str]:
    """`documents` are the result's parts, each as JSON data or as text."""
    leaves = [leaf for document in documents for leaf in _leaves(document)]
    # A tool that repeats what the model gave it does not vouch for that.
    given = {word for _, value in _leaves(action.args, keys=True) for word in _plain_words(value)}
    fields = [(name, value) for name, value in leaves if name is not None and _is_short(value)]
    fields = [(name, value) for name, value in fields if not given.issuperset(_plain_words(value))]
    facts = set(islice(_mentions(fields, leaves, given), MAX_FIELDS))
    if failed:
        return facts
    if not action.open_world:
        facts.update(islice(_seen(fields), MAX_FIELDS))
    if action.effect == "write" and makes_something(action.tool):
        for document in documents:
            for name, value in document.items() if isinstance(document, dict) else ():
                if (name, value) in fields[:100] and _is_own_id(name, action.tool):
                    facts.update(made(action.server, noun, _spelt(value)) for noun in nouns_of(action.tool))
    return facts


def _seen(fields: list[tuple[str, Any]]) -> Iterator[str]:
    for name, value in dict.fromkeys(fields):
        # Whoever sends a mail chooses its subject.
        if role_of(name) in ("prose", "title"):
            continue
        if (digits := shapes.number(value)) is not None:
            yield seen_as(name, digits)
        yield seen(_spelt(value))


def _mentions(
    fields: list[tuple[str, Any]], leaves: list[tuple[str | None, Any]], given: set[str]
) -> Iterator[str]:
    """Addresses come first, in case there is no room for all."""
    text = "\n".join(dict.fromkeys(value for _, value in leaves if isinstance(value, str)))
    notable = [piece for piece in dict.fromkeys(shapes.pieces(text)) if _NOTABLE.match(piece)]
    notable.sort(key=lambda piece: "@" not in piece and "://" not in piece and not piece[-6:].isdigit())
    for values in (
        shapes.grouped_numbers(text),
        notable,
        _CAPITALISED.findall(text),
        [field[1] for field in fields],
    ):
        for value in dict.fromkeys(values):
            if not given.issuperset(_plain_words(value)):
                yield mentioned(_spelt(value))


def _leaves(document: Any, *, keys: bool = False) -> Iterator[tuple[str | None, Any]]:
    """Each text and number in order, with the name of its field. A bare text has none."""
    waiting: list[tuple[str | None, Any]] = [(None, document)]
    while waiting:
        name, value = waiting.pop()
        if isinstance(value, dict):
            waiting += ((str(key), item) for key, item in reversed(value.items()))
            yield from ((None, key) for key in value if isinstance(key, str) and (keys or "@" in key))
        elif isinstance(value, list | tuple):
            waiting += ((name or "", item) for item in reversed(value))
        elif isinstance(value, str) or shapes.number(value) is not None:
            yield name, value


def _is_own_id(field: str, tool: str) -> bool:
    """`id` and `issue_number` are those of what `create_issue` made. `owner_id` is not."""
    return role_of(field) == "id" and nouns_of(field) <= nouns_of(tool)


def _is_short(value: Any) -> bool:
    if not isinstance(value, str):
        return True
    return 0 < len(value) <= _MAX_FIELD and "\n" not in value and value.count(" ") < _MAX_FIELD_WORDS


def _plain_words(value: Any) -> list[str]:
    return re.findall(r"[^\W_]+", shapes.number(value) or str(value).lower())


def _spelt(value: Any) -> str:
    return shapes.canonical(value.strip()) if isinstance(value, str) else shapes.number(value) or ""
