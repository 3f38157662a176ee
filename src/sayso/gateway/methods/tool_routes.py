"""From the name that a client calls to the server, the live definition and the tool's context."""

from __future__ import annotations

import time
from functools import cached_property

from sayso.base.jsontext import dumps
from sayso.base.text import cut
from sayso.base.wire.jsonrpc import INVALID_PARAMS, RpcError
from sayso.gate.definitions import ToolList
from sayso.gate.request import ToolContext
from sayso.gateway import names
from sayso.gateway.downstream.request import ClientRequest
from sayso.gateway.gateway import Gateway
from sayso.gateway.upstream.connection import Connection
from sayso.gateway.upstream.pool import UpstreamPool
from sayso.gateway.upstream.supervisor import Supervisor
from sayso.state.config.parent_gateway import is_assistant
from sayso.state.config.snapshot import Snapshot


class Route:
    def __init__(
        self, snapshot: Snapshot, upstream: Supervisor, connection: Connection, tool: ToolContext
    ) -> None:
        self.snapshot, self.upstream, self.connection, self.tool = snapshot, upstream, connection, tool
        self.to_assistant = is_assistant(upstream.config)

    @cached_property
    def mirrored(self) -> bool:
        """Whether some arguments also travel as HTTP headers."""
        return b"x-mcp-header" in dumps(self.tool.definition)


def live_route(incoming: ClientRequest, shown: str) -> Route | None:
    """The route that the last such call took, if nothing has changed since."""
    gateway = incoming.gateway
    snapshot, server = gateway.snapshot(), gateway.only or gateway.owners.get(shown)
    upstream = server.running(incoming.client, incoming.session.principal) if server else None
    if upstream is None or time.monotonic() >= upstream.fresh_until:
        return None
    route: Route | None = upstream.routes.get(shown)
    return route if route and route.snapshot is snapshot and route.connection is upstream.connection else None


def route_of_busy_server(incoming: ClientRequest, shown: str) -> Route | None:
    """By the last list of a server that may not give a new one for long. Good only for a denial."""
    gateway = incoming.gateway
    for server in gateway.owners_of(shown):
        upstream = server.running(incoming.client, incoming.session.principal)
        if upstream and upstream.busy and (route := _listed_route(gateway, server, upstream, shown)):
            return route
    return None


async def find_route(incoming: ClientRequest, shown: str, *, anew: bool = False) -> Route:
    """Raises RpcError. A tool that its server does not list cannot be judged, so it is never called."""
    gateway = incoming.gateway
    if not anew and (route := live_route(incoming, shown)):
        return route
    servers, trouble = gateway.owners_of(shown), None
    # Shortened names can share their start, and a server that is up must not wait for one that is not.
    for server in sorted(
        servers, key=lambda one: not one.running(incoming.client, incoming.session.principal)
    ):
        try:
            route = await _route_at(incoming, server, shown, anew)
            # It may be new, on a server that does not announce its changes.
            route = route or (None if anew else await _route_at(incoming, server, shown, True))
        except RpcError as error:
            route, trouble = None, error
        if route:
            return route
    trouble = trouble or RpcError(INVALID_PARAMS, f"Unknown tool: {cut(shown, 200)}")
    if not anew:
        await _log_unroutable(incoming, servers[0].name if servers else None, shown, trouble.message)
    raise trouble


async def _route_at(incoming: ClientRequest, server: UpstreamPool, shown: str, anew: bool) -> Route | None:
    gateway = incoming.gateway
    upstream, _ = await server.ready(incoming.client, incoming.session.principal)
    await upstream.tools(incoming.client, anew=anew)
    route = _listed_route(gateway, server, upstream, shown)
    if route:
        upstream.routes[shown], gateway.owners[shown] = route, server
    return route


def _listed_route(gateway: Gateway, server: UpstreamPool, upstream: Supervisor, shown: str) -> Route | None:
    snapshot = gateway.snapshot()  # first, since a reload can replace the listing
    listing, connection = upstream.listing, upstream.connection
    if listing is None or connection is None:
        return None
    if gateway.only:
        tool = shown if shown in listing.tools else None
    else:
        tool = next((one for one in listing.tools if names.exposed(server.name, one) == shown), None)
    if tool is None:
        return None
    return Route(
        snapshot, upstream, connection, ToolContext.under(snapshot, server.config, listing, tool, shown)
    )


async def _log_unroutable(incoming: ClientRequest, server: str | None, shown: str, why: str) -> None:
    gateway, tool = incoming.gateway, cut(shown, 200)
    if not gateway.only:
        tool = tool.removeprefix(f"{server}__")
    snapshot = gateway.snapshot()
    unknown = ToolContext(snapshot.engine, snapshot.context(), ToolList(server, "", {tool: {}}, {}), tool)
    request = unknown.request(
        incoming.params.get("arguments") or {},
        incoming.caller,
        incoming.session.subagent,
        incoming.session.conversation,
    )
    incoming.record = await gateway.gate.refuse(request, why)
