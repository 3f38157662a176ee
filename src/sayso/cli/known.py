"""What is known of servers and their tools, for commands that run no gateway."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec import structs

from sayso.base import log
from sayso.base.errors import SaysoError
from sayso.policy.servers import KnownServer
from sayso.state.catalogs import CachedToolList
from sayso.state.config.servers import ServerConfig
from sayso.state.config.snapshot import Snapshot
from sayso.state.config.storage import open_store
from sayso.state.store import Store

if TYPE_CHECKING:
    from sayso.clients.wrapped import WrappedServer

_SECONDS = 30


def read_only_store(snapshot: Snapshot) -> Store:
    """The store, without making a home for the sake of reading it."""
    if snapshot.options.home.exists() or snapshot.team.database_url:
        return open_store(snapshot, log.warn)
    return Store.in_memory()


async def find_catalog(
    snapshot: Snapshot, store: Store, name: str, *, may_start: bool
) -> tuple[CachedToolList, bool]:
    """A server's tools with today's settings, and whether the tools are known at all."""
    entry = snapshot.servers.get(name)
    settings = entry.policy() if entry else {"trust": False, "trust_annotations": False, "annotations": {}}
    settings["overrides"] = settings.pop("annotations")
    catalog = CachedToolList(server=name, identity="", hello={}, tools=[])
    server, seen = None, None
    try:
        if entry and entry.startable:
            server = entry.expand()
        else:
            # It runs under `sayso run`. Its flags are in a client's entry, or else known from the last time.
            wrapped = _wrapped(snapshot, name)
            server = wrapped.config if wrapped else None
            seen = None if server else store.catalogs.get(name)
            may_start = may_start and bool(wrapped and wrapped.may_start)
            for flag in ("trust", "trust_annotations"):
                settings[flag] = settings[flag] or getattr(wrapped or seen, flag, False)
        if server:
            catalog.identity = server.identity(snapshot.options.folder)
            settings["known_server"] = server.recognized(snapshot.options.folder)
            seen = store.catalogs.get(name, catalog.identity)
        if server and seen is None and may_start:
            from sayso.gateway.upstream.probe import probe

            found = await probe(server, snapshot.options, _SECONDS, quiet=True)
            seen = structs.replace(catalog, tools=found.tools)
    except SaysoError as error:
        log.warn(f"cannot list tools: {error}")
    return structs.replace(seen or catalog, **settings), seen is not None


def server_named(snapshot: Snapshot, name: str) -> ServerConfig:
    """A server of sayso's config, or one that a client runs through sayso, ready to start."""
    entry = snapshot.servers.get(name)
    wrapped = None if entry and entry.startable else _wrapped(snapshot, name)
    if wrapped is None:
        return snapshot.server(name)
    if wrapped.config is None or not wrapped.may_start:
        raise SaysoError(f"{name} cannot be started from here: {wrapped.why_not}")
    return wrapped.config


def known_server_named(snapshot: Snapshot, name: str) -> KnownServer | None:
    try:
        return server_named(snapshot, name).recognized(snapshot.options.folder)
    except SaysoError:
        return None


def names_in_clients(snapshot: Snapshot) -> tuple[list[str], list[str]]:
    """Those of the servers that are wrapped, and those of the others."""
    from sayso.clients.formats import all_clients
    from sayso.clients.setup.discover import Survey
    from sayso.clients.wrapped import all_wrapped, unwrapped_names

    survey = Survey(all_clients().values(), snapshot.options.folder)
    return [server.name for server in all_wrapped(snapshot, survey)], unwrapped_names(survey)


def _wrapped(snapshot: Snapshot, name: str) -> WrappedServer | None:
    from sayso.clients.wrapped import find_wrapped

    return find_wrapped(name, snapshot)
