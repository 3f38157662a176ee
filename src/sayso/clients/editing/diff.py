"""A document's changes, as lines to show."""

from __future__ import annotations

import difflib
import json
import re
from collections.abc import Iterator
from typing import Any

from sayso.base.tomlfile import decode_text
from sayso.clients.editing.document import SettingsFile

_SECRET_NAME = re.compile(r"token|secret|key|passw|auth|credential|cookie", re.IGNORECASE)
_VARIABLE = re.compile(r"(\w+ )?(\$\w+|\$?\{.*\})")


def diff(document: SettingsFile) -> list[str]:
    """A unified diff, less the values of settings that are named like secrets: terminals get shared."""
    old, new = (decode_text(data or b"", "") for data in (document.original, document.content))
    lines = list(difflib.unified_diff(old.splitlines(), new.splitlines(), n=2, lineterm=""))[2:]
    for secret in sorted(set(_secrets(document.data)), key=len, reverse=True):
        for spelling in (secret, json.dumps(secret)[1:-1]):
            lines = [line.replace(spelling, "[hidden]") for line in lines]
    return lines


def _secrets(node: Any) -> Iterator[str]:
    for name, value in node.items() if isinstance(node, dict) else ():
        if not isinstance(value, str):
            yield from _secrets(value)
        elif _SECRET_NAME.search(name) and len(value) >= 8 and not _VARIABLE.fullmatch(value):
            yield value
