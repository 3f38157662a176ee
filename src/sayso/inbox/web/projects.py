"""The folders in which sayso has worked, and the servers that a gateway in one of them would guard."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from sayso.base.errors import SaysoError
from sayso.gate.definitions import ToolList
from sayso.gate.request import ToolContext
from sayso.policy.project import find_project, project_key
from sayso.state.catalogs import CachedToolList
from sayso.state.config.servers import ServerConfig
from sayso.state.config.snapshot import Snapshot
from sayso.state.config.sources import Options
from sayso.state.gateway_starts import GatewayStart
from sayso.state.store import Store

_RECENT_PROJECTS = (
    "SELECT project FROM (SELECT project, seq FROM audit ORDER BY seq DESC LIMIT 5000) recent "
    "WHERE project IS NOT NULL GROUP BY project ORDER BY max(seq) DESC LIMIT 50"
)


class PolicySource(NamedTuple):
    """A replica has one folder, and the policy `in_force` there. A local inbox reads any folder's files."""

    options: Options
    in_force: Snapshot | None = None
    problem: str | None = None  # why that is not what the files say


class Server(NamedTuple):
    snapshot: Snapshot
    settings: ServerConfig
    catalog: CachedToolList | None  # None until a gateway has run this command
    disabled: bool = False

    def tools(self) -> Iterator[ToolContext]:
        """As a gateway builds them for a live call."""
        if (catalog := self.catalog) and not self.disabled:
            tools = {tool["name"]: tool for tool in catalog.tools}
            overrides = self.settings.annotations
            listing = ToolList(catalog.server, catalog.identity, tools, overrides, catalog.known_server)
            yield from (ToolContext.under(self.snapshot, self.settings, listing, name) for name in tools)


class Projects:
    """For one request, so it reads each file once. Its methods block."""

    def __init__(self, store: Store, source: PolicySource) -> None:
        self._store, self.source = store, source
        self._snapshots: dict[Options, Snapshot] = {}
        self._servers: dict[str, list[Server]] = {}

    @cached_property
    def catalogs(self) -> list[CachedToolList]:
        return self._store.catalogs.all()

    @cached_property
    def folders(self) -> list[str]:
        """The inbox's own comes first, unless it is no project and others are."""
        own = str(self.source.options.folder)
        if self.source.in_force:
            return [own]
        starts = [(start.time, folder) for one in self.catalogs for folder, start in one.starts.items()]
        used = [project for (project,) in self._store.audit.log().query(_RECENT_PROJECTS)]
        used += [folder for _, folder in sorted(starts, reverse=True)]
        used += [grant.project for grant in self._store.grants.live() if grant.project]
        used = [folder for folder in dict.fromkeys(used) if Path(folder).is_dir()]
        return [
            *dict.fromkeys([*used, own] if Path(own) == Path.home() and own not in used else [own, *used])
        ]

    def within(self, folder: str) -> list[str]:
        """The folder, and then the others that belong to its project."""
        project = project_holding(folder)
        return [
            folder,
            *(one for one in self.folders if one != folder and project and project_holding(one) == project),
        ]

    def chosen(self, folder: str | None) -> str:
        """Only a listed folder is ever read."""
        return folder if folder and folder in self.folders else self.folders[0]

    def servers_of_project(self, folder: str) -> list[Server]:
        """The folder's own, and those that have run only elsewhere in its project. Raises FileError."""
        found = list(self.servers(folder))
        for other in self.within(folder)[1:]:
            names = {one.settings.name for one in found}
            found += [one for one in self.servers(other) if one.catalog and one.settings.name not in names]
        return sorted(found, key=lambda one: one.settings.name)

    def snapshot(self, folder: str, start: GatewayStart | None = None) -> Snapshot:
        """Raises FileError."""
        if self.source.in_force:
            return self.source.in_force
        options = structs.replace(self.source.options, folder=Path(folder))
        options = start.options(options) if start else options
        if options not in self._snapshots:
            self._snapshots[options] = Snapshot.load(options)
        return self._snapshots[options]

    def servers(self, folder: str) -> list[Server]:
        """Raises FileError."""
        if folder not in self._servers:
            self._servers[folder] = sorted(self._find_servers(folder), key=lambda one: one.settings.name)
        return self._servers[folder]

    def _find_servers(self, folder: str) -> Iterator[Server]:
        here = sorted(
            (one for one in self.catalogs if folder in one.starts), key=lambda one: one.starts[folder].time
        )
        last = {(one.server, one.starts[folder].single): one for one in here}
        base = self.snapshot(folder)
        configured = {name: base for name, entry in base.servers.items() if entry.startable}
        wrapped = {}
        for (name, single), catalog in last.items():
            start = catalog.starts[folder]
            snapshot = self.snapshot(folder, start)
            if single:
                flags = ServerConfig(name=name, trust=start.trust, trust_annotations=start.trust_annotations)
                wrapped[name] = Server(snapshot, snapshot.with_settings(flags), catalog)
            elif name in snapshot.servers and snapshot.servers[name].startable:
                configured[name] = snapshot
        for catalog in self.catalogs:
            # An earlier release did not note where it ran a server, nor which settings were flags.
            if not catalog.starts and catalog.server not in {*configured, *(name for name, _ in last)}:
                flags = ServerConfig(
                    name=catalog.server, trust=catalog.trust, trust_annotations=catalog.trust_annotations
                )
                wrapped[catalog.server] = Server(base, base.with_settings(flags), catalog)
        yield from wrapped.values()
        for name, snapshot in configured.items():
            server = self._configured(snapshot, name, last.get((name, False)))
            if name not in wrapped or server.catalog not in (None, wrapped[name].catalog):
                yield server

    def _configured(self, snapshot: Snapshot, name: str, last_run: CachedToolList | None) -> Server:
        entry = snapshot.servers[name]
        try:
            identity = entry.expand().identity(snapshot.options.folder)
            catalog = next(
                (one for one in self.catalogs if (one.server, one.identity) == (name, identity)), None
            )
        except SaysoError:  # it needs a variable that only its gateway has
            catalog = last_run
        settings = ServerConfig(name=name, **entry.policy())
        return Server(snapshot, settings, catalog, disabled=name not in snapshot.server_names())


def project_holding(folder: str) -> str | None:
    """As its grants name it."""
    project = find_project(folder)
    return project and project_key(project)
