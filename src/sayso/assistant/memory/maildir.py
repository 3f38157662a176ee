"""Maildir: one file for each message, which moves from new/ to cur/ and is renamed as its flags change."""

from __future__ import annotations

import os
import re
from pathlib import Path


def is_maildir(folder: str | Path) -> bool:
    has_cur, has_new, has_tmp = (os.path.isdir(os.path.join(folder, name)) for name in ("cur", "new", "tmp"))
    return has_cur and (has_new or has_tmp)


def is_message(path: Path) -> bool:
    if path.parent.name not in ("cur", "new"):
        return False
    # Archives and git drop empty folders, so the usual form of name is enough too.
    return bool(re.match(r"\d{9,}\.[^.]+\.", path.name)) or is_maildir(path.parent.parent)


def identity(path: Path) -> tuple[Path, str]:
    """What stays the same when the message is read or flagged."""
    return path.parent.parent, re.sub(r"[:;!]2,[A-Za-z]*$", "", path.name)
