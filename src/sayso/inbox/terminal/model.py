"""What the terminal inbox shows, and what each key does. A key answers only what the person has seen."""

from __future__ import annotations

import math
import time

from sayso.gate.answers import SCOPES, AnswerError, answer_question
from sayso.inbox.readable import ALONE_SECONDS, KEYS, SETTLE_SECONDS, receipt
from sayso.state.db.database import StoreError
from sayso.state.questions import Question
from sayso.state.store import Store

DURATIONS = {None: "no time limit", 900: "for 15 minutes", 3600: "for 1 hour", 28_800: "for 8 hours"}
_USES = (None, 5, 20, 100)
_ANSWERS = {key: answer for answer, key in KEYS.items()}
_GONE_SECONDS = 5.0
_REREAD_SECONDS = 2.0  # questions expire without any write


class InboxModel:
    def __init__(self, store: Store, approver: str) -> None:
        self._store, self._approver = store, approver
        self._changes: int | None = None
        self._read_at = -math.inf
        self.questions: list[Question] = []
        self.notice = ""
        self.problem = ""  # why the store cannot be read
        self.page = 1  # lines that fit; the screen sets it
        self._show(None)

    def _show(self, question: Question | None) -> None:
        self.current = question
        self.gone_at: float | None = None  # when it was settled, and not from here
        self.whole, self.scroll = False, 0
        self.seconds: int | None = None
        self.uses: int | None = None
        self.chosen: str | None = None  # an answer that waits to see whether its key stands alone
        self._chosen_at = 0.0
        self._ready_at = math.inf

    @property
    def ready(self) -> bool:
        return self.current is not None and self.gone_at is None and time.monotonic() >= self._ready_at

    def drawn(self, legible: bool) -> None:
        """The wait before an answer counts from when the question reached the screen."""
        self._ready_at = min(self._ready_at, time.monotonic() + SETTLE_SECONDS) if legible else math.inf

    def refresh(self) -> bool:
        """Follow the store, and say whether a question has arrived."""
        now, known = time.monotonic(), {question.id for question in self.questions}
        if self.chosen and now >= self._chosen_at + ALONE_SECONDS:
            self._answer(self.chosen)
        try:
            changes = self._store.state.changes()
            if changes != self._changes or now > self._read_at + _REREAD_SECONDS:
                self.questions = self._store.questions.open()
                self._changes, self._read_at, self.problem = changes, now, ""
        except StoreError as error:
            self.problem = str(error)
        waiting = {question.id: question for question in self.questions}
        if self.current is None:
            self._show(next(iter(self.questions), None))
        elif self.current.id in waiting:
            self.current = waiting[self.current.id]
        elif self.gone_at is None:
            self.gone_at = now
        elif not waiting and now > self.gone_at + _GONE_SECONDS:
            # While others wait it stays until a key moves on, so that none slips under a finger.
            self._show(None)
        return bool(waiting.keys() - known)

    def press(self, keys: list[str]) -> None:
        """The keys of one read. Several at once were pasted, or typed ahead."""
        for key in keys:
            if self.chosen and key == "enter":
                continue  # the habit of y, Enter
            if self.chosen:
                self.chosen = None
                self._ignore("Not answered: more keys followed. Press one key alone.")
            elif key in _ANSWERS:
                self._choose(_ANSWERS[key], alone=keys in ([key], [key, "enter"]))
            elif not self._navigate(key):
                self._ignore(self.notice)

    def _choose(self, answer: str, *, alone: bool) -> None:
        if self.current is None or self.gone_at is not None:
            return
        if not (self.ready and alone):
            self._ignore("Not answered: that key came too soon. Read the question, then press it again.")
        elif answer in self.current.details.offers:
            self.chosen, self._chosen_at = answer, time.monotonic()
        else:
            self._ignore("That answer would not take effect here.")

    def _ignore(self, notice: str) -> None:
        self.notice, self._ready_at = notice, math.inf

    def _navigate(self, key: str) -> bool:
        step = {"down": 1, "j": 1, "up": -1, "k": -1}.get(key, 0)
        if self.gone_at is not None and (step or key == "enter"):
            self.notice = ""
            self._show(next(iter(self.questions), None))
        elif step and self.whole:
            self.scroll += step
        elif step and self.current and len(self.questions) > 1:
            place = [question.id for question in self.questions].index(self.current.id)
            self.notice = ""
            self._show(self.questions[(place + step) % len(self.questions)])
        elif key in (" ", "page down", "b", "page up"):
            self.scroll += self.page if key in (" ", "page down") else -self.page
        elif key in ("v", "escape"):
            self.whole, self.scroll = key == "v" and not self.whole, 0
        elif key == "l":
            self.seconds = _after(self.seconds, tuple(DURATIONS))
        elif key == "u":
            self.uses = _after(self.uses, _USES)
        else:
            return False
        # These letters occur in words too.
        self._ready_at = max(self._ready_at, time.monotonic() + ALONE_SECONDS)
        return True

    def _answer(self, answer: str) -> None:
        assert self.current
        question, self.chosen = self.current, None
        seconds, uses = (self.seconds, self.uses) if answer in SCOPES else (None, None)
        try:
            grant = answer_question(
                self._store, question.id, answer, self._approver, "terminal", seconds=seconds, uses=uses
            )
        except (AnswerError, StoreError) as error:
            self._ignore(f"Not answered: {error}.")
            return
        self.notice = receipt(question, answer) + (f" To undo: sayso revoke {grant.id}" if grant else "")
        self.questions = [one for one in self.questions if one.id != question.id]
        self._show(None)


def _after(value: int | None, cycle: tuple[int | None, ...]) -> int | None:
    return cycle[(cycle.index(value) + 1) % len(cycle)]
