"""The web inbox for one person, on loopback, with a token that ends with the process."""

from __future__ import annotations

import asyncio
import os
import signal
import threading
import time
from collections.abc import Callable

from sayso.inbox.web.app import HEADERS, WebInbox
from sayso.inbox.web.projects import PolicySource
from sayso.net.access import Address, Headers, Origins, bearer, same_token
from sayso.net.asgi import Receive, Scope, Send, headers_of, listen, respond, serve
from sayso.net.auth.identity import AuthError
from sayso.state.config.sources import Options
from sayso.state.store import Store

_TICKET_SECONDS = 60.0
_REFUSED = "That token is not this inbox's. Each run makes a new one: open the link that it printed."
_SPENT = b"This link works once. Open the one that `sayso inbox --web` printed."


class LocalInbox(WebInbox):
    def __init__(self, store: Store, options: Options, approver: str, port: int) -> None:
        """Raises SaysoError if the port is taken."""
        self._socket, self._address = listen(Address("127.0.0.1", port))
        self._approver, self._origins = approver, Origins(self._address)
        self._token = f"sayso_{os.urandom(16).hex()}"  # a shape that the audit log redacts
        self._ticket, self._ticket_until = os.urandom(16).hex(), 0.0
        self._options = options
        super().__init__(store, self._origins.problem)

    @property
    def link(self) -> str:
        return f"{self._address.url}/#token={self._token}"

    def open_browser(self) -> None:
        """A browser's command line is public for as long as it runs, so it gets a link that works once."""
        import webbrowser

        self._ticket_until = time.monotonic() + _TICKET_SECONDS
        url = f"{self._address.url}/open/{self._ticket}"
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

    async def run(self, ready: Callable[[], None]) -> None:
        """Until Ctrl-C or SIGTERM."""
        stop, loop = asyncio.Event(), asyncio.get_running_loop()

        def end(*_: object) -> None:
            self.close()
            loop.call_soon_threadsafe(stop.set)

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, end)
        ready()
        await serve(self._handle, self._socket, stop)

    async def approver(self, headers: Headers) -> str:
        if not same_token(bearer(headers), self._token):
            raise AuthError(401, _REFUSED)
        return self._approver

    def policy(self) -> PolicySource:
        return PolicySource(self._options)

    async def _handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"]
        if not path.startswith("/open/") or self._origins.problem(headers_of(scope)):
            await self(scope, receive, send)
        elif same_token(path.removeprefix("/open/"), self._ticket) and time.monotonic() < self._ticket_until:
            self._ticket_until = 0.0
            await respond(send, 303, headers=(*HEADERS, (b"location", f"/#token={self._token}".encode())))
        else:
            await respond(send, 410, _SPENT, headers=HEADERS)
