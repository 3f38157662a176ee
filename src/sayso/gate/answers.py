"""What an answer does. Forms, the inbox and approvers in a host all end here."""

from __future__ import annotations

import time
from contextlib import suppress

from msgspec import structs

from sayso.base.errors import SaysoError
from sayso.base.jsontext import dumps, loads
from sayso.gate.decide import is_for, scope_of
from sayso.gate.summary import limits_of
from sayso.state import catalogs, grants, questions
from sayso.state.audit.chain import Entry, entries
from sayso.state.audit.redact import redact
from sayso.state.db.database import Reader, StoreError, Transaction
from sayso.state.grants import Grant
from sayso.state.questions import Question, QuestionDetails
from sayso.state.store import Store

SCOPES = {
    "similar": "similar",
    "session": "session",
    "always_tool": "tool",
    "always_reads": "reads",
    "always_server": "server",
}
MAX_MESSAGE = 2000
_SHARED_SESSION_SECONDS = 86_400  # other machines cannot see that a killed replica's sessions ended
_WAKE_SECONDS = 2.0  # for a waiting call to take its answer, however short the grant


class AnswerError(SaysoError):
    """The question is gone, or does not take this answer."""


class QuestionGone(AnswerError):
    """It has been answered or withdrawn, or has expired."""


def answer_question(
    store: Store,
    id: str,
    answer: str,
    approver: str | None,
    channel: str,
    *,
    seconds: float | None = None,
    uses: int | None = None,
    everyone: bool = False,
    message: str | None = None,
) -> Grant | None:
    """Record the first answer, and return the grant that it made. Raises AnswerError."""
    if answer not in SCOPES and (seconds or uses or everyone):
        raise AnswerError(f"{answer} settles one call, so it takes no limit and cannot be widened")
    if everyone and answer == "session":
        raise AnswerError("a session has one caller, so its grant cannot be for everyone")
    if message and answer != "deny":
        raise AnswerError("only a denial takes a message for the agent")
    if any(limit is not None and not limit > 0 for limit in (seconds, uses)):
        raise AnswerError("a grant's time and its number of uses must be more than 0")
    if message and len(message) > MAX_MESSAGE:
        raise AnswerError(f"a message can have {MAX_MESSAGE} characters at most")
    grant = None
    with store.state.transaction() as db:
        question = next(iter(questions.select(db, "id = ? AND state = 'open'", id)), None)
        if question is None:
            raise QuestionGone(f"no question {id} is open; `sayso pending` lists those that are")
        store.questions.minding_ended_holders([question])
        details = question.details
        if answer not in details.offers:
            raise AnswerError(f"{answer} would not take effect here. Use one of: {', '.join(details.offers)}")
        if answer != "deny":
            _accept_definition(db, question)
        if answer in SCOPES:
            grant = grant_for(store, question, answer, approver, seconds, uses, everyone)
            log_grant(store, "grant", grant, approver, channel)  # first: none is in force unrecorded
            _save(store, db, grant, question, answer, channel)
        else:
            questions.settle(db, id, "answered", answer, approver, channel, message=message or None)
    if answer == "deny" and not question.attended:
        _log_late_denial(store, details, approver, channel, message)
    return grant


def revoke_grant(store: Store, id: str, approver: str | None, channel: str) -> Grant:
    grant = store.grants.revoke(id)
    if grant is None:
        raise AnswerError(f"there is no grant {id}; `sayso grants` lists them")
    log_grant(store, "revoke", grant, approver, channel)
    return grant


def live_grants(store: Store) -> list[Grant]:
    return [one for one in store.grants.live() if not (one.session and store.liveness.has_ended(one.session))]


def log_grant(store: Store, kind: str, grant: Grant, approver: str | None, channel: str) -> None:
    where = {"server": grant.server or None, "tool": grant.tool or None, "principal": grant.principal}
    store.record_event(
        kind,
        "; ".join(
            [f"scope: {grant.sentence or grant.scope}", *(limits_of(grant) if kind == "grant" else ())]
        ),
        approver,
        rule=f"grant:{grant.id}",
        channel=channel,
        subagent=grant.subagent,
        project=grant.project,
        **where,
    )


def logged_call(store: Store, call_id: str | None) -> Entry | None:
    """How a call stands in the audit log. Raises StoreError."""
    return next(entries(store.audit.log(), "id = ?", call_id), None) if call_id else None


def _log_late_denial(
    store: Store, details: QuestionDetails, approver: str | None, channel: str, message: str | None
) -> None:
    """No call is waiting to record it, and there may be no retry."""
    args, redacted = redact(details.args)
    call = {"server": details.server, "tool": details.tool, "args": args, "redacted": int(redacted)}
    who = {"principal": details.principal, "subagent": details.subagent, "channel": channel}
    store.record_event("deny", "a pending call", approver, outcome="denied", answer="deny", **call, **who)
    with suppress(StoreError):  # the denial itself is on record by now
        if (row := logged_call(store, details.call_id)) and row.outcome == "pending":
            reason = "The user declined it after it had stopped waiting" + (
                f": {message}" if message else "."
            )
            denial = {"answer": "deny", "approver": approver, "channel": channel}
            store.audit.record(structs.replace(row, outcome="denied", reason=reason, **denial))


