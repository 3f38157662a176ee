"""Devin's desktop application and its command line."""

from __future__ import annotations

import sys
from pathlib import Path

from sayso.clients.client import Client, Entry, application_data, xdg_config


class Devin(Client):
    name = "devin"
    title = "Devin"
    project_files = tuple(
        f".devin/{name}{scope}.json" for name in ("mcp_config", "config") for scope in ("", ".local")
    )
    type_key = "transport"
    url_keys = ("serverUrl", "url")

    def user_files(self) -> list[Path]:
        folder = (application_data() if sys.platform == "win32" else xdg_config()) / "devin"
        return [folder / "mcp_config.json", folder / "config.json"]

    def obstacle(self, entry: Entry) -> str | None:
        if entry.get("oauthClientId"):
            return "it signs in with an OAuth client that is registered for Devin"
        return None


client = Devin()
