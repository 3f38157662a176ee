"""A card's command, diffs and arguments as lines of text. Nothing here is parsed as markup."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator

from rich.cells import cell_len
from rich.text import Text

from sayso.base.text import counted
from sayso.inbox.card import Card
from sayso.inbox.diffs import Diff
from sayso.inbox.fields import Field
from sayso.inbox.readable import Stretch

Wrap = Callable[[Text, int], list[Text]]  # from a line and an indent to the rows that it takes
_LONGEST_LINE = 10_000
_COMMAND_STYLES = {
    "plain": "",
    "marked": "bold underline yellow",
    "danger": "bold underline red",
    "gap": "yellow",
}
_DIFF_COLORS = {"+": "green", "-": "red", " ": "", "gap": "dim cyan"}


def evidence(card: Card, wrap: Wrap, width: int) -> Iterator[Text]:
    for alert in card.alerts:
        yield from wrap(Text(f"! {alert}", "bold red"), 0)
    for line in card.change:
        yield from wrap(Text(line, "green" if line[0] == "+" else "red"), 0)
    yield from _more(card.more_changes, "more line")
    if card.asked_parts:
        listed = (line for part in card.asked_parts for line in _lines(_styled([part], _COMMAND_STYLES)))
        yield from _labelled(Text("Needs approval", "dim"), listed, 16, wrap)
    yield Text()
    if card.command:
        yield from _command(card.command, wrap)
    for diff in card.diffs:
        yield from _diff(diff, wrap)
    rows = card.fields.rows
    indent = min(max([6, *(cell_len(field.name) for field in rows)]), width // 3) + 2
    for field in rows:
        yield from _labelled(Text(field.name, "cyan"), _value(field), indent, wrap)
    yield from _more(card.fields.more, "more argument")
    if not (rows or card.command or card.diffs):
        yield Text("No arguments", "dim")
    yield Text()
    for label, fact in card.facts.items():
        yield from _labelled(Text(label, "dim"), [Text(fact)], indent, wrap)


def _command(command: list[Stretch], wrap: Wrap) -> Iterator[Text]:
    """A line with a part that needs approval also has a sign, for terminals with no colour."""
    for line in _lines(_styled(command, _COMMAND_STYLES)):
        is_marked = any("underline" in str(span.style) for span in line.spans)
        yield from _labelled(Text(">" if is_marked else "", "bold yellow"), [line], 3, wrap)


def _diff(diff: Diff, wrap: Wrap) -> Iterator[Text]:
    tally = f"  +{diff.added} -{diff.removed}" if diff.rows else ""
    yield from wrap(Text.assemble((diff.path or "The change", "bold"), (tally, "dim")), 0)
    if diff.note:
        yield from wrap(Text(diff.note, "dim"), 0)
    digits = max((len(str(row.number)) for row in diff.rows if row.number), default=0)
    for row in diff.rows:
        color = _DIFF_COLORS[row.sign]
        styles = {"plain": color, "marked": f"reverse {color}", "gap": "yellow"}
        sign = "…" if row.sign == "gap" else row.sign
        label = Text.assemble((f"{row.number or '':>{digits}} ", "dim"), (sign, color))
        yield from _labelled(label, [*_lines(_styled(row.text, styles))] or [Text()], digits + 3, wrap)
    yield from _more(diff.more, "more line")


def _value(field: Field) -> Iterator[Text]:
    style = "magenta" if field.literal else ""
    yield from _lines([(field.head, style)])
    yield from _more(field.missing, "more character")
    yield from _lines([(field.tail, style)])


def _more(number: int, noun: str) -> list[Text]:
    return [Text(f"… {counted(number, noun)} (v shows all)", "yellow")] if number else []


def _labelled(label: Text, lines: Iterable[Text], indent: int, wrap: Wrap) -> Iterator[Text]:
    if label.cell_len >= indent:
        yield from wrap(label, 0)
        label = Text()
    for line in lines:
        for row in wrap(line, indent):
            yield Text.assemble(label, " " * (indent - label.cell_len), row)
            label = Text()


def _styled(stretches: list[Stretch], styles: dict[str, str]) -> list[tuple[list[str], str]]:
    return [
        ([f" […{one.pieces[0]}] "] if one.kind == "gap" else one.pieces, styles[one.kind])
        for one in stretches
    ]


def _lines(runs: list[tuple[list[str], str]]) -> Iterator[Text]:
    line = Text()
    for pieces, style in runs:
        for number, piece in enumerate(pieces):
            for part in re.findall(f"\n|[^\n]{{1,{_LONGEST_LINE}}}", piece.replace("\t", "    ")):
                if part == "\n":
                    line.append("↵", "dim")  # a real line feed, as against a wrapped line
                else:
                    line.append(part, "reverse yellow" if number % 2 else style)
                if part == "\n" or len(line) >= _LONGEST_LINE:
                    yield line
                    line = Text()
    if line:
        yield line
