"""The gateway's state: its servers, its gate, and the policy that both follow as it changes."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from msgspec import structs

from sayso.base import log
from sayso.base.errors import FileError
from sayso.base.jsontext import Json
from sayso.base.wire.jsonrpc import Message, RpcError
from sayso.gate.definitions import ToolList
from sayso.gate.gate import Gate
from sayso.gate.saved import record_baselines
from sayso.gateway import names
from sayso.gateway.downstream.session import OpenRequest, Session
from sayso.gateway.downstream.subscriptions import Listener
from sayso.gateway.shown import shown_tools
from sayso.gateway.tasks import Tasks
from sayso.gateway.upstream.connection import ClientInfo, Connection, Pending
from sayso.gateway.upstream.pool import UpstreamPool
from sayso.gateway.upstream.subscriptions import LISTS
from sayso.gateway.upstream.supervisor import Supervisor
from sayso.state.catalogs import CachedToolList
from sayso.state.config.live import LiveConfig
from sayso.state.config.servers import ServerConfig
from sayso.state.config.snapshot import Snapshot
from sayso.state.db.database import StoreError
from sayso.state.gateway_starts import GatewayStart

_WATCH_SECONDS = 0.5
OnServerMessage = Callable[["Gateway", Supervisor, Connection, Message, Pending | None], None]


class Gateway:
    """Guards `single`, or else every configured server. `shared` means that it has many clients."""

    def __init__(
        self,
        live: LiveConfig,
        gate: Gate,
        single: ServerConfig | None,
        on_server_message: OnServerMessage,
        *,
        shared: bool,
    ) -> None:
        self._on_server_message = on_server_message
        self.live, self.gate, self.shared, self._single = live, gate, shared, single
        self._snapshot = live.current()
        self.limits = self._snapshot.limits
        self.servers: dict[str, UpstreamPool] = {}
        self.only: UpstreamPool | None = None
        self.owners: dict[str, UpstreamPool] = {}  # by the name of a tool that was called
        self.resource_owners: dict[tuple[str | None, str], UpstreamPool] = {}
        self.listeners: set[Listener] = set()
        self.session_listeners: dict[Session, Listener] = {}
        self.parked: dict[str, OpenRequest] = {}
        self.tasks: set[asyncio.Task[None]] = set()
        self.tasks_seen = Tasks()
        self.in_flight = 0
        self.has_named_callers = False
        self._stood_in: dict[
            UpstreamPool, list[Json]
        ] = {}  # what clients were told while a server was not up
        self._paused = False

    def start(self) -> None:
        """Starts every server at once. Raises FileError."""
        for config in self._wanted(self._snapshot, strict=True):
            self._add(config)
        self.only = self.servers[self._single.name] if self._single else None
        self.background(self._watch())

    async def close(self) -> None:
        for incoming in list(self.parked.values()):
            incoming.cancel()
        for task in self.tasks:
            task.cancel()
        await asyncio.gather(
            *self.tasks, *(server.close() for server in self.servers.values()), return_exceptions=True
        )

    def snapshot(self) -> Snapshot:
        snapshot = self.live.current()
        if snapshot is not self._snapshot:
            self._follow(snapshot)
        return snapshot

    def end_session(self, session: Session) -> None:
        session.hang_up()
        for incoming in list(session.open_requests.values()):
            incoming.cancel("the client has gone")
        if listener := self.session_listeners.pop(session, None):
            listener.close()
        for question in session.forms:
            self.gate.withdraw(question)
        if session.id:
            self.gate.end_session(session.id)

    def listener_of(self, session: Session) -> Listener:
        """The one through which a session hears of changes."""
        if session not in self.session_listeners:
            self.session_listeners[session] = Listener.for_session(self.listeners, session)
        return self.session_listeners[session]

    def owners_of(self, shown: str) -> list[UpstreamPool]:
        """The servers that a tool or prompt of this name could be from."""
        self.snapshot()
        return (
            [self.only]
            if self.only
            else [one for one in self.servers.values() if names.may_own(one.name, shown)]
        )

    def pause(self, paused: bool) -> None:
        self._paused = paused
        for server in self.servers.values():
            for upstream in server.all():
                upstream.pause(paused)

    def background(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)

    def warm_up(self, server: UpstreamPool, client: ClientInfo, principal: str | None) -> None:
        """Have the tools ready before they are asked for, and tell of them if they come late."""

        async def fetch() -> None:
            with suppress(RpcError):
                upstream, _ = await server.ready(client, principal)
                await upstream.tools(client)

        if not self.only:
            self.background(fetch())

    async def remembered(self, server: UpstreamPool) -> CachedToolList | None:
        with suppress(StoreError):
            return await self.gate.store.read(self.gate.store.catalogs.get, server.name, server.identity)
        return None

    async def last_tools(
        self, server: UpstreamPool, client: ClientInfo, principal: str | None, *, remembered: bool
    ) -> list[Json]:
        """For a list that cannot wait for this server. No call is judged on them."""
        upstream = server.upstreams.get(server.key(client, principal))
        catalog = await self.remembered(server) if remembered else None
        tools: list[Json] = (
            upstream.tools_page["tools"]
            if upstream and upstream.listing
            else catalog.tools
            if catalog
            else []
        )
        self._stood_in[server] = tools
        self.warm_up(server, client, principal)
        return tools

    def announce(self, kind: str, upstream: Supervisor | None = None, params: Json | None = None) -> None:
        """Tell of a changed list: those whom `upstream` serves, or else everyone."""
        server = self.servers.get(upstream.config.name) if upstream else None
        if kind == "resources":
            self.resource_owners.clear()
        for listener in list(self.listeners):
            served = (
                not (server and upstream)
                or server.key(listener.client, listener.session.principal) == upstream.key
            )
            if served and kind in listener.kinds:
                listener.deliver(f"notifications/{kind}/list_changed", params)

    # What upstreams tell us.

    def on_message(
        self, upstream: Supervisor, connection: Connection, message: Message, parent: Pending | None
    ) -> None:
        self._on_server_message(self, upstream, connection, message, parent)

    def on_tools(self, upstream: Supervisor, listing: ToolList, unannounced: bool) -> None:
        store, config, connection = self.gate.store, upstream.config, upstream.connection
        tools, options = upstream.tools_page["tools"], self._snapshot.options
        catalog = CachedToolList(
            server=config.name,
            identity=upstream.identity,
            hello=connection.hello if connection else {},
            tools=tools,
            trust_annotations=config.trust_annotations,
            trust=config.trust,
            overrides=config.annotations,
            known_server=upstream.known_server,
            starts={str(options.folder): GatewayStart.now(options, self._single)},
        )

        def keep() -> None:
            with suppress(StoreError):  # the gate tries again, and refuses the call if it cannot
                record_baselines(store.state, listing)
                store.catalogs.remember(catalog)

        store.run(keep)
        server = self.servers.get(config.name)
        stood_in = self._stood_in.pop(server, None) if server else None
        if unannounced or stood_in not in (None, tools):
            self.announce("tools", upstream)
        for kind in LISTS[1:] if stood_in is not None and connection else ():
            if connection and connection.offers(kind):
                self.announce(kind, upstream)

    def on_trouble(self, upstream: Supervisor, reason: str) -> None:
        log.warn(f"server {upstream.config.name}: {reason}")

    # Following the files.

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            self.snapshot()

    def _wanted(self, snapshot: Snapshot, *, strict: bool) -> list[ServerConfig]:
        if self._single:
            return [snapshot.with_settings(self._single)]
        configs = []
        for name in snapshot.server_names():
            try:
                configs.append(snapshot.server(name))
            except FileError as error:
                if strict:
                    raise
                log.warn(f"{error} The server is left out.")
        return configs

    def _add(self, config: ServerConfig) -> None:
        def new_upstream(config: ServerConfig) -> Supervisor:
            upstream = Supervisor(config, self.limits, self._snapshot.options, self)
            upstream.pause(self._paused)
            return upstream

        most = self.limits.max_caller_processes if self.shared else None
        self.servers[config.name] = UpstreamPool(config, new_upstream, self.background, most_processes=most)

    def _follow(self, snapshot: Snapshot) -> None:
        before, old = self._shown(), self.servers
        self._snapshot, self.servers = snapshot, {}
        # Open connections keep the size that they started with.
        self.limits = structs.replace(snapshot.limits, max_message_bytes=self.limits.max_message_bytes)
        for config in self._wanted(snapshot, strict=False):
            if config.name in old and old[config.name].config.connects_like(config):
                self.servers[config.name] = old[config.name]
                old[config.name].reconfigure(config)
            else:
                self._add(config)
        gone = set(old.values()) - set(self.servers.values())
        for server in gone:
            self.background(server.close())
        if gone or self.servers.keys() != old.keys():
            self.owners.clear()
            for kind in LISTS:
                self.announce(kind)
        elif self._shown() != before:
            self.announce("tools")

    def _shown(self) -> list[list[Json]]:
        principals = {listener.session.principal for listener in self.listeners}
        return [
            list(
                shown_tools(
                    self._snapshot, server, upstream.tools_page["tools"], principal, merged=not self.only
                )
            )
            for server in self.servers.values()
            for upstream in server.all()
            for principal in principals
            if upstream.listing
        ]
