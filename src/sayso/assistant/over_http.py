"""Serving many clients over Streamable HTTP, behind the same door as the gateway."""

from __future__ import annotations

import asyncio
from contextlib import suppress

from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from sayso.assistant.server import AssistantServer, SdkRequest, caller_of
from sayso.assistant.service import Assistant
from sayso.base import log
from sayso.gate.request import Caller
from sayso.gateway.downstream.authenticator import METADATA_PATH, Authenticator, HttpError
from sayso.gateway.downstream.http import refuse
from sayso.net import asgi
from sayso.net.access import Address
from sayso.net.asgi import Receive, Scope, Send

_IDENTITY = "sayso.identity"


class _Front:
    def __init__(self, assistant: Assistant, authenticator: Authenticator) -> None:
        self._assistant, self._authenticator = assistant, authenticator
        self._limits = assistant.config.current().limits
        self._sessions: dict[str, str] = {}  # a legacy session's secret id → the id kept with its grants
        self.manager = StreamableHTTPSessionManager(
            AssistantServer(assistant, self._identify, self._revoked),
            max_request_body_size=self._limits.max_message_bytes,
            max_sessions=self._limits.max_sessions,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path, headers = scope["path"].rstrip("/"), asgi.headers_of(scope)
        if path == "/healthz":
            await asgi.respond_json(send, 200, {"status": "ok"})
            return
        if path in (METADATA_PATH, f"{METADATA_PATH}/mcp") and self._authenticator.metadata:
            await asgi.respond_json(send, 200, self._authenticator.metadata)
            return
        try:
            if path != "/mcp":
                raise HttpError(404, "MCP is served at /mcp")
            identity = scope[_IDENTITY] = await self._authenticator.caller(headers)
        except HttpError as refused:
            await refuse(send, refused)
            return
        if principal := identity.principal:  # the SDK then keeps each session to the caller that began it
            scope["user"] = AuthenticatedUser(AccessToken(token="", client_id=principal, scopes=[]))
        await self.manager.handle_request(scope, receive, send)
        if scope["method"] == "DELETE":
            self._end(headers.get("mcp-session-id", ""))

    def _identify(self, request: SdkRequest) -> Caller:
        assert request.request
        secret, session = request.request.headers.get("mcp-session-id"), None
        if secret and request.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            session = self._sessions.pop(secret, None) or self._assistant.store.liveness.new_session()
            self._sessions[secret] = session
            if len(self._sessions) > self._limits.max_sessions:
                self._end(next(iter(self._sessions)))
        return caller_of(request, session, "http", request.request.scope[_IDENTITY].principal)

    def _revoked(self, request: SdkRequest) -> bool:
        assert request.request
        return self._authenticator.has_revoked(request.request.scope[_IDENTITY])

    def _end(self, secret: str) -> None:
        if session := self._sessions.pop(secret, None):
            self._assistant.gate.end_session(session)


async def serve_http(assistant: Assistant, address: Address, stop: asyncio.Event, *, no_auth: bool) -> None:
    authenticator = Authenticator(assistant.servers, address, no_auth=no_auth)
    bound, address = asgi.listen(address)
    front, drained = _Front(assistant, authenticator), asyncio.Event()
    async with front.manager.run():
        await authenticator.tokens.refresh()
        log.info(f"serving {address.url}/mcp, {authenticator.terms}")
        serving = asyncio.create_task(asgi.serve(front, bound, drained))
        serving.add_done_callback(lambda _: stop.set())
        await stop.wait()
        assistant.gate.release_holds()
        drained.set()
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.shield(serving), 1)
    await serving  # standing streams end with their sessions, above
