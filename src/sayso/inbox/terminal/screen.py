"""The terminal inbox as lines of text. Nothing here is parsed as markup."""

from __future__ import annotations

import itertools
import time
from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from sayso.base.text import cut, visible
from sayso.gate.summary import arguments
from sayso.inbox.answering import Offer, why_no_similar
from sayso.inbox.card import Card, card_of
from sayso.inbox.readable import KEYS, STOPPED_WAITING, short_title, tone_of
from sayso.inbox.terminal.evidence import evidence
from sayso.inbox.terminal.model import InboxModel, receipt_text
from sayso.state.questions import Question

_WIDEST = 120
_QUEUE_ROWS = 4
_LEAST_BODY, _ROOMY_BODY = 4, 9
_AHEAD = 1000  # lines laid out past the screen; megabytes would take seconds
_COLORS = {"safe": "green", "careful": "yellow", "risky": "red"}
_BUTTONS = {"deny": ("Deny", "red"), "once": ("Allow once", "green"), "similar": ("Allow similar", "cyan")}
_PROMPTS = {
    "time": ("Time limit, such as 90m or 2 days", "keep"),
    "uses": ("Number of calls", "keep"),
    "message": ("Tell the agent what to do instead", "deny with it"),
}


class Screen:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._width = 0
        self._card_for: object = None
        self._card: Card | None = None
        self._body: list[Text] = []
        self._rest: Iterator[Text] = iter(())

    def lines(self, desk: InboxModel) -> tuple[list[Text], bool]:
        """One for each row, and whether they show enough of a question for it to be answered."""
        width, height = self._console.size
        self._width = max(min(width, _WIDEST) - 2, 1)
        top, notices, bottom = [self._header(desk)], [*self._notices(desk)], [*self._footer(desk)]
        if desk.current is None:
            middle, legible = [*self._empty(desk, height - len(top) - len(notices) - len(bottom))], False
        else:
            title = [self._rule(), *self._title(desk.current, self._card_of(desk, desk.current))]
            room = height - len(top) - len(title) - len(bottom)
            notices = notices[: max(room - _LEAST_BODY, 1)]
            room -= len(notices)
            if len(desk.questions) > (desk.gone is None) and not desk.whole and room > _ROOMY_BODY:
                queue = [*self._queue(desk, min(_QUEUE_ROWS, room - _ROOMY_BODY))]
                top, room = top + queue, room - len(queue)
            top += title
            middle, legible = self._window(desk, room), room >= _LEAST_BODY and width >= 40
            if not legible:
                top, middle, notices, bottom = self._wrap(Text("Enlarge this window to answer.")), [], [], []
        bottom = notices + bottom
        rows = [*top, *middle, *[Text()] * (height - len(top) - len(middle) - len(bottom)), *bottom][:height]
        return [self._fit(row) for row in rows], legible

    def _header(self, desk: InboxModel) -> Text:
        count = len(desk.questions)
        left = Text.assemble(("sayso", "bold"), " inbox")
        return self._apart(left, Text(f"{count} waiting", "bold yellow") if count else Text())

    def _empty(self, desk: InboxModel, room: int) -> Iterator[Text]:
        yield self._rule()
        yield from [Text()] * (room // 2 - 2)
        if not desk.problem:
            yield Text("Nothing is waiting".center(self._width), "bold")
            yield Text("Questions appear here as they come.".center(self._width), "dim")

    def _queue(self, desk: InboxModel, rows: int) -> Iterator[Text]:
        ids = [question.id for question in desk.questions]
        place = ids.index(desk.current.id) if desk.current and desk.current.id in ids else -1
        start = max(min(place - rows // 2, len(ids) - rows), 0)
        for number, question in enumerate(desk.questions[start : start + rows], start):
            details = question.details
            row = Text.assemble(
                ("❯ " if number == place else "  ", "bold cyan"),
                ("● ", _COLORS[tone_of(details)]) if question.attended else ("○ stopped waiting: ", "yellow"),
                short_title(details),
            )
            if details.runs_commands or not details.action:
                row.append(f"  {arguments(details.args, max(self._width - row.cell_len - 4, 20))}", "dim")
            yield row

    def _card_of(self, desk: InboxModel, question: Question) -> Card:
        key = question.id, desk.whole, self._width
        if key != self._card_for or self._card is None:
            self._card_for, self._card, self._body = key, card_of(question.details, whole=desk.whole), []
            self._rest = evidence(self._card, self._wrap, self._width)
        return self._card

    def _title(self, question: Question, card: Card) -> Iterator[Text]:
        minutes = max(-int((time.time() - question.expires) // 60), 1)
        aside = Text(
            f"{question.id} · {f'{minutes} min left' if question.attended else 'not waiting'}", "dim"
        )
        if not question.attended:
            yield from self._wrap(Text(STOPPED_WAITING, "bold yellow"))
        yield from self._wrap(Text(card.title, "bold"))
        subtitle = Text(card.subtitle, _COLORS[card.tone])
        fits = subtitle.cell_len + aside.cell_len + 2 <= self._width
        yield from [self._apart(subtitle, aside)] if fits else [*self._wrap(subtitle), aside]

    def _window(self, desk: InboxModel, room: int) -> list[Text]:
        self._body += itertools.islice(self._rest, max(desk.scroll + room + _AHEAD - len(self._body), 0))
        body = [*self._wider(desk)] if desk.choosing_wider else self._body
        if len(body) <= room:
            desk.scroll = 0
            return body
        desk.page = max(room - 1, 1)
        desk.scroll = max(min(desk.scroll, len(body) - desk.page), 0)
        below = len(body) - desk.scroll - desk.page
        marks = [f"↑ {desk.scroll:,} above (b)"] if desk.scroll else []
        if below:
            number = f"over {_AHEAD:,}" if below > _AHEAD else below
            marks.append(f"↓ {number} more line{'s' * (below > 1)} (space)")
        return [*body[desk.scroll : desk.scroll + desk.page], Text("   ".join(marks), "bold yellow")]

    def _wider(self, desk: InboxModel) -> Iterator[Text]:
        yield Text()
        yield from self._wrap(Text("Such calls will run unasked, whatever their arguments.", "dim"))
        for number, offer in enumerate(desk.wider_offers, 1):
            style = "reverse" if offer.answer == desk.wider else ""
            yield Text.assemble((f"[{number}]", "bold cyan"), " ", (offer.name, style))

    def _notices(self, desk: InboxModel) -> Iterator[Text]:
        if desk.problem:
            step = "Questions may be waiting. Check that the database can be reached; this keeps trying."
            yield from self._wrap(Text(f"{visible(desk.problem)}. {step}", "bold red"))
        if desk.notice:
            yield from self._wrap(Text(visible(desk.notice), "yellow"))
        elif desk.receipt:
            color = "green" if desk.receipt.said.startswith("Allowed") else "yellow"
            yield from self._wrap(Text(receipt_text(desk.receipt), color))

    def _footer(self, desk: InboxModel) -> Iterator[Text]:
        """The answers are always the last row but one."""
        yield self._rule()
        if desk.gone:
            outcome = desk.gone.outcome
            text = f"{outcome.answered} {outcome.call}" if outcome else "This question is no longer open."
            yield from self._wrap(Text(text, "bold"))
            hints = {"Enter": "next question" if desk.questions else "clear"}
        elif desk.current:
            yield from self._scope(desk, desk.current)
            yield from self._fields(desk)
            yield self._buttons(desk, desk.current)
            hints = self._hints(desk)
        else:
            hints = {}
        hints |= {} if desk.typing else {"q": "quit"}
        yield Text.assemble(*(part for key in hints for part in ((key, "bold"), (f" {hints[key]}  ", "dim"))))

    def _scope(self, desk: InboxModel, question: Question) -> Iterator[Text]:
        offer = desk.offers.get((desk.wider or "") if desk.choosing_wider else "similar")
        if offer:
            yield from self._offer(offer)
        elif not (desk.choosing_wider or question.details.similar):
            yield from self._wrap(Text(why_no_similar(question.details), "dim"))

    def _offer(self, offer: Offer) -> Iterator[Text]:
        label = "Similar: " if offer.answer == "similar" else "Grants: "
        yield from self._wrap(Text.assemble((label, "bold"), offer.covers, (f" {offer.limits}", "dim")))
        yield from (Text(line, "bold yellow") for line in offer.also_lines(self._width))

    def _fields(self, desk: InboxModel) -> Iterator[Text]:
        if desk.typing:
            label = f"{_PROMPTS[desk.typing][0]}: "
            typed = visible(desk.draft[desk.typing])[-max(self._width - len(label) - 1, 10) :]
            yield from self._wrap(Text.assemble((label, "bold"), typed, (" ", "reverse")))
        elif desk.draft["message"]:
            yield Text(f"If you deny: {cut(desk.draft['message'], self._width - 14)}", "yellow")

    def _buttons(self, desk: InboxModel, question: Question) -> Text:
        row = Text()
        for answer, (words, color) in _BUTTONS.items():
            label = words if self._width >= 46 else words.removeprefix("Allow ")
            button = Text.assemble((f"[{KEYS[answer]}]", f"bold {color}"), " ", label)
            is_lit = (
                desk.ready and answer in question.details.offers and not (desk.typing or desk.choosing_wider)
            )
            button.stylize("reverse" if answer == desk.chosen else "none" if is_lit else "dim not bold")
            row.append_text(button).append("   ")
        return row

    def _hints(self, desk: InboxModel) -> dict[str, str]:
        if desk.typing:
            return {"Enter": _PROMPTS[desk.typing][1], "Esc": "back to the answers"}
        limits = {"l": "time", "u": "uses"} if desk.offers else {}
        if desk.choosing_wider:
            choose = {f"1-{len(desk.wider_offers)}": "choose"}
            return (
                choose
                | ({"Enter": "allow and grant"} if desk.wider and desk.ready else {})
                | limits
                | {"Esc": "back"}
            )
        hints = {"m": "message"} | limits | ({"w": "wider"} if desk.wider_offers else {})
        hints["v"] = "back" if desk.whole else "everything"
        if len(desk.questions) > 1 or desk.whole:
            hints["↑↓"] = "scroll" if desk.whole else "others"
        return hints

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
