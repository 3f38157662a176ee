"""The rule: what each steering value needs, and what the call as a whole needs."""

from __future__ import annotations

from typing import Literal, NamedTuple, Protocol

from sayso.gate.vouching import facts, shapes
from sayso.gate.vouching.names import COMMON_WORDS, labels_for, nouns_of, role_of, words_of
from sayso.gate.vouching.steering import Action, Value, values_of

Grade = Literal["said", "own", "seen", "none"]
_ID_WORDS = ("id", "number", "no")


class Known(Protocol):
    """The facts of one conversation."""

    def from_person(self, fact: str) -> bool: ...

    def from_results(self, fact: str, unless_after: str | None = None) -> bool:
        """`unless_after` is a fact that must not have come first."""


class VouchResult(NamedTuple):
    vouched: bool
    doubted: tuple[Value, ...] = ()  # may be empty when the call only lacks a value from the person


def vouch(action: Action, known: Known) -> VouchResult:
    values = values_of(action)
    graded = [(value, _grade(value, action, known)) for value in values if value.kind != "prose"]
    enough = ("said", "own") if action.effect == "destructive" else ("said", "own", "seen")
    # An amount is only graded "seen" for the same field of an earlier result, which is enough anywhere.
    doubted = [
        value for value, grade in graded if grade not in enough and (value.kind, grade) != ("number", "seen")
    ]
    if doubted:
        return VouchResult(False, tuple(sorted(doubted, key=lambda value: value.kind != "address")))
    aims = [
        grade for value, grade in graded if value.kind in ("address", "name", "id") and not value.in_prose
    ]
    if action.effect == "destructive":
        return VouchResult("said" in aims)
    if aims or action.effect == "read":
        return VouchResult(True)
    prose = [value for value in values if value.kind == "prose"]
    if any(_is_said_prose(value.text, known) for value in prose):
        return VouchResult(True)
    # A place may be described freely. One that a record holds is as good as a name.
    places = (shapes.canonical(value.text) for value in prose if role_of(value.argument) == "place")
    if any(_was_seen(place, known) for place in places):
        return VouchResult(True)
    return VouchResult(False, tuple(prose))


def _grade(value: Value, action: Action, known: Known) -> Grade:
    if value.kind == "unreadable":
        return "none"
    if value.kind == "query":
        # A search rewords what was asked, so the order of the words is free.
        words = {shapes.canonical(word) for word in shapes.words(value.text)}
        return "said" if all(known.from_person(facts.said(word)) for word in words) else "none"
    if value.kind == "number":
        if known.from_person(facts.said_number(value.text)):
            return "said"
        field = facts.seen_as(value.argument, value.text)
        return "seen" if known.from_results(field, unless_after=facts.written(value.text)) else "none"
    text = shapes.canonical(value.text)
    if _is_said(value, text, action, known) or known.from_person(
        facts.approved(text, action, value.argument)
    ):
        return "said"
    if value.kind == "address":
        return "none"  # whatever any result holds
    nouns = nouns_of(value.argument) or nouns_of(action.tool)
    if any(known.from_results(facts.made(action.server, noun, text)) for noun in nouns):
        return "own"
    return "seen" if _was_seen(text, known) else "none"


def _was_seen(text: str, known: Known) -> bool:
    return known.from_results(facts.seen(text), unless_after=facts.written(text))


def _is_said(value: Value, text: str, action: Action, known: Known) -> bool:
    def holds(run: str) -> bool:
        return known.from_person(facts.said(run))

    if value.kind == "address" and (value.in_prose or shapes.is_address(value.text)):
        is_link = value.text.lower() != text or role_of(value.argument) == "address"
        if is_link and shapes.is_spelt_like_a_file(text):
            return known.from_person(facts.linked(text))
        return holds(text)
    # A prompt is full of small numbers and plain words, and a planted text can guess one. They count
    # next to a word for what they are: "file 13", "the staging branch".
    if value.kind == "id" or (value.kind == "address" and text.isdigit()):
        labelled = (f"{label} {text}" for label in (*labels_for(value.argument, action.tool), *_ID_WORDS))
        return (len(text) > 4 and holds(text)) or holds(f"#{text}") or any(map(holds, labelled))
    if text in COMMON_WORDS:
        return False
    if action.effect == "destructive" and text.isalpha() and text.islower():
        labels = {*words_of(value.argument), *words_of(action.tool)} - COMMON_WORDS
        pairs = (pair for label in labels for pair in (f"{label} {text}", f"{text} {label}"))
        return known.from_person(facts.stressed(text)) or (text not in labels and any(map(holds, pairs)))
    return holds(text) or _holds_words(value.text, known)


def _holds_words(text: str, known: Known) -> bool:
    words = text.split()
    return len(words) > 1 and _holds_run([word.rstrip(",.") for word in words], known)


def _is_said_prose(text: str, known: Known) -> bool:
    words = shapes.words(text) if len(text) <= facts.MAX_PROMPT else []
    return not COMMON_WORDS.issuperset(map(str.lower, words)) and _holds_run(words, known)


def _holds_run(written: list[str], known: Known) -> bool:
    words = [shapes.canonical(word) for word in written]
    starts = range(max(len(words) - facts.RUN, 0) + 1)
    return all(known.from_person(facts.said(" ".join(words[at : at + facts.RUN]))) for at in starts)
