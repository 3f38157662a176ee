"""GitHub Copilot CLI. VS Code reads its user file too."""

from __future__ import annotations

from pathlib import Path

from sayso.clients.client import Client, Entry, folder_from


class Copilot(Client):
    name = "copilot"
    title = "Copilot CLI"
    project_files = (".github/mcp.json",)
    local_type = "local"
    remote_type = "http"
    honours_cwd = True

    def user_files(self) -> list[Path]:
        return [folder_from("COPILOT_HOME", Path.home() / ".copilot") / "mcp-config.json"]

    def obstacle(self, entry: Entry) -> str | None:
        if entry.get("oauthClientId") or entry.get("oidc"):
            return "Copilot CLI itself supplies its credentials"
        return None


client = Copilot()
