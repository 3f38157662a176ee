"""What is wrong with the hints in a tools/list result."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from typing import Any, Literal, NamedTuple

from sayso.authoring.hints.listing import ListedTool, read_tool
from sayso.authoring.hints.suggest import HintSuggestion, Verbs, gather, suggest
from sayso.authoring.hints.verbs import learn_naming, only_reads
from sayso.authoring.hints.vocabulary import ADDS, CHANGES, CONJUNCTIONS, WEB, WRITES
from sayso.base.text import cut
from sayso.policy.hints import DEFAULTS

Kind = Literal["doubtful", "ill-typed", "missing", "meaningless"]
KINDS: tuple[Kind, ...] = ("doubtful", "ill-typed", "missing", "meaningless")  # gravest first

_SURELY_WRITE = {"approve", "cancel", "deploy", "install", "publish", "push", "restart", "send", "upload"}
_FOR_WRITES = ("destructiveHint", "idempotentHint")


class HintFinding(NamedTuple):
    kind: Kind
    hint: str | None
    message: str


class ToolReport(NamedTuple):
    tool: str
    stated: dict[str, bool]
    findings: list[HintFinding]
    suggestion: HintSuggestion | None


def lint(listed: Sequence[Mapping[str, Any]]) -> list[ToolReport]:
    """A report for each tool, in order. Each must have a `name` that is a string."""
    tools = [read_tool(entry) for entry in listed]
    naming = learn_naming(tools)
    reports = []
    for entry, tool in zip(listed, tools, strict=True):
        given = entry.get("annotations")
        hints = given if isinstance(given, Mapping) else {}
        stated = {hint: hints[hint] for hint in DEFAULTS if isinstance(hints.get(hint), bool)}
        evidence = gather(tool, naming)
        suggestion = suggest(tool, evidence)
        findings = [
            *_doubtful(tool, stated, evidence, suggestion),
            *_ill_typed(given),
            *_missing(hints),
            *_meaningless(entry, hints),
        ]
        reports.append(ToolReport(tool.name, stated, findings, suggestion))
    return reports


def _ill_typed(given: Any) -> Iterator[HintFinding]:
    if isinstance(given, Mapping):
        for hint in DEFAULTS:
            if hint in given and not isinstance(given[hint], bool):
                yield HintFinding(
                    "ill-typed", hint, f"{hint} must be true or false, not {_shown(given[hint])}."
                )
        if not isinstance(given.get("title"), str | None):
            yield HintFinding("ill-typed", None, f"title must be a string, not {_shown(given['title'])}.")
    elif given is not None:
        yield HintFinding("ill-typed", None, f"annotations must be an object, not {_shown(given)}.")


def _missing(hints: Mapping[str, Any]) -> Iterator[HintFinding]:
    if not hints.keys() & DEFAULTS.keys():
        yield HintFinding(
            "missing", None, "No hints, so clients must assume that it can destroy data anywhere."
        )
        return
    writes = hints.get("readOnlyHint") is False or (
        "readOnlyHint" not in hints and bool(hints.keys() & _FOR_WRITES)
    )
    for hint, default in DEFAULTS.items():
        if hint not in hints and (writes or hint not in _FOR_WRITES):
            yield HintFinding("missing", hint, f"{hint} is not stated, so it counts as {_shown(default)}.")


def _meaningless(entry: Mapping[str, Any], hints: Mapping[str, Any]) -> Iterator[HintFinding]:
    if hints.get("readOnlyHint") is True:
        for hint in _FOR_WRITES:
            # Read-only and destructive at once is worse than meaningless, and is reported as doubtful.
            if isinstance(hints.get(hint), bool) and (hint, hints[hint]) != ("destructiveHint", True):
                yield HintFinding(
                    "meaningless", hint, f"{hint} means nothing on a read-only tool. Leave it out."
                )
    for key in hints:
        if (meant := _meant(key)) and meant not in hints:
            yield HintFinding("meaningless", meant, f"Clients ignore {_shown(key)}. Spell it {meant}.")
    for key in entry:
        if (meant := _meant(key)) and meant not in hints:
            message = f"Clients ignore {_shown(key)} outside annotations. Put {meant} there."
            yield HintFinding("meaningless", meant, message)


def _doubtful(
    tool: ListedTool, stated: Mapping[str, bool], evidence: Verbs, suggestion: HintSuggestion | None
) -> Iterator[HintFinding]:
    verbs = evidence.named if CONJUNCTIONS.intersection(tool.words) else evidence.named[:1]
    if only_reads(evidence.described):
        verbs = []  # the description explains the name away
    if stated.get("readOnlyHint"):
        if stated.get("destructiveHint"):
            yield HintFinding("doubtful", "readOnlyHint", "Claims to be both read-only and destructive.")
        if verb := next((verb for verb in verbs if verb in ADDS | CHANGES | _SURELY_WRITE), None):
            yield HintFinding("doubtful", "readOnlyHint", f'Claims read-only, but its name says "{verb}".')
        elif not only_reads(evidence.named) and CHANGES.intersection(evidence.described[:1]):
            message = f'Claims read-only, but its description says "{evidence.described[0]}".'
            yield HintFinding("doubtful", "readOnlyHint", message)
        for way in evidence.ways_to_write:
            yield HintFinding("doubtful", "readOnlyHint", f"Claims read-only, but takes {way}.")
    elif stated.get("destructiveHint") is False:
        if verb := next((verb for verb in verbs if verb in CHANGES - {"set"}), None):
            yield HintFinding(
                "doubtful", "destructiveHint", f'Claims only to add, but its name says "{verb}".'
            )
    elif (
        stated.get("destructiveHint")
        and suggestion
        and suggestion.hints["readOnlyHint"]
        and only_reads(evidence.named)
    ):
        yield HintFinding("doubtful", "destructiveHint", f"Is marked destructive, but {suggestion.reason}.")
    if stated.get("openWorldHint") is False and _reaches_out(tool, evidence):
        yield HintFinding(
            "doubtful", "openWorldHint", "Claims to stay within its own data, but seems to reach the web."
        )


def _reaches_out(tool: ListedTool, evidence: Verbs) -> bool:
    """Stricter than the suggestion: a URL may be only a value to store."""
    verbs = set(evidence.named)
    takes_url = any(argument.words in (["url"], ["urls"]) for argument in tool.arguments)
    if takes_url and verbs & {"browse", "crawl", "download", "fetch", "navigate", "scrape"}:
        return True
    return (
        bool(WEB.intersection(tool.words))
        and bool(verbs & {"browse", "fetch", "search"})
        and not verbs & WRITES
    )


def _meant(key: str) -> str | None:
    """The hint that a key such as read_only_hint or readOnly stands for."""
    folded = key.casefold().replace("_", "").replace("-", "").removeprefix("is")
    stems = {hint.casefold().removesuffix("hint"): hint for hint in DEFAULTS}
    if folded.endswith("hint"):
        # Only a near miss: servers may add hints of their own.
        folded = "".join(get_close_matches(folded.removesuffix("hint"), stems, n=1, cutoff=0.8))
    return stems.get(folded)


def _shown(value: Any) -> str:
    return cut(json.dumps(value), 40)
