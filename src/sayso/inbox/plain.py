"""A card's command and diffs as plain lines, for `sayso pending` and for a client's form."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from sayso.base.text import cut, visible
from sayso.gate.summary import arguments
from sayso.inbox.diffs import Diff, diffs_of
from sayso.inbox.readable import Stretch, edits_of, whole_command
from sayso.state.questions import QuestionDetails

REST = "… `sayso inbox` shows the rest."
_MOST_DIFF_LINES, _LONGEST_DIFF_LINE = 24, 400


def evidence_lines(details: QuestionDetails, *, from_disk: bool) -> list[str]:
    """What the summary has no room for. With `from_disk` it blocks, to read the files that would change."""
    line = arguments(details.args)
    if "…[+" not in line and not (from_disk and details.files):
        return []
    lines = []
    if (command := whole_command(details)) and visible(command) not in line:
        # The bar keeps a line of the command from passing for one of sayso's.
        lines = [f"| {visible(one.expandtabs(4))}" for one in command.split("\n")]
    edits = [edit for edit in edits_of(details) if from_disk or edit.content is None]
    diffs = diffs_of(edits[:_MOST_DIFF_LINES], details.files if from_disk else None)
    drawn = [*itertools.islice((one for diff in diffs for one in _diff(diff)), _MOST_DIFF_LINES + 1)]
    if len(drawn) > _MOST_DIFF_LINES or len(diffs) < len(edits):
        drawn[_MOST_DIFF_LINES:] = [REST]
    return lines + drawn


def _diff(diff: Diff) -> Iterator[str]:
    yield cut(f"In {diff.path or 'the text'}: {diff.note or ''}".rstrip(), _LONGEST_DIFF_LINE)
    for row in diff.rows:
        text = "".join(map(_text, row.text)).expandtabs(4)
        yield f"| {'…' if row.sign == 'gap' else row.sign} {cut(text, _LONGEST_DIFF_LINE)}"


def _text(stretch: Stretch) -> str:
    return f" […{stretch.pieces[0]}] " if stretch.kind == "gap" else "".join(stretch.pieces)
