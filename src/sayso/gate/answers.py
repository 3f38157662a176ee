"""What an answer does. Forms, the inbox and approvers in a host all end here."""

from __future__ import annotations

import os
import time

from sayso.base.errors import SaysoError
from sayso.gate.decide import covers
from sayso.policy.verdict import GrantScope
from sayso.state import catalogs, grants, questions
from sayso.state.audit.redact import redact
from sayso.state.db.database import Transaction
from sayso.state.grants import Grant
from sayso.state.questions import Question, QuestionDetails
from sayso.state.store import Store

SCOPES = {"session": "session", "always_tool": "tool", "always_reads": "reads", "always_server": "server"}
_SHARED_SESSION_SECONDS = 86_400  # other machines cannot see that a killed replica's sessions ended
_WAKE_SECONDS = 2.0  # for a waiting call to take its answer, however short the grant


class AnswerError(SaysoError):
    """The question is gone, or does not take this answer."""


def offers(lift: int, *, session: bool, server: bool, read_only: bool) -> list[str]:
    """Only answers that would take effect."""
    tool, wide = lift >= GrantScope.TOOL, lift >= GrantScope.ANY and server
    offered = {
        "session": tool and session,
        "always_tool": tool,
        "always_reads": wide and read_only,
        "always_server": wide,
    }
    return ["deny", "once", *(answer for answer, works in offered.items() if works)]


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
) -> Grant | None:
    """Record the first answer, and return the grant that it made. Raises AnswerError."""
    if answer not in SCOPES and (seconds or uses or everyone):
        raise AnswerError(f"{answer} settles one call, so it takes no limit and cannot be widened")
    grant = None
    with store.state.transaction() as db:
        question = next(iter(questions.select(db, "id = ? AND state = 'open'", id)), None)
        if question is None:
            raise AnswerError(f"no question {id} is open; `sayso pending` lists those that are")
        subject = question.subject
        if answer not in subject.offers:
            raise AnswerError(f"{answer} would not take effect here. Use one of: {', '.join(subject.offers)}")
        if answer != "deny":
            _accept_definition(db, question)
        if answer in SCOPES:
            if answer == "session" and not store.local:
                seconds = seconds or _SHARED_SESSION_SECONDS
            grant = _new_grant(subject, SCOPES[answer], approver, seconds, uses, everyone)
            log_grant(store, "grant", grant, approver, channel)  # first: none is in force unrecorded
            _save(db, grant, question, answer, channel)
        else:
            questions.settle(db, id, "answered", answer, approver, channel, None)
    if answer == "deny" and not question.attended:
        _log_late_denial(store, subject, approver, channel)
    return grant


def revoke_grant(store: Store, id: str, approver: str | None, channel: str) -> Grant:
    grant = store.grants.revoke(id)
    if grant is None:
        raise AnswerError(f"there is no grant {id}; `sayso grants` lists them")
    log_grant(store, "revoke", grant, approver, channel)
    return grant


def live_grants(store: Store) -> list[Grant]:
    return [one for one in store.grants.live() if not (one.session and store.presence.has_ended(one.session))]


def log_grant(store: Store, kind: str, grant: Grant, approver: str | None, channel: str) -> None:
    where = {"server": grant.server or None, "tool": grant.tool or None, "principal": grant.principal}
    store.record_event(
        kind, f"scope: {grant.scope}", approver, rule=f"grant:{grant.id}", channel=channel, **where
    )


def _log_late_denial(store: Store, subject: QuestionDetails, approver: str | None, channel: str) -> None:
    """No call is waiting to record it, and there may be no retry."""
    args, redacted = redact(subject.args)
    call = {"server": subject.server, "tool": subject.tool, "args": args, "redacted": int(redacted)}
    who = {"principal": subject.principal, "subagent": subject.subagent, "channel": channel}
    store.record_event("deny", "a pending call", approver, outcome="denied", answer="deny", **call, **who)


def _reaches(grant: Grant, subject: QuestionDetails, lift: int) -> bool:
    who = subject.principal, subject.subagent, subject.session
    return covers(grant, lift, subject.read_only, subject.tool, *who)


def _accept_definition(db: Transaction, approved: Question) -> None:
    """Any approval pins the definition that the person was shown. Calls that waited for that go on."""
    subject = approved.subject
    server = subject.server or ""
    catalogs.set_baseline(db, server, subject.identity, subject.tool, subject.digest)
    for grant, pin in grants.near(db, server, subject.identity, subject.tool):
        if pin != subject.digest and _reaches(grant, subject, GrantScope.ANY):
            grants.pin(db, grant.id, [(subject.tool, subject.digest)])
            for question in _other_open(db, approved):
                other = question.subject
                if other.digest == subject.digest and _reaches(grant, other, other.lift):
                    questions.settle(db, question.id, "released", None, None, None, None)


def _other_open(db: Transaction, question: Question) -> list[Question]:
    subject = question.subject
    others = questions.select(
        db, "state = 'open' AND server = ? AND id != ?", subject.server or "", question.id
    )
    return [other for other in others if other.subject.identity == subject.identity]


def _new_grant(
    subject: QuestionDetails,
    scope: str,
    approver: str | None,
    seconds: float | None,
    uses: int | None,
    everyone: bool,
) -> Grant:
    now = time.time()
    return Grant(
        id=f"g{os.urandom(4).hex()}",
        scope=scope,
        server=subject.server or "",
        identity=subject.identity,
        tool=subject.tool if scope in ("session", "tool") else "",
        principal=subject.principal,
        everyone=int(everyone),
        subagent=subject.subagent,
        session=subject.session if scope == "session" else None,
        created=now,
        expires=seconds and now + seconds,
        uses_left=uses,
        approver=approver,
    )


def _save(db: Transaction, grant: Grant, answered: Question, answer: str, channel: str) -> None:
    """Store the grant, and release the waiting questions that it covers, the answered one first."""
    pins = {answered.subject.tool: answered.subject.digest}
    if grant.scope in ("reads", "server"):
        listed = catalogs.definition(db, answered.subject.catalog)
        pins |= {tool: digest for tool, (digest, read) in listed.items() if read or grant.scope == "server"}
    for question in (answered, *_other_open(db, answered)):
        subject = question.subject
        same = pins.get(subject.tool) == subject.digest
        if grant.uses_left == 0 or not (same and _reaches(grant, subject, subject.lift)):
            continue
        # A waiting call gets its use now, so that no other can take it. A later retry draws its own.
        attended = question.attended
        state = "answered" if attended else "released"
        questions.settle(db, question.id, state, answer, grant.approver, channel, grant.id)
        if grant.expires:
            questions.expire(db, question.id, max(grant.expires, time.time() + _WAKE_SECONDS))
        if grant.uses_left and attended:
            grant.uses_left -= 1
    grants.add(db, grant)
    grants.pin(db, grant.id, pins.items())
