"""Arguments through which a tool that looks like a read can write."""

from __future__ import annotations

import re

from sayso.authoring.hints.listing import Argument, ListedTool, words
from sayso.authoring.hints.vocabulary import (
    ADDS,
    CHANGES,
    FILES,
    ONLY_VERBS,
    OUTPUTS,
    PROGRAMS,
    QUERY_LANGUAGES,
    READS,
    SWITCHES,
    THINGS,
    WRITES,
)

_SAVES = re.compile(
    r"\b(?:to|will be|is|are|be) (?:save|write|store|export|dump|written)d?\b(?! (?:in|under|on)\b)"
    r"|^\W*(?:save|write)s? .{0,60}\bto\b|\b(?:output|destination) (?:file|path|dir|folder)",
    re.IGNORECASE,
)
_PROMISE = re.compile(
    r"(?<!not )\bread[- ]?only\b(?! mode)|\bonly (?:\W?select|read)|\bselect\W? (?:quer|statement|only)"
    r"|\b(?:without|not|never) (?:actually )?(?:execut|runn?|modif|chang|appl)",
    re.IGNORECASE,
)
# In a tool about these, "delete" is something to ask about, not something to do.
_ABOUT_ACTIONS = {"access", "activity", "audit", "event", "history", "log", "permission", "policy"}
_ABOUT_FILES = FILES | {"attachment", "document"}


def promises_to_read(text: str) -> bool:
    return bool(_PROMISE.search(text))


def ways_to_write(tool: ListedTool, *, named_a_read: bool) -> list[str]:
    """A phrase for each such argument, to follow "it takes"."""
    subjects = {word.removesuffix("s") for word in tool.words} | set(tool.words)
    found = []
    for argument in tool.arguments:
        if not argument.words:
            continue
        if _output_file(tool, argument, subjects):
            found.append(f"`{argument.name}`, which seems to name a file to write")
        elif _switch(argument, subjects, named_a_read):
            found.append(f"`{argument.name}`, which may choose an operation that changes state")
        elif _program(tool, argument, subjects):
            found.append(f"`{argument.name}`, a query or program that may be able to write")
        elif _flag(argument):
            found.append(f"`{argument.name}`, which seems to switch on a change")
    return found


def _output_file(tool: ListedTool, argument: Argument, subjects: set[str]) -> bool:
    if not argument.may_be("string") or argument.choices:
        return False
    name = [word for word in argument.words if word != "name"] or argument.words
    if name in (["outfile"], ["save", "as"], ["save", "to"]):
        return True
    if name[-1] not in FILES:
        return name[-1] in OUTPUTS and bool(re.search(r"\b(?:file|path)\b", argument.description[:80], re.I))
    if OUTPUTS.intersection(name):
        return True
    if argument.description:
        return bool(_SAVES.search(argument.description))
    # A file that the tool reads is its subject: required, first, or in the tool's name.
    subject = argument.required or argument is tool.arguments[0] or bool(subjects & _ABOUT_FILES)
    return "".join(argument.words) == "filename" and not subject


def _switch(argument: Argument, subjects: set[str], named_a_read: bool) -> bool:
    if not (set(argument.words) - {"sub", "type", "http"} or {""}) <= SWITCHES or not argument.may_be(
        "string"
    ):
        return False
    if subjects & _ABOUT_ACTIONS and named_a_read:
        return False
    choices = argument.choices or re.findall(r"""['"`](\w+)['"`]""", argument.description)
    if not choices:
        return not named_a_read and argument.words[-1] in ("action", "operation", "op", "subcommand")
    verbs = {word for choice in choices for word in words(choice)[:1]}
    if {"get", "post"} <= verbs:
        return True
    if named_a_read and not verbs & READS:
        return False  # a filter on what was done
    return bool(verbs & WRITES - THINGS)


def _program(tool: ListedTool, argument: Argument, subjects: set[str]) -> bool:
    if argument.choices or promises_to_read(f"{tool.description} {argument.description}"):
        return False
    if subjects & {"explain", "validate", "estimate", "lint", "parse", "format", "readonly"}:
        return False
    last = argument.words[-1]
    if last == "pipeline":
        others = {word for other in tool.arguments for word in other.words}
        return argument.may_be("array") and bool(
            {"collection", "database", "aggregate"} & (others | subjects)
        )
    if not argument.may_be("string"):
        return False
    if last in QUERY_LANGUAGES:
        return True
    if last in ("query", "statement"):
        about = [*tool.words, *argument.words, *words(argument.description)[:6], *words(tool.description)[:6]]
        return bool(QUERY_LANGUAGES.intersection(about)) and "search" not in subjects
    if argument.words == [last] and last in PROGRAMS:
        runs = re.search(r"\bto (?:be )?(?:run|execute|evaluate)", argument.description, re.IGNORECASE)
        return bool(runs) or (not argument.description and last in ("cmd", "command", "script"))
    return False


def _flag(argument: Argument) -> bool:
    first = argument.words[0]
    if argument.types != {"boolean"}:
        return False
    if first in ("clear", "delete", "mark", "overwrite", "purge"):
        return True
    return first in (ADDS | CHANGES) & ONLY_VERBS and "missing" in argument.words
