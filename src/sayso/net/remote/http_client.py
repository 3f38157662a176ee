"""HTTP to one origin: the user's headers and token, proxies and redirects. It knows nothing of MCP."""

from __future__ import annotations

import base64
import contextlib
import socket
from collections.abc import AsyncIterator, Callable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

import aiohttp
from yarl import URL

from sayso._version import __version__
from sayso.base.errors import SaysoError
from sayso.base.text import cut
from sayso.base.wire.headers import is_token
from sayso.net import routing
from sayso.net.oauth.bearer import Bearer
from sayso.net.transport import TransportError
from sayso.state.config.servers import ServerConfig

CONNECT_SECONDS = 20
# Many servers drop an idle connection after five seconds. A call that crossed that close could not be
# told from one that ran, so we let go first.
_IDLE_SECONDS = 4
_SLICE = 256 * 1024
_MAX_BACKLOG = 32 * 1024 * 1024
_MAX_REDIRECTS = 5
_OURS = {"content-length", "transfer-encoding", "last-event-id", "mcp-session-id", "mcp-protocol-version"}


class Failure(TransportError):
    """A request got no usable answer. `unsent` promises that the server did not act on it."""

    def __init__(self, reason: str, *, unsent: bool = False) -> None:
        super().__init__(reason)
        self.unsent = unsent


class NotListening(Failure):
    """The host is there, and the server is not."""


