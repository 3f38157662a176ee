"""A question in three short lines. Some clients show no more, and cut each at the terminal's width."""

from __future__ import annotations

import re
from typing import Any

from sayso.base.jsontext import dumps
from sayso.base.text import cut
from sayso.state.questions import QuestionDetails

WIDTH = 100
LABELS = {
    "deny": "Deny",
    "once": "Allow once",
    "session": "Allow this tool for this session",
    "always_tool": "Always allow this tool",
    "always_reads": "Always allow this server's read-only tools",
    "always_server": "Always allow this server",
}
_EFFECTS = {"read": "only reads", "write": "adds data", "destructive": "may change or delete data"}
# Where a call acts matters more than what it carries.
_TARGET = re.compile(
    r"command|cmd|path|file|dir|source|dest|target|ur[li]|host|sql|query|repo|branch|^to$", re.I
)


def summarize(details: QuestionDetails) -> str:
    return "\n".join((f"sayso: {_headline(details)}", _place(details), arguments(details.args)))


def effect_text(details: QuestionDetails) -> str:
    """What the tool will do, and whether that is believed."""
    effect = _EFFECTS[details.effect] + (", open world" if details.open_world else "")
    if details.believed:
        return f"{effect} (hints believed)"
    if details.effect == "destructive" and details.open_world:
        return f"{_EFFECTS['destructive']} (worst case; no believed hints)"
    return f"{effect}, says the server (not believed)"


def _headline(details: QuestionDetails) -> str:
    if details.change is None:
        return f"this call {effect_text(details)}"
    fields = dict.fromkeys(re.split(r"[.:]", line[2:])[0] for line in details.change)
    news = "NEW tool" if "name" in fields else f"tool CHANGED ({cut(', '.join(fields), 36)})"
    return f"{news}; it {effect_text(details)}"


def _place(details: QuestionDetails) -> str:
    place = cut(details.tool, 48) + (f" on {cut(details.server, 32)}" if details.server else "")
    return place + (f", by sub-agent {cut(details.subagent, 24)}" if details.subagent else "")


def arguments(args: dict[str, Any], width: int = WIDTH) -> str:
    """As many as fit. A cut value, and the number left out, are marked."""
    if not args:
        return "(no arguments)"
    texts = {name: _text(value) for name, value in args.items()}
    names = sorted(texts, key=lambda name: (not _TARGET.search(name), len(texts[name]) > width))
    shown: list[str] = []
    for number, name in enumerate(names):
        rest = names[number + 1 :]
        more = f"…[+{len(rest) + 1} more]"
        label = cut(name if name.isidentifier() else _text(name), 24)
        room = width - sum(len(part) + 1 for part in shown) - len(label) - 1 - (len(more) + 1 if rest else 0)
        if shown and room < min(len(texts[name]), 18):
            return " ".join((*shown, more))
        kept_back = sum(min(len(other) + len(texts[other]) + 2, 32) for other in rest[:3])
        shown.append(f"{label}={cut(texts[name], max(room - kept_back, min(room, width * 3 // 5)))}")
    return " ".join(shown)


def _text(value: Any) -> str:
    # Quoted, so that a value cannot pass for the next argument.
    if isinstance(value, str):
        return '"' + value.replace('"', '\\"') + '"'
    return dumps(value).decode()
