"""Which word of a name or a sentence says what a tool does."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import dropwhile, pairwise
from typing import NamedTuple

from sayso.authoring.hints.listing import ListedTool, words
from sayso.authoring.hints.vocabulary import (
    ACTS,
    CHANGES,
    CONJUNCTIONS,
    ONLY_VERBS,
    READS,
    TELLS,
    THINGS,
    VERBS,
    WRITES,
)

_SEGMENT = re.compile(r"[./:]|__")
_PREAMBLE = re.compile(
    r"\s*(?:\[[^\]]*\])?\W*(?:(?:purpose|description)\W*:[\W\d]*)?"
    r"(?:(?:use )?this (?:tool |function |endpoint )?(?:to |will )?|(?:a )?tool to )?(?:also )?",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"[.!?;]\s|\n")


class Naming(NamedTuple):
    """How one server names its tools."""

    namespaces: set[tuple[str, ...]]
    nouns: set[str]


def learn_naming(tools: Sequence[ListedTool]) -> Naming:
    nouns = {word for tool in tools for word in dropwhile(lambda word: word not in VERBS, tool.words)}
    nouns |= {argument.words[0] for tool in tools for argument in tool.arguments if argument.words}
    starts = Counter(tool.words[0] for tool in tools if tool.words)
    namespaces = _namespaces(tools)
    nouns |= {word for word, count in starts.items() if count > max(2, len(tools) / 2)}
    return Naming(namespaces, (nouns | {start[0] for start in namespaces}) - VERBS)


def _namespaces(tools: Sequence[ListedTool]) -> set[tuple[str, ...]]:
    """Starts of names that several verbs follow, as `search` in search_get_index and search_add_index."""
    followers = defaultdict(set)
    for tool in tools:
        for at, word in enumerate(tool.words[:4]):
            if at and word in VERBS and tool.words[at - 1] not in CONJUNCTIONS:
                followers[tuple(tool.words[:at])].add(word)
            if word in ONLY_VERBS:
                break
    return {
        start
        for start, verbs in followers.items()
        if len(verbs) > 1 and verbs & ONLY_VERBS and (start[-1] in THINGS or start[-1] not in WRITES)
    }


def name_verbs(tool: ListedTool, naming: Naming) -> list[str]:
    """The verbs that govern a name: one, or several as in get_or_create. Other words are their objects."""
    name = tool.words
    if (last := words(_SEGMENT.split(tool.name)[-1])) != name and last and last[0] in VERBS:
        # The last part of a dotted name has the verb, unless it is the object: create.list.
        name = name if ONLY_VERBS.intersection(name[: -len(last)]) else last
    for length in (3, 2, 1):
        if tuple(name[:length]) in naming.namespaces and VERBS.intersection(name[length : length + 1]):
            name = name[length:]
            break
    name = [_verb(word) or word for word in name]
    verbs = [word for word in name if word in VERBS]
    if name and _looks_like_a_verb(name[0], naming) and not (ONLY_VERBS | {"search"}) & set(verbs):
        return [name[0]]
    if not verbs:
        return []
    first, *later = verbs
    joined = [word for word in _after_conjunctions(name) if word in VERBS]
    if any(pair in (("check", "in"), ("check", "out"), ("check", "off")) for pair in pairwise(name)):
        return ["checkout"] if first == "check" else [first, *joined]
    if first in THINGS and later and (later[0] in ONLY_VERBS or later == name[-1:] == ["read"]):
        return [later[0], *joined]  # commit_get
    if first not in ONLY_VERBS and first not in WRITES:
        # Here the first verb may be the object: view_delete, list_push.
        joined += [word for word in later if word in CHANGES or word in ONLY_VERBS & WRITES]
        joined += [name[-1]] if name[-1] in ACTS - THINGS else []
    return [first, *joined]


def sentence_verbs(text: str) -> list[str]:
    """The verbs that open a description or a title: "Lists…", "Use this tool to get or create…"."""
    sentence = words(_SENTENCE_END.split(_PREAMBLE.sub("", text, count=1), maxsplit=1)[0])
    if sentence and sentence[0].endswith("ly") and sentence[0] not in VERBS:
        del sentence[0]
    if not sentence or not (first := _stem(sentence[0])):
        return []
    verbs = [first]
    for before, word in pairwise(sentence):
        if word in CONJUNCTIONS:
            continue
        verb = _stem(word)
        if not verb or not (before in CONJUNCTIONS or verb in ONLY_VERBS):
            break
        verbs.append(verb)
    # Further on, only a word that must be a verb counts: "Finds stale branches and deletes them".
    for word in _after_conjunctions(sentence):
        if (verb := _stem(word)) and (verb in ONLY_VERBS or verb in CHANGES - {"patch", "update", "edit"}):
            verbs.append(verb)
    return verbs


def admitted_change(description: str) -> str | None:
    """The verb of any sentence such as "Also deletes the message". An imperative is advice to the caller."""
    for sentence in _SENTENCE_END.split(description):
        opening = words(_PREAMBLE.sub("", sentence, count=1))[:2]
        if len(opening) == 2 and (verb := _stem(opening[0])) and verb != opening[0]:
            acts = verb in ONLY_VERBS & WRITES or (
                verb in WRITES and opening[1] in ("a", "it", "the", "them")
            )
            if acts and verb not in THINGS | {"disable", "enable", "execute", "handle", "send", "use"}:
                return opening[0]
    return None


def only_reads(verbs: list[str]) -> bool:
    return bool(verbs) and (verbs[0] in READS or verbs[0] in TELLS) and WRITES.isdisjoint(verbs)


def _after_conjunctions(text: list[str]) -> list[str]:
    return [word for before, word in pairwise(text) if before in CONJUNCTIONS]


def _looks_like_a_verb(word: str, naming: Naming) -> bool:
    return word.endswith(("ate", "ify", "ize")) and word not in VERBS and word not in naming.nouns


def _verb(word: str) -> str | None:
    """The verb in a word of a name that is run together: unarchive, redeploy, mget, getall."""
    if word in VERBS:
        return word
    if word[:2] in ("un", "re") and word[2:] in WRITES:
        return word[2:] if word[:2] == "re" and word[2:] in ACTS else "undo"
    bare = word.removesuffix("all")
    return next(
        (part for part in (bare, bare[1:]) if part in ("add", "del", "get", "pop", "push", "set")), None
    )


def _stem(word: str) -> str | None:
    forms = (word, word.removesuffix("s"), word.removesuffix("es"), re.sub("ies$", "y", word))
    return next((form for form in forms if form in VERBS or form in TELLS), None)
