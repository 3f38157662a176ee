"""The audit log as the page shows it: each record as it happened, and what a conversation did in all."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

import msgspec
from msgspec import structs

from sayso.base.jsontext import Json
from sayso.base.text import cut
from sayso.gate.conversation_summary import summarize
from sayso.gate.summary import arguments, shorten
from sayso.inbox.fields import fields_of
from sayso.inbox.outcomes import CHANNELS, is_built_in
from sayso.inbox.views import entry_view
from sayso.inbox.web.views import spelt_out
from sayso.state.audit.chain import Entry
from sayso.state.audit.search import OUTCOMES, Filter, SearchPage, scan, search
from sayso.state.db.database import Reader
from sayso.state.store import Store

_MOST_LISTED = 50
# The log has only the reason for a call that ended with no decision.
_ENDINGS = {"was cancelled": "cancelled", "nobody answered": "unanswered", "gave an answer": "unanswered"}
_EVENTS = {"grant": "granted", "revoke": "revoked", "deny": "denied"}
_ANSWERS = {
    "once": "once",
    "similar": "with similar calls",
    "session": "for the session",
    "always_tool": "with the whole tool",
    "always_reads": "with the read-only tools",
    "always_server": "with the whole server",
}
# What a row adds to its record: punctuation, marks of a cut, and sayso's own words.
_ADDED = re.compile(
    r'\[\+\d+( more)?\]|\(no arguments\)|\\[nrt"]|[="…·,]'
    rf"|(?<!\S)(?:{'|'.join(_ANSWERS.values())}|on|by|from|for|a rule|a grant|sayso|the client)(?![^\s,])"
)
_OUTCOME_OF_LABEL = {
    **{outcome: outcome for outcome in OUTCOMES},
    **dict.fromkeys(_ENDINGS.values(), "denied"),
    **dict.fromkeys(("waiting", "not run", "no result"), "pending"),
}
_LABEL = re.compile(rf"(?<!\S)({'|'.join(_OUTCOME_OF_LABEL)})(?!\S)")
_EVENT_LABEL = re.compile(rf"^\s*(?:{'|'.join(_EVENTS.values())})\s")


def history_page(store: Store, text: str, show: str | None, before: str | None) -> Json:
    """Blocks."""
    wanted = Filter(text=text, outcome=show if show in OUTCOMES else None, events=show == "events")
    page = _search(store.audit.log(), wanted, before)
    pending = any(entry.outcome == "pending" for entry in page.entries)
    waiting = {one.details.call_id for one in store.questions.open() if one.attended} if pending else set()
    return {"entries": [_row(entry, entry.id in waiting) for entry in page.entries], "next": page.next}


def conversation_summary(store: Store, id: str) -> Json:
    """Blocks."""
    spared = 0

    def counting(entries: Iterator[Entry]) -> Iterator[Entry]:
        nonlocal spared
        for entry in entries:
            # Of a call that was left to a client's own rules, nobody knows whether it asked.
            spared += entry.outcome == "allowed" and not entry.answer and entry.channel != "client"
            yield entry

    summary = summarize(counting(scan(store.audit.log(), Filter(conversation=id))))
    lists = {
        "Changed": summary.files_changed + summary.other_changes,
        "Ran": summary.commands,
        "Reached": summary.hosts,
    }
    counts = {"calls": summary.calls, "asked": summary.asked, "refused": summary.refused, "spared": spared}
    return counts | {"lists": {name: _listed(found) for name, found in lists.items() if found}}


def _listed(found: Counter[str]) -> Json:
    return {"count": len(found), "items": [shorten(key, 48) for key, _ in found.most_common(_MOST_LISTED)]}


def _search(database: Reader, wanted: Filter, before: str | None) -> SearchPage:
    """Records that hold the words, and those whose row does."""
    words = _ADDED.sub(" ", wanted.text or "")
    words = _EVENT_LABEL.sub("", words) if wanted.events else words
    as_row = structs.replace(wanted, text=words)
    if (found := _LABEL.search(words)) and not wanted.events:
        stated = found[1] if found[1] == "cancelled" else ""
        outcome = wanted.outcome or _OUTCOME_OF_LABEL[found[1]]
        as_row = structs.replace(wanted, text=_LABEL.sub(stated, words, count=1), outcome=outcome)
    elif not words.strip():
        as_row = wanted
    pages = [search(database, one, before=before) for one in {wanted, as_row}]
    # Only down to the end of the shorter page are both complete.
    first_to_end = max(
        (page for page in pages if page.next), key=lambda page: _order(page.entries[-1]), default=None
    )
    entries = sorted(
        {entry.id: entry for page in pages for entry in page.entries}.values(), key=_order, reverse=True
    )
    if first_to_end is None:
        return SearchPage(entries, None)
    return SearchPage(
        [one for one in entries if _order(one) >= _order(first_to_end.entries[-1])], first_to_end.next
    )


def _order(entry: Entry) -> tuple[float, str]:
    return entry.time, entry.id


def _row(entry: Entry, is_waiting: bool) -> Json:
    try:
        view = entry_view(entry)
    except ValueError:  # someone edited the row, and the rest must still be readable
        view = entry_view(structs.replace(entry, args=None))
    args = view.pop("args")
    label, by = _verdict(entry, is_waiting)
    view |= {"label": label, "by": by, "who": entry.principal or entry.caller}
    row = spelt_out(view | {"where": CHANNELS.get(entry.channel or "")})
    if isinstance(args, dict):
        row |= {"brief": arguments(args, 72), "fields": msgspec.to_builtins(fields_of(args, whole=True))}
    return row


def _verdict(entry: Entry, is_waiting: bool) -> tuple[str, str]:
    """What happened, and whose doing that was."""
    person = f"by {cut(entry.approver, 40)}" if entry.approver else ""
    if entry.kind != "call":
        return _EVENTS.get(entry.kind, entry.kind), person
    if entry.outcome == "pending":
        # A client's own dialog or rules may have let it run, which a hook hears of only when it ends.
        return "waiting" if is_waiting else "no result" if is_built_in(entry) else "not run", ""
    outcome = entry.outcome or ""
    if entry.answer:
        return outcome, ", ".join(filter(None, (person, _ANSWERS.get(entry.answer))))
    if entry.channel in ("grant", "client"):
        return outcome, "by a grant" if entry.channel == "grant" else "by the client"
    if entry.decision == "ask_user" and outcome == "denied":
        ending = next((label for words, label in _ENDINGS.items() if words in (entry.reason or "")), None)
        return (ending, "") if ending else (outcome, "by sayso")
    return outcome, "by a rule" if entry.rule else "by sayso"
