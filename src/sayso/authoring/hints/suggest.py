"""Hints guessed from a tool's name, text and arguments. Evidence that conflicts gives no guess."""

from __future__ import annotations

from typing import NamedTuple

from sayso.authoring.hints.arguments import promises_to_read, ways_to_write
from sayso.authoring.hints.listing import ListedTool
from sayso.authoring.hints.verbs import Naming, admitted_change, name_verbs, only_reads, sentence_verbs
from sayso.authoring.hints.vocabulary import (
    ADDS,
    COMPUTES,
    FILES,
    IDENTIFIERS,
    OUTPUTS,
    OVERWRITING,
    PAGING,
    PAYLOADS,
    PROPERTIES,
    READS,
    REFERENCES,
    REPORTS,
    THINGS,
    WEB,
    WRITES,
)


class Verbs(NamedTuple):
    named: list[str]  # the verbs of the name
    described: list[str]  # the verbs of the description, or else of the title
    ways_to_write: list[str]
    only_nouns: bool  # before the last word of the name, so no unknown verb hides there


class HintSuggestion(NamedTuple):
    hints: dict[str, bool]
    reason: str


def gather(tool: ListedTool, naming: Naming) -> Verbs:
    named = name_verbs(tool, naming)
    described = sentence_verbs(tool.description) or sentence_verbs(tool.title)
    ways = ways_to_write(tool, named_a_read=only_reads(named))
    return Verbs(named, described, ways, naming.nouns.issuperset(tool.words[:-1]))


def suggest(tool: ListedTool, evidence: Verbs) -> HintSuggestion | None:
    """Never a closed world, which nothing in a listing can show and which would let a call run unasked."""
    world = {"openWorldHint": True} if _uses_the_web(tool) else {}
    if reason := _why_read(tool, evidence):
        unsure = evidence.ways_to_write or admitted_change(tool.description)
        return None if unsure else HintSuggestion({"readOnlyHint": True, **world}, reason)
    named, described = evidence.named, evidence.described
    source, verbs = ("name", named) if WRITES.intersection(named) else ("description", described)
    writes = [verb for verb in verbs if verb in WRITES]
    if not writes or _doubts_write(tool, evidence):
        return None
    overwrites = any(OVERWRITING.intersection(argument.words) for argument in tool.arguments)
    additive = WRITES.intersection([*named, *described]) <= ADDS and not overwrites
    hints = {"readOnlyHint": False, "destructiveHint": not additive, **world}
    return HintSuggestion(hints, f'its {source} says "{writes[0]}"')


def _uses_the_web(tool: ListedTool) -> bool:
    takes_url = any(argument.words in (["url"], ["urls"]) for argument in tool.arguments)
    return takes_url or bool(WEB.intersection(tool.words))


def _why_read(tool: ListedTool, evidence: Verbs) -> str | None:
    named, described = evidence.named, evidence.described
    if only_reads(named):
        # "Run a search" agrees with the name; "Create a report" does not.
        contrary = WRITES.intersection(described) - {"call", "execute", "run", "use"}
        return None if contrary else f'its name says "{named[0]}"'
    if any(_is_payload(argument.words) for argument in tool.arguments if argument.words):
        return None
    if only_reads(described) and set(named) & WRITES <= THINGS:
        # commit_history has a thing where the verb would be.
        return f'its description says "{described[0]}"'
    if set(named) & WRITES <= {"execute", "run"} and promises_to_read(tool.description.lstrip()[:30]):
        return "its description says that it only reads"
    if WRITES.intersection([*named, *described]):
        return None
    if verbs := named or described:
        return f'it says "{verbs[0]}", and leaves the result nowhere' if _returns_it(tool, verbs[0]) else None
    return "its name has no verb, and names a report" if _is_report(tool, evidence) else None


def _returns_it(tool: ListedTool, verb: str) -> bool:
    """Whether this tool uses a verb of two meanings in the one that only reads."""
    taken = {word for argument in tool.arguments for word in argument.words}
    if verb == "resolve":
        return bool(REFERENCES.intersection(tool.words[-1:])) and "by" not in tool.words
    if verb == "scan":
        return bool(taken & PAGING)
    if verb == "download":
        return bool(taken & IDENTIFIERS) and not taken & (FILES | OUTPUTS)
    return verb in COMPUTES and bool(taken) and not taken & (FILES | OUTPUTS | IDENTIFIERS)


def _is_report(tool: ListedTool, evidence: Verbs) -> bool:
    last = tool.words[-1] if tool.words else ""
    plural = last.endswith("s") and not last.endswith(("ss", "us"))
    paged = any(PAGING.intersection(argument.words[:1]) for argument in tool.arguments)
    if any(argument.words[-1:] in (["message"], ["text"]) for argument in tool.arguments):
        return False  # something to record
    if last in REPORTS or (plural and paged):
        return True
    return evidence.only_nouns and (plural or (last in PROPERTIES and len(tool.words) > 1))


def _is_payload(name: list[str]) -> bool:
    return name[-1] in PAYLOADS and name[0] not in ("include", "max", "show", "with")


def _doubts_write(tool: ListedTool, evidence: Verbs) -> bool:
    """As with post_search and run_query, whose first verb says how they are called, not what they do."""
    named, described = evidence.named, evidence.described
    if only_reads(named) or only_reads(described):
        return True
    carrier = set(named) <= THINGS | {"execute"}
    return (
        bool(named) and carrier and (tool.words[-1] in READS | REPORTS or promises_to_read(tool.description))
    )
