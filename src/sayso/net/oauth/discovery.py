"""Finding who issues a server's tokens.

The SDK's own search refuses layouts that are in common use and safe, and stops at the first fault. This one
takes those layouts, and names every flag that the others need at once.
"""

from __future__ import annotations

import ipaddress
import re
import shlex
import socket
from collections.abc import Iterable
from urllib.parse import unquote

from mcp.client import oauth as sdk
from yarl import URL

from sayso.base.errors import SaysoError
from sayso.base.jsontext import Json
from sayso.base.text import cut
from sayso.net.oauth.http import LoginHttp
from sayso.net.oauth.options import Provider
from sayso.net.outbound import Unreachable
from sayso.net.routing import parse_url


class MetadataSearch:
    """One search. Afterwards `faults` has each check that failed, with the flags that would lift it."""

    def __init__(self, http: LoginHttp, provider: Provider) -> None:
        self._http, self._provider, self._url = http, provider, parse_url(http.url).with_user(None)
        self._trouble: str | None = None  # why a document could not be had, if not that it is missing
        self.faults: list[tuple[str, list[str]]] = []

    async def run(self, challenge: sdk.Challenge | None, preferred: str | None = None) -> sdk.Discovery:
        """`preferred` is the issuer to take if the server names several. Raises SaysoError."""
        described = await self._resource_document(challenge)
        listed = _texts(described.get("authorization_servers"))
        issuer = self._provider.issuer or (preferred if preferred in listed else next(iter(listed), None))
        resource = self._resource(described)
        server = await self._issuer_document(issuer or str(self._url.origin()))
        if not server:
            if self._trouble or not (challenge or described):
                raise SaysoError(self._trouble or "it publishes no OAuth metadata; check its URL")
            server = _default_endpoints(issuer or str(self._url.origin()), is_own=issuer is None)
        self._check_pkce(server)
        try:
            metadata = sdk.AuthorizationServerMetadata.model_validate(server)
        except ValueError:
            raise SaysoError(f"the metadata of {cut(server['issuer'], 120)} is malformed") from None
        scopes = " ".join(_texts(described.get("scopes_supported"))).split()
        return sdk.Discovery(authorization_server=metadata, resource=resource, scopes=tuple(scopes))

    async def _resource_document(self, challenge: sdk.Challenge | None) -> Json:
        root, path = f"{self._url.origin()}/.well-known/oauth-protected-resource", self._url.raw_path
        query = f"?{self._url.raw_query_string}" if self._url.raw_query_string else ""
        urls = [root + path.rstrip("/") + query, root + path.rstrip("/"), root + path, root]
        if challenge and "://" in (named := challenge.resource_metadata_url or ""):
            if named.startswith(f"http://{self._url.raw_authority}/"):  # behind a proxy, it may not know
                named = self._url.scheme + named.removeprefix("http")
            urls.insert(0, self._checked(named))
        return await self._first(urls, "authorization_servers", or_else="resource")

    def _resource(self, described: Json) -> str:
        named = described.get("resource")
        if self._provider.resource or not isinstance(named, str):
            return self._provider.resource or str(self._url)
        if not (_covers(named, self._url) or self._provider.no_resource):
            fault = f"it wants tokens for {cut(named, 120)}, which is not its own URL"
            self.faults.append((fault, ["--resource", named]))
        return named

    async def _issuer_document(self, issuer: str) -> Json:
        url = parse_url(self._checked(issuer, flag="--issuer"))
        if _is_ambiguous(issuer):
            raise SaysoError(f"its metadata holds an address that cannot be used: {cut(issuer, 120)}")
        root, path = f"{url.origin()}/.well-known", url.raw_path.rstrip("/")
        urls = [f"{root}/{name}{path}" for name in ("oauth-authorization-server", "openid-configuration")]
        found = await self._first(
            [*urls, f"{url.origin()}{path}/.well-known/openid-configuration"], "token_endpoint"
        )
        if not found:
            return found
        for key in found.keys() & {"authorization_endpoint", "token_endpoint"}:
            self._checked(str(found[key]))
        for key in found.keys() & {"registration_endpoint", "revocation_endpoint"}:
            try:
                self._checked(str(found[key]))
            except SaysoError:
                del found[key]
        named = str(found.get("issuer", ""))
        if same_issuer(named, issuer):
            return found
        if (named or issuer) != self._provider.accept_issuer:
            says = f"calls itself {cut(named, 120)}" if named else "does not name itself in its metadata"
            self.faults.append(
                (f"its issuer {cut(issuer, 120)} {says}", ["--accept-issuer", named or issuer])
            )
        # Credentials are kept by issuer, so none may take on the name of another.
        return found | {"issuer": issuer}

    def _check_pkce(self, server: Json) -> None:
        methods, issuer = _texts(server.get("code_challenge_methods_supported")), cut(server["issuer"], 120)
        if "S256" not in methods and not self._provider.assume_pkce:
            fault = f"{issuer} does not say that it protects logins with PKCE (S256)"
            self.faults.append((fault, ["--assume-pkce"]))
        server["code_challenge_methods_supported"] = ["S256"]

    async def _first(self, urls: Iterable[str], key: str, or_else: str | None = None) -> Json:
        """The first document that has `key`. Servers write null or "" for what they leave out."""
        second_best: Json = {}
        for url in dict.fromkeys(urls):
            try:
                reply = await self._http.get(url)
            except Unreachable as problem:
                self._trouble = str(problem)
                continue
            if reply.status >= 500 or reply.status in (408, 429):
                self._trouble = f"{parse_url(url).origin()} answered HTTP {reply.status}; try again later"
            if reply.status < 300 and isinstance(body := reply.json(), dict):
                document = {name: value for name, value in body.items() if value not in (None, "", [])}
                if key in document:
                    self._trouble = None
                    return document
                if or_else in document:
                    second_best = second_best or document
        return second_best

    def _checked(self, text: str, flag: str | None = None) -> str:
        """An address that a server chose. A public server must not steer requests into a private network."""
        try:
            url = parse_url(text)
        except SaysoError:
            url = None
        if url is None or url.user is not None or re.search(r"[^!-~]|\\", text):
            raise SaysoError(f"its metadata holds an address that cannot be used: {cut(ascii(text), 120)}")
        own = [self._url, *([parse_url(self._provider.issuer)] if self._provider.issuer else [])]
        if _network(url) not in ("public", *map(_network, own)):
            fix = f"; if you trust it, add {flag} {shlex.quote(text)}" if flag else ""
            raise SaysoError(f"it points to {url.origin()}, in a private network{fix}")
        if url.scheme != "https" and _network(url) != "loopback" and not self._provider.allow_http:
            raise SaysoError(not_https(url))
        return text


