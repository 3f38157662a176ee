"""The terminal inbox as lines of text. Nothing here is parsed as markup."""

from __future__ import annotations

import itertools
import re
import time
from collections.abc import Iterable, Iterator

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from sayso.base.text import cut, visible
from sayso.gate.answers import SCOPES
from sayso.gate.summary import arguments
from sayso.inbox.readable import KEYS, Field, asker, belief_words, details, effect_words, tone
from sayso.inbox.terminal.model import DURATIONS, InboxModel
from sayso.state.questions import Question, QuestionDetails

_WIDEST = 120
_QUEUE_ROWS = 4
_LEAST_BODY = 4
_AHEAD = 1000  # lines laid out past the screen; megabytes would take seconds
_LONGEST_LINE = 10_000
_COLORS = {"safe": "green", "careful": "yellow", "risky": "red"}
_LABELS = {
    "once": "Allow once",
    "deny": "Deny",
    "session": "session",
    "always_tool": "this tool",
    "always_reads": "read-only tools",
    "always_server": "whole server",
}


class Screen:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._width = 0
        self._body_for: object = None
        self._body: list[Text] = []
        self._rest: Iterator[Text] = iter(())

    def lines(self, desk: InboxModel) -> tuple[list[Text], bool]:
        """One for each row, and whether they show enough of a question for it to be answered."""
        width, height = self._console.size
        self._width = max(min(width, _WIDEST) - 2, 1)
        top, bottom = [self._header(desk)], [*self._footer(desk)]
        if desk.current is None:
            middle, legible = [*self._empty(height - len(top) - len(bottom))], False
        else:
            if len(desk.questions) > (desk.gone_at is None) and not desk.whole and height >= 20:
                top += [Text(), *self._queue(desk, _QUEUE_ROWS if height >= 28 else 2)]
            top += [self._rule(), *self._title(desk.current)]
            room = height - len(top) - len(bottom)
            middle, legible = self._window(desk, room), room >= _LEAST_BODY and width >= 40
            if not legible:
                top, middle, bottom = self._wrap(Text("Enlarge this window to answer.")), [], []
        rows = [*top, *middle, *[Text()] * (height - len(top) - len(middle) - len(bottom)), *bottom][:height]
        return [self._fit(row) for row in rows], legible

    def _header(self, desk: InboxModel) -> Text:
        count = len(desk.questions)
        left = Text.assemble(("sayso", "bold"), " inbox")
        return self._apart(left, Text(f"{count} waiting", "bold yellow") if count else Text())

    def _empty(self, room: int) -> Iterator[Text]:
        yield self._rule()
        yield from [Text()] * (room // 2 - 2)
        for words, style in (("Nothing is waiting", "bold"), ("Questions appear here as they come.", "dim")):
            yield Text(words.center(self._width), style)

    def _queue(self, desk: InboxModel, rows: int) -> Iterator[Text]:
        ids = [question.id for question in desk.questions]
        place = ids.index(desk.current.id) if desk.current and desk.current.id in ids else -1
        start = max(min(place - rows // 2, len(ids) - rows), 0)
        shown = desk.questions[start : start + rows]
        names = [_place(question.details, 28, 16) for question in shown]
        widest = max(name.cell_len for name in names)
        for number, (question, name) in enumerate(zip(shown, names, strict=True), start):
            name.pad_right(widest - name.cell_len + 2)
            room = max(self._width - name.cell_len - 4, 20)
            yield Text.assemble(
                ("❯ " if number == place else "  ", "bold cyan"),
                ("● " if question.details.believed else "○ ", _color(question.details)),
                name,
                (arguments(question.details.args, room), "dim"),
            )

    def _title(self, question: Question) -> Iterator[Text]:
        subject = question.details
        minutes = -int((time.time() - question.expires) // 60)
        aside = Text(f"{question.id} · {max(minutes, 1)} min left", "dim")
        place = _place(subject, 64, 40)
        fits = place.cell_len + aside.cell_len + 2 <= self._width
        yield from [self._apart(place, aside)] if fits else self._wrap(place)
        effect = Text(effect_words(subject.effect, subject.open_world), _color(subject))
        yield from self._wrap(
            Text.assemble(effect, (f" · {belief_words(subject)}", "dim" if subject.believed else ""))
        )

    def _window(self, desk: InboxModel, room: int) -> list[Text]:
        assert desk.current
        key = desk.current.id, desk.whole, self._width
        if key != self._body_for:
            self._body_for, self._body = key, []
            self._rest = self._describe(desk.current.details, desk.whole)
        self._body += itertools.islice(self._rest, max(desk.scroll + room + _AHEAD - len(self._body), 0))
        if len(self._body) <= room:
            desk.scroll = 0
            return self._body
        desk.page = max(room - 1, 1)
        desk.scroll = max(min(desk.scroll, len(self._body) - desk.page), 0)
        below = len(self._body) - desk.scroll - desk.page
        marks = [f"↑ {desk.scroll:,} above (b)"] if desk.scroll else []
        if below:
            number = f"over {_AHEAD:,}" if below > _AHEAD else below
            marks.append(f"↓ {number} more line{'s' * (below > 1)} (space)")
        return [*self._body[desk.scroll : desk.scroll + desk.page], Text("   ".join(marks), "bold yellow")]

    def _describe(self, subject: QuestionDetails, whole: bool) -> Iterator[Text]:
        shown = details(subject.args, subject.change, whole=whole)
        indent = min(max([6, *(cell_len(field.name) for field in shown.fields)]), self._width // 3) + 2
        if subject.change is not None:
            yield from self._wrap(Text(visible(subject.reason), "bold yellow"))
        yield Text()
        for field in shown.fields:
            yield from self._labelled(Text(field.name, "cyan"), _value(field), indent)
        if shown.more_fields:
            yield Text(f"… {shown.more_fields:,} more arguments (v shows all)", "yellow")
        if not shown.fields:
            yield Text("No arguments", "dim")
        yield Text()
        if shown.change:
            lines = [Text(line, "green" if line[0] == "+" else "red") for line in shown.change]
            if shown.more_changes:
                lines.append(Text(f"… {shown.more_changes:,} more lines (v shows all)", "yellow"))
            yield from self._labelled(Text("Change", "dim"), lines, indent)
            yield Text()
        facts = {
            "Why": None if subject.change else subject.reason,
            "Rule": None if subject.rule and subject.rule in subject.reason else subject.rule,
            "From": asker(subject),
            "Folder": subject.workspace,
        }
        for label, fact in facts.items():
            if fact:
                yield from self._labelled(Text(label, "dim"), [Text(visible(fact))], indent)

    def _labelled(self, label: Text, lines: Iterable[Text], indent: int) -> Iterator[Text]:
        if label.cell_len > indent - 2:
            yield from self._wrap(label)
            label = Text()
        for line in lines:
            for row in self._wrap(line, indent):
                yield Text.assemble(label, " " * (indent - label.cell_len), row)
                label = Text()

    def _footer(self, desk: InboxModel) -> Iterator[Text]:
        notice = Text(visible(desk.problem or desk.notice))
        notice.stylize("red" if desk.problem else "green" if desk.notice.startswith("Allowed") else "yellow")
        yield from self._wrap(notice)
        yield self._rule()
        hints = [("q", "quit")]
        if desk.gone_at is not None:
            yield from self._wrap(Text("This was answered elsewhere, withdrawn, or has expired.", "bold"))
            hints.insert(0, ("Enter", "next question" if desk.questions else "clear"))
        elif desk.current:
            yield from self._answers(desk, desk.current.details.offers)
            yield from [Text()] * (self._console.height >= 28)
            if len(desk.questions) > 1 or desk.whole:
                hints.insert(0, ("↑↓", "scroll" if desk.whole else "other questions"))
            hints.insert(0, ("v", "back" if desk.whole else "full arguments"))
        yield from self._flow("", [Text.assemble((key, "bold"), (f" {what} ", "dim")) for key, what in hints])

    def _answers(self, desk: InboxModel, offers: list[str]) -> Iterator[Text]:
        def button(answer: str) -> Text:
            color = {"once": "green", "deny": "red"}.get(answer, "cyan")
            text = Text.assemble((f"[{KEYS[answer]}]", f"bold {color}"), " ", _LABELS[answer])
            text.stylize("reverse" if answer == desk.chosen else "none" if desk.ready else "dim not bold")
            return text

        def limit(key: str, words: str, value: int | None) -> Text:
            return Text(f"[{key}] {words}", "bold yellow" if value else "dim")

        yield from self._flow("This call ", [button("once"), button("deny")])
        if grants := [button(answer) for answer in offers if answer in SCOPES]:
            yield from self._flow("Remember  ", grants)
            uses = f"{desk.uses} uses" if desk.uses else "no use limit"
            limits = [limit("l", DURATIONS[desk.seconds], desk.seconds), limit("u", uses, desk.uses)]
            yield from self._flow(" " * 10, limits)

    def _flow(self, label: str, items: list[Text]) -> Iterator[Text]:
        row = Text.assemble((label, "dim"), items[0])
        for item in items[1:]:
            if row.cell_len + 2 + item.cell_len > self._width:
                yield row
                row = Text.assemble(" " * len(label), item)
            else:
                row = Text.assemble(row, "  ", item)
        yield row

    def _wrap(self, text: Text, indent: int = 0) -> list[Text]:
        width = max(self._width - indent, 8)
        return [text] if text.cell_len <= width else [*text.wrap(self._console, width, overflow="fold")]

    def _apart(self, left: Text, right: Text) -> Text:
        return Text.assemble(left, " " * max(self._width - left.cell_len - right.cell_len, 1), right)

    def _rule(self) -> Text:
        return Text("─" * self._width, "dim")

    def _fit(self, row: Text) -> Text:
        row = Text.assemble(" ", row)
        row.rstrip()
        row.truncate(self._width + 1, overflow="ellipsis")
        return row


def _color(subject: QuestionDetails) -> str:
    return _COLORS[tone(subject.effect, subject.believed)]


def _place(subject: QuestionDetails, tool: int, server: int) -> Text:
    name = Text.assemble((cut(subject.tool, tool), "bold"))
    return Text.assemble(name, (" on ", "dim"), cut(subject.server, server)) if subject.server else name


def _value(field: Field) -> Iterator[Text]:
    yield from _lines(field.head, field.literal)
    if field.missing:
        yield Text(f"… {field.missing:,} more characters (v shows all)", "yellow")
        yield from _lines(field.tail, field.literal)


def _lines(pieces: list[str], literal: bool) -> Iterator[Text]:
    line = Text()
    for number, piece in enumerate(pieces):
        for part in re.findall(f"\n|[^\n]{{1,{_LONGEST_LINE}}}", piece):
            if part == "\n":
                line.append("↵", "dim")  # a real line feed, as against a wrapped line
            else:
                line.append(part, "reverse yellow" if number % 2 else "magenta" if literal else None)
            if part == "\n" or len(line) >= _LONGEST_LINE:
                yield line
                line = Text()
    if line:
        yield line
