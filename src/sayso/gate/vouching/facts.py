"""The kinds of fact, and those that a prompt and an approved call yield. Results are in result_facts.py.

A fact is a short string: its kind, and a value in canonical form. The person's facts and results' facts are
kept apart, and an address is only ever looked up among the person's.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from sayso.gate.vouching import commands, shapes
from sayso.gate.vouching.names import words_of
from sayso.gate.vouching.steering import Action, values_of

RUN = 4  # words; a longer run is known by its runs of this length
MAX_PROMPT = 20_000  # characters; of a longer prompt only the two ends are read

_QUOTED = re.compile(
    r"""(?<!\w)(?:"([^"\n]{1,200})"|'([^'\n]{1,200})'|`([^`\n]{1,200})`|“([^”\n]{1,200})”)"""
)
_POSSESSIVE = re.compile(r"['’]s$")
# In "order 3 lamps" the number is a count. In "ticket 7 needs a fix" it is not.
_COUNTED = re.compile(
    r"\b([a-z]{2,30} \d{1,4}) (?!(?:was|has|its|this|does|need|say|look|seem|fail|keep)s?\b)[a-z]{2,30}s\b",
    re.I,
)
_SMALL_NUMBERS = ("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_LISTED_IDS = re.compile(r"\b([A-Za-z]{2,30}s) (\d{1,20}(?:(?:, | and |, and )\d{1,20}\b){1,100})")


def said(value: str) -> str:
    return f"said {value}"


def stressed(word: str) -> str:
    """The person set this word apart, with quotes, a capital or a sign."""
    return f"stressed {word}"


def linked(host: str) -> str:
    """The person wrote this as a link, though it is spelt like a file."""
    return f"linked {host}"


def said_number(digits: str) -> str:
    return f"number {digits}"


def typed(command: str) -> str:
    return f"typed {command.strip()}"


def approved(value: str, action: Action, argument: str) -> str:
    """A yes to adding to a file is no yes to deleting it, and one to card 7 of board 5 is none to card 5."""
    use = repr((action.server, action.tool, argument)) if action.effect == "destructive" else "any"
    return f"approved {use} {value}"


def seen(value: str) -> str:
    return f"seen {value}"


def seen_as(field: str, digits: str) -> str:
    return f"field {'_'.join(words_of(field))} {digits}"


def made(server: str | None, noun: str, value: str) -> str:
    """Ids are often small numbers, so that of a new event must not pass for that of a file."""
    return f"made {server!r} {noun} {value}"


def written(value: str) -> str:
    """The model gave this to a tool that keeps it. A record that shows it later is only an echo."""
    return f"written {value}"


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
    as_written = shapes.words(text)
    words = [shapes.canonical(word) for word in as_written]
    facts = {said(" ".join(words[at : at + size])) for size in range(1, RUN + 1) for at in range(len(words))}
    facts -= {said(run.lower()) for run in _COUNTED.findall(text)}
    for at, word in enumerate(words):
        if (owner := _POSSESSIVE.sub("", word)) != word:  # "Kim Park's"
            facts.update(said(" ".join([*words[max(at - before, 0) : at], owner])) for before in (1, 2))
    for piece in {*as_written, *shapes.pieces(text)}:
        facts.update(_of_word(piece))
    for match in _QUOTED.finditer(text):
        value = shapes.canonical(match[match.lastindex or 0])
        facts |= {said(value), stressed(value)}
    facts.update(said(shapes.canonical(number)) for number in shapes.grouped_numbers(text))
    for plural, ids in _LISTED_IDS.findall(text):  # "tickets 51, 52 and 53"
        facts.update(said(f"{words_of(plural)[-1]} {id}") for id in re.findall(r"\d+", ids))
    facts.update(typed(command) for command in commands.typed_in(text))
    return facts


def _of_word(word: str) -> Iterator[str]:
    value = shapes.canonical(word)
    yield said(value)
    if amount := shapes.amount(word):
        yield said_number(amount)
    elif value in _SMALL_NUMBERS:
        yield said_number(str(_SMALL_NUMBERS.index(value) + 2))
    elif shapes.is_spelt_like_a_file(value) and word.lower() != value:
        yield linked(value)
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
    return {
        approved(shapes.canonical(aim.text), use, aim.argument) for aim in aims for use in (action, harmless)
    }
