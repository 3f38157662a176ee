"""A question in three short lines. Some clients show no more, and cut each at the terminal's width."""

from __future__ import annotations

import re
from typing import Any

from sayso.base.durations import in_words
from sayso.base.jsontext import dumps
from sayso.base.text import cut, visible
from sayso.gate.edits import focused
from sayso.state.grants import Grant
from sayso.state.questions import QuestionDetails

WIDTH = 100
LABELS = {
    "deny": "Deny",
    "once": "Allow once",
    "similar": "Allow similar calls",
    "session": "Allow this tool for this session",
    "always_tool": "Always allow this tool",
    "always_reads": "Always allow this server's read-only tools",
    "always_server": "Always allow this server",
}
_EFFECTS = {"read": "only reads", "write": "adds data", "destructive": "may change or delete data"}
_BUILT_IN_EFFECTS = {
    "shell": "runs a command",
    "read": "reads a file",
    "search": "searches files",
    "write": "writes a file",
    "edit": "edits a file",
    "fetch": "reads from the web",
    "web_search": "searches the web",
}
# Where a call acts matters more than what it carries.
TARGET = re.compile(
    r"command|cmd|path|file|dir|source|dest|target|ur[li]|host|sql|query|repo|branch|^to$", re.I
)
_PATH = re.compile(r'"?(?:[A-Za-z]:|[\w.~-]*)[/\\][^\n;|&$`<>]{1,4096}')
_LONGEST_NAME = 48
_CONTEXT = 4  # characters kept on each side of what an edit changes


def summarize(details: QuestionDetails) -> str:
    if details.warning:  # the reason to stop and think comes first
        return "\n".join(
            (
                f"sayso: {visible(details.warning)}",
                f"{_place(details)}: {_headline(details)}",
                _gist(details),
            )
        )
    return "\n".join((f"sayso: {_headline(details)}", _place(details), _gist(details)))


def label(details: QuestionDetails, answer: str) -> str:
    """What an answer to this question would do."""
    if answer == "similar" and details.similar:
        return f"Allow from now on: {cut(details.similar.sentence, 200)}"
    if answer in ("session", "always_tool", "always_server") and details.runs_commands:
        return f"{LABELS[answer]}: every command{'' if answer == 'session' else ', in every project'}"
    return LABELS[answer]


def covered_by(grant: Grant) -> str:
    """What a grant covers, as a sentence."""
    if grant.sentence:
        return grant.sentence
    where = f" on {grant.server}" if grant.server else ""
    return {
        "session": f"Every call of {grant.tool}{where}, until its session ends",
        "tool": f"Every call of {grant.tool}{where}, in every project",
        "reads": f"Every read-only tool{where}, in every project",
        "server": f"Every tool{where}, in every project",
    }[grant.scope]


def limits_of(grant: Grant) -> list[str]:
    """Whom a new grant serves and when it ends, as far as it says."""
    limits = [
        grant.everyone and "for everyone",
        grant.expires and f"for {in_words(grant.expires - grant.created)}",
        grant.uses_left and f"for {grant.uses_left:,} call{'s' * (grant.uses_left != 1)}",
    ]
    return [limit for limit in limits if isinstance(limit, str)]


def effect_text(details: QuestionDetails) -> str:
    """What a call of the tool does, as far as that is known. It goes after "this call"."""
    if details.cwd and details.tool in _BUILT_IN_EFFECTS:
        return _BUILT_IN_EFFECTS[details.tool]
    return tool_effect(details.effect, details.open_world, believed=details.believed)


def tool_effect(effect: str, open_world: bool, *, believed: bool) -> str:
    if not believed and effect == "destructive" and open_world:
        return "may do anything: sayso does not know what this tool does"
    text = _EFFECTS[effect] + (", and may reach outside services" if open_world else "")
    return text if believed else f"{text}, says the server"


def _headline(details: QuestionDetails) -> str:
    action = cut(details.action, WIDTH) if details.action else None
    if details.change is None:
        return action or f"this call {effect_text(details)}"
    fields = dict.fromkeys(re.split(r"[.:]", line[2:])[0] for line in details.change)
    news = "NEW tool" if "name" in fields else f"tool CHANGED ({cut(', '.join(fields), 36)})"
    return f"{news}. {action}" if action else f"{news}; it {effect_text(details)}"


def _place(details: QuestionDetails) -> str:
    place = cut(details.tool, 48) + (f" on {cut(details.server, 32)}" if details.server else "")
    return place + (f", by sub-agent {cut(details.subagent, 24)}" if details.subagent else "")


def _gist(details: QuestionDetails) -> str:
    """The arguments. Where they do not fit, what is cut is not the reason for asking."""
    line = arguments(details.args)
    parts = sorted(details.parts, key=lambda part: not part.danger)
    is_whole = not parts or parts[0].text == details.args["command"].strip()
    if not is_whole and visible(_text(parts[0].text))[1:-1] not in line:
        more = f" …[+{len(parts) - 1} more]" if len(parts) > 1 else ""
        label = "in a longer command: "
        return label + cut(parts[0].text, WIDTH - len(label) - len(more)) + more
    return arguments(focused(details.args, _CONTEXT)) if "…[+" in line else line


def arguments(args: dict[str, Any], width: int = WIDTH) -> str:
    """As many as fit. A cut value, and the number left out, are marked."""
    if not args:
        return "(no arguments)"
    texts = {name: _text(value) for name, value in args.items()}
    names = sorted(texts, key=lambda name: (not TARGET.search(name), len(texts[name]) > width))
    shown: list[str] = []
    for number, name in enumerate(names):
        rest = names[number + 1 :]
        more = f"…[+{len(rest) + 1} more]"
        label = cut(name if name.isidentifier() else _text(name), 24)
        room = width - sum(len(part) + 1 for part in shown) - len(label) - 1 - (len(more) + 1 if rest else 0)
        if shown and room < min(len(texts[name]), 18):
            return " ".join((*shown, more))
        kept_back = sum(min(len(other) + len(texts[other]) + 2, 32) for other in rest[:3])
        shown.append(f"{label}={shorten(texts[name], max(room - kept_back, min(room, width * 3 // 5)))}")
    return " ".join(shown)


def shorten(text: str, width: int) -> str:
    """`cut`, except that a path loses its start and keeps its file's name."""
    if len(text) <= width or not _PATH.fullmatch(text):
        return cut(text, width)
    quote = '"' if text.startswith('"') else ""
    name = re.split(r"[/\\]", text.rstrip('/\\"'))[-1]
    tail = text[-max(width - len(quote) - 1, min(len(name) + 2, _LONGEST_NAME)) :]
    return cut(text, len(text)) if len(tail) + 2 >= len(text) else f"{quote}…{cut(tail, len(tail))}"


def _text(value: Any) -> str:
    # Quoted, so that a value cannot pass for the next argument.
    if isinstance(value, str):
        return '"' + value.replace('"', '\\"') + '"'
    return dumps(value).decode()