class HttpClient:
    """Nothing leaves here for any other origin. Messages name only the origin, as URLs may hold keys."""

    def __init__(self, config: ServerConfig, home: Path, congested: Callable[[bool], None]) -> None:
        self.url = routing.parse_url(config.url or "")
        self.name = str(self.url.origin())
        self._headers = _checked_headers(config, self.url)
        self.url = self.url.with_user(None)
        self._bearer = None if "authorization" in self._headers else Bearer(config, home)
        self._routes: dict[str, tuple[URL | None, Any]] = {}
        self._route(self.url)
        self._congested = congested
        self._backlog = 0
        self._heard = False  # it has answered in HTTP
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS, socket_factory=_socket),
            timeout=aiohttp.ClientTimeout(total=None, connect=CONNECT_SECONDS),
            # A balancer finds the session by its cookie, so that goes back unchanged, also to an IP address.
            cookie_jar=aiohttp.CookieJar(unsafe=True, quote_cookie=False),
            max_field_size=65536,
        )

    async def request(
        self,
        method: str,
        headers: Mapping[str, str],
        body: bytes | None = None,
        *,
        url: URL | None = None,
        follow: bool = True,
    ) -> aiohttp.ClientResponse:
        """The response, once its head has come. A POST is sent again only after a 401, 307 or 308."""
        ours = {name.lower(): value for name, value in headers.items()}
        target, token, renewed = url or self.url, await self._token(), False
        for _ in range(_MAX_REDIRECTS + 2):
            bearer = {"authorization": f"Bearer {token}"} if token else {}
            response = await self._once(method, target, self._headers | ours | bearer, body)
            self._heard = True
            challenge = ", ".join(response.headers.getall("WWW-Authenticate", ()))
            if response.status == 401 or (response.status == 403 and "insufficient_scope" in challenge):
                response.close()
                if renewed or response.status == 403 or not (token := await self._token(token)):
                    raise Failure(self._unauthorized(response.status, challenge), unsent=True)
                renewed = True
            elif response.status in (301, 302, 303, 307, 308) and "Location" in response.headers:
                response.close()
                target = self.within(target, response.headers["Location"], "redirects to")
                if method != "GET" and (response.status < 307 or not follow):
                    path = cut(target.path, 80)
                    raise Failure(f"{self.name} redirects to {path}; set the server's URL to that address")
            else:
                if url is None and method == "POST" and response.ok:
                    self.url = target  # so that calls, which follow no redirect, meet none
                return response
        raise Failure(f"{self.name} redirects too many times")

    def within(self, base: URL, reference: str, verb: str) -> URL:
        """The address that the server named, unless it is at another origin."""
        if url := routing.within_origin(base, reference):
            return url
        try:
            other = cut(str(URL(urljoin(str(base), reference)).with_user(None).with_query(None)), 120)
        except ValueError:
            other = "an invalid address"
        raise Failure(
            f"{self.name} {verb} {other}, and sayso sends nothing to another origin. "
            "If you trust that origin, use it in the server's URL"
        )

    async def close(self) -> None:
        await self._session.close()
        if self._bearer:
            await self._bearer.close()

    def _route(self, url: URL) -> tuple[URL | None, Any]:
        """The proxy and the TLS settings, looked up once. Only the scheme differs among our addresses."""
        if url.scheme not in self._routes:
            proxy = routing.proxy_for(url)
            uses_tls = "https" in (url.scheme, proxy and proxy.scheme)
            self._routes[url.scheme] = proxy, routing.authorities() if uses_tls else True
        return self._routes[url.scheme]

    async def _once(
        self, method: str, url: URL, headers: dict[str, str], body: bytes | None
    ) -> aiohttp.ClientResponse:
        waiting = len(body) if body and len(body) > _SLICE else 0

        def taken(count: int) -> None:
            nonlocal waiting
            count = min(count, waiting)
            waiting -= count
            self._add_backlog(-count)

        async def slices(whole: bytes) -> AsyncIterator[bytes]:
            for start in range(0, len(whole), _SLICE):
                yield whole[start : start + _SLICE]
                taken(_SLICE)

        try:
            proxy, tls = self._route(url)
        except TransportError as problem:
            raise Failure(str(problem), unsent=True) from None
        data: Any = body
        if body and waiting:
            data, headers = slices(body), headers | {"content-length": str(waiting)}
            self._add_backlog(waiting)
        try:
            # aiohttp repeats a request on a broken connection only for idempotent methods, never for POST.
            return await self._session.request(
                method, url, headers=headers, data=data, allow_redirects=False, proxy=proxy, ssl=tls
            )
        except (aiohttp.ClientError, OSError) as error:
            if reason := routing.why_unreachable(error, url, proxy):
                kind = NotListening if isinstance(error.__cause__, ConnectionRefusedError) else Failure
                raise kind(reason, unsent=True) from None
            fix = (
                "; if that port speaks HTTPS, write https://"
                if url.scheme == "http" and not self._heard
                else ""
            )
            if isinstance(error, aiohttp.ClientResponseError):
                raise Failure(f"{self.name} did not answer in HTTP{fix}") from None
            raise Failure(f"the connection to {self.name} broke before it answered{fix}") from None
        finally:
            taken(waiting)

    def _add_backlog(self, count: int) -> None:
        was_full = self._backlog > _MAX_BACKLOG
        self._backlog += count
        if (self._backlog > _MAX_BACKLOG) != was_full:
            self._congested(not was_full)

    async def _token(self, rejected: str | None = None) -> str | None:
        try:
            return await self._bearer.token(rejected) if self._bearer else None
        except SaysoError as error:
            raise Failure(str(error), unsent=True) from None

    def _unauthorized(self, status: int, challenge: str) -> str:
        if self._bearer is None:
            advice = "correct it, or remove it and run `sayso login`"
            return f"{self.name} refused the configured Authorization header (HTTP {status}); {advice}"
        need = "a login" if status == 401 else "a login with more scopes"
        # A key in a header of its own may be all that it wants.
        has_key = len(self._headers) > 1 and status == 401
        other = ", or correct the key in its configured headers" if has_key else ""
        return f"{self.name} needs {need} (HTTP {status}); {self._bearer.advice(challenge)}{other}"


def _checked_headers(config: ServerConfig, url: URL) -> dict[str, str]:
    headers = {"user-agent": f"sayso/{__version__}"}
    if url.user is not None or url.password is not None:
        pair = f"{url.user or ''}:{url.password or ''}"
        headers["authorization"] = "Basic " + base64.b64encode(pair.encode()).decode()
    for name, value in config.headers.items():
        if not is_token(name):
            raise TransportError(f"{cut(name.partition(':')[0], 40)!r} is not a valid header name")
        if not value.strip().replace("\t", " ").isprintable():
            raise TransportError(f"the value of the header {name} holds a line end or a control character")
        if name.lower() not in _OURS:
            headers[name.lower()] = value.strip()
    return headers


def _socket(address: Any) -> socket.socket:
    """Calls have no time-out, so only TCP's own probes can notice that the other end has vanished."""
    made = socket.socket(*address[:3])
    with contextlib.suppress(OSError):
        made.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in ("KEEPIDLE", 30), ("KEEPALIVE", 30), ("KEEPINTVL", 10), ("KEEPCNT", 6):
            if option := getattr(socket, f"TCP_{name}", None):
                made.setsockopt(socket.IPPROTO_TCP, option, value)
    return made
