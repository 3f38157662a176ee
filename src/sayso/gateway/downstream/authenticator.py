"""Who is calling, over HTTP."""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable
from pathlib import Path
from urllib.parse import urlsplit

from sayso.base.errors import SaysoError
from sayso.base.jsontext import Json
from sayso.gateway.gateway import Gateway
from sayso.net.access import Address, Headers, Origins, bearer, gateway_token, same_token
from sayso.net.asgi import RawHeaders
from sayso.net.auth.identity import AuthError, Identity
from sayso.net.auth.token_cache import TokenCache
from sayso.state.tokens import PREFIX

METADATA_PATH = "/.well-known/oauth-protected-resource"
_UNNAMED = Identity()


class HttpError(Exception):
    """An HTTP request ends with this status before it is read as MCP."""

    def __init__(self, status: int, why: str, headers: RawHeaders = ()) -> None:
        super().__init__(why)
        self.status, self.headers = status, headers


class Authenticator:
    """`on_change` is called whenever an identity may have stopped being good."""

    def __init__(self, gateway: Gateway, address: Address, *, no_auth: bool) -> None:
        snapshot = gateway.snapshot()
        self._gateway, self._team = gateway, snapshot.team
        self.on_change: Callable[[], None] = lambda: None
        self.tokens = TokenCache(gateway.gate.store, self._heard)
        self.origins = _origins(address, self._team.base_url)
        self._check_jwt: Callable[[str], Awaitable[Identity]] | None = None
        self._token: str | None = None
        self._unnamed_terms = "with no token"
        if self._team.oidc_issuer:
            from sayso.net.auth.oidc import Verifier

            verifier = Verifier(self._team)
            self._check_jwt, gateway.has_named_callers = verifier.identity, True
            gateway.background(verifier.issuer.follow())
        elif not no_auth:
            self._token, self._unnamed_terms = _shared_token(snapshot.options.home, gateway.gate.store.local)
        self._heard()
        gateway.background(self.tokens.follow())

    @property
    def terms(self) -> str:
        if self._gateway.has_named_callers:
            return "to named callers only"
        return self._unnamed_terms + ("" if self.tokens.known else ", unless the store names callers")

    @property
    def metadata(self) -> Json | None:
        """What RFC 9728 has a protected resource say of itself."""
        team = self._team
        if not team.oidc_issuer:
            return None
        return {
            "resource": f"{team.base_url}/mcp",
            "resource_name": "sayso",
            "authorization_servers": [team.oidc_issuer],
            "bearer_methods_supported": ["header"],
            **({"scopes_supported": [team.oidc_scope]} if team.oidc_scope else {}),
        }

    async def caller(self, headers: Headers) -> Identity:
        """Raises HttpError."""
        if problem := self.origins.problem(headers):
            raise HttpError(403, problem)
        if self.tokens.trouble:
            await self.tokens.refresh()
        # An unnamed caller can answer its own form, and no rule on a principal reaches it.
        unnamed = self.tokens.known and not self._gateway.has_named_callers
        if unnamed and self._token and same_token(bearer(headers), self._token):
            return _UNNAMED
        try:
            identity = await self._named(bearer(headers))
        except AuthError as refusal:
            if self._token is None and self.tokens.known and not self._gateway.has_named_callers:
                return _UNNAMED
            raise HttpError(refusal.status, str(refusal), self._challenge(refusal)) from None
        if identity.role != "caller":
            raise HttpError(403, "this is an approver's token, which cannot call tools; use it at /inbox/")
        return identity

    async def identify(self, headers: Headers) -> Identity:
        """For the inbox. Raises AuthError."""
        if self.tokens.trouble:
            await self.tokens.refresh()
        return await self._named(bearer(headers))

    def has_revoked(self, identity: Identity) -> bool:
        if identity.digest:
            return not self.tokens.lists(identity)
        return identity.principal is None and self._gateway.has_named_callers

    async def _named(self, token: str | None) -> Identity:
        tokens = self.tokens
        if token and token.startswith(PREFIX):
            if identity := await tokens.find(token):
                return identity
            if tokens.trouble:  # it may be a new one
                raise AuthError(503, tokens.trouble)
        elif token and self._check_jwt:
            return await self._check_jwt(token)
        if not (tokens.known or self._check_jwt):
            raise AuthError(503, tokens.trouble or "")
        why = "a valid bearer token is required"
        if self._gateway.has_named_callers:
            why += ": callers here are named, so each needs a token of its own"
        raise AuthError(401, why, "invalid_token" if token and self._check_jwt else None)

    def _challenge(self, refusal: AuthError) -> RawHeaders:
        if refusal.status == 503:
            return [(b"retry-after", b"1")]
        fields = {"error": refusal.code}
        if self._team.oidc_issuer:
            fields["resource_metadata"] = f"{self._team.base_url}{METADATA_PATH}/mcp"
            fields["scope"] = self._team.oidc_scope
        details = ", ".join(f'{name}="{value}"' for name, value in fields.items() if value)
        return [(b"www-authenticate", f"Bearer {details}".strip().encode())]

    def _heard(self) -> None:
        self._gateway.has_named_callers |= self.tokens.names_callers
        self.on_change()


def _shared_token(home: Path, required: bool) -> tuple[str, str]:
    """The token, and the words for it."""
    try:
        token, source = gateway_token(home)
    except SaysoError as problem:
        if required:
            raise
        # A replica may well run on a read-only file system. Nobody holds this token.
        return os.urandom(24).hex(), f"to nobody ({problem})"
    return token, f"with the bearer token in {source}"


def _origins(address: Address, public_url: str | None) -> Origins:
    if not public_url:
        return Origins(address)
    public = urlsplit(public_url)
    # Elsewhere any Host is served, and a load balancer may well rewrite it.
    hosts = [public.netloc, public.hostname or ""] if address.is_loopback else []
    return Origins(address, hosts, [f"{public.scheme}://{public.netloc}"])