def not_https(url: URL) -> str:
    return (
        f"{url.origin()} is not HTTPS, so a token sent there could be read on the way; "
        "if you trust the network, add --allow-http"
    )


def same_issuer(one: str, other: str) -> bool:
    """A last slash, the case of the host and a default port make no other issuer."""
    try:
        return str(parse_url(one)).rstrip("/") == str(parse_url(other)).rstrip("/")
    except SaysoError:
        return False


def _covers(resource: str, url: URL) -> bool:
    """Whether `resource` is the server's URL or a folder above it."""
    try:
        named = parse_url(resource)
    except SaysoError:
        return False
    if _is_ambiguous(resource) or (named.query and named.query != url.query):
        return False  # a query may name another tenant
    return named.origin() == url.origin() and f"{url.path}/".startswith(f"{named.path.rstrip('/')}/")


def _is_ambiguous(text: str) -> bool:
    """Whether the provider could read another host or path in it than sayso does."""
    plain = unquote(text.partition("?")[0])
    return bool(re.search(r"[\s#]|//[^/]*@", text) or re.search(r"\\|/\.\.?(?:/|$)", plain))


def _default_endpoints(issuer: str, *, is_own: bool) -> Json:
    """Revision 2025-03-26 names these for a server that is its own issuer, and demands PKCE of it."""
    root = parse_url(issuer).origin()
    paths = {"authorization": "authorize", "token": "token", "registration": "register"}
    endpoints = {f"{name}_endpoint": f"{root}/{path}" for name, path in paths.items()}
    return {"issuer": issuer, "code_challenge_methods_supported": ["S256"] if is_own else [], **endpoints}


def _network(url: URL) -> str:
    host = (url.host or "").rstrip(".")
    if host == "localhost" or host.endswith(".localhost"):
        return "loopback"
    try:  # the resolver also takes short and hexadecimal addresses, as `inet_aton` does
        address = ipaddress.ip_address(host if ":" in host else socket.inet_aton(host))
    except (OSError, ValueError):
        return "public"
    address = getattr(address, "ipv4_mapped", None) or address
    if address.is_loopback or address.is_link_local:
        return "loopback" if address.is_loopback else "link"
    return "public" if address.is_global else "private"


def _texts(value: object) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []
