"""Clients' permissions as policy files in the home: one for the user's, and one for each project's."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from sayso.base.errors import SaysoError
from sayso.clients.client import Client, ClientServer
from sayso.clients.editing.document import SettingsFile
from sayso.clients.formats import all_clients
from sayso.clients.permissions import claude_code, codex, gemini, opencode
from sayso.clients.permissions.model import ALLOW, Permissions, PermissionSources
from sayso.clients.permissions.policy_file import policy_text
from sayso.clients.setup.discover import Survey, project_folders
from sayso.clients.setup.namesakes import namesake
from sayso.clients.setup.record import Record, digest
from sayso.state.config.trust import Trust, key

READERS: dict[str, Callable[[PermissionSources], Iterator[Permissions]]] = {
    "claude-code": claude_code.read,
    "codex": codex.read,
    "gemini": gemini.read,
    "opencode": opencode.read,
}


@dataclass
class CarriedFile:
    client: Client
    path: Path
    content: bytes  # empty if there is no rule
    permissions: Permissions


def carried_files(
    client: Client,
    survey: Survey,
    record: Record,
    home: Path,
    trust: Trust,
    newly_wrapped: list[ClientServer],
) -> list[CarriedFile]:
    """Raises SaysoError if one of the client's files cannot be read, since it may hold a deny."""
    servers = [server for server in survey.servers if server.client is client]
    wrapped_before = [server for server in servers if server.wrapper and server not in newly_wrapped]

    def is_trusted(project: Path) -> bool:
        """Trust in a folder above it was given before anyone saw this project."""
        entries = (trust.entries.get(key(folder)) for folder in project_folders(project))
        return any(entry and entry.trusted for entry in entries)

    open_file = _users_view(client, survey, record, wrapped_before)
    sources = PermissionSources(open_file, servers, project_folders(survey.folder), is_trusted)
    # The rules reach the clients that setup was not asked about, too.
    everyone = (
        survey
        if survey.clients.keys() == all_clients().keys()
        else Survey(all_clients().values(), survey.folder)
    )
    files = []
    for found in READERS[client.name](sources):
        if found.project and trust.state(found.project) == "distrusted":
            found.drop_allows("you distrust this project")
        _drop_allows_for_namesakes(found, client, everyone.servers)
        content = policy_text(found, client.title).encode()
        files.append(CarriedFile(client, _path(home, client, found.project), content, found))
    return files


def _drop_allows_for_namesakes(found: Permissions, client: Client, servers: list[ClientServer]) -> None:
    for one in [one for one in found.carried if one.decision == ALLOW]:
        others = (namesake(name, client, found.project, servers) for name in one.keys.get("mcpName", ()))
        if other := next(filter(None, others), None):
            found.carried.remove(one)
            where = f"{other.client.title}'s {other.name} in {other.place}"
            found.leave_out(
                one.text, f"it would also allow {where}, a different server; rename one of the two"
            )


def _users_view(
    client: Client, survey: Survey, record: Record, wrapped: list[ClientServer]
) -> Callable[[Path], SettingsFile]:
    """Opens files as they would be had no prompt been turned off for sayso's sake."""
    copies: dict[Path, SettingsFile] = {}

    def open_copy(path: str | Path) -> SettingsFile:
        document = survey.open(path)
        if document.target not in copies:
            copies[document.target] = document.unedited()
        return copies[document.target]

    for known in record.servers:
        for switch in known.switches if known.client == client.name else ():
            switch.turn_on(open_copy(switch.file))
    # With or without a record, a prompt that went off after its server was wrapped is no permission.
    for server in wrapped:
        was_off = (earlier := record.find(server)) and earlier.prompt_was_off
        if not was_off and (own := client.switch(server)):
            own.turn_on(open_copy(own.file))
    return open_copy


def _path(home: Path, client: Client, project: Path | None) -> Path:
    name = f"from-{client.name}"
    if project:
        name += f"-{re.sub(r'[^A-Za-z0-9_-]', '_', project.name)[:40]}-{digest(bytes(project))[:8]}"
    return home / "policies" / f"{name}.toml"


def read_if_there(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return b""
    except OSError as problem:
        raise SaysoError(f"cannot read {path}: {problem.strerror}") from None
