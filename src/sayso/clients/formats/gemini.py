"""Gemini CLI."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from sayso.clients.client import Client, ClientServer, Entry, folder_from, seconds_of
from sayso.clients.launch import Launch
from sayso.clients.prompt_setting import Switch

# Those of Gemini CLI's blocked variables that setup would otherwise rename, and so let through.
_DROPPED = re.compile(
    r"LD_(PRELOAD|AUDIT|DEBUG|PROFILE|LIBRARY_PATH)"
    r"|DYLD_(INSERT_LIBRARIES|FORCE_FLAT_NAMESPACE|(FALLBACK_)?(LIBRARY|FRAMEWORK)_PATH)",
    re.IGNORECASE,
)


def gemini_folder() -> Path:
    return folder_from("GEMINI_CLI_HOME", Path.home()) / ".gemini"


class Gemini(Client):
    name = "gemini"
    title = "Gemini CLI"
    project_files = (".gemini/settings.json",)
    url_keys = ("httpUrl", "url")
    remote_keys = ("headers", "oauth", "authProviderType")
    honours_cwd = True

    def user_files(self) -> list[Path]:
        return [gemini_folder() / "settings.json"]

    def obstacle(self, entry: Entry) -> str | None:
        if entry.get("authProviderType", "dynamic_discovery") != "dynamic_discovery":
            return "Gemini CLI signs in to it with your Google credentials"
        # Gemini CLI leaves an unknown $name in a URL, and takes it out of a value in `env`.
        if re.search(r"\$(?![A-Z_{])", str(self.url_of(entry))):
            return "Gemini CLI would take the $ in its URL for a variable"
        return None

    def url_of(self, entry: Entry) -> Any:
        return entry.get("httpUrl") or entry.get("url")

    def read(self, entry: Entry) -> Launch:
        launch = super().read(entry)
        return replace(launch, sse=False) if entry.get("httpUrl") else launch

    def start_timeout(self, entry: Entry) -> float | None:
        return seconds_of(entry.get("timeout"), 1000)

    def drops(self, variable: str) -> bool:
        return bool(_DROPPED.fullmatch(variable))

    def network_environment(self, url: str) -> dict[str, str]:
        """Gemini CLI hides from a command each variable with CERT in its name or a password in its value."""
        names = [] if url.lower().startswith("http://") else ["NODE_EXTRA_CA_CERTS"]
        proxies = ("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy")
        names += [name for name in proxies if "@" in os.environ.get(name, "")]
        return {name: f"${{{name}:-}}" for name in names}

    def expand(self, text: str, folder: Path) -> str:
        return super().expand(re.sub(r"\$(\w+)", r"${\1}", text), folder)

    def switch(self, server: ClientServer) -> Switch:
        return Switch(str(server.document.path), (*server.keys, "trust"), True)

    def shares_switch(self, name: str, other: str) -> bool:
        return False  # a project's entry replaces the user's whole, `trust` included


client = Gemini()
