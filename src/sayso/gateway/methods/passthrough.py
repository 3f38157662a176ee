"""Every request but tool calls, lists and subscriptions: finding its server, and passing it on."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Any

from sayso.base.jsontext import Json
from sayso.base.text import cut
from sayso.base.wire.jsonrpc import INVALID_PARAMS, METHOD_NOT_FOUND, RpcError
from sayso.base.wire.revisions import table
from sayso.gateway import names
from sayso.gateway.downstream.request import ClientRequest
from sayso.gateway.methods.forward import UpstreamRequest
from sayso.gateway.methods.lists import collect, from_each
from sayso.gateway.upstream.pool import UpstreamPool

_RUNNING = {"call", "run", "invoke", "exec", "execute"}


async def pass_on(
    incoming: ClientRequest, server: UpstreamPool | None = None, params: Json | None = None
) -> None:
    server = server or incoming.gateway.only
    assert server
    upstream, connection = await server.ready(incoming.client, incoming.session.principal)
    UpstreamRequest(incoming, upstream, connection, params or incoming.params).send()


async def get_prompt(incoming: ClientRequest) -> None:
    server, name = await _prompt(incoming, incoming.params.get("name"))
    await pass_on(incoming, server, {**incoming.params, "name": name})


async def read_resource(incoming: ClientRequest) -> None:
    await pass_on(incoming, await resource_server(incoming, incoming.params.get("uri")))


async def complete(incoming: ClientRequest) -> None:
    ref = table(incoming.params, "ref")
    if ref.get("type") == "ref/prompt":
        server, name = await _prompt(incoming, ref.get("name"))
        await pass_on(incoming, server, {**incoming.params, "ref": {**ref, "name": name}})
    else:
        await pass_on(incoming, await resource_server(incoming, ref.get("uri")))


async def about_task(incoming: ClientRequest) -> None:
    gateway = incoming.gateway
    if upstream := gateway.tasks_seen.upstream_of(incoming.session.principal, incoming.params.get("taskId")):
        UpstreamRequest(incoming, upstream, await upstream.ready(incoming.client), incoming.params).send()
    elif gateway.only and incoming.session.principal is None:
        await pass_on(incoming)  # it may date from before the gateway started
    else:
        raise RpcError(INVALID_PARAMS, "unknown task")


async def unknown_method(incoming: ClientRequest) -> None:
    """An extension goes to the one server that can be meant, unless it looks like a way to run a tool."""
    gateway, method = incoming.gateway, incoming.method
    family = method.partition("/")[0]

    async def declares(server: UpstreamPool) -> bool:
        _, connection = await server.ready(incoming.client, incoming.session.principal)
        capabilities = table(connection.hello, "capabilities")
        declared = [*capabilities, *table(capabilities, "extensions"), *table(capabilities, "experimental")]
        return any(family in name.split("/") for name in declared)

    servers = list(gateway.servers.values())
    if len(servers) > 1:
        servers = [server for server, found in (await from_each(incoming, declares)).items() if found is True]
    if len(servers) != 1:
        raise RpcError(METHOD_NOT_FOUND, f"Method not found: {cut(method, 100)}")
    upstream, _ = await servers[0].ready(incoming.client, incoming.session.principal)
    if names_a_tool(method, incoming.params, (await upstream.tools(incoming.client)).tools):
        raise RpcError(
            METHOD_NOT_FOUND, f"sayso does not pass on {cut(method, 100)}: only tools/call may name a tool"
        )
    await pass_on(incoming, servers[0])


def names_a_tool(method: str, params: Json | None, tools: Collection[str]) -> bool:
    known = {name.casefold() for name in tools} | {"tools/call"}
    if "tool" in method.casefold() or method.casefold() in known:
        return True
    words = set(method.casefold().split("/"))
    if words & _RUNNING and words & known:
        return True
    stack: list[Any] = [{key: value for key, value in (params or {}).items() if key != "_meta"}]
    while stack:
        value = stack.pop()
        if isinstance(value, dict):
            stack += (*value.values(), *(key for key, item in value.items() if isinstance(item, dict)))
        elif isinstance(value, list):
            stack += value
        elif isinstance(value, str) and len(value) < 1000 and value.strip().casefold() in known:
            return True
    return False


async def resource_server(incoming: ClientRequest, uri: Any) -> UpstreamPool:
    """Resources keep their URIs. Where two servers list the same one, the first in the config has it."""
    gateway = incoming.gateway
    if gateway.only:
        return gateway.only
    if not isinstance(uri, str):
        raise RpcError(INVALID_PARAMS, f"{incoming.method} needs a uri")
    if server := gateway.resource_owners.get((incoming.session.principal, uri)):
        return server
    resources = await collect(incoming, "resources/list")
    server = next(
        (server for server, items in resources.items() if any(one.get("uri") == uri for one in items)), None
    )
    if server is None:
        # A tool may link to a resource that no list has. Then the likeliest template or neighbour decides.
        templates = await collect(incoming, "resources/templates/list")
        fits = {
            server: _fit(uri, resources.get(server, []), templates.get(server, []))
            for server in resources | templates
        }
        offering = [
            one
            for one in fits
            if (up := one.running(incoming.client, incoming.session.principal))
            and up.connection
            and up.connection.offers("resources")
        ]
        server = max(offering, key=fits.__getitem__, default=None)
        if server is None or not (fits[server] or len(offering) == 1):
            raise RpcError(
                INVALID_PARAMS if incoming.client.modern else -32002, "Resource not found", {"uri": uri}
            )
    if len(gateway.resource_owners) > 10_000:
        gateway.resource_owners.clear()
    gateway.resource_owners[incoming.session.principal, uri] = server
    return server


def _fit(uri: str, resources: list[Json], templates: list[Json]) -> int:
    """The longest fixed start of a template that `uri` has; a shared scheme counts for a little."""
    starts = (re.split(r"\{", str(one.get("uriTemplate")))[0] for one in templates)
    scheme = uri.partition(":")[0] + ":"
    neighbours = any(str(one.get("uri")).startswith(scheme) for one in resources)
    return max((len(start) + 2 for start in starts if uri.startswith(start)), default=int(neighbours))


async def _prompt(incoming: ClientRequest, shown: Any) -> tuple[UpstreamPool, Any]:
    gateway = incoming.gateway
    if gateway.only:
        return gateway.only, shown
    for server in gateway.owners_of(shown) if isinstance(shown, str) else ():
        _, connection = await server.ready(incoming.client, incoming.session.principal)
        for prompt in (await connection.all_pages("prompts/list", "prompts", incoming.client))["prompts"]:
            if names.exposed(server.name, str(prompt.get("name"))) == shown:
                return server, prompt["name"]
    raise RpcError(INVALID_PARAMS, f"Unknown prompt: {cut(str(shown), 200)}")
