"""Finding the servers that clients use: the user's own, and those of the current project."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from sayso.base.errors import FileError, SaysoError
from sayso.clients.client import Client, ClientServer
from sayso.clients.editing.document import Keys, SettingsFile


class Survey:
    """Each file is read once, however many links or clients lead to it."""

    def __init__(self, clients: Iterable[Client], folder: Path) -> None:
        self.folder = folder
        self.clients = {client.name: client for client in clients}
        self.documents: dict[str, SettingsFile] = {}
        self.problems: list[SaysoError] = []
        self.unreadable: set[str] = set()  # clients that may have more servers than were found
        self._files: dict[str, list[SettingsFile]] = {name: [] for name in self.clients}
        found: dict[tuple[Path, Keys], ClientServer] = {}
        for client in self.clients.values():
            places: list[tuple[Path, Path | None]] = [(path, None) for path in client.user_files()]
            places += [(one / name, one) for one in project_folders(folder) for name in client.project_files]
            for path, project in places:
                try:
                    self._files[client.name].append(self.open(path))
                    for server in self.servers_in(client, path, project):
                        found.setdefault((server.document.target, server.keys), server)
                except FileError as problem:
                    self.report(problem)
                    self.unreadable.add(client.name)
        self.servers = [_with_merges(server, found.values()) for server in found.values()]

    def open(self, path: str | Path) -> SettingsFile:
        real = os.path.realpath(path)
        if real not in self.documents:
            self.documents[real] = SettingsFile(Path(path))
        return self.documents[real]

    def report(self, problem: SaysoError) -> None:
        if str(problem) not in map(str, self.problems):
            self.problems.append(problem)

    def files_of(self, client: Client) -> list[SettingsFile]:
        return self._files[client.name]

    def is_in_use(self, client: Client) -> bool:
        """Whether it has left a settings file or folder, for the user or in this project."""
        folders = [folder for file in client.user_files() if (folder := file.parent) != Path.home()]
        has_files = any(document.original is not None for document in self.files_of(client))
        return has_files or any(map(os.path.isdir, [*folders, *client.other_folders(self.folder)]))

    def servers_in(self, client: Client, path: str | Path, project: Path | None) -> Iterator[ClientServer]:
        document = self.open(path)
        for section in client.sections:
            for keys, table in _tables(document.data, section):
                if not isinstance(table, dict):
                    raise FileError(f"{keys[-1]!r} should be a table of servers, by name.", path)
                folder = Path(keys[section.index("*")]) if "*" in section else project
                for name, entry in table.items():
                    if isinstance(entry, dict):
                        yield ClientServer(client, document, (*keys, name), folder, project is not None)

    def unguarded_beside(self, server: ClientServer) -> ClientServer | None:
        """A server that is not wrapped, and that the prompt switch of `server` would reach too."""
        client = server.client
        others = [other for other in self.servers if other.client is client]
        folders = [folder for file in self.files_of(client) for folder in client.other_projects(file)]
        for folder in folders:
            for name in client.project_files:
                with contextlib.suppress(FileError):  # the client cannot read it either
                    others += self.servers_in(client, folder / name, folder)
        for other in others:
            apart = server.folder and other.folder and server.folder != other.folder
            if not apart and client.shares_switch(server.name, other.name) and other.unguarded:
                return other
        return None


def _with_merges(server: ClientServer, servers: Iterable[ClientServer]) -> ClientServer:
    """Half of a wrapped entry and half of another would start something that nobody wrote."""
    client = server.client
    for other in servers if client.merges_entries else ():
        if other is not server and other.client is client and other.name == server.name:
            entries = (server.entry, other.entry)
            both_launch = all(entry.keys() & {"cwd", *client.launch_keys} for entry in entries)
            if both_launch and not all(map(_is_whole_command, entries)):
                return replace(server, merged_with=other.document.path)
    return server


def _is_whole_command(entry: dict[str, Any]) -> bool:
    has_arguments = "args" in entry or isinstance(entry.get("command"), list)
    return "command" in entry and has_arguments and "cwd" not in entry


def project_folders(folder: Path) -> list[Path]:
    """The working folder, and its parents up to the root of its repository."""
    chain = [folder, *folder.parents]
    for number, one in enumerate(chain):
        if one == Path.home():
            break
        if os.path.exists(one / ".git"):
            return chain[: number + 1]
    return [folder]


def _tables(node: Any, section: Keys, keys: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    if not section:
        if node:
            yield keys, node
    elif isinstance(node, dict):
        for key in node if section[0] == "*" else section[:1]:
            yield from _tables(node.get(key), section[1:], (*keys, key))
