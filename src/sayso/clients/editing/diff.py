"""A file's changes, as lines to show."""

from __future__ import annotations

import difflib

from sayso.base.tomlfile import decode_text
from sayso.clients.editing.document import SettingsFile
from sayso.clients.secrets import without_secrets


def diff(document: SettingsFile) -> list[str]:
    """A unified diff, less whatever may be a secret: terminals get shared."""
    old, new = (decode_text(data or b"", "") for data in (document.original, document.content))
    lines = list(difflib.unified_diff(old.splitlines(), new.splitlines(), n=2, lineterm=""))[2:]
    return without_secrets(lines, [document.unedited().data, document.data])
