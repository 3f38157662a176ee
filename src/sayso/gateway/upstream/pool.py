"""A configured server, and which of its connections serves which caller.

Over stdio there is one client and one connection. Over HTTP, modern requests share one, since each carries
its own context. A legacy server's requests name no parent call, so each caller gets a process of its own.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Coroutine
from typing import Any

from msgspec import structs

from sayso.gateway.upstream.connection import ClientInfo, Connection, ServerError
from sayso.gateway.upstream.supervisor import Supervisor
from sayso.state.config.servers import ServerConfig

# One caller's clients differ, so its server is told of all that any of them may support.
_EVERYTHING = {"elicitation": {"form": {}, "url": {}}, "sampling": {}, "roots": {"listChanged": True}}


class UpstreamPool:
    def __init__(
        self,
        config: ServerConfig,
        new_upstream: Callable[[ServerConfig], Supervisor],
        background: Callable[[Coroutine[Any, Any, None]], None],
        *,
        most_processes: int | None,
    ) -> None:
        """`most_processes` is None when there is a single client."""
        self.config, self.name = config, config.name
        self._new_upstream, self._background, self._most = new_upstream, background, most_processes
        self._only_modern: bool | None = None  # known once it has refused one era
        self._spare: Supervisor | None = new_upstream(config)
        self._spare.launch()
        self.identity, self.known_server = self._spare.identity, self._spare.known_server
        self.upstreams: dict[str | None, Supervisor] = {}

    def key(self, client: ClientInfo, principal: str | None) -> str | None:
        modern = client.modern if self._only_modern is None else self._only_modern
        return None if modern or self._most is None else principal or ""

    def running(self, client: ClientInfo, principal: str | None) -> Supervisor | None:
        """The caller's connection, if it is ready now."""
        key = None if self._most is None else self.key(client, principal)
        upstream = self.upstreams.get(key)
        if upstream is None or upstream.connection is None:
            return None
        if self._most is not None:
            if upstream.connection.modern != (key is None):
                return None
            upstream.used = time.monotonic()
        return upstream

    def upstream(self, client: ClientInfo, principal: str | None) -> Supervisor:
        key = self.key(client, principal)
        if key not in self.upstreams:
            self._make_room(key)
            self.upstreams[key], self._spare = self._spare or self._new_upstream(self.config), None
            self.upstreams[key].key, self.upstreams[key].started = key, time.monotonic()
        return self.upstreams[key]

    async def ready(self, client: ClientInfo, principal: str | None) -> tuple[Supervisor, Connection]:
        """Raises RpcError."""
        told = (
            client
            if self._most is None
            else structs.replace(client, capabilities=client.capabilities | _EVERYTHING)
        )
        while True:
            upstream = self.upstream(client, principal)
            try:
                connection = await upstream.ready(told)
            except ServerError:
                if self.upstreams.get(upstream.key) is upstream or not self.upstreams:
                    raise
                continue  # it was let go while we waited
            if self._most is not None and connection.modern != (upstream.key is None):
                self._only_modern = connection.modern
                self._rekey(upstream, self.key(client, principal))
            if self.running(client, principal) is upstream:
                return upstream, connection

    def reconfigure(self, config: ServerConfig) -> None:
        self.config = config
        for upstream in self.all():
            upstream.reconfigure(config)

    def all(self) -> list[Supervisor]:
        return [*self.upstreams.values(), *([self._spare] if self._spare else [])]

    async def close(self) -> None:
        await asyncio.gather(*(upstream.close() for upstream in self.all()))

    def _rekey(self, upstream: Supervisor, key: str | None) -> None:
        """It turned out to speak the other era."""
        if self.upstreams.get(upstream.key) is not upstream:
            return
        del self.upstreams[upstream.key]
        try:
            if key not in self.upstreams:
                self._make_room(key)
                self.upstreams[key], upstream.key = upstream, key
        finally:
            if self.upstreams.get(key) is not upstream:
                self._background(upstream.close())

    def _make_room(self, key: str | None) -> None:
        own = [upstream for caller, upstream in self.upstreams.items() if caller is not None]
        if key is None or self._most is None or len(own) < self._most or self._only_modern:
            return
        idle = [upstream for upstream in own if upstream.idle]
        if not idle:
            raise ServerError(
                self.name, f"too many callers are using it (limits.maxCallerProcesses = {self._most})"
            )
        oldest = min(idle, key=lambda upstream: upstream.used)
        self._background(self.upstreams.pop(oldest.key).close())
