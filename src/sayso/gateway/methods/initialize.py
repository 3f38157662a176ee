"""The answer to a client's opening request: `initialize` or `server/discover`."""

from __future__ import annotations

from typing import Any

from sayso.base.jsontext import Json
from sayso.base.wire.jsonrpc import INVALID_PARAMS, RpcError
from sayso.base.wire.results import UNCACHED
from sayso.base.wire.revisions import LEGACY, MODERN, SAYSO, SERVER_KEY, table
from sayso.gateway.downstream.request import ClientRequest
from sayso.gateway.methods.lists import from_each
from sayso.gateway.upstream.connection import ClientInfo
from sayso.gateway.upstream.pool import UpstreamPool

_PATIENCE_SECONDS = 1.4  # a headless Codex run gives up on a server at 1.5 s
_TASKS = "io.modelcontextprotocol/tasks"
# For a server that is not up yet, and has never been seen.
_ANYTHING: Json = {
    "capabilities": {
        "prompts": {"listChanged": True},
        "resources": {"listChanged": True, "subscribe": True},
        "completions": {},
        "logging": {},
    }
}


def initialize(incoming: ClientRequest) -> None:
    params, session = incoming.params, incoming.session
    if not isinstance(params.get("protocolVersion"), str):
        raise RpcError(INVALID_PARAMS, "initialize needs a protocolVersion")
    version = params["protocolVersion"] if params["protocolVersion"] in LEGACY else LEGACY[0]
    incoming.client = session.client = ClientInfo(
        version, table(params, "capabilities"), table(params, "clientInfo") or SAYSO
    )
    session.initialized = True
    incoming.gateway.listener_of(session)

    async def answer() -> None:
        incoming.complete({"protocolVersion": version, "serverInfo": SAYSO, **await _hello(incoming)})

    incoming.run(answer())


async def discover(incoming: ClientRequest) -> None:
    hello = await _hello(incoming)
    meta = {**table(hello, "_meta"), SERVER_KEY: hello.pop("serverInfo", SAYSO)}
    incoming.complete({"supportedVersions": [MODERN], **UNCACHED, **hello, "_meta": meta})


async def _hello(incoming: ClientRequest) -> Json:
    gateway, client = incoming.gateway, incoming.client

    async def greet(server: UpstreamPool) -> Json:
        _, connection = await server.ready(client, incoming.session.principal)
        if connection.modern == client.modern:
            return connection.hello
        return {**connection.hello, "capabilities": _bridged(table(connection.hello, "capabilities"))}

    hellos: dict[str, Json] = {}
    for server, hello in (await from_each(incoming, greet, _PATIENCE_SECONDS)).items():
        if isinstance(hello, dict):
            hellos[server.name] = hello
        elif gateway.only and hello:
            raise hello
        else:
            remembered = await gateway.remembered(server)
            hellos[server.name] = remembered.hello if remembered else _ANYTHING
        gateway.warm_up(server, incoming.client, incoming.session.principal)
    capabilities: Json = {}
    for hello in hellos.values():
        capabilities = _merged(capabilities, table(hello, "capabilities"))
    if "tools" in capabilities or not gateway.only:
        capabilities["tools"] = {
            **table(capabilities, "tools"),
            "listChanged": True,
        }  # the policy can change it
    if gateway.only:
        return {**hellos[gateway.only.name], "capabilities": capabilities}
    notes = [
        f"# {name} (tools named {name}__*)\n{hello['instructions']}"
        for name, hello in hellos.items()
        if hello.get("instructions")
    ]
    return {"capabilities": capabilities, **({"instructions": "\n\n".join(notes)} if notes else {})}


def _bridged(capabilities: Json) -> Json:
    """Tasks were redesigned between the eras, so they do not cross."""
    kept = {key: value for key, value in capabilities.items() if key != "tasks"}
    if _TASKS in table(kept, "extensions"):
        kept["extensions"] = {key: value for key, value in kept["extensions"].items() if key != _TASKS}
    return kept


def _merged(one: Any, other: Any) -> Any:
    if isinstance(one, dict) and isinstance(other, dict):
        return one | {key: _merged(one.get(key), value) for key, value in other.items()}
    return one or other
