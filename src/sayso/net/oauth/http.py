"""A login's HTTP requests. They take the same proxies and authorities as the server's own."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import httpx2
from mcp.client import oauth as sdk

from sayso.base.wire import jsonrpc
from sayso.base.wire.revisions import LEGACY, SAYSO
from sayso.net import outbound, routing
from sayso.net.outbound import HttpReply
from sayso.state.config.servers import ServerConfig

_SECONDS = 30
_MOST_REDIRECTS = 5
_DECODED = (
    "content-encoding",
    "content-length",
    "transfer-encoding",
)  # they describe the body as it was sent


class LoginHttp(httpx2.AsyncBaseTransport):
    """The server's configured headers go to its own origin only, where a gate before it may want them."""

    def __init__(self, config: ServerConfig) -> None:
        self.url = config.url or ""
        self._origin = routing.parse_url(self.url).origin()
        self._headers = {name.lower(): value.strip() for name, value in config.headers.items()}

    def client(self) -> httpx2.AsyncClient:
        """For the SDK."""
        return httpx2.AsyncClient(transport=self, trust_env=False)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        headers = {name: value for name, value in request.headers.items() if name != "host"}
        try:
            reply = await self._once(
                request.method, str(request.url), headers, data=await request.aread() or None
            )
        except outbound.Unreachable as problem:
            raise httpx2.ConnectError(str(problem)) from None
        return _for_sdk(reply)

    async def get(self, url: str) -> HttpReply:
        """Raises Unreachable."""
        return await self._follow(
            "GET", url, {"accept": "application/json", "mcp-protocol-version": LEGACY[0]}
        )

    async def challenge(self) -> sdk.Challenge | None:
        """What the server says to a stranger, which may name its metadata and the scopes that it wants."""
        headers = {"accept": "application/json, text/event-stream"}
        hello = {"protocolVersion": LEGACY[0], "capabilities": {}, "clientInfo": SAYSO}
        for body in jsonrpc.request(0, "ping"), None, jsonrpc.request(0, "initialize", hello):
            try:
                reply = await self._follow(
                    "POST" if body else "GET", self.url, headers, json=body, most_bytes=0
                )
            except outbound.TimedOut:
                if body is None:  # a stream that has nothing to say yet
                    continue
                raise
            if challenge := sdk.Challenge.from_response(_for_sdk(reply), self.url):
                return challenge
        return None

    async def _follow(self, method: str, url: str, headers: Mapping[str, str], **content: Any) -> HttpReply:
        for _ in range(_MOST_REDIRECTS):
            reply = await self._once(method, url, headers, **content)
            moved = reply.status in (307, 308) or (reply.status in (301, 302, 303) and method == "GET")
            target = moved and routing.within_origin(
                routing.parse_url(url), reply.headers.get("Location", "")
            )
            if not target:
                break
            url = str(target)
        return reply

    async def _once(self, method: str, url: str, headers: Mapping[str, str], **content: Any) -> HttpReply:
        target = routing.parse_url(url)
        own = self._headers if target.origin() == self._origin else {}
        return await outbound.request(method, url, headers={**own, **headers}, seconds=_SECONDS, **content)


def _for_sdk(reply: HttpReply) -> httpx2.Response:
    headers = [
        (name.encode(errors="replace"), value.encode(errors="replace"))
        for name, value in reply.headers.items()
        if name.lower() not in _DECODED
    ]
    return httpx2.Response(reply.status, headers=headers, content=reply.body)
