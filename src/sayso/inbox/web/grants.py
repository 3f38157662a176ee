"""The grants that bear on a folder, each with the reason if no call can use it any more."""

from __future__ import annotations

import os
from contextlib import suppress

from sayso.base.errors import FileError
from sayso.base.jsontext import Json
from sayso.base.text import visible
from sayso.gate.answers import live_grants
from sayso.gate.bus import MessageBus
from sayso.gate.gate import Gate
from sayso.gate.request import Caller
from sayso.inbox.views import grant_view
from sayso.inbox.web.projects import Projects, Server, project_holding
from sayso.inbox.web.views import spelt_out
from sayso.state.grants import Grant
from sayso.state.store import Store


def grants_table(store: Store, projects: Projects, folder: str | None) -> Json:
    """Blocks. Without a folder, all grants."""
    folder = folder if folder in projects.folders else None
    places = {*projects.within(folder), project_holding(folder)} if folder else set()
    gate, rows = Gate(store, MessageBus()), []
    for grant in live_grants(store):
        where = [grant.project] if grant.project else _folders_of_server(projects, grant)
        if folder and where and places.isdisjoint(where):
            continue
        row = grant_view(grant) | {"client": grant.client, "dead": _why_dead(gate, projects, grant)}
        rows.append(spelt_out(row) | {"where": [*map(visible, where)]})
    return {"folder": folder, "folders": projects.folders, "grants": rows}


def _folders_of_server(projects: Projects, grant: Grant) -> list[str]:
    """Where the very command that it was given for has run. None for a grant that no gateway made."""
    ours = (one for one in projects.catalogs if (one.server, one.identity) == (grant.server, grant.identity))
    return [folder for catalog in ours for folder in catalog.starts]


def _why_dead(gate: Gate, projects: Projects, grant: Grant) -> str | None:
    if grant.project and not projects.source.in_force and not os.path.isdir(grant.project):
        return "Its project's folder is gone."
    folders = _folders_of_server(projects, grant)
    with suppress(FileError):  # there is no telling while a file is broken
        named = [
            server
            for folder in projects.folders
            if folders
            for server in projects.servers(folder)
            if server.settings.name == grant.server
        ]
        same = [one for one in named if one.catalog and one.catalog.identity == grant.identity]
        if same:
            reasons = [_why_unusable(gate, server, grant) for server in same]
            return reasons[0] if all(reasons) else None
        if named and set(folders) & {str(one.snapshot.options.folder) for one in named}:
            return (
                f"The server {grant.server} has another command or URL now, which this grant does not cover."
            )
        if folders and (set(folders) <= set(projects.folders) or not projects.source.in_force):
            return f"The server {grant.server} is no longer set up where it ran."
    return None


def _why_unusable(gate: Gate, server: Server, grant: Grant) -> str | None:
    if server.disabled:
        return f"The server {grant.server} is disabled."
    if not grant.tool:
        return None
    tool = next((one for one in server.tools() if one.name == grant.tool), None)
    if tool is None:
        return "The server no longer has this tool."
    caller = Caller("inbox", grant.client or "inbox", grant.principal, grant.session)
    if tool.is_hidden_from(caller, grant.subagent):
        return "A rule denies this tool."
    evaluation = gate.preview(tool.request({}, caller, grant.subagent))
    return "The tool has changed, so its next call asks again." if evaluation.change else None
