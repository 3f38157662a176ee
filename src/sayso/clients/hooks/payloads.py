"""Reading the parts of a payload that several clients share."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping
from typing import Any

from sayso.clients.hooks.event import BadPayload, HookTool

Payload = Mapping[str, Any]

# The policy reads these. One that a model adds, and that the client ignores, must not steer a decision.
_JUDGED = {
    "command",
    "shell",
    "file_path",
    "file_paths",
    "path",
    "pattern",
    "glob",
    "patch",
    "url",
    "urls",
    "query",
}


def text(payload: Payload, key: str) -> str:
    value = payload.get(key)
    if not isinstance(value, str) or not value:
        raise BadPayload(f"its {key!r} is missing, or is not text")
    return value


def optional_text(payload: Payload, key: str) -> str | None:
    return None if payload.get(key) in (None, "") else text(payload, key)


def table(payload: Payload, key: str) -> dict[str, Any]:
    value = payload.get(key)
    if not isinstance(value, dict):
        raise BadPayload(f"its {key!r} is missing, or is not an object")
    return value


def optional_table(payload: Payload, key: str) -> dict[str, Any]:
    return {} if payload.get(key) is None else table(payload, key)


def folder(payload: Payload, key: str) -> str:
    if not os.path.isabs(path := text(payload, key)):
        raise BadPayload(f"its {key!r} is not an absolute path")
    return path


def builtin(name: str, client_name: str, given: Payload, /, **judged: Any) -> HookTool:
    """The client's other arguments stay, for rules that name them and for the person who is asked."""
    args = {key: value for key, value in judged.items() if value is not None}
    args |= {key: value for key, value in given.items() if key not in _JUDGED and key not in args}
    return HookTool(client_name, args, name)


def system_shell() -> str | None:
    """The language of a client that runs commands in the system's own shell. None is Bash."""
    return "powershell" if sys.platform == "win32" else None


def listing(client_name: str, given: Payload, path: str | None, pattern: str) -> HookTool:
    """A search for file names. The pattern itself can lead out of `path`, as in `../*` or `/etc/*`."""
    fixed = re.split(r"[*?\[{(!]", pattern)[0]
    start = fixed[: max(fixed.rfind("/"), fixed.rfind(os.sep)) + 1]
    rest = pattern[len(start) :]
    if ".." in rest or re.search(r"[{,(|][/~\\]", rest):
        path = os.path.expanduser("~")  # it may lead anywhere, so it counts as the most private place
    elif start:
        path = start if start.startswith("~") else os.path.join(path or "", start)
    return builtin("search", client_name, given, path=path, glob=rest or None)
