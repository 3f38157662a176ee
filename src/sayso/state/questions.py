"""Questions. A row goes open → answered → gone, and each step is a compare-and-set."""

from __future__ import annotations

import time
from typing import Any

import msgspec
from msgspec import Struct

from sayso.base.jsontext import dumps, loads
from sayso.state.db.database import Database, Reader, Row, Transaction
from sayso.state.liveness import ProcessLiveness


class SimilarOffer(Struct):
    """What the answer `similar` would cover."""

    sentence: str
    conditions: list[dict[str, Any]]
    any_tool: bool


class AskedPart(Struct):
    """A part of a command that needs approval."""

    text: str
    danger: str | None = None  # completes "This part ..."


class EditedFile(Struct):
    """Where the file that an edit names really is."""

    machine: str
    real_path: str | None  # None if its content must not be shown
    guessed: bool = False  # the path is relative, and only the server knows for sure where it starts


class QuestionDetails(Struct, kw_only=True):
    """What a question is about. The names of these fields are part of the stored format."""

    server: str | None
    tool: str
    args: dict[str, Any]
    title: str | None = None
    effect: str  # as claimed, with the user's overrides
    open_world: bool
    believed: bool
    read_only: bool
    rule: str | None
    reason: str
    change: list[str] | None = None  # a diff of the definition, when that is why this is asked
    offers: list[str]
    lift: int  # the widest GrantScope that may answer this
    takes_wide_grants: bool = True  # false where only a grant with conditions may
    similar: SimilarOffer | None = None
    action: str | None = None  # what the call will do, in the user's terms
    warning: str | None = None  # which value nobody vouched for, and where it came from
    runs_commands: bool = False  # the tool is a shell
    parts: list[AskedPart] = []
    danger: str | None = None  # completes "This call ..."
    guard: str | None = None  # the guard that asks
    files: dict[str, EditedFile] = {}  # by their paths in the arguments
    call_id: str | None = None  # in the audit log
    cwd: str | None = None  # of a client's built-in tool, and None for any other
    caller: str
    principal: str | None = None
    subagent: str | None = None
    session: str | None = None
    workspace: str | None = None
    project: str | None = None  # as grants know it
    identity: str
    digest: str  # of the tool's definition
    catalog: str  # of the server's {tool: [digest, read-only]}
    # Set when this is asked again because the tool changed. It is the call's key without the tool's wording.
    reworded_key: str | None = None


class QuestionState(Struct):
    id: str
    key: str  # of the call that an answer is good for
    state: str  # open, answered, or released (by a grant, while no call waited on it)
    answer: str | None
    approver: str | None
    channel: str | None
    grant_id: str | None
    message: str | None  # from the person who denied it, for the agent


class Question(QuestionState):
    created: float
    expires: float
    held_until: float  # a call is waiting on it until then
    form: int  # whether the client was sent a form that is still open
    holder: str | None  # the process of the call that asked last
    details: QuestionDetails
    new: bool = False  # `ask` has just opened it

    @property
    def attended(self) -> bool:
        return bool(self.form) or self.held_until > time.time()


_STATUS = "id, key, state, answer, approver, channel, grant_id, message"
_ALL = f"{_STATUS}, created, expires, held_until, form, holder, body"


def _question(row: Row) -> Question:
    return Question(*row[:-1], msgspec.convert(loads(row[-1]), QuestionDetails))  # type: ignore[call-arg]


def select(db: Reader, where: str, *params: Any) -> list[Question]:
    sql = f"SELECT {_ALL} FROM questions WHERE expires > ? AND {where} ORDER BY created"
    return [_question(row) for row in db.query(sql, time.time(), *params)]


def settle(
    db: Transaction,
    id: str,
    state: str,
    answer: str | None = None,
    approver: str | None = None,
    channel: str | None = None,
    grant_id: str | None = None,
    message: str | None = None,
) -> bool:
    sql = (
        "UPDATE questions SET state = ?, answer = ?, approver = ?, channel = ?, grant_id = ?, message = ? "
        "WHERE id = ? AND state = 'open'"
    )
    return bool(db.execute(sql, state, answer, approver, channel, grant_id, message, id))


def expire(db: Transaction, id: str, latest: float) -> None:
    db.execute("UPDATE questions SET expires = ? WHERE id = ? AND expires > ?", latest, id, latest)


class TooManyQuestions(Exception):
    pass


