"""Claude Code. Servers of the "local" scope are in the user's file, under the project's path."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path

from sayso.clients.client import Client, ClientServer, Entry, folder_from
from sayso.clients.editing.document import SettingsFile
from sayso.clients.prompt_setting import Switch

# Credentials that Claude Code fills in for a command, and reads as empty in a URL or a header.
_WITHHELD = re.compile(
    r"""\$\{(
        ANTHROPIC_\w+ | CLAUDE_CODE_\w+ | AWS_\w*(?:SECRET|TOKEN)\w* | AZURE_CLIENT_\w*(?:SECRET|PASSWORD)
        | GOOGLE_APPLICATION_CREDENTIALS | CLOUDSDK_AUTH_\w+ | ACTIONS_\w+ | OTEL_\w+_HEADERS
        | (?:NPM|NODE_AUTH|PYPI|CARGO_REGISTRY|VAULT)_TOKEN | TWINE_PASSWORD | (?:PIP|UV)_\w*INDEX_URL
        | (?:HTTPS?|ALL)_PROXY | MCP_CLIENT_SECRET
    )[:}]""",
    re.VERBOSE | re.IGNORECASE,
)


def claude_folder() -> Path:
    return folder_from("CLAUDE_CONFIG_DIR", Path.home() / ".claude")


class ClaudeCode(Client):
    name = "claude-code"
    title = "Claude Code"
    project_files = (".mcp.json",)
    sections = (("mcpServers",), ("projects", "*", "mcpServers"))
    remote_type = "http"

    def user_files(self) -> list[Path]:
        return [folder_from("CLAUDE_CONFIG_DIR", Path.home()) / ".claude.json"]

    def other_folders(self, project: Path) -> list[Path]:
        return [claude_folder(), project / ".claude"]

    def other_projects(self, servers: SettingsFile) -> list[Path]:
        projects = servers.data.get("projects")
        return [Path(folder) for folder in projects] if isinstance(projects, dict) else []

    def obstacle(self, entry: Entry) -> str | None:
        if entry.get("headersHelper"):
            return "its headers come from a headersHelper command"
        if withheld := _WITHHELD.search(str([entry.get("url"), entry.get("headers")])):
            return f"Claude Code keeps {withheld[1]} from remote servers, and would give it to sayso to send"
        return None

    def scope_settings(self, scopes: tuple[str, ...]) -> Entry:
        return {"oauth": {"scopes": " ".join(scopes)}}

    def switch(self, server: ClientServer) -> Switch | None:
        if server.folder is None:
            file = claude_folder() / "settings.json"
        elif server.folder.is_dir():
            file = server.folder / ".claude/settings.local.json"  # the one that is not shared with a team
        else:
            return None
        return Switch(str(file), ("permissions", "allow"), f"mcp__{plain_name(server.name)}", listed=True)

    def tool_switches(self, server: ClientServer, document: SettingsFile) -> list[Switch]:
        keys = ("permissions", "ask")
        asks = _naming(server, document.get(keys))
        return [Switch(str(document.path), keys, ask, listed=True, removed=True) for ask in asks]

    def asks_too(self, server: ClientServer, open: Callable[[Path], SettingsFile], folder: Path) -> bool:
        local = [
            (server.folder or folder) / ".claude" / name for name in ("settings.json", "settings.local.json")
        ]
        files = [open(path) for path in (claude_folder() / "settings.json", *local)]
        whole = f"mcp__{plain_name(server.name)}"
        allows = {rule for file in files for rule in _naming(server, file.get(("permissions", "allow")))}
        modes = [mode for file in files if (mode := file.get(("permissions", "defaultMode")))]
        is_allowed = bool(allows & {whole, f"{whole}__*"}) or modes[-1:] == ["bypassPermissions"]
        return not is_allowed or any(self.tool_switches(server, file) for file in files)

    def shares_switch(self, name: str, other: str) -> bool:
        return plain_name(name).partition("__")[0] == plain_name(other).partition("__")[0]


def _naming(server: ClientServer, rules: object) -> list[str]:
    """Those of `rules` that are for the server or for one of its tools."""
    form = re.compile(rf"mcp__{plain_name(server.name)}(__[\w*-]+)?")
    listed = rules if isinstance(rules, list) else []
    return list(dict.fromkeys(rule for rule in listed if isinstance(rule, str) and form.fullmatch(rule)))


def plain_name(name: str) -> str:
    """A server's name as a permission spells it."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


client = ClaudeCode()
