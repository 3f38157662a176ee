"""Tool definitions: their digests, and what changed between two."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

from sayso.base.jsontext import Json, dumps
from sayso.policy.hints import EffectiveHints, resolve_hints
from sayso.policy.servers import KnownServer

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}"
_CLOCK = "|".join(
    (
        r"\b\d{4}-\d\d-\d\dT?",
        r"(?<![\d.:])\d\d?:\d\d(?::\d\d(?:\.\d{1,9})?)?(?![\d:])(?: ?[AaPp][Mm]\b)?",
        rf"\b(?:{_MONTH} {{1,2}}\d\d?|\d\d? {_MONTH})\b(?:,? \d{{4}}\b)?",
        r"\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)(?:[a-z]{0,3}day)?\b",
        r"\b1[7-9]\d{8}(?:\.\d{1,9}|\d{3}|\d{9})?\b",  # seconds since 1970, or finer
    )
)

_WORDING = ("description", "title")
_MAY_TELL_THE_TIME = (*_WORDING, "default", "example", "examples")


class ToolList:
    """One server's tools, as it listed them just now."""

    def __init__(
        self,
        server: str | None,
        identity: str,
        tools: Mapping[str, Json],
        overrides: Mapping[str, Json],
        known_server: KnownServer | None = None,
        *,
        folders: tuple[str, ...] = (),
    ) -> None:
        self.known_server = known_server
        self.folders = folders  # where its relative paths may start; none if its files are not this machine's
        self.server, self.identity, self.tools, self.overrides = server, identity, tools, overrides
        # Tools whose hints are milder than when they were last accepted. None until the store has told.
        self.loosened: set[str] | None = None
        self._digests: dict[str, str] = {}

    def digest(self, tool: str) -> str:
        if tool not in self._digests:
            self._digests[tool] = digest_of(_canonical(self.tools[tool]))
        return self._digests[tool]

    def steady_digest(self, tool: str) -> str:
        return steady_digest(self.tools[tool])

    def shape_digest(self, tool: str) -> str:
        """Of the definition without its descriptions and titles."""
        return digest_of(_reworded(_canonical(self.tools[tool]), _WORDING, lambda _: ""))

    def claimed(self, tool: str) -> EffectiveHints:
        """What the tool does, if the server is taken at its word."""
        hints = hints_of(self.tools[tool])
        known = self.known_server
        return resolve_hints(known.hints(tool, hints) if known else hints, self.overrides.get(tool))

    @cached_property
    def pins(self) -> dict[str, tuple[str, bool]]:
        """What a grant for the whole server would be given for: each digest, and whether it is read-only."""
        return {tool: (self.digest(tool), self.claimed(tool).effect == "read") for tool in self.tools}

    @cached_property
    def pins_digest(self) -> str:
        return digest_of(self.pins)


def hints_of(definition: Json) -> Json | None:
    hints = definition.get("annotations")
    return hints if isinstance(hints, dict) else None


def digest_of(value: Any) -> str:
    return hashlib.sha256(dumps(value, sort=True)).hexdigest()[:32]


def steady_digest(definition: Json) -> str:
    """The same from one minute to the next, even for a tool whose description tells the time."""
    # The time goes first, since `_canonical` would sort a default such as "March 1, 10:30" by it.
    timeless = _reworded(definition, _MAY_TELL_THE_TIME, lambda text: re.sub(_CLOCK, "", text))
    return digest_of(_canonical(timeless))


def difference(old: Json | None, new: Json) -> list[str]:
    """Lines that start with - or +, such as `+ annotations.readOnlyHint: true`."""
    before, after = dict(_leaves(_canonical(old), "")) if old else {}, dict(_leaves(_canonical(new), ""))
    lines = []
    for path in sorted(before.keys() | after.keys()):
        if before.get(path) != after.get(path):
            lines += [
                f"{sign} {path}: {side[path]}" for sign, side in (("-", before), ("+", after)) if path in side
            ]
    return lines


def _canonical(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _canonical(item, name) for name, item in value.items()}
    # Servers that build these from a set give them in another order at each start.
    if isinstance(value, list):
        items = [_canonical(item) for item in value]
        unordered = key in ("default", "enum", "required")
        return sorted(items, key=lambda item: dumps(item, sort=True)) if unordered else items
    if key == "default" and isinstance(value, str) and "," in value:
        return ",".join(sorted(part.strip() for part in value.split(",")))
    return value


def _reworded(value: Any, keys: tuple[str, ...], change: Callable[[str], str], key: str = "") -> Any:
    """With `change` applied to the texts under these keys."""
    if isinstance(value, list):
        return [_reworded(item, keys, change, key) for item in value]
    if isinstance(value, dict):
        return {name: _reworded(item, keys, change, name) for name, item in value.items()}
    return change(value) if key in keys and isinstance(value, str) else value


def _leaves(value: Any, path: str) -> list[tuple[str, str]]:
    if isinstance(value, dict) and value:
        return [
            leaf for key, item in value.items() for leaf in _leaves(item, f"{path}.{key}" if path else key)
        ]
    return [(path, dumps(value, sort=True).decode())]
