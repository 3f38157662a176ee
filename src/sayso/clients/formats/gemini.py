"""Gemini CLI."""

from __future__ import annotations

import re
from pathlib import Path

from sayso.clients.client import Client, ClientServer, Entry, folder_from
from sayso.clients.prompt_setting import Switch


def gemini_folder() -> Path:
    return folder_from("GEMINI_CLI_HOME", Path.home()) / ".gemini"


class Gemini(Client):
    name = "gemini"
    title = "Gemini CLI"
    project_files = (".gemini/settings.json",)
    url_keys = ("httpUrl", "url")
    remote_keys = ("headers", "oauth", "authProviderType")

    def user_files(self) -> list[Path]:
        return [gemini_folder() / "settings.json"]

    def obstacle(self, entry: Entry) -> str | None:
        if entry.get("authProviderType", "dynamic_discovery") != "dynamic_discovery":
            return "Gemini CLI signs in to it with your Google credentials"
        return None

    def expand(self, text: str, folder: Path) -> str:
        return super().expand(re.sub(r"\$(\w+)", r"${\1}", text), folder)

    def switch(self, server: ClientServer) -> Switch:
        return Switch(str(server.document.path), (*server.keys, "trust"), True)

    def shares_switch(self, name: str, other: str) -> bool:
        return False  # a project's entry replaces the user's whole, `trust` included


client = Gemini()
