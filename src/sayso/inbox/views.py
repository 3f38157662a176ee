"""Questions, grants and records as JSON, for the command line and the web inbox."""

from __future__ import annotations

from datetime import UTC, datetime

from sayso.base.jsontext import Json, loads
from sayso.base.text import cut
from sayso.gate.answers import SCOPES
from sayso.gate.summary import arguments, covered_by, effect_text, summarize
from sayso.state.audit.chain import Entry
from sayso.state.grants import Grant
from sayso.state.questions import Question


def timestamp(when: float) -> str:
    return datetime.fromtimestamp(when, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def question_view(question: Question) -> Json:
    details = question.details
    return {
        "id": question.id,
        "server": details.server,
        "tool": details.tool,
        "args": details.args,
        "summary": summarize(details),
        "effect": details.effect,
        "open_world": details.open_world,
        "believed": details.believed,
        "effect_text": effect_text(details),
        "rule": details.rule,
        "reason": details.reason,
        "change": details.change,
        "action": details.action,
        "warning": details.warning,
        "answers": details.offers,
        "scope": details.similar.sentence if details.similar else None,
        "project": details.project,
        "caller": details.caller,
        "principal": details.principal,
        "subagent": details.subagent,
        "workspace": details.workspace,
        "waiting": question.attended,
        "created": timestamp(question.created),
        "expires": timestamp(question.expires),
    }


def grant_view(grant: Grant) -> Json:
    return {
        "id": grant.id,
        "server": grant.server or None,
        "tool": grant.tool or None,
        "scope": grant.sentence or grant.scope,
        "answer": next(answer for answer, scope in SCOPES.items() if scope == grant.scope),
        "covers": covered_by(grant),
        "project": grant.project,
        "principal": grant.principal,
        "everyone": bool(grant.everyone),
        "subagent": grant.subagent,
        "approver": grant.approver,
        "created": timestamp(grant.created),
        "expires": grant.expires and timestamp(grant.expires),
        "uses_left": grant.uses_left,
    }


def logged_arguments(text: str | None, width: int) -> str:
    """A record's arguments in one short line, in which a long path keeps its file's name."""
    try:
        args = loads(text or "null")
    except ValueError:  # someone edited the row
        args = None
    return arguments(args, width) if isinstance(args, dict) and args else cut(text or "-", width)


def entry_view(entry: Entry) -> Json:
    return {
        "id": entry.id,
        "time": timestamp(entry.time),
        "kind": entry.kind,
        "server": entry.server,
        "tool": entry.tool,
        "args": entry.args and loads(entry.args),
        "redacted": bool(entry.redacted),
        "outcome": entry.outcome,
        "decision": entry.decision,
        "rule": entry.rule,
        "reason": entry.reason,
        "answer": entry.answer,
        "approver": entry.approver,
        "channel": entry.channel,
        "caller": entry.caller,
        "principal": entry.principal,
        "subagent": entry.subagent,
        "conversation": entry.conversation,
        "project": entry.project,
        "status": entry.status,
        "duration_ms": None if entry.micros is None else entry.micros / 1000,
    }
