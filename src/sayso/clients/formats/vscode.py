"""Visual Studio Code, with its profiles and its other builds."""

from __future__ import annotations

from pathlib import Path

from sayso.clients.client import Client, Entry, application_data

BUILDS = ("Code", "Code - Insiders", "VSCodium")


class VsCode(Client):
    name = "vscode"
    title = "VS Code"
    project_files = (".vscode/mcp.json",)
    sections = (("servers",),)
    remote_type = "http"
    honours_cwd = True

    def user_files(self) -> list[Path]:
        users = [application_data() / build / "User" for build in BUILDS]
        return [folder / "mcp.json" for user in users for folder in (user, *sorted(user.glob("profiles/*")))]

    def obstacle(self, entry: Entry) -> str | None:
        if entry.get("sandboxEnabled"):
            return "sayso would be inside its sandbox, and cut off from its own files"
        return None


client = VsCode()
