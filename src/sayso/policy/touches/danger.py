"""The guess about which calls of an unknown tool are too dangerous for a narrow grant."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any

from sayso.policy.touches.guess import leaves, suggests, vocabulary, words_of

_ON = ("true", "yes", "1")
_SECOND_URL = re.compile(r"[,;\s]\w{2,16}://")
_COMMENTS = re.compile(r"(?s)(?:[\s(;]|--[^\n]*\n|/\*.*?\*/)*")
# In lower case a keyword may be a word of a search, so more of the statement must follow it.
_STATEMENT = re.compile(
    r"""(?xs)
    (?: SELECT | INSERT | UPDATE | DELETE | MERGE | CREATE | ALTER | DROP | GRANT | REVOKE | CALL
      | EXEC(?:UTE)? | COPY | SET | DO | BEGIN | SHOW | DESCRIBE | EXPLAIN | ATTACH | VACUUM | MATCH ) \b
  | (?i: select \b (?: .*\bfrom\b | \s*(?:[\d*'@]|\w+\() )
      | (?:insert|replace|merge) \s+ (?:into|or|ignore) \b
      | update\b.*\bset\b | delete\s+from\b | with\b.*\bas\s*\(
      | truncate\b | pragma\b | (?:begin|vacuum) \s* (?:;|$)
      | (?:create|alter|drop|show) \s+ (?:\w+\s+){0,3}
        (?:table|index|view|database|schema|user|role|function|procedure|trigger|extension|column)s? \b
      | (?:grant|revoke) \s+ (?:all|select|insert|update|delete) \b
      | (?:call\s+[\w.]+|match|mutation\s*\w*) \s* [({] )
    """
)


def is_sql(name: str, text: str) -> bool:
    if suggests(name, "sql"):
        return True
    comments = _COMMENTS.match(text) if suggests(name, "queries") else None
    return comments is not None and bool(_STATEMENT.match(text[comments.end() :][:2048]))


def deletes(tool: str) -> bool:
    return bool(set(words_of(tool[:256])) & set(vocabulary()["deleting"]["tools"]))


def guessed_danger(tool: str, args: Mapping[str, Any], *, is_shell: bool = False) -> str | None:
    """Why no narrow grant may cover this call. A shell's name only says what its command shows anyway."""
    values = list(leaves(args))
    switches = _switches(values)
    for danger, words in vocabulary()["dangerous_switches"].items():
        if switches & set(words):
            return str(danger)
    return (
        _by_names(words_of(tool[:256]), [name for name, _ in values], is_shell)
        or (_by_what_it_deletes(words_of(tool[:256]), switches) if deletes(tool) else None)
        or next(filter(None, (_danger_in(name, value) for name, value in values)), None)
    )


def _switches(values: Iterable[tuple[str, Any]]) -> set[str]:
    """The words of all that is turned on, as by `force = true`, `flags = ["--force"]` or `mode = "hard"`."""
    found: set[str] = set()
    for name, value in values:
        if not isinstance(value, str | int) or suggests(name, "content"):
            continue
        if value in (1, *_ON) or value == "True":
            found.update(words_of(name[-64:]))
        elif isinstance(value, str) and (value.startswith("--") or "mode" in words_of(name[-64:])):
            found.update(words_of(value[:64]))
    return found


def _by_names(words: tuple[str, ...], arguments: list[str], is_shell: bool) -> str | None:
    lists = vocabulary()
    said = {*words, *map(" ".join, pairwise(words)), f"={' '.join(words)}"}
    is_about_files = bool(set(words) & set(lists["not_payments"]))
    reading = [at for at, word in enumerate(words[:2]) if word in lists["reading"]]
    if reading:
        said = set(words[: reading[0]])
    for danger, names in lists["dangerous_tools"].items():
        is_excused = (danger == "runs code" and is_shell) or (danger == "makes a payment" and is_about_files)
        if said & set(names) and not is_excused:
            return str(danger)
    return "makes a payment" if not reading and any(suggests(name, "money") for name in arguments) else None


def _by_what_it_deletes(words: tuple[str, ...], switches: set[str]) -> str | None:
    deleting = vocabulary()["deleting"]
    if set(words) & set(deleting["folders"]) or switches & set(deleting["switches"]):
        return "deletes recursively"
    # `delete_project` and `project_delete`, but not `delete_project_label`.
    last = set(words[-2:])
    return "destroys data" if last & set(deleting["tools"]) and last & set(deleting["wholes"]) else None


def _danger_in(name: str, value: Any) -> str | None:
    if not isinstance(value, str) or not value:
        return None
    if suggests(name, "hosts") and _SECOND_URL.search(value):
        return "holds several URLs in one text"
    if is_sql(name, value):
        from sayso.policy.servers import parse_sql

        statements = parse_sql(value)
        if statements is None:
            return "runs SQL that sayso does not understand"
        return next((each.dangerous for each in statements if each.dangerous), None)
    return "runs inline code" if suggests(name, "code") else None
