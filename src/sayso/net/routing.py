"""How any outgoing request finds its way: proxies, certificate authorities, and what to say if it fails."""

from __future__ import annotations

import contextlib
import functools
import ipaddress
import os
import re
import ssl
import sys
import urllib.request
from urllib.parse import quote, urljoin, urlsplit

import aiohttp
from yarl import URL

from sayso.base import log
from sayso.base.text import cut
from sayso.net.transport import TransportError
from sayso.net.variables import AUTHORITY_VARIABLES, OPENSSL_VARIABLES

_PLAIN = "!$%&'()*+,/:;=?@[]^|~"  # what a browser sends as it is written
_NAME_MISMATCH, _EXPIRED, _NOT_YET_VALID = (62, 64), 10, 9  # OpenSSL's verification codes


def parse_url(text: str) -> URL:
    """The path and query keep their own escapes, since a server may have signed them."""
    with contextlib.suppress(ValueError):
        url, parts = URL(text), urlsplit(text)
        if url.scheme in ("http", "https") and url.raw_host and url.port:
            path = url.raw_path if re.search(r"/\.\.?(/|$)", parts.path) else parts.path
            return URL.build(
                scheme=url.scheme,
                authority=url.raw_authority.removesuffix(f":{url.port}" if url.is_default_port() else ""),
                path=quote(path, _PLAIN),
                query_string=quote(parts.query, _PLAIN + "{}`\\"),
                encoded=True,
            )
    raise TransportError("the server's URL must look like https://HOST/PATH or http://HOST:PORT/PATH")


def within_origin(base: URL, reference: str) -> URL | None:
    """Where a redirect leads, unless that is another origin. The same host's HTTPS counts as its own."""
    try:
        url = parse_url(urljoin(str(base), reference)).with_user(None)
    except (TransportError, ValueError):
        return None
    ends = (base.scheme, base.port), (url.scheme, url.port)
    same = ends[0] == ends[1] or ends == (("http", 80), ("https", 443))
    return url if same and url.host == base.host else None


def is_loopback(url: URL) -> bool:
    try:
        address = ipaddress.ip_address(url.host or "")
    except ValueError:
        return url.host == "localhost"
    return address.is_loopback or address.is_unspecified


def proxy_for(url: URL) -> URL | None:
    """Raises TransportError. aiohttp's `trust_env` takes two threads a request, and sends ~/.netrc."""
    if is_loopback(url):
        return None
    proxies = urllib.request.getproxies()
    kind = url.scheme if proxies.get(url.scheme) else "all"
    if not (address := proxies.get(kind, "").strip()) or _is_exempt(url, proxies.get("no")):
        return None
    try:
        return parse_url(address if "://" in address else f"http://{address}")
    except TransportError:
        raise TransportError(
            f"the proxy in {kind.upper()}_PROXY must be an http:// or https:// address; SOCKS does not work. "
            f"Set {url.scheme.upper()}_PROXY to the proxy's HTTP port, or add {url.host} to NO_PROXY"
        ) from None


def authorities() -> ssl.SSLContext:
    """The system's, and those that the environment adds."""
    return _context(tuple(os.environ.get(name, "") for name in (*AUTHORITY_VARIABLES, *OPENSSL_VARIABLES)))


def why_unreachable(error: Exception, url: URL, proxy: URL | None) -> str | None:
    """The cause and a fix, if `error` came before anything was sent. It names only the URL's origin."""
    origin = str(url.origin())
    around = f"check {url.scheme.upper()}_PROXY, or add {url.host} to NO_PROXY"
    if isinstance(error, aiohttp.ClientHttpProxyError):
        fix = "write the proxy as http://USER:PASSWORD@HOST:PORT" if error.status == 407 else around
        return f"the proxy refused {origin}: HTTP {error.status}; {fix}"
    if isinstance(error, aiohttp.ConnectionTimeoutError):
        fix = around if proxy else "check the address and any VPN, or set HTTPS_PROXY if you need a proxy"
        return f"cannot connect to {origin} in time; {fix}"
    if not isinstance(error, aiohttp.ClientConnectorError):
        return None
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return f"cannot connect to {origin}: {_certificate_fault(error.certificate_error)}"
    if isinstance(error, aiohttp.ClientSSLError):
        reason = str(getattr(error.os_error, "reason", None) or error.os_error)
        plain = re.search("WRONG_VERSION_NUMBER|RECORD_LAYER_FAILURE|PACKET_LENGTH_TOO_LONG", reason)
        fix = "if that port speaks plain HTTP, write http://" if plain else "check the server's TLS settings"
        return f"cannot connect to {origin}: TLS failed ({reason}); {fix}"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        cause, fix = "the host name is not known", "check its spelling, and any VPN or HTTPS_PROXY"
    else:
        cause = os.strerror(error.errno).lower() if error.errno else str(error.os_error) or "it hung up"
        fix = "check the port, and that the server is running"
    if isinstance(error.os_error, ConnectionRefusedError):
        cause = "connection refused"  # Windows has a number of its own for it
    if proxy:
        return f"cannot connect to the proxy for {origin}: {cause}; {around}"
    return f"cannot connect to {origin}: {cause}; {fix}"


def _certificate_fault(error: Exception) -> str:
    code, why = getattr(error, "verify_code", None), getattr(error, "verify_message", None) or str(error)
    if code in _NAME_MISMATCH:
        fix = "use the host name that the certificate was made for"
    elif code in (_EXPIRED, _NOT_YET_VALID):
        fix = "renew it, or correct this machine's clock"
    else:
        fix = "put its authority's certificate in a PEM file, and name that in NODE_EXTRA_CA_CERTS"
    if os.environ.get("NODE_TLS_REJECT_UNAUTHORIZED") == "0":
        fix += " (sayso always checks, whatever NODE_TLS_REJECT_UNAUTHORIZED says)"
    return f"its certificate is not trusted ({cut(why, 160)}); {fix}"


def _is_exempt(url: URL, no_proxy: str | None) -> bool:
    """An entry is `*`, a domain, an address or a network, and may end in a port."""
    host = (url.raw_host or "").rstrip(".")
    if no_proxy is None:  # the system's settings may have exceptions of their own
        return bool(urllib.request.proxy_bypass(f"{host}:{url.port}"))
    for entry in no_proxy.lower().replace(",", " ").split():
        name = entry if entry.count(":") > 1 and "]" not in entry else entry.removesuffix(f":{url.port}")
        with contextlib.suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(name.strip("[]"), strict=False):
                return True
        if name == "*" or f".{host}".endswith("." + name.lstrip("*").strip(".")):
            return True
    return False


@functools.lru_cache(maxsize=4)
def _context(values: tuple[str, ...]) -> ssl.SSLContext:
    context: ssl.SSLContext
    if sys.platform != "linux" and not any(values[len(AUTHORITY_VARIABLES) :]):
        import truststore  # Python's own OpenSSL finds no authority on macOS, and only some on Windows

        context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    else:
        context = ssl.create_default_context()
        # Since 3.13 Python refuses flaws of form, common in companies' authorities, that others accept.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.set_alpn_protocols(["http/1.1"])
    for name, path in zip(AUTHORITY_VARIABLES, values, strict=False):
        try:
            if path:
                context.load_verify_locations(**{"capath" if os.path.isdir(path) else "cafile": path})
        except OSError as problem:
            why = "it holds no PEM certificate" if isinstance(problem, ssl.SSLError) else problem.strerror
            log.warn(f"ignoring {name}={path}: {why}.")
    return context
