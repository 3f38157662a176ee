"""What is known of servers and their tools, for commands that run no gateway."""

from __future__ import annotations

from msgspec import structs

from sayso.base import log
from sayso.base.errors import SaysoError
from sayso.state.catalogs import CachedToolList
from sayso.state.config.snapshot import Snapshot
from sayso.state.config.storage import open_store
from sayso.state.store import Store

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
    unknown = CachedToolList(server=name, identity="", hello={}, tools=[])
    if entry is None or not entry.startable:
        # It runs under `sayso run`, so its flags are known only from the last time.
        seen = store.catalogs.get(name)
        catalog = seen or unknown
        settings = (
            entry.policy() if entry else {"trust": False, "trust_annotations": False, "annotations": {}}
        )
        return structs.replace(
            catalog,
            trust=catalog.trust or settings["trust"],
            trust_annotations=catalog.trust_annotations or settings["trust_annotations"],
            overrides=settings["annotations"],
        ), seen is not None
    seen = None
    try:
        server = entry.expand()
        unknown.identity = server.identity(snapshot.options.folder)
        seen = store.catalogs.get(name, unknown.identity)
        if seen is None and may_start:
            from sayso.gateway.upstream.probe import probe

            seen = structs.replace(unknown, tools=(await probe(server, snapshot.options, _SECONDS)).tools)
    except SaysoError as error:
        log.warn(f"cannot list tools: {error}")
    settings = entry.policy()
    settings["overrides"] = settings.pop("annotations")
    return structs.replace(seen or unknown, **settings), seen is not None
