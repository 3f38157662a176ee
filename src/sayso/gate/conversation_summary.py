"""What some logged calls did, such as those of one conversation."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import Any

from msgspec import Struct, field

from sayso.base.jsontext import Json, loads
from sayso.base.text import cut
from sayso.policy.call import Context, ToolCall
from sayso.policy.conditions.hosts import host_pattern
from sayso.policy.hints import tool_hints
from sayso.policy.servers import known_server
from sayso.policy.touches.inspection import inspect
from sayso.state.audit.chain import Entry

MOST_LISTED = 1000  # in each list, so that a summary of the whole log takes flat memory


class QuestionedCall(Struct):
    """A call that was asked about or refused."""

    id: str
    call: str
    outcome: str | None
    answer: str | None
    approver: str | None
    reason: str | None


class Summary(Struct):
    """The counters say how many calls had each key. Only calls that ran are in them."""

    calls: int = 0
    ran: int = 0
    asked: int = 0
    refused: int = 0
    first: float | None = None
    last: float | None = None
    conversations: Counter[str] = field(default_factory=Counter)
    files_changed: Counter[str] = field(default_factory=Counter)
    commands: Counter[str] = field(default_factory=Counter)
    hosts: Counter[str] = field(default_factory=Counter)
    other_changes: Counter[str] = field(default_factory=Counter)  # by tool
    questions: list[QuestionedCall] = field(default_factory=list)
    refusals: list[QuestionedCall] = field(default_factory=list)
    truncated: bool = False  # some list is full


def summarize(entries: Iterable[Entry]) -> Summary:
    """`entries` are calls, oldest first, as `search.scan` gives them."""
    summary = Summary()
    for entry in entries:
        summary.calls += 1
        summary.first, summary.last = summary.first or entry.time, entry.time
        _count(summary, summary.conversations, [entry.conversation] if entry.conversation else [])
        if _was_asked(entry):
            summary.asked += 1
            _list(summary, summary.questions, entry)
        if entry.outcome == "denied":
            summary.refused += 1
            _list(summary, summary.refusals, entry)
        elif entry.outcome == "allowed":
            summary.ran += 1
            _add_effects(summary, entry)
    return summary


def _was_asked(entry: Entry) -> bool:
    """A call that was left to a client's own rules is not known to have been put to anyone."""
    return bool(entry.answer) or entry.outcome == "pending"


def _add_effects(summary: Summary, entry: Entry) -> None:
    call, context = _as_it_was(entry)
    inspection = inspect(call, context)
    touches, is_command = inspection.whole, inspection.is_command
    if is_command:
        _count(summary, summary.commands, [call.args["command"]])
    reads = not call.is_builtin and tool_hints(call, True, context.known_server).effect == "read"
    sure_of_urls = (
        inspection.known or call.is_builtin or (call.annotations or {}).get("openWorldHint") is not False
    )
    if sure_of_urls and (touches.network or not is_command):
        _count(summary, summary.hosts, filter(None, map(host_pattern, touches.urls)))
    if reads or (entry.status in ("error", "failed") and not is_command):
        return
    # A path among a program's words may as well be one that it reads.
    files = [use.path for use in touches.files if use.changes and not (use.guessed and is_command)]
    _count(summary, summary.files_changed, files)
    if not (files or is_command or call.is_builtin):
        _count(summary, summary.other_changes, [_name(entry)])


def _as_it_was(entry: Entry) -> tuple[ToolCall, Context]:
    args, facts = _table(entry.args), _table(entry.facts)

    def kept(name: str, kind: type) -> Any:
        return value if isinstance(value := facts.get(name), kind) else None

    server = kept("known_server", str)
    context = Context(
        trust_annotations=True,  # for a report, a server's word is better than the worst case
        workspace=kept("workspace", str) or entry.project,
        project=kept("project", str),
        known_server=known_server(server) if server else None,
    )
    if facts.get("builtin"):
        return ToolCall.builtin(entry.tool or "", args, cwd=kept("cwd", str)), context
    hints, overrides = kept("annotations", dict), kept("overrides", dict)
    return ToolCall(entry.server, entry.tool or "", args, hints, overrides=overrides), context


def _table(text: str | None) -> Json:
    try:
        value = loads(text or "{}")
    except ValueError:  # someone edited the row
        return {}
    return value if isinstance(value, dict) else {}


def _name(entry: Entry) -> str:
    return f"{entry.server} {entry.tool}" if entry.server else entry.tool or ""


def _count(summary: Summary, counter: Counter[str], keys: Iterable[str]) -> None:
    for key in dict.fromkeys(keys):
        if key in counter or len(counter) < MOST_LISTED:
            counter[key] += 1
        else:
            summary.truncated = True


def _list(summary: Summary, listed: list[QuestionedCall], entry: Entry) -> None:
    if len(listed) >= MOST_LISTED:
        summary.truncated = True
        return
    call = f"{_name(entry)} {cut(entry.args or '{}', 80)}"
    listed.append(QuestionedCall(entry.id, call, entry.outcome, entry.answer, entry.approver, entry.reason))
