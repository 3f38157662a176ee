"""HTTP to one origin: the user's headers and token, proxies and redirects. It knows nothing of MCP."""

from __future__ import annotations

import base64
import contextlib
import ipaddress
import os
import socket
import ssl
import sys
import urllib.request
from collections.abc import AsyncIterator, Callable, Mapping
from pathlib import Path
from typing import Any

import aiohttp
from yarl import URL

from sayso._version import __version__
from sayso.base.errors import SaysoError
from sayso.base.text import cut
from sayso.base.wire.headers import is_token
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
        self.url = parse_url(config.url or "")
        self.name = str(self.url.origin())
        self._headers = _checked_headers(config, self.url)
        self.url = self.url.with_user(None)
        self._bearer = None if "authorization" in self._headers else Bearer(config, home)
        self._proxy = _proxy_for(self.url)
        self._congested = congested
        self._backlog = 0
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                limit=0, keepalive_timeout=_IDLE_SECONDS, socket_factory=_socket, ssl=_authorities()
            ),
            timeout=aiohttp.ClientTimeout(total=None, connect=CONNECT_SECONDS),
            proxy=self._proxy,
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
        try:
            url = base.join(URL(reference)).with_user(None)
            if (url.scheme, url.host, url.port) == (self.url.scheme, self.url.host, self.url.port):
                return url
            other = cut(str(url.with_query(None)), 120)
        except ValueError:
            other = "an invalid address"
        raise Failure(f"{self.name} {verb} {other}, and sayso sends nothing to another origin")

    async def close(self) -> None:
        await self._session.close()
        if self._bearer:
            await self._bearer.close()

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

        data: Any = body
        if body and waiting:
            data, headers = slices(body), headers | {"content-length": str(waiting)}
            self._add_backlog(waiting)
        try:
            # aiohttp repeats a request on a broken connection only for idempotent methods, never for POST.
            return await self._session.request(method, url, headers=headers, data=data, allow_redirects=False)
        except aiohttp.ClientConnectorError as error:
            peer = f"the proxy for {self.name}" if self._proxy and not _is_tls(error) else self.name
            kind = NotListening if isinstance(error.__cause__, ConnectionRefusedError) else Failure
            raise kind(f"cannot connect to {peer}: {_cause(error)}", unsent=True) from None
        except aiohttp.ConnectionTimeoutError:
            raise Failure(f"cannot connect to {self.name} in {CONNECT_SECONDS} s", unsent=True) from None
        except aiohttp.ClientHttpProxyError as error:
            raise Failure(f"the proxy refused {self.name}: HTTP {error.status}", unsent=True) from None
        except aiohttp.ClientResponseError:
            raise Failure(f"{self.name} did not answer in HTTP") from None
        except (aiohttp.ClientError, OSError):
            raise Failure(f"the connection to {self.name} broke before it answered") from None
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
        return f"{self.name} needs {need} (HTTP {status}); {self._bearer.advice(challenge)}"


def parse_url(text: str) -> URL:
    with contextlib.suppress(ValueError):
        url = URL(text)
        if url.scheme in ("http", "https") and url.host and url.port:
            return url
    raise TransportError("the server's URL must look like https://HOST/PATH or http://HOST:PORT/PATH")


def is_loopback(url: URL) -> bool:
    try:
        return ipaddress.ip_address(url.host or "").is_loopback
    except ValueError:
        return url.host == "localhost"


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


def _proxy_for(url: URL) -> URL | None:
    """Looked up once. aiohttp's `trust_env` takes two threads a request, and would also send ~/.netrc."""
    proxies = urllib.request.getproxies()
    address = proxies.get(url.scheme) or proxies.get("all")
    if not address or is_loopback(url) or urllib.request.proxy_bypass(f"{url.host}:{url.port}"):
        return None
    try:
        return parse_url(address if "://" in address else f"http://{address}")
    except TransportError:
        names = f"{url.scheme.upper()}_PROXY or ALL_PROXY"
        raise TransportError(f"the proxy in {names} must be an http:// or https:// address") from None


def _authorities() -> ssl.SSLContext | bool:
    """The system's. On macOS, Python does not read them by itself."""
    if sys.platform == "darwin" and not os.environ.keys() & {"SSL_CERT_FILE", "SSL_CERT_DIR"}:
        import truststore

        return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return True


def _socket(address: Any) -> socket.socket:
    """Calls have no time-out, so only TCP's own probes can notice that the other end has vanished."""
    made = socket.socket(*address[:3])
    with contextlib.suppress(OSError):
        made.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in ("KEEPIDLE", 30), ("KEEPALIVE", 30), ("KEEPINTVL", 10), ("KEEPCNT", 6):
            if option := getattr(socket, f"TCP_{name}", None):
                made.setsockopt(socket.IPPROTO_TCP, option, value)
    return made


def _is_tls(error: Exception) -> bool:
    return isinstance(error, aiohttp.ClientSSLError)


def _cause(error: aiohttp.ClientConnectorError) -> str:
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        why = getattr(error.certificate_error, "verify_message", "")
        return f"its certificate is not trusted ({why}); SSL_CERT_FILE can name a private authority"
    if _is_tls(error):
        return f"TLS failed ({getattr(error.os_error, 'reason', None) or error.os_error})"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "the host name is not known"
    return os.strerror(error.errno).lower() if error.errno else str(error.os_error) or "it hung up"
