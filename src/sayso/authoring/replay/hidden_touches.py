"""Whether what the log left out of a call could change what it touches, or where it is aimed."""

from __future__ import annotations

from sayso.authoring.replay.redacted import OMITTED_WORD, has_hidden_key, hides_host, is_hidden
from sayso.policy.match_input import MatchInput
from sayso.policy.touches.guess import leaves

_BUILTIN_CONTENT = ("content", "old_string", "new_string", "edits", "description", "prompt", "query")


def hides_touches(subject: MatchInput, key: str | None = None) -> bool:
    """`key` is `reads`, `writes` or `hosts`, if only that is of interest."""
    call, known, touches = subject.call, subject.inspection.known, subject.touches
    content = _BUILTIN_CONTENT if call.is_builtin else known.content if known else ()
    args = {name: value for name, value in call.args.items() if name not in content}
    if has_hidden_key(args) or any(value == OMITTED_WORD for _, value in leaves(args)):
        return True
    # What was cut from a command or a patch may name any file.
    if any(OMITTED_WORD in str(args.get(name)) for name in ("command", "patch")):
        return True
    if known and any(map(is_hidden, known.unknown.values())):
        return True
    kinds = {None: (False, True), "reads": (False,), "writes": (True,), "hosts": ()}[key]
    if any(is_hidden(use.path) for use in touches.files if use.changes in kinds):
        return True
    return key in (None, "hosts") and any(map(hides_host, touches.urls))


def hides_aims(subject: MatchInput) -> bool:
    hidden = (
        hides_host(value) if aim.kind == "url" else is_hidden(value)
        for aim in subject.inspection.aims.values()
        for value in aim.values
    )
    return any(hidden) or any(map(is_hidden, subject.touches.scope or ()))
