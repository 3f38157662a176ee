"""The inbox in a terminal: live, with one key for each answer."""

from __future__ import annotations

import io
import os
import sys
from contextlib import suppress

from rich.console import Console
from rich.control import Control
from rich.segment import ControlType
from rich.text import Text

from sayso.inbox.terminal.keys import keyboard
from sayso.inbox.terminal.model import InboxModel
from sayso.inbox.terminal.screen import Screen
from sayso.state.store import Store

_TICK_SECONDS = 0.1


def run(store: Store, approver: str) -> int:
    """Until the person quits. Returns how many questions still wait."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # for terminals that are not UTF-8
    console = Console(force_terminal=True, highlight=False, markup=False, emoji=False)
    desk, screen = InboxModel(store, approver), Screen(console)
    painted: object = None
    with suppress(EOFError, OSError, KeyboardInterrupt), keyboard() as read_keys, console.screen():
        while True:
            if desk.refresh():
                console.bell()
            if all(size := os.get_terminal_size()):  # rich would keep to a stale $COLUMNS
                console.size = size.columns, size.lines
            lines, legible = screen.lines(desk)
            if painted != (painted := (lines, console.size)):
                _paint(console, lines)
            desk.drawn(legible)
            keys = read_keys(_TICK_SECONDS)
            has_q = not desk.typing and "paste" not in keys and not {"q", "Q"}.isdisjoint(keys)
            if has_q or "quit" in keys:
                break
            desk.press(keys)
    return len(desk.questions)


def _paint(console: Console, lines: list[Text]) -> None:
    # Over the last picture and in one write, so that nothing flickers.
    with console:
        for row, line in enumerate(lines):
            console.control(Control.move_to(0, row))
            console.print(line, end="", soft_wrap=True)
            console.control(Control((ControlType.ERASE_IN_LINE, 0)))
