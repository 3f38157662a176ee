"""What the terminal inbox shows, and what each key does. A key answers only what the person has seen."""

from __future__ import annotations

import math
import time
from typing import Literal

from msgspec import Struct

from sayso.gate.answers import MAX_MESSAGE, SCOPES, AnswerError, revoke_grant
from sayso.inbox.answering import GrantLimits, Offer, covers_sentence, give, offers_for, why_no_similar
from sayso.inbox.outcomes import QuestionOutcome, outcome_of
from sayso.inbox.readable import ALONE_SECONDS, KEYS, SETTLE_SECONDS, short_title
from sayso.state.db.database import StoreError
from sayso.state.questions import Question
from sayso.state.store import Store

FieldName = Literal["time", "uses", "message"]
_ANSWERS = {key: answer for answer, key in KEYS.items()}
_FIELDS: dict[str, FieldName] = {"l": "time", "u": "uses", "m": "message"}
_GONE_SECONDS = 5.0
_REREAD_SECONDS = 2.0  # questions expire without any write
_LOOK_SECONDS, _WATCH_SECONDS = 0.5, 600.0


class Watched(Struct):
    """A question that is over, and what is known of its call so far."""

    question: Question
    since: float
    said: str = ""  # what an answer from here did
    grant: str | None = None
    outcome: QuestionOutcome | None = None
    looked_at: float = -math.inf


