"""The clients: a table in `common.toml` for each plain one, and a module with `client` for the rest."""

from __future__ import annotations

import importlib
import pkgutil
import tomllib
from pathlib import Path
from typing import Any

from sayso.clients.client import Client, application_data
from sayso.clients.formats.vscode import BUILDS


class CommonClient(Client):
    def __init__(self, name: str, table: dict[str, Any]) -> None:
        self.name, self.title, self._user_files = name, table["title"], table["user"]
        self.project_files = tuple(table.get("project", ()))
        self.url_keys = tuple(table.get("urlKeys", Client.url_keys))
        self.remote_type = table.get("remoteType")

    def user_files(self) -> list[Path]:
        starts = {
            "~": [Path.home()],
            "VSCODE": [application_data() / build / "User/globalStorage" for build in BUILDS],
        }
        parts = [file.split("/", 1) for file in self._user_files]
        return [folder / rest for start, rest in parts for folder in starts[start]]


def all_clients() -> dict[str, Client]:
    modules = (importlib.import_module(f"{__name__}.{name}") for _, name, _ in pkgutil.iter_modules(__path__))
    tables = tomllib.loads(Path(__file__).with_name("common.toml").read_text(encoding="utf-8"))
    clients = [*(module.client for module in modules), *map(CommonClient, tables, tables.values())]
    return {client.name: client for client in sorted(clients, key=lambda client: client.name)}
