"""Arguments as the audit log keeps them: secrets replaced, and long values cut."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import msgspec

from sayso.base.jsontext import dumps

# Replay reads these two marks, so they are part of the stored format.
REDACTED = "[redacted]"  # a whole text or number; within a text, characters that mean nothing to a shell
OMITTED = f"…{REDACTED}"  # anything else: other characters, a table, the rest of a list
MAX_TEXT = 2000
MAX_TOTAL = 16_000

_READ_PAST = 700  # the cut, so that a secret that it would split is still known for one
_INERT = re.compile(r"[\w.+/=:@%,-]*", re.A).fullmatch
# Headers, variables and form fields often come as {"name": "API_KEY", "value": "..."}.
_LABELS = frozenset({"name", "key", "label", "field", "header", "element", "selector"})
_LABELLED = frozenset({"value", "values", "text"})
# All that secrets.py finds leaves one of these in lower-cased JSON, so most calls need only this search.
_TRACE = re.compile(
    rb"p(?:ass|w|in(?!g)|ypi-|at(?![a-z]))|a(?:uth(?!or(?!iz))|kia|sia|iza)|otp|dsn|jwt|token|key|@|eyj"
    rb"|s(?:ecret|eed|k[-_]|ayso_|sn|ig(?:=|nature=))|c(?:red|ookie|ard|v[cv]|url )|b(?:earer|asic )"
    rb"|g(?:h[pousr]_|ithub_pat|lpat)|x(?:ox|app-|ai-)|h(?:f_|ooks[./])|n(?:pm_|tn_)|m(?:nemonic|ysql)"
    rb"|rk_|whsec_|ya29|identified by"
).search


def redact(args: Mapping[str, Any]) -> tuple[str, bool]:
    """JSON text, and whether anything was left out of it."""
    whole = dumps(args)
    if len(whole) <= MAX_TEXT and not _TRACE(whole.lower()):
        return whole.decode(), False
    walk = _Walk()
    kept = walk.value(args)
    return (dumps(kept) if walk.lost else whole).decode(), walk.lost


class _Walk:
    def __init__(self) -> None:
        from sayso.state.audit import secrets

        self._is_secret, self._spans = secrets.is_secret_name, secrets.secret_spans
        self._room = MAX_TOTAL
        self.lost = False

    def value(self, value: Any) -> Any:
        self._room -= 4
        if isinstance(value, str):
            return self._text(value)
        if value is None or isinstance(value, int | float):
            return value
        if isinstance(value, Mapping):
            return self._table(value)
        if isinstance(value, list | tuple):
            return self._list(value)
        return self.value(msgspec.json.decode(dumps(value)))  # a host's own object

    def _table(self, table: Mapping[Any, Any]) -> dict[str, Any]:
        labelled = any(str(key).lower() in _LABELS and self._names_secret(table[key]) for key in table)
        kept: dict[str, Any] = {}
        for key, item in table.items():
            if self._room < 0:
                return {**kept, OMITTED: self._lose(OMITTED)}
            name = key if isinstance(key, str) else str(key)
            secret = self._is_secret(name) or (labelled and name.lower() in _LABELLED)
            shown = self._text(name)
            kept[shown] = self._hide(item) if secret else self.value(item)
        return kept

    def _list(self, items: list[Any] | tuple[Any, ...]) -> list[Any]:
        kept: list[Any] = []
        after_flag = False
        for item in items:
            if self._room < 0:
                return [*kept, self._lose(OMITTED)]
            kept.append(self._hide(item) if after_flag else self.value(item))
            after_flag = (
                isinstance(item, str) and item[:2] == "--" and "=" not in item and self._is_secret(item)
            )
        return kept

    def _text(self, text: str) -> str:
        room = max(min(MAX_TEXT, self._room), 200)
        self._room -= min(len(text), room)
        window = text[: room + _READ_PAST]
        pieces: list[str] = []
        at = 0
        for start, end in self._spans(window) if _TRACE(window.encode(errors="replace").lower()) else ():
            if start < room and end > at:
                pieces += text[at:start], self._lose(REDACTED if _INERT(text, start, end) else OMITTED)
                at = end
        pieces.append(text[at:room])
        if len(text) > room:
            pieces.append(self._lose(f"{OMITTED} ({len(text)} characters in all)"))
        return "".join(pieces)

    def _names_secret(self, label: Any) -> bool:
        return isinstance(label, str) and self._is_secret(label)

    def _hide(self, value: Any) -> Any:
        self._room -= len(OMITTED)
        if value is None or isinstance(value, bool) or value == "":
            return value
        return self._lose(REDACTED if isinstance(value, str | int | float) else OMITTED)

    def _lose(self, mark: str) -> str:
        self.lost = True
        return mark
