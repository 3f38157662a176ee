"""Which MCP server a tool belongs to, and whether a gateway stands before that server."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sayso.clients.client import Client, Unsupported
from sayso.clients.hooks.adapters.adapter import Adapter
from sayso.clients.hooks.event import HookTool
from sayso.clients.launch import Launch, Wrapper
from sayso.clients.setup.discover import Survey, project_folders


class Origin(NamedTuple):
    """A server and a tool that a client's name for a tool may stand for."""

    server: str
    tool: str
    launch: Launch  # empty if the client's files do not have it

    @property
    def is_wrapped(self) -> bool:
        return Wrapper.parse(self.launch.command) is not None or has_own_gate(self.launch)


def has_own_gate(launch: Launch) -> bool:
    """Whether it is sayso's bundled assistant."""
    at = launch.command.index("assistant") if "assistant" in launch.command else 0
    return at > 0 and Wrapper.parse((*launch.command[:at], *launch.command[at + 1 :])) is not None


class ServerLists:
    """Clients' server lists, read again when a file changes. Claude Code's can have megabytes."""

    def __init__(self) -> None:
        self._cache: dict[tuple[str, Path], tuple[object, Mapping[str, list[Launch]]]] = {}

    def origins(self, adapter: Adapter, tool: HookTool, folder: Path) -> list[Origin]:
        """More than one if the name is ambiguous, and none if it is not an MCP tool after all."""
        if tool.launches is not None:
            listed: Mapping[str, list[Launch]] = {name: [launch] for name, launch in tool.launches.items()}
        else:
            listed = self._listed(adapter.client, folder) if tool.in_settings else {}
        if tool.server:
            name = tool.mcp_name or tool.client_name.removeprefix(adapter.mcp_prefix(tool.server))
            return [Origin(tool.server, name, launch) for launch in listed.get(tool.server) or [Launch()]]
        found = [
            Origin(server, tool.client_name.removeprefix(prefix), launch)
            for server, launches in listed.items()
            if tool.client_name.startswith(prefix := adapter.mcp_prefix(server))
            for launch in launches
        ]
        if not found and tool.client_name.startswith("mcp__"):  # a plugin's or a connector's
            server, _, name = tool.client_name.removeprefix("mcp__").partition("__")
            return [Origin(server, name or server, Launch())]
        return found

    def _listed(self, client: Client, folder: Path) -> Mapping[str, list[Launch]]:
        folders = project_folders(folder)
        files = [*client.user_files(), *(one / name for one in folders for name in client.project_files)]
        stamps = [_stamp(file) for file in files]
        known = self._cache.get((client.name, folder))
        if known is None or known[0] != stamps:
            known = self._cache[client.name, folder] = stamps, _read(client, folder)
        return known[1]


def _read(client: Client, folder: Path) -> dict[str, list[Launch]]:
    """Where several files define one name, sayso cannot be sure which the client took, so all count."""
    survey = Survey([client], folder)
    listed: dict[str, list[Launch]] = {}
    for server in survey.servers:
        if server.folder is None or folder.is_relative_to(server.folder):
            with suppress(Unsupported):  # such as an entry that only turns another on or off
                launch = client.read(server.entry)
                listed.setdefault(server.name, []).append(launch)
    if survey.unreadable:  # that file may replace any of them by one that is not wrapped
        return {name: [*launches, Launch()] for name, launches in listed.items()}
    return listed


def _stamp(path: Path) -> tuple[int, int, int] | None:
    try:
        stat = os.stat(path)
    except OSError:
        return None
    return stat.st_ino, stat.st_ctime_ns, stat.st_size
