"""opencode. A command is one list, and of its permission patterns the last that matches wins."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from sayso.clients.client import Client, ClientServer, Entry, Unsupported, folder_from, seconds_of, xdg_config
from sayso.clients.editing.document import SettingsFile
from sayso.clients.launch import Launch
from sayso.clients.prompt_setting import Switch

_NAMES = ("opencode.json", "opencode.jsonc")
_OWN_PERMISSIONS = ("external_directory", "doom_loop", "plan_enter", "plan_exit", "apply_patch")


class Opencode(Client):
    name = "opencode"
    title = "opencode"
    project_files = ("opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc")
    sections = (("mcp",),)
    env_key = "environment"
    remote_type = "remote"
    honours_cwd = merges_entries = True

    def user_files(self) -> list[Path]:
        """In the order of reading, so that a later file wins."""
        usual = xdg_config() / "opencode"
        files = [usual / name for name in ("config.json", *_NAMES)]
        if os.environ.get("OPENCODE_CONFIG"):
            files.append(folder_from("OPENCODE_CONFIG", usual))
        folders = (Path.home() / ".opencode", folder_from("OPENCODE_CONFIG_DIR", usual))
        return list(dict.fromkeys([*files, *(folder / name for folder in folders for name in _NAMES)]))

    def obstacle(self, entry: Entry) -> str | None:
        command = entry.get("command")
        if isinstance(command, list) and command[:1] == ["opencode"]:
            return "opencode starts itself in a way of its own"
        return None

    def scope_settings(self, scopes: tuple[str, ...]) -> Entry:
        return {"oauth": {"scope": " ".join(scopes)}}

    def start_timeout(self, entry: Entry) -> float | None:
        return seconds_of(entry.get("timeout"), 1000)

    def read(self, entry: Entry) -> Launch:
        command = entry.get("command")
        if not command or self.url_of(entry):
            return super().read(entry)
        if not (isinstance(command, list) and isinstance(command[0], str)):
            raise Unsupported("its command should be a list of text")
        return Launch(tuple(command))

    def write(self, entry: Entry, launch: Launch) -> Entry:
        if launch.url:
            return super().write(entry, launch) | {"type": "remote"}
        return self.respell(entry, {"type": "local", "command": list(launch.command)})

    def expand(self, text: str, folder: Path) -> str:
        return super().expand(re.sub(r"\{(?=env:|file:)", "${", text), folder)

    def switch(self, server: ClientServer) -> Switch:
        """Where opencode would ask, it goes before the narrower patterns, so that those still win."""
        prefix, rules = tool_prefix(server.name), _rules(server.document)
        asks = rules.get("*") == "ask" or self.tool_switches(server, server.document)
        start = list(rules).index("*") + 1 if "*" in rules else 0
        after_general = list(rules)[start:] if asks else []
        narrower = [one for one in after_general if one != prefix + "*" and _reaches(one, prefix)]
        keys = ("permission", prefix + "*")
        return Switch(str(server.document.path), keys, "allow", before=next(iter(narrower), None))

    def tool_switches(self, server: ClientServer, document: SettingsFile) -> list[Switch]:
        prefix = tool_prefix(server.name)
        asking = [one for one, action in _rules(document).items() if action == "ask" and one != prefix + "*"]
        own = [one for one in asking if one.startswith(prefix)]
        return [Switch(str(document.path), ("permission", pattern), "allow") for pattern in own]

    def asks_too(self, server: ClientServer, open: Callable[[Path], SettingsFile], folder: Path) -> bool:
        prefix, asks = tool_prefix(server.name), False  # with no pattern, opencode allows
        files = [*self.user_files(), *((server.folder or folder) / name for name in self.project_files)]
        merged = {pattern: action for path in files for pattern, action in _rules(open(path)).items()}
        for pattern, action in merged.items():
            if pattern.endswith("*") and prefix.startswith(pattern[:-1]):
                asks = action == "ask"
            elif _reaches(pattern, prefix) and action == "ask":
                asks = True
        return asks

    def shares_switch(self, name: str, other: str) -> bool:
        return _overlap(tool_prefix(name), tool_prefix(other))

    def check_switch(self, server: ClientServer, documents: Sequence[SettingsFile]) -> None:
        prefix = tool_prefix(server.name)
        if own := next((name for name in _OWN_PERMISSIONS if name.startswith(prefix)), None):
            raise Unsupported(f"{prefix}* would also allow opencode's own {own}")
        for document in documents:
            rules = _rules(document)
            before = self.switch(server).before if document is server.document else None
            overridden = list(rules)[: list(rules).index(before)] if before else list(rules)
            for pattern in overridden:
                general = pattern in ("*", prefix + "*") and rules[pattern] == "ask"
                if _reaches(pattern, prefix) and rules[pattern] != "allow" and not general:
                    raise Unsupported(f"{prefix}* would override your permission for {pattern}")
            tools = document.get(("tools",))
            for pattern in [name for name, on in tools.items() if not on] if isinstance(tools, dict) else ():
                if _overlap(re.split(r"[*?]", pattern)[0], prefix):
                    raise Unsupported(
                        f"{prefix}* would switch on {pattern}, which your tools setting has off"
                    )


def tool_prefix(name: str) -> str:
    """What opencode puts before the names of a server's tools."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name) + "_"


def _rules(document: SettingsFile) -> dict[str, Any]:
    rules = document.get(("permission",))
    return rules if isinstance(rules, dict) else {"*": rules} if rules else {}


def _reaches(pattern: str, prefix: str) -> bool:
    """Whether a pattern can match a tool of the server with this prefix."""
    start, *wild = re.split(r"[*?]", pattern)
    return _overlap(start, prefix) if wild else start.startswith(prefix)


def _overlap(one: str, other: str) -> bool:
    return one.startswith(other) or other.startswith(one)


client = Opencode()
