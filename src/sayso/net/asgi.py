"""The few pieces of ASGI that sayso's endpoints share. A framework would cost more than the call."""

from __future__ import annotations

import asyncio
import socket
from collections.abc import Awaitable, Callable, Iterable, Iterator, MutableMapping
from contextlib import contextmanager
from typing import Any

from sayso.base.errors import SaysoError
from sayso.base.jsontext import dumps
from sayso.net.access import Address

Scope = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[MutableMapping[str, Any]]]
Send = Callable[[MutableMapping[str, Any]], Awaitable[None]]
App = Callable[[Scope, Receive, Send], Awaitable[None]]
RawHeaders = Iterable[tuple[bytes, bytes]]


class BodyTooLarge(Exception):
    pass


def headers_of(scope: Scope) -> dict[str, str]:
    """A repeated header is joined with commas, so that no check sees only one of its values."""
    headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
    if len(headers) < len(scope["headers"]):
        for name in headers:
            values = (value for other, value in scope["headers"] if other.decode("latin-1") == name)
            headers[name] = b", ".join(values).decode("latin-1")
    return headers


async def read_body(receive: Receive, limit: int) -> bytes:
    """Raises BodyTooLarge, or ConnectionError if the client left."""
    parts, size = [], 0
    while True:
        event = await receive()
        if event["type"] != "http.request":
            raise ConnectionError
        parts.append(event.get("body", b""))
        size += len(parts[-1])
        if size > limit:
            raise BodyTooLarge
        if not event.get("more_body"):
            return b"".join(parts)


async def respond(
    send: Send,
    status: int,
    body: bytes = b"",
    kind: bytes = b"text/plain; charset=utf-8",
    headers: RawHeaders = (),
) -> None:
    head = [(b"content-length", b"%d" % len(body)), *headers]
    if body:
        head.append((b"content-type", kind))
    await send({"type": "http.response.start", "status": status, "headers": head})
    await send({"type": "http.response.body", "body": body})


async def respond_json(send: Send, status: int, value: Any, headers: RawHeaders = ()) -> None:
    await respond(send, status, dumps(value), b"application/json", headers)


def listen(address: Address) -> tuple[socket.socket, Address]:
    """Bind now, so that a taken port is a clear error. Port 0 picks a free one."""
    try:
        family = (
            socket.getaddrinfo(*address, type=socket.SOCK_STREAM)[0][0]
            if ":" in address.host
            else socket.AF_INET
        )
        bound = socket.create_server(address, family=family, backlog=2048)
    except OSError as problem:
        raise SaysoError(f"cannot listen on {address.url}: {problem.strerror}") from None
    return bound, Address(address.host, bound.getsockname()[1])


async def serve(app: App, bound: socket.socket, stop: asyncio.Event, grace: int = 2) -> None:
    """Serve until `stop` is set; open responses then get `grace` seconds. Signals are left to the caller."""
    import uvicorn

    class Server(uvicorn.Server):
        @contextmanager
        def capture_signals(self) -> Iterator[None]:
            yield

        async def main_loop(self) -> None:
            await stop.wait()

    config = uvicorn.Config(
        app,
        interface="asgi3",
        http="httptools",
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        date_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=grace,
    )
    await Server(config).serve([bound])
