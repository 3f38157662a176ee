"""The names under which `sayso serve` shows tools and prompts.

A name depends on its server and tool alone, so it is the same whatever else is configured.
"""

from __future__ import annotations

import hashlib
import re

from sayso.base.jsontext import dumps

LONGEST = 48
_UNSAFE = re.compile(r"[^A-Za-z0-9_-]")


def exposed(server: str, name: str) -> str:
    """`server__name` where that is safe and can be read only one way, or else a likeness with a digest."""
    plain = f"{server}__{name}"
    if len(plain) <= LONGEST and not _UNSAFE.search(plain) and plain.index("__") == len(server):
        return plain
    digest = hashlib.sha256(dumps([server, name])).hexdigest()[:8]
    return f"{_short(server)}__{_UNSAFE.sub('_', name)}"[: LONGEST - 9] + f"_{digest}"


def may_own(server: str, shown: str) -> bool:
    return shown.startswith((f"{server}__", f"{_short(server)}__"))


def _short(server: str) -> str:
    return _UNSAFE.sub("_", server)[:16]
