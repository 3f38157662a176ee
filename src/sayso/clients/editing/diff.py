"""A file's changes, as lines to show."""

from __future__ import annotations

import difflib
import re

from sayso.base.tomlfile import decode_text
from sayso.clients.editing.document import SettingsFile
from sayso.clients.secrets import without_secrets

# An unchanged line that shows where a change is: it only opens or closes a table or a list.
_STRUCTURE = re.compile(r"""[\s{}\[\],]*|\s*(?:"[^"]*"\s*:|\w+\s*=)\s*[{\[]\s*|\s*\[+[\w."' -]+\]+\s*""")


def diff(document: SettingsFile) -> list[str]:
    """A unified diff, less whatever may be a secret: terminals get shared."""
    old, new = (decode_text(data or b"", "") for data in (document.original, document.content))
    lines = list(difflib.unified_diff(old.splitlines(), new.splitlines(), n=2, lineterm=""))[2:]
    # Any other may hold a secret that nothing marks as one, as in an entry that is commented out.
    lines = [line if line[0] != " " or _STRUCTURE.fullmatch(line) else _left_out(line) for line in lines]
    return without_secrets(lines, [document.unedited().data, document.data])


def _left_out(line: str) -> str:
    return line.removesuffix(line.lstrip()) + "..."
