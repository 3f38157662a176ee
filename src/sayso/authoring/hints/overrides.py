"""Suggestions as config text, for the user to review. Nothing here writes a file."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from sayso.authoring.hints.lint import ToolReport
from sayso.base.text import visible
from sayso.policy.hints import DEFAULTS

_HEADER = """\
# Guesses from names, descriptions and arguments. sayso always believes the hints in your config,
# so copy only those that you have checked. Where a tool touches nothing but its server's own data,
# add openWorldHint = false: a read then runs without a question."""


def overrides(server: str, reports: Sequence[ToolReport]) -> str:
    counts = Counter(report.tool for report in reports)
    blocks = [_HEADER]
    for report in reports:
        # TOML can hold neither a table twice nor half of a surrogate pair.
        if counts[report.tool] > 1 or re.search("[\ud800-\udfff]", report.tool):
            blocks.append(f"# {visible(report.tool)}: its name is repeated or is not valid text.")
        else:
            blocks.append("\n".join(_block(server, report)))
    return "\n\n".join(blocks)


def _block(server: str, report: ToolReport) -> Iterator[str]:
    stated, suggestion = report.stated, report.suggestion
    doubts = {
        finding.message: finding.hint
        for finding in report.findings
        if finding.kind == "doubtful" and finding.hint and stated[finding.hint] != DEFAULTS[finding.hint]
    }
    margin = ""
    if doubts:
        hints = {hint: DEFAULTS[hint] for hint in doubts.values()}
        if "readOnlyHint" in hints:
            hints["destructiveHint"] = True  # a server's `false` was written for a read
        yield from (f"# {visible(message)}" for message in doubts)
    elif suggestion is None:
        yield f"# {visible(report.tool)}: no suggestion."
        return
    else:
        hints = suggestion.hints
        yield f"# {suggestion.reason.capitalize()}."
        if _contradicted(hints, stated):
            margin = "# "
            yield "# The server says otherwise, and may know better."
    yield f"{margin}[mcpServers.{_key(server)}.annotations.{_key(report.tool)}]"
    yield from (f"{margin}{hint} = {str(value).lower()}" for hint, value in hints.items())


def _contradicted(hints: dict[str, bool], stated: dict[str, bool]) -> bool:
    if stated.get("destructiveHint") and hints["readOnlyHint"]:
        return True
    return any(stated.get(hint, value) != value for hint, value in hints.items())


def _key(name: str) -> str:
    if re.fullmatch(r"[A-Za-z0-9_-]+", name):
        return name
    # Every escape that `visible` writes is also TOML's.
    return '"' + visible(name.replace("\\", "\\\\").replace('"', '\\"')) + '"'
