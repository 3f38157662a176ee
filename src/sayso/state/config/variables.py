"""Filling in the ${VARIABLES} of a server's settings, as the clients do."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path

_BRACED = r"\$\{(?:env:)?(?P<name>[^}:]+(?::(?!-)[^}]*)?)(?::-(?P<default>[^}]*))?\}"
BARE = r"\$(?P<bare>[A-Za-z_]\w*)"


def expand_variables(
    text: str, workspace: Path, *, bare: bool = False, inputs: Mapping[str, str] = {}
) -> str:
    """${NAME}, ${NAME:-default} and ${workspace}; with `bare`, also $NAME. Raises LookupError with a message.

    `inputs` has the defaults for ${input:KEY}, which VS Code would ask the user for.
    """
    known = {
        "workspace": str(workspace),
        "workspaceFolder": str(workspace),
        "workspaceFolderBasename": workspace.name,
        "userHome": os.path.expanduser("~"),
        "pathSeparator": os.sep,
        "/": os.sep,
    }

    def value(match: re.Match[str]) -> str:
        if (name := match["name"]) is None:
            return os.environ.get(match["bare"], match[0])
        kind, _, key = name.partition(":")
        if kind == "input" and key:
            found = os.environ.get(_input_variable(key), inputs.get(key))
        else:
            found = known.get(name) or os.environ.get(name)
        if not found and match["default"] is not None:
            return match["default"]
        if found is None:
            raise LookupError(_why_missing(name))
        return found

    return re.sub(f"{_BRACED}|{BARE}" if bare else _BRACED, value, text)


def _input_variable(key: str) -> str:
    return "SAYSO_INPUT_" + re.sub(r"[^A-Z0-9]", "_", key.upper())


def _why_missing(name: str) -> str:
    kind, _, key = name.partition(":")
    if not key:
        return f"the variable {name} is not set. Set it, or give a default: ${{{name}:-value}}."
    if kind == "input":
        return f"sayso cannot ask for ${{{name}}}. Set the variable {_input_variable(key)} to its value."
    return (
        f"only the client can fill in ${{{name}}}. Write the value itself, or ${{env:NAME}} for a variable."
    )
