"""A gateway over HTTP, whole: MCP, the inbox for approvers, and what a load balancer and an operator read."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec import structs

from sayso.base import log
from sayso.base.errors import SaysoError
from sayso.gateway.downstream.authenticator import METADATA_PATH, Authenticator, HttpError
from sayso.gateway.downstream.http import HttpServer, refuse
from sayso.gateway.gateway import Gateway
from sayso.gateway.ops.metrics import CONTENT_TYPE
from sayso.gateway.ops.monitor import Monitor
from sayso.net import asgi
from sayso.net.access import Address
from sayso.net.asgi import Receive, Scope, Send
from sayso.state.config.team import Team
from sayso.state.db.database import StoreError

if TYPE_CHECKING:
    from sayso.inbox.web.team import TeamInbox


class HttpApp:
    def __init__(self, gateway: Gateway, authenticator: Authenticator) -> None:
        self._gateway, self._authenticator, self._team = gateway, authenticator, gateway.snapshot().team
        self._front = HttpServer(gateway, authenticator)
        self._monitor = gateway.gate.observer = Monitor(self._team)
        self._leaving = False
        gateway.background(self._watch_settings(self._team))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"].rstrip("/")
        if path == "/mcp":
            await self._front(scope, receive, send)
        elif path == "/healthz":
            await asgi.respond_json(send, 200, {"status": "ok"})
        elif path == "/readyz":
            why = self._why_not_ready()
            body = {"status": "unavailable", "reason": why} if why else {"status": "ok"}
            await asgi.respond_json(send, 503 if why else 200, body)
        elif path == "/metrics":
            await self._metrics(scope, send)
        elif path == "/inbox" or path.startswith("/inbox/"):
            await self._inbox({**scope, "root_path": "/inbox"}, receive, send)
        elif path in (METADATA_PATH, f"{METADATA_PATH}/mcp") and self._authenticator.metadata:
            await asgi.respond_json(send, 200, self._authenticator.metadata)
        else:
            await refuse(send, HttpError(404, "MCP is served at /mcp"))

    async def drain(self) -> None:
        self._leaving = True
        await asyncio.sleep(self._team.drain_delay)  # for the load balancer to notice
        if "_inbox" in vars(self):
            self._inbox.close()
        await self._front.drain()
        await self._monitor.close()

    @cached_property
    def _inbox(self) -> TeamInbox:
        from sayso.inbox.web.team import TeamInbox

        gateway, authenticator = self._gateway, self._authenticator
        return TeamInbox(
            gateway.gate.store, gateway.live, authenticator.identify, authenticator.origins.problem
        )

    def _why_not_ready(self) -> str | None:
        return "sayso is shutting down" if self._leaving else self._authenticator.tokens.trouble

    async def _metrics(self, scope: Scope, send: Send) -> None:
        gateway, store = self._gateway, self._gateway.gate.store
        if problem := self._authenticator.origins.problem(asgi.headers_of(scope)):
            await refuse(send, HttpError(403, problem))
            return
        running = [one for server in gateway.servers.values() for one in server.all() if one.connection]
        gauges = {
            "ready": ("1 while /readyz says so.", int(not self._why_not_ready())),
            "requests_in_flight": ("Held calls and listening streams included.", gateway.in_flight),
            "sessions": (
                "Sessions of clients that speak MCP before revision 2026-07-28.",
                self._front.session_count,
            ),
            "server_connections": ("Running server processes and remote links.", len(running)),
        }
        with suppress(StoreError):
            count = len(await store.read(store.questions.open_ids))
            gauges["open_questions"] = "In the store, so the same on every replica.", count
        await asgi.respond(send, 200, self._monitor.exposition(gauges), CONTENT_TYPE)

    async def _watch_settings(self, seen: Team) -> None:
        while True:
            await asyncio.sleep(1)
            team = structs.replace(self._gateway.snapshot().team, client_approvals=seen.client_approvals)
            if team not in (seen, self._team):
                log.warn("[team] has changed. Most of it takes effect at the next start.")
            seen = team


async def serve_http(gateway: Gateway, address: Address, stop: asyncio.Event, *, no_auth: bool) -> None:
    authenticator = Authenticator(gateway, address, no_auth=no_auth)
    replica, drained = HttpApp(gateway, authenticator), asyncio.Event()
    bound, address = asgi.listen(address)
    await authenticator.tokens.refresh()
    log.info(f"serving {address.url}/mcp, {authenticator.terms}")
    serving = asyncio.create_task(asgi.serve(replica, bound, drained))
    serving.add_done_callback(lambda _: stop.set())
    await stop.wait()
    await replica.drain()
    drained.set()
    try:
        await serving
    except OSError as problem:
        raise SaysoError(f"cannot serve {address.url}: {problem}") from None
