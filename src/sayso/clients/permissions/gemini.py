"""The permissions in Gemini CLI's settings. Its policy files are in sayso's format already."""

from __future__ import annotations

import glob
import re
from collections.abc import Iterator
from pathlib import Path

from sayso.clients.formats.gemini import gemini_folder
from sayso.clients.permissions.model import (
    ALLOW,
    DENY,
    Permissions,
    PermissionSources,
    rule_name,
    table,
    texts,
)
from sayso.clients.setup.import_gemini import gemini_trusts

_COMMAND = re.compile(r"(?:run_shell_command|ShellTool)\((.*\S.*)\)")


def read(sources: PermissionSources) -> Iterator[Permissions]:
    yield _read_file(sources, gemini_folder() / "settings.json", None)
    for folder in sources.folders:
        if (folder / ".gemini").resolve() != gemini_folder().resolve():
            found = _read_file(sources, folder / ".gemini/settings.json", folder.resolve())
            trusted = gemini_trusts(folder) if found.carried else True
            if trusted is False:
                found.drop_allows("you distrust this project in Gemini CLI")
            elif not (trusted or sources.is_trusted(folder)):
                found.drop_untrusted_allows("Gemini CLI")
            yield found


def _read_file(sources: PermissionSources, file: Path, project: Path | None) -> Permissions:
    found, settings = Permissions(project), sources.open(file)
    for name, entry in table(settings.get(("mcpServers",))).items():
        known = (rule_name(one) for one in sources.servers if one.name == name)
        server = {"mcpName": [next(known, glob.escape(name))]}
        shown, hidden = (
            list(map(glob.escape, texts(table(entry).get(key)))) for key in ("includeTools", "excludeTools")
        )
        if table(entry).get("trust") is True and table(entry).get("includeTools") != []:
            found.add(ALLOW, "mcp", server | ({"toolName": shown} if shown else {}), f"{name}: trust")
        if hidden:
            found.add(DENY, "mcp", server | {"toolName": hidden}, f"{name}: excludeTools")
    for key, decision in (("allowed", ALLOW), ("exclude", DENY)):
        for text in texts(settings.get(("tools", key))):
            if command := _COMMAND.fullmatch(text):
                found.add(
                    decision, "shell", {"toolName": "shell", "commandPrefix": [command[1].strip()]}, text
                )
            else:
                found.leave_out(f"tools.{key}: {text}", "it is about one of Gemini CLI's tools as a whole")
                if text in ("run_shell_command", "ShellTool") and decision == DENY:
                    found.drop_allows("the shell is excluded", "shell")
    return found
