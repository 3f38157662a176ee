"""Serving many clients over Streamable HTTP."""

from __future__ import annotations

import asyncio
import os
import time
from contextlib import suppress

from sayso.base import log
from sayso.base.wire import jsonrpc
from sayso.base.wire.headers import check_headers
from sayso.base.wire.jsonrpc import INTERNAL_ERROR, INVALID_REQUEST, BadMessage, Message, RpcError
from sayso.base.wire.revisions import LEGACY, SUBSCRIPTION_KEY, modern_version
from sayso.gateway import dispatch
from sayso.gateway.downstream.authenticator import Authenticator, HttpError
from sayso.gateway.downstream.request import PARKED
from sayso.gateway.downstream.responses import Response
from sayso.gateway.downstream.session import OpenRequest, Session
from sayso.gateway.gateway import Gateway
from sayso.gateway.ops import tracing
from sayso.net import asgi
from sayso.net.access import Headers
from sayso.net.asgi import Receive, Scope, Send
from sayso.net.auth.identity import Identity

_DRAIN_SECONDS = 20.0
# The gate refuses a call in words that the model gets to read, and the others are what leads up to one.
_WITHOUT_STORE = ("tools/call", "tools/list", "initialize", "server/discover", "ping")


class HttpServer:
    """The endpoint /mcp."""

    def __init__(self, gateway: Gateway, authenticator: Authenticator) -> None:
        self._gateway, self._authenticator = gateway, authenticator
        self._sessions: dict[str, Session] = {}  # legacy ones, the least recently used first
        self._identities: dict[str, Identity] = {}  # that each of them last showed
        self._open: dict[Response, tuple[Session, Identity]] = {}
        self._streams: dict[Session, Response] = {}
        self._draining = False
        authenticator.on_change = self._close_revoked

    @property
    def session_count(self) -> int:
        return len(self._sessions)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        method, headers = scope["method"], asgi.headers_of(scope)
        try:
            identity = await self._authenticator.caller(headers)
            if method == "POST":
                await self._post(headers, identity, receive, send)
            elif self._draining and method == "GET":
                raise _leaving()
            elif method == "GET" and "mcp-session-id" in headers:
                await self._stream(self._session(headers, identity), identity, receive, send)
            elif method == "DELETE" and "mcp-session-id" in headers:
                self._session(headers, identity)
                self._end(headers["mcp-session-id"])
                await asgi.respond(send, 200)
            else:
                raise HttpError(405, "send messages with POST", [(b"allow", b"POST")])
        except HttpError as refused:
            await refuse(send, refused)
        except ConnectionError:
            pass

    async def drain(self) -> None:
        """Let running calls finish. Waiting ones are returned as pending, and their questions stay open."""
        self._draining, deadline = True, time.monotonic() + _DRAIN_SECONDS
        while running := self._running():
            self._gateway.gate.release_holds()
            for incoming in running:
                if incoming.method == "subscriptions/listen":
                    incoming.complete({"_meta": {SUBSCRIPTION_KEY: incoming.id}})
                elif time.monotonic() > deadline:
                    _break_off(incoming, "it shut down before the server answered")
            await asyncio.sleep(0.05)
        for id in list(self._sessions):
            self._end(id)
        for response in list(self._open):
            response.close()

    def _running(self) -> list[OpenRequest]:
        sessions = {*self._sessions.values(), *(session for session, _ in self._open.values())}
        return [incoming for session in sessions for incoming in session.open_requests.values()]

    def _close_revoked(self) -> None:
        """End all that a revoked token began. A JWT that runs out loses only its standing streams."""
        if not self._gateway.has_named_callers:
            return
        now, showing = (
            time.time(),
            {*self._identities.values(), *(identity for _, identity in self._open.values())},
        )
        revoked = set(filter(self._authenticator.has_revoked, showing))
        if not (revoked or any(identity.expires < now for identity in showing)):
            return
        for response, (session, identity) in list(self._open.items()):
            if identity in revoked or identity.expires < now:
                for incoming in [
                    one for one in session.open_requests.values() if one.send_back == response.put
                ]:
                    if identity in revoked or incoming.method == "subscriptions/listen":
                        _break_off(incoming, "the caller's token is no longer valid")
                if self._streams.get(session) is response:
                    response.close()
        for id in [id for id, identity in self._identities.items() if identity in revoked]:
            self._end(id)

    async def _post(self, headers: Headers, identity: Identity, receive: Receive, send: Send) -> None:
        gateway, principal = self._gateway, identity.principal
        if not headers.get("content-type", "").lower().startswith("application/json"):
            raise HttpError(415, "the Content-Type must be application/json")
        try:
            message = await self._read(headers, receive)
        except BadMessage as bad:
            await asgi.respond_json(send, 400, jsonrpc.failure(bad.id, bad))
            return
        if self._draining or gateway.has_named_callers:
            self._recheck_auth(message, identity)
        version = headers.get("mcp-protocol-version")
        modern = modern_version(message.params) is not None or (version is not None and version not in LEGACY)
        extra = []
        if modern and (message.method != "initialize" or modern_version(message.params)):
            session = Session(None, id=None, place="http", principal=principal)
            session.spoke_modern = True
            if "mcp-session-id" in headers and modern_version(message.params) is None:
                raise HttpError(400, "this MCP-Protocol-Version is not supported in a session")
            if message.id is not None and message.method and modern_version(message.params) is not None:
                try:
                    check_headers(headers, message)
                except RpcError as error:
                    await asgi.respond_json(send, 400, jsonrpc.failure(message.id, error))
                    return
        elif message.method == "initialize":
            id, session = self._begin(identity)
            modern, extra = False, [(b"mcp-session-id", id.encode())]
        else:
            session = self._session(headers, identity)
        if message.method is None or message.id is None:
            dispatch.on_message(gateway, session, message, session.send)
            await asgi.respond(send, 202)
            return
        if "traceparent" in headers:
            tracing.carry_over(headers, message)
        if log.as_json:
            tracing.note(message)
        response = Response(receive, send, gateway.limits, modern=modern, headers=extra)
        self._open[response] = session, identity
        try:
            dispatch.on_message(gateway, session, message, response.put, headers if modern else None)
            incoming = session.open_requests.get(message.id)
            if incoming and incoming.send_back == response.put:
                incoming.on_silence = response.close
            await response.deliver()
        finally:
            del self._open[response]
            # Closing the stream is how a modern client cancels. A legacy call runs on once it has started,
            # but one that still waits must not run for a client that cannot hear the result.
            incoming = session.open_requests.get(message.id)
            if incoming and incoming.send_back == response.put and (modern or not incoming.forwarded):
                incoming.cancel("the client has gone")

    def _recheck_auth(self, message: Message, identity: Identity) -> None:
        """Now that the body is here, which a client can put off for as long as it likes. Raises HttpError."""
        if self._authenticator.has_revoked(identity) or identity.expires < time.time():
            raise HttpError(401, "this token is no longer valid", [(b"www-authenticate", b"Bearer")])
        if message.method is None or message.id is None:
            return
        if self._draining and not str((message.params or {}).get("requestState")).startswith(PARKED):
            raise _leaving()
        # Cut off from the store, this replica would not hear of a revocation.
        if (
            identity.digest
            and (trouble := self._authenticator.tokens.trouble)
            and message.method not in _WITHOUT_STORE
        ):
            raise HttpError(503, trouble, [(b"retry-after", b"1")])

    async def _read(self, headers: Headers, receive: Receive) -> Message:
        limits = self._gateway.limits
        length = headers.get("content-length", "")
        with suppress(asgi.BodyTooLarge):
            if not (length.isdecimal() and int(length) > limits.max_message_bytes):
                return jsonrpc.decode(
                    await asgi.read_body(receive, limits.max_message_bytes),
                    limits.max_depth,
                    limits.max_values,
                )
        raise HttpError(413, jsonrpc.too_large(b"", limits.max_message_bytes).message)

    async def _stream(self, session: Session, identity: Identity, receive: Receive, send: Send) -> None:
        """A legacy session's standing stream. A new one takes over, since the old may be dead unnoticed."""
        response = Response(receive, send, self._gateway.limits, modern=False, stream=True)
        if earlier := self._streams.get(session):
            earlier.close()
        self._streams[session], session.send_back = response, response.put
        self._open[response] = session, identity
        session.start_listening()
        try:
            await response.deliver()
        finally:
            del self._open[response]
            if self._streams.get(session) is response:
                del self._streams[session]
                session.send_back = None

    def _begin(self, identity: Identity) -> tuple[str, Session]:
        limit = self._gateway.limits.max_sessions
        if len(self._sessions) >= limit:
            # Many clients never end their sessions, so the stalest idle one makes room.
            idle = (
                id for id, one in self._sessions.items() if not one.open_requests and one not in self._streams
            )
            if (stalest := next(idle, None)) is None:
                raise HttpError(503, f"too many sessions are open (limits.maxSessions = {limit})")
            self._end(stalest)
        id = os.urandom(16).hex()
        own_id = self._gateway.gate.store.liveness.new_session()  # stored with grants, so not the secret one
        self._sessions[id] = Session(None, id=own_id, place="http", principal=identity.principal)
        self._identities[id] = identity
        return id, self._sessions[id]

    def _session(self, headers: Headers, identity: Identity) -> Session:
        id = headers.get("mcp-session-id")
        if id is None:
            raise HttpError(400, "the Mcp-Session-Id header is missing; start with initialize")
        if id not in self._sessions or self._sessions[id].principal != identity.principal:
            raise HttpError(404, "no such session; start a new one with initialize")
        session = self._sessions[id] = self._sessions.pop(id)
        self._identities[id] = identity
        return session

    def _end(self, id: str) -> None:
        session = self._sessions.pop(id)
        del self._identities[id]
        self._gateway.end_session(session)
        if stream := self._streams.get(session):
            stream.close()


async def refuse(send: Send, refused: HttpError) -> None:
    body = jsonrpc.failure(None, RpcError(INVALID_REQUEST, f"sayso: {refused}"))
    await asgi.respond_json(send, refused.status, body, refused.headers)


def _leaving() -> HttpError:
    return HttpError(503, "sayso is shutting down", [(b"retry-after", b"1"), (b"connection", b"close")])


def _break_off(incoming: OpenRequest, why: str) -> None:
    fate = ". The call may have run." if incoming.forwarded and incoming.method == "tools/call" else ""
    incoming.send_back(jsonrpc.failure(incoming.id, RpcError(INTERNAL_ERROR, f"sayso: {why}{fate}")))
    incoming.cancel(why)