def _is_for(grant: Grant, details: QuestionDetails) -> bool:
    return is_for(
        grant,
        tool=details.tool,
        read_only=details.read_only,
        principal=details.principal,
        subagent=details.subagent,
        session=details.session,
        project=details.project,
        client=details.caller,
    )


def answers_too(grant: Grant, details: QuestionDetails) -> bool:
    """Whether a grant also covers another question's call, its pinned definitions aside."""
    same_server = (grant.server, grant.identity) == (details.server or "", details.identity)
    if not ((grant.any_tool or same_server) and _is_for(grant, details) and details.lift >= scope_of(grant)):
        return False
    if grant.conditions is None:
        return details.takes_wide_grants
    granted = loads(grant.conditions)
    return details.similar is not None and all(table in granted for table in details.similar.conditions)


def _accept_definition(db: Transaction, approved: Question) -> None:
    """Any approval pins the definition that the person was shown. Calls that waited for that go on."""
    details = approved.details
    server = details.server or ""
    catalogs.set_baseline(db, server, details.identity, details.tool, details.digest)
    for grant, pin in grants.near(db, server, details.identity, details.tool):
        if pin != details.digest and not grant.any_tool and _is_for(grant, details):
            grants.pin(db, grant.id, [(details.tool, details.digest)])
            for other in _other_open(db, grant, approved):
                if other.details.digest == details.digest and answers_too(grant, other.details):
                    questions.settle(db, other.id, "released")


def _other_open(db: Reader, grant: Grant, answered: Question) -> list[Question]:
    if grant.any_tool:
        return questions.select(db, "state = 'open' AND id != ?", answered.id)
    return questions.select(db, "state = 'open' AND server = ? AND id != ?", grant.server, answered.id)


def grant_id_for(question_id: str) -> str:
    """A question makes one grant at most. So whoever lost the reply to an answer can still find its grant."""
    return f"g{question_id}"


def grant_for(
    store: Store,
    question: Question,
    answer: str,
    approver: str | None,
    seconds: float | None = None,
    uses: int | None = None,
    everyone: bool = False,
) -> Grant:
    """The grant that an answer would make."""
    now, scope, details = time.time(), SCOPES[answer], question.details
    if scope == "session" and not store.local:
        seconds = seconds or _SHARED_SESSION_SECONDS
    grant = Grant(
        id=grant_id_for(question.id),
        scope=scope,
        server=details.server or "",
        identity=details.identity,
        tool="" if scope in ("reads", "server") else details.tool,
        principal=details.principal,
        everyone=int(everyone),
        subagent=details.subagent,
        session=details.session if scope == "session" else None,
        created=now,
        expires=seconds and now + seconds,
        uses_left=uses,
        approver=approver,
    )
    if scope == "similar":
        assert details.similar
        grant.conditions, grant.sentence = (
            dumps(details.similar.conditions).decode(),
            details.similar.sentence,
        )
        grant.project, grant.client = details.project, None if details.project else details.caller
        if details.similar.any_tool:
            grant.server = grant.identity = grant.tool = ""
    return grant


def also_released(db: Reader, grant: Grant, answered: Question) -> list[Question]:
    """The other open questions that a grant for this one would settle, in turn while it has uses."""
    pins = _pins(db, grant, answered.details)
    return [
        other
        for other in _other_open(db, grant, answered)
        if answers_too(grant, other.details)
        and (grant.any_tool or pins.get(other.details.tool) == other.details.digest)
    ]


def _pins(db: Reader, grant: Grant, details: QuestionDetails) -> dict[str, str]:
    if grant.any_tool:
        return {}
    pins = {details.tool: details.digest}
    if grant.scope in ("reads", "server"):
        listed = catalogs.definition(db, details.catalog)
        pins |= {tool: digest for tool, (digest, read) in listed.items() if read or grant.scope == "server"}
    return pins


def _save(store: Store, db: Transaction, grant: Grant, answered: Question, answer: str, channel: str) -> None:
    """Store the grant, and release the waiting questions that it covers, the answered one first."""
    for question in (answered, *store.questions.minding_ended_holders(also_released(db, grant, answered))):
        if grant.uses_left == 0:
            break
        # A waiting call gets its use now, so that no other can take it. A later retry draws its own.
        # So does another call whose arguments must meet conditions, since only its gate can judge those.
        gets_use = question.attended and (question is answered or not grant.conditions)
        state = "answered" if gets_use else "released"
        questions.settle(db, question.id, state, answer, grant.approver, channel, grant.id)
        if grant.expires:
            questions.expire(db, question.id, max(grant.expires, time.time() + _WAKE_SECONDS))
        if grant.uses_left and gets_use:
            grant.uses_left -= 1
    grants.add(db, grant)
    grants.pin(db, grant.id, _pins(db, grant, answered.details).items())
