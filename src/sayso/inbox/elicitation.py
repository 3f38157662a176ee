"""Asking through the client's own form."""

from __future__ import annotations

from typing import Any

from sayso.base.jsontext import Json
from sayso.base.text import cut, visible
from sayso.base.wire.revisions import table
from sayso.gate.summary import label, summarize
from sayso.state.questions import QuestionDetails

METHOD = "elicitation/create"
KEY = "sayso"  # of our entry in a modern `inputRequests`
_HUMAN_SECONDS = 1.0  # clients with nobody at the keyboard dismiss a form sooner than this
# A preselected answer saves keys. These clients send it only when a person accepts; another might by itself.
_SHOW_DEFAULTS = ("claude-code", "codex-mcp-client")
_MOST_LINES, _LONGEST_LINE = 16, 600  # more would push a dialog's top or its answers off the screen


def has_forms(capabilities: Json) -> bool:
    modes = capabilities.get("elicitation")
    return isinstance(modes, dict) and ("form" in modes or "url" not in modes)


def form_for(details: QuestionDetails) -> Json:
    """`deny` comes first, because some clients preselect the first value."""
    decision = {
        "type": "string",
        "title": "Allow this call?",
        "enum": list(details.offers),
        "enumNames": [_choice(details, answer) for answer in details.offers],
    }
    if details.caller in _SHOW_DEFAULTS:
        decision["default"] = "once"
    # Claude Code cuts a choice at 48 characters, and gives the description a whole line.
    notes = [f"Similar: {cut(details.similar.sentence, 400)}"] if details.similar else []
    if details.change:
        notes += ["Changed:", *(cut(line, 160) for line in details.change[:6])]
    if notes:
        decision["description"] = " ".join(notes)
    schema = {"type": "object", "properties": {"decision": decision}, "required": ["decision"]}
    return {"mode": "form", "message": _message(details), "requestedSchema": schema}


def _message(details: QuestionDetails) -> str:
    from sayso.inbox.plain import REST, evidence_lines

    lines = evidence_lines(details, from_disk=False)  # the client reads this too
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [REST]
    return "\n".join([summarize(details), *(cut(line, _LONGEST_LINE) for line in lines)])


def _choice(details: QuestionDetails, answer: str) -> str:
    """Claude Code jumps to a choice by its first letter, so the usual ones start differently."""
    if answer == "similar" and details.similar:
        return f"Similar: {cut(details.similar.sentence, 200)}"
    return "Once" if answer == "once" else label(details, answer)


def answer_in(result: Any, seconds: float) -> str | None:
    """What a person answered, or None if nobody did."""
    action = result.get("action") if isinstance(result, dict) else None
    if action == "accept":
        decision = table(result, "content").get("decision")
        return decision if isinstance(decision, str) else None
    return "deny" if action in ("decline", "cancel") and seconds >= _HUMAN_SECONDS else None


def marked(server: str, params: Json) -> Json:
    """A server's own question, named so that it cannot pass for sayso's."""
    text = "\n".join(map(visible, str(params.get("message", "")).splitlines()))
    return {**params, "message": f"[server {visible(server)}] {text}"}
