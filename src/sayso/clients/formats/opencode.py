"""opencode. A command is one list, and of its permission patterns the last that matches wins."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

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
        return Switch(str(server.document.path), ("permission", _prefix(server.name) + "*"), "allow")

    def shares_switch(self, name: str, other: str) -> bool:
        return _overlap(_prefix(name), _prefix(other))

    def check_switch(self, server: ClientServer, documents: Sequence[SettingsFile]) -> None:
        prefix = _prefix(server.name)
        if own := next((name for name in _OWN_PERMISSIONS if name.startswith(prefix)), None):
            raise Unsupported(f"{prefix}* would also allow opencode's own {own}")
        for document in documents:
            rules = document.get(("permission",))
            for pattern, action in (rules if isinstance(rules, dict) else {"*": rules or "allow"}).items():
                start, *wild = re.split(r"[*?]", pattern)
                matches = _overlap(start, prefix) if wild else start.startswith(prefix)
                general = pattern in ("*", prefix + "*") and action == "ask"
                if matches and action != "allow" and not general:
                    raise Unsupported(f"{prefix}* would override your permission for {pattern}")
            tools = document.get(("tools",))
            for pattern in [name for name, on in tools.items() if not on] if isinstance(tools, dict) else ():
                if _overlap(re.split(r"[*?]", pattern)[0], prefix):
                    raise Unsupported(
                        f"{prefix}* would switch on {pattern}, which your tools setting has off"
                    )


def _prefix(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name) + "_"


def _overlap(one: str, other: str) -> bool:
    return one.startswith(other) or other.startswith(one)


client = Opencode()
