"""Lists of tools, prompts and resources: merged across servers, and never held up for long by one."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from sayso.base import log
from sayso.base.jsontext import Json
from sayso.base.wire.jsonrpc import INVALID_PARAMS, METHOD_NOT_FOUND, RpcError
from sayso.base.wire.results import UNCACHED
from sayso.base.wire.revisions import table
from sayso.gateway import names
from sayso.gateway.downstream.request import ClientRequest
from sayso.gateway.shown import shown_tools
from sayso.gateway.upstream.pool import UpstreamPool

T = TypeVar("T")
PATIENCE_SECONDS = 4.5
LISTS = {
    "prompts/list": ("prompts", "prompts"),  # the capability, and the key of the items
    "resources/list": ("resources", "resources"),
    "resources/templates/list": ("resources", "resourceTemplates"),
    "tasks/list": ("tasks", "tasks"),
}


async def from_each(
    incoming: ClientRequest,
    work: Callable[[UpstreamPool], Coroutine[Any, Any, T]],
    seconds: float = PATIENCE_SECONDS,
) -> dict[UpstreamPool, T | RpcError | None]:
    """Ask all servers at once. None stands for one that is too slow; one that is still starting has had
    its time already. A gateway for a single server waits as long as the client would have."""
    gateway = incoming.gateway

    async def one(server: UpstreamPool, patient: bool = False) -> T | RpcError | None:
        try:
            upstream = server.upstream(incoming.client, incoming.session.principal)
            since = time.monotonic() if upstream.connection else upstream.started
            async with asyncio.timeout(
                None if gateway.only or patient else max(since + seconds - time.monotonic(), 0.01)
            ):
                return await work(server)
        except TimeoutError:
            # A script that has closed stdin cannot ask again, so it waits.
            return await one(server, patient=True) if incoming.session.closed and not patient else None
        except RpcError as error:
            return error

    servers = list(gateway.servers.values())
    return dict(zip(servers, await asyncio.gather(*map(one, servers)), strict=True))


async def list_tools(incoming: ClientRequest) -> None:
    gateway, principal = incoming.gateway, incoming.session.principal
    _refuse_cursor(incoming)

    async def fetch(server: UpstreamPool) -> Json:
        upstream, _ = await server.ready(incoming.client, principal)
        await upstream.tools(incoming.client, anew=True)
        return upstream.tools_page

    pages = await from_each(incoming, fetch)
    errors = [page for page in pages.values() if isinstance(page, RpcError)]
    if errors and len(errors) == len(pages):
        raise errors[0]
    result: Json = {}
    tools: dict[str, Json] = {}
    for server, page in pages.items():
        if isinstance(page, dict):
            listed, result = page["tools"], page if gateway.only else result
        else:
            listed = await gateway.last_tools(server, incoming.client, principal, remembered=page is None)
        for tool in shown_tools(gateway.snapshot(), server, listed, principal, merged=not gateway.only):
            if tools.setdefault(tool["name"], tool) is not tool:
                log.warn(f"server {server.name}: leaving out a second tool named {tool['name']}")
    shown = [*tools.values()] if incoming.client.modern else [*map(_for_legacy, tools.values())]
    if incoming.client.modern:
        result = {**UNCACHED, **result, **({"cacheScope": "private"} if principal else {})}
    incoming.complete({**result, "tools": shown})


async def list_merged(incoming: ClientRequest) -> None:
    _refuse_cursor(incoming)
    key, items = LISTS[incoming.method][1], list[Json]()
    for server, listed in (await collect(incoming, incoming.method)).items():
        if key == "prompts":
            items += ({**one, "name": names.exposed(server.name, str(one.get("name")))} for one in listed)
        else:
            items += listed
    incoming.complete({key: items, **(UNCACHED if incoming.client.modern else {})})


async def collect(incoming: ClientRequest, method: str) -> dict[UpstreamPool, list[Json]]:
    """Every server's items, as far as they can be had in time."""
    capability, key = LISTS[method]

    async def fetch(server: UpstreamPool) -> list[Json]:
        _, connection = await server.ready(incoming.client, incoming.session.principal)
        if not connection.offers(capability) or (capability == "tasks" and connection.modern):
            return []
        items: list[Json] = (await connection.all_pages(method, key, incoming.client))[key]
        return items

    found = await from_each(incoming, fetch)
    for server, listed in found.items():
        if isinstance(listed, RpcError) and listed.code != METHOD_NOT_FOUND:
            log.warn(f"{method} leaves out {server.name}: {listed}")
    return {server: listed for server, listed in found.items() if isinstance(listed, list)}


def _refuse_cursor(incoming: ClientRequest) -> None:
    if incoming.params.get("cursor"):
        raise RpcError(INVALID_PARAMS, "unknown cursor; this list comes in one page")


def _for_legacy(tool: Json) -> Json:
    """A legacy client rejects the whole list for one output schema that is not of an object."""
    if "outputSchema" in tool and table(tool, "outputSchema").get("type") != "object":
        return {key: value for key, value in tool.items() if key != "outputSchema"}
    return tool