class Questions:
    def __init__(self, database: Database, liveness: ProcessLiveness) -> None:
        self._database, self._liveness = database, liveness

    def open(self) -> list[Question]:
        return self.minding_ended_holders(select(self._database, "state = 'open'"))

    def queue(self) -> list[Question]:
        """The open ones, oldest first, but those whose call has stopped waiting last."""
        return sorted(self.open(), key=lambda question: not question.attended)

    def open_ids(self) -> set[str]:
        sql = "SELECT id FROM questions WHERE state = 'open' AND expires > ?"
        return {id for (id,) in self._database.query(sql, time.time())}

    def get(self, id: str) -> Question | None:
        return next(iter(self.minding_ended_holders(select(self._database, "id = ?", id))), None)

    def minding_ended_holders(self, questions: list[Question]) -> list[Question]:
        """The same questions, with no call waiting on those whose process was killed."""
        holders = {question.holder for question in questions if question.attended} - {self._liveness.name}
        ended = {holder for holder in holders if holder and self._liveness.has_ended(holder)}
        for question in questions:
            if question.holder in ended:
                question.held_until = question.form = 0
        return questions

    def ask(
        self, id: str, key: str, details: QuestionDetails, *, life: float, hold: float, form: bool, limit: int
    ) -> Question:
        """Join an identical question that is answered, or that no call waits on, or else open one."""
        self._liveness.announce()
        plain = msgspec.to_builtins(msgspec.structs.replace(details, args={}))
        body = dumps(plain | {"args": details.args}).decode()
        with self._database.transaction() as db:
            now, holder = time.time(), self._liveness.name
            db.execute("DELETE FROM questions WHERE expires <= ?", now)
            self._end_dead_holds(db, key, now)
            # An answer is for whichever identical call takes it first: the one that waited may be dead.
            joinable = "key = ? AND (state = 'answered' OR state = 'open' AND form = 0 AND held_until <= ?)"
            if found := select(db, joinable, key, now):
                question = min(found, key=lambda one: one.state != "answered")
                question.held_until, question.form = now + hold, form
                question.expires = max(question.expires, question.held_until)
                sql = "UPDATE questions SET held_until = ?, form = ?, expires = ?, holder = ? WHERE id = ?"
                db.execute(sql, question.held_until, int(form), question.expires, holder, question.id)
                if question.state == "open":  # an answer is now for this call's session, not the first one's
                    question.details = details
                    db.execute("UPDATE questions SET body = ? WHERE id = ?", body, question.id)
                return question
            if db.query("SELECT count(*) FROM questions WHERE state = 'open'")[0][0] >= limit:
                raise TooManyQuestions
            times = now, now + max(life, hold), now + hold
            db.execute(
                "INSERT INTO questions (id, key, state, created, expires, held_until, form, holder, server, "
                "body) VALUES (?, ?, 'open', ?, ?, ?, ?, ?, ?, ?)",
                id,
                key,
                *times,
                int(form),
                holder,
                details.server or "",
                body,
            )
            unanswered = None, None, None, None, None
            return Question(id, key, "open", *unanswered, *times, form, holder, details, new=True)

    def hold(self, id: str, until: float) -> bool:
        """Say how long a call waits on an open question, now that it has no form."""
        self._liveness.announce()
        with self._database.transaction() as db:
            sql = "UPDATE questions SET held_until = ?, form = 0, holder = ? WHERE id = ? AND state = 'open'"
            return bool(db.execute(sql, until, self._liveness.name, id))

    def take(self, id: str) -> QuestionState | None:
        """Remove a question and tell how it stood. Of all who try, one gets it."""
        with self._database.transaction() as db:
            rows = db.query(f"SELECT {_STATUS} FROM questions WHERE id = ? AND expires > ?", id, time.time())
            removed = db.execute("DELETE FROM questions WHERE id = ?", id)
            return QuestionState(*rows[0]) if rows and removed else None

    def _end_dead_holds(self, db: Transaction, key: str, now: float) -> None:
        """A killed process waits for nothing, so a retry may have its questions and their answers."""
        sql = "SELECT DISTINCT holder FROM questions WHERE key = ? AND held_until > ? AND holder != ?"
        for (holder,) in db.query(sql, key, now, self._liveness.name):
            if self._liveness.has_ended(holder):
                sql = "UPDATE questions SET held_until = 0, form = 0 WHERE holder = ? AND held_until > ?"
                db.execute(sql, holder, now)