class InboxModel:
    def __init__(self, store: Store, approver: str) -> None:
        self._store, self._approver = store, approver
        self._changes: int | None = None
        self._read_at = -math.inf
        self._drafts: dict[str, dict[FieldName, str]] = {}
        self._after: list[str] = []  # the questions that followed the current one
        self.questions: list[Question] = []
        self.receipt: Watched | None = None
        self.notice = ""  # why a key did nothing
        self.problem = ""  # why the store cannot be read
        self.page = 1  # lines that fit; the screen sets it
        self._show(None)

    def _show(self, question: Question | None) -> None:
        self.current = question
        self.gone: Watched | None = None  # it was settled, and not from here
        self.whole, self.scroll = False, 0
        self.typing: FieldName | None = None
        self.choosing_wider = False
        self.wider: str | None = None  # the grant that Enter would make
        self.offers: dict[str, Offer] = {}
        self.chosen: str | None = None  # an answer that waits to see whether its key stands alone
        self._chosen_at = 0.0
        self._ready_at = math.inf
        self._read_at = -math.inf

    @property
    def ready(self) -> bool:
        return bool(self.current) and not (self.gone or self.problem) and time.monotonic() >= self._ready_at

    @property
    def draft(self) -> dict[FieldName, str]:
        """What was typed for the current question."""
        assert self.current
        return self._drafts.setdefault(self.current.id, {"time": "", "uses": "", "message": ""})

    @property
    def wider_offers(self) -> list[Offer]:
        return [offer for offer in self.offers.values() if offer.answer != "similar"]

    def drawn(self, legible: bool) -> None:
        """The wait before an answer counts from when the question reached the screen."""
        self._ready_at = min(self._ready_at, time.monotonic() + SETTLE_SECONDS) if legible else math.inf

    # Following the store.

    def refresh(self) -> bool:
        """Says whether a question has arrived."""
        now, known = time.monotonic(), {question.id for question in self.questions}
        if self.chosen and now >= self._chosen_at + ALONE_SECONDS:
            self._answer(self.chosen)
        try:
            changes = self._store.state.changes()
            if changes != self._changes or now > self._read_at + _REREAD_SECONDS:
                self.questions = self._store.questions.queue()
                self._follow_current(now)
                self._changes, self._read_at, self.problem = changes, now, ""
            for watched in filter(None, (self.receipt, self.gone)):
                self._look_at(watched, now)
        except StoreError as error:
            self.problem = str(error)
        return any(question.id not in known for question in self.questions)

    def _follow_current(self, now: float) -> None:
        ids = [question.id for question in self.questions]
        self._drafts = {id: draft for id, draft in self._drafts.items() if id in ids}
        # While others wait, one that is gone stays until a key moves on, so that none slips under a finger.
        if self.current is None or (self.gone and not ids and now > self.gone.since + _GONE_SECONDS):
            self._show(self._following())
        if self.current and self.current.id in ids:
            place = ids.index(self.current.id)
            self.current, self._after = self.questions[place], ids[place + 1 :]
            self._load_offers(self.current)
        elif self.current and not self.gone:
            self.gone, self.typing, self.choosing_wider = Watched(self.current, now), None, False

    def _following(self) -> Question | None:
        """The next in the queue, where calls that still wait come before the others."""
        candidates = [one for one in self.questions if one.attended] or self.questions
        return next((one for one in candidates if one.id in self._after), next(iter(candidates), None))

    def _load_offers(self, question: Question) -> None:
        try:
            offers = {offer.answer: offer for offer in offers_for(self._store, question, self._limits())}
        except AnswerError:  # a limit is still being typed
            offers = {}
        if offers != self.offers and any(offer.also for offer in offers.values()):
            self._ready_at, self.chosen = math.inf, None  # a call must be seen before it can be run
        self.offers = offers

    def _look_at(self, watched: Watched, now: float) -> None:
        is_over = (watched.outcome and watched.outcome.is_final) or now > watched.since + _WATCH_SECONDS
        if not is_over and now > watched.looked_at + _LOOK_SECONDS:
            watched.looked_at = now
            watched.outcome = outcome_of(self._store, watched.question.id, watched.question.details.call_id)
            if not watched.said:
                watched.grant = watched.outcome.grant

    # Keys.

    def press(self, keys: list[str]) -> None:
        """The keys of one read. Several at once were pasted, or typed ahead."""
        for key in keys:
            alone = keys in ([key], [key, "enter"])
            if self.typing:
                self._type(self.typing, key, alone=len(keys) == 1)
            elif self.chosen and key != "enter":  # Enter is the habit of y, Enter
                self.chosen = None
                self._ignore("Not answered: more keys followed. Press one key alone.")
            elif self.chosen or (self.choosing_wider and self._choose_wider(key, alone=len(keys) == 1)):
                continue
            elif key.lower() in _ANSWERS:  # Caps Lock changes nothing
                self._choose(_ANSWERS[key.lower()], alone=alone)
            elif not (self._open(key.lower(), alone=alone) or self._navigate(key.lower())):
                self._ignore(self.notice)

    def _choose(self, answer: str, *, alone: bool) -> None:
        if self.current is None or self.gone:
            return
        if answer not in self.current.details.offers:
            self._ignore(why_no_similar(self.current.details))
        elif self.problem:
            self._ignore("Not answered: the store cannot be reached.")
        elif not (self.ready and alone):
            self._ignore("Not answered: that key came too soon. Read the question, then press it again.")
        else:
            self.chosen, self._chosen_at = answer, time.monotonic()

    def _choose_wider(self, key: str, *, alone: bool) -> bool:
        numbered = {str(number): offer.answer for number, offer in enumerate(self.wider_offers, 1)}
        if key in numbered:
            self.wider = numbered[key]
        elif key == "enter" and self.wider:
            self._choose(self.wider, alone=alone)
        elif key == "escape" or key.lower() in ("w", *_ANSWERS):
            self.choosing_wider, self.wider, self.scroll, self._ready_at = False, None, 0, math.inf
        else:
            return False
        return True

    def _open(self, key: str, *, alone: bool) -> bool:
        """The keys that open a field or the wider grants, or undo a grant."""
        if key == "z" and alone and self.receipt and self.receipt.grant:
            self._undo(self.receipt, self.receipt.grant)
        elif not (self.current and not self.gone and alone):
            return False
        elif key in _FIELDS:
            self.typing, self.notice = _FIELDS[key], ""
        elif key == "w" and self.wider_offers:
            self.choosing_wider, self.scroll, self.notice, self._ready_at = True, 0, "", math.inf
        elif key == "w":
            self._ignore("No wider grant would take effect here.")
        else:
            return False
        return True

    def _type(self, name: FieldName, key: str, *, alone: bool) -> None:
        self._read_at = -math.inf  # the offers follow the limits
        if key == "backspace":
            self.draft[name] = self.draft[name][:-1]
        elif len(key) == 1 and key.isprintable():
            self.draft[name] = (self.draft[name] + key)[: MAX_MESSAGE if name == "message" else 30]
        elif key == "enter" and name == "message":
            if alone and self.draft[name].strip():
                self.typing = None
                self._choose("deny", alone=True)
        elif key in ("enter", "escape"):
            self._leave_field(name, discard=key == "escape")

    def _leave_field(self, name: FieldName, *, discard: bool) -> None:
        try:
            self._limits()
        except AnswerError as error:
            if not discard:
                self.notice = f"{error}."
                return
            self.draft[name] = ""
        self.typing = None
        self._ignore("")

    def _ignore(self, notice: str) -> None:
        self.notice, self._ready_at = notice, math.inf

    def _navigate(self, key: str) -> bool:
        step = {"down": 1, "j": 1, "up": -1, "k": -1}.get(key, 0)
        ids = [question.id for question in self.questions]
        if self.gone and (step or key == "enter"):
            self.notice = ""
            self._show(self._following())
        elif step and (self.whole or self.choosing_wider):
            self.scroll += step
        elif step and self.current and self.current.id in ids and len(ids) > 1:
            self.notice = ""
            self._show(self.questions[(ids.index(self.current.id) + step) % len(ids)])
        elif key in (" ", "page down", "b", "page up"):
            self.scroll += self.page if key in (" ", "page down") else -self.page
        elif key in ("v", "escape"):
            self.whole, self.scroll = key == "v" and not self.whole, 0
        else:
            return False
        # These letters occur in words too.
        self._ready_at = max(self._ready_at, time.monotonic() + ALONE_SECONDS)
        return True

    # Acting.

    def _limits(self) -> GrantLimits:
        """Raises AnswerError."""
        return GrantLimits.typed(self.draft["time"], self.draft["uses"])

    def _answer(self, answer: str) -> None:
        assert self.current
        question, self.chosen = self.current, None
        message = self.draft["message"].strip() if answer == "deny" else ""
        try:
            limits = self._limits() if answer in SCOPES else GrantLimits()
            given = give(self._store, question, answer, limits, message, (self._approver, "terminal"))
        except AnswerError as error:
            self._ignore(f"Your answer did not count: {error}.")
            return
        except StoreError:  # it may have been recorded all the same, and the store will say
            self.receipt = Watched(question, time.monotonic())
            return
        self.receipt, self.notice = Watched(question, time.monotonic(), given.message, given.grant), ""
        self.questions = [one for one in self.questions if one.id != question.id]
        self._show(None)

    def _undo(self, receipt: Watched, grant_id: str) -> None:
        try:
            grant = revoke_grant(self._store, grant_id, self._approver, "terminal")
        except (AnswerError, StoreError) as error:
            self._ignore(f"Not revoked now: {error}.")
            return
        receipt.said, receipt.grant = f"Revoked: {covers_sentence(grant)} Such calls ask again.", None


def receipt_text(watched: Watched) -> str:
    outcome = watched.outcome
    said = watched.said or (
        outcome.answered if outcome else "It is not known yet whether your answer counted."
    )
    undo = f"To undo: z, or sayso revoke {watched.grant}" if watched.grant else ""
    parts = [f"{short_title(watched.question.details)}: {said}", outcome.call if outcome else "", undo]
    return " ".join(filter(None, parts))
