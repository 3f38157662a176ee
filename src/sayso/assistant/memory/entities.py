"""People, addresses, organisations and topics, found by their shape. Good for browsing, and no more."""

from __future__ import annotations

from collections.abc import Iterator
from typing import get_args

import regex

from sayso.assistant.memory.records import EntityKind, Mention
from sayso.assistant.memory.words import STOP_WORDS, fold

_EMAIL = regex.compile(r"(?<![\w.+-])[\w.+-]{1,64}+@(?:[\w-]{1,63}+\.){1,8}\p{L}{2,24}\b")
_HASHTAG = regex.compile(r"(?<![^\s(])#(?![0-9a-fA-F]{6}\b)(\p{L}[\w/-]{1,63})")
_HEADING = regex.compile(r"^#{1,6} +(\w[^\n]{1,59}?)[ #]*$", regex.MULTILINE)
_CODE = regex.compile(r"```.*?(?:```|\Z)|`[^`\n]*`", regex.DOTALL)
_WORD = r"\p{Lu}[\p{L}\p{M}]*+(?:['’-]\p{Lu}[\p{L}\p{M}]*+)*+"
_TITLE = r"(?:Mr|Mrs|Ms|Mx|Dr|Prof)"
_BETWEEN = r" (?:of|&|van|von|de|da|del|der|bin)| \p{Lu}\.(?: ?\p{Lu}\.)?"
_NAME = regex.compile(
    rf"\b(?:(?P<number>\d{{1,5}}[A-Za-z]?) |(?P<title>{_TITLE})\.? )?"
    rf"(?P<name>{_WORD}(?:(?:{_BETWEEN})? (?!{_TITLE}\b){_WORD}){{0,7}})"
)
_AROUND_A_NAME = regex.compile(
    rf"(?i)^{_TITLE}\.? | \(.*\)$|(?<=\w\w) (?:\p{{Latin}}\. ?|\p{{Latin}} )*\p{{Latin}}\.?(?= \w\w)"
)
_LOWER_CASE = regex.compile(r"(?<= )\p{Ll}{3,}+(?![.]?[\w@])")
# Abstract nouns, acronyms and identifiers.
_THING = regex.compile(
    r"..(?:[st]ion|ment|ilit[yi]e?|ness|tive|ical|ized|ations?)s?$|\p{Lu}{2}|\w{4}\p{Lu}|&"
)
_COMPANY_CJK = regex.compile(r"株式会社[\p{Katakana}\p{Han}ー]{2,12}|[\p{Katakana}\p{Han}ー]{2,12}株式会社")


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_ORGANISATION = _set(
    """ag agency association bank bv clinic co college company corp corporation council foundation gmbh group
    holdings hospital inc industries institute labs limited llc llp ltd ministry partners plc school society
    systems technologies university"""
)
_STREET = _set("ave avenue blvd boulevard close court drive lane place rd road square st street way")
# Capitalised only because they open a sentence or name a date.
_NOT_A_NAME = STOP_WORDS | _set(
    """ask best call cc contact date dear email every fwd hello hey hi kind last later meet meeting met next
    please regards see sent subject tell thank thanks today tomorrow yesterday monday tuesday wednesday
    thursday friday saturday sunday january february march july september october november december"""
)
_NOT_A_PERSON = _set(
    """airport bay city day east guide island lake new north notes of park plan project report review river
    san south station team united west"""
)


def plain_words(document: str) -> frozenset[str]:
    """A word that a document also uses in lower case is unlikely to be somebody's surname."""
    return frozenset(_LOWER_CASE.findall(document))


def extract(text: str, plain: frozenset[str]) -> Iterator[Mention]:
    if "@" in text:
        yield from (("address", address.lower()) for address in _EMAIL.findall(text))
    if "株式会社" in text:
        yield from (("organisation", name) for name in _COMPANY_CJK.findall(text))
    if "`" in text:
        text = _CODE.sub("`", text)
    if "#" in text:
        yield from (("topic", topic) for topic in _HASHTAG.findall(text) + _HEADING.findall(text))
        text = _HEADING.sub("", text)  # In Title Case, Anything Looks Like A Name
    for match in _NAME.finditer(text):
        names = [match["name"]]
        first, _, second = names[0].partition(" of ")
        if second and not is_organisation(first):  # "Ada Byron of Acme Ltd", unlike "Bank of Wales"
            names = [first, second]
        for index, name in enumerate(names):
            before = (None, None) if index else (match["number"], match["title"])
            if mention := _classify(name.split(" "), plain, *before):
                yield mention


def is_organisation(name: str) -> bool:
    return not _ORGANISATION.isdisjoint(name.lower().replace(".", "").split())


def entity_id(mention: Mention) -> str:
    kind, name = mention[0], " ".join(fold(mention[1]).split())
    if kind == "person":  # "Dr. Ada K. Byron (Sales)" is Ada Byron
        name = _AROUND_A_NAME.sub("", name) or name
    return f"{kind}:{name}"


def ids_for(given: str) -> list[str]:
    """The ids that a caller may mean by an id, or by a bare name."""
    prefix, _, rest = fold(given).partition(":")
    kinds: list[EntityKind] = [kind for kind in get_args(EntityKind) if kind == prefix.strip()]
    name = rest if kinds else given.lstrip("#")
    return [fold(given), *(entity_id((kind, name)) for kind in kinds or get_args(EntityKind))]


def _classify(
    words: list[str], plain: frozenset[str], number: str | None, title: str | None
) -> Mention | None:
    while words and (words[0].lower() in _NOT_A_NAME or not words[0][0].isupper()):
        words = words[1:]
    while words and (words[-1].lower() in _NOT_A_NAME or not words[-1][0].isupper()):
        words = words[:-1]
    if len(words) < (1 if title else 2):
        return None
    name = " ".join(words)
    if words[-1].lower() in _STREET and not title:
        return ("address", f"{number} {name}") if number else None
    if is_organisation(name):
        return "organisation", name
    return ("person", name) if title or _could_be_a_person(words, plain) else None


def _could_be_a_person(words: list[str], plain: frozenset[str]) -> bool:
    words = [word for word in words if "." not in word] or words  # less any initials
    capitalised = [word.lower() for word in words if word[0].isupper()]
    return (
        2 <= len(capitalised) <= 3
        and capitalised[-1] not in plain
        and sum(word in plain for word in capitalised) < 2
        and not any(word.lower() in _NOT_A_PERSON or _THING.search(word) for word in words)
    )
