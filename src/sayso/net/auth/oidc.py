"""Checking a JWT from the team's issuer."""

from __future__ import annotations

import time
from typing import Any

import jwt

from sayso.base.jsontext import Json
from sayso.net.auth.identity import OIDC_PREFIX, AuthError, Identity
from sayso.net.auth.issuer import Issuer
from sayso.net.outbound import Unreachable
from sayso.state.config.team import Team
from sayso.state.tokens import token_digest

# Only asymmetric ones, each with its kind of key: a public key must never serve as a shared secret.
_KEY_TYPES = {
    **dict.fromkeys(("RS256", "RS384", "RS512", "PS256", "PS384", "PS512"), "RSA"),
    **dict.fromkeys(("ES256", "ES384", "ES512"), "EC"),
    "EdDSA": "OKP",
}
_SKEW_SECONDS = 60  # for a JWT that seems to come from the future; its expiry is exact
_MOST_KEPT = 10_000
_FAULTS = {
    jwt.ExpiredSignatureError: "it has expired",
    jwt.ImmatureSignatureError: "it is not valid yet",
    jwt.InvalidAudienceError: "it is for another audience",
    jwt.InvalidIssuerError: "it is from another issuer",
    jwt.MissingRequiredClaimError: "it lacks one of the claims iss, aud and exp",
}


class Verifier:
    def __init__(self, team: Team) -> None:
        assert team.oidc_issuer
        self._team, self.issuer = team, Issuer(team.oidc_issuer)
        self._audience = team.oidc_audience or f"{team.base_url}/mcp"
        self._checked: dict[str, tuple[Identity, list[Json]]] = {}

    async def identity(self, token: str) -> Identity:
        """Raises NoBadge."""
        digest = token_digest(token)
        identity, keys = self._checked.get(digest, (None, None))
        if identity is None or keys is not self.issuer.keys:
            identity = self._identity(await self._claims(token))
            if len(self._checked) >= _MOST_KEPT:
                self._checked.clear()
            self._checked[digest] = identity, self.issuer.keys
        if identity.expires <= time.time():
            raise _invalid("it has expired")
        return identity

    async def _claims(self, token: str) -> Json:
        try:
            header = jwt.get_unverified_header(token)
        except (jwt.PyJWTError, ValueError, RecursionError):
            raise _invalid("it is malformed") from None
        algorithm = header.get("alg")
        if not (isinstance(algorithm, str) and algorithm in _KEY_TYPES):
            raise _invalid("its algorithm is not allowed")
        try:
            keys = await self.issuer.keys_named(header.get("kid"))
        except Unreachable as problem:
            raise AuthError(503, str(problem)) from None
        for key in keys:
            if key.get("kty") == _KEY_TYPES[algorithm] and key.get("alg", algorithm) == algorithm:
                try:
                    return jwt.decode(
                        token,
                        jwt.PyJWK(key, algorithm).key,
                        [algorithm],
                        options={"require": ["iss", "aud", "exp"]},
                        audience=self._audience,
                        issuer=[self.issuer.url],
                        leeway=_SKEW_SECONDS,
                    )
                except (jwt.InvalidSignatureError, jwt.InvalidKeyError, jwt.PyJWKError):
                    continue
                except (jwt.PyJWTError, ValueError, TypeError, OverflowError) as problem:
                    raise _invalid(_FAULTS.get(type(problem), "it is malformed")) from None
        raise _invalid("no key of the issuer signed it")

    def _identity(self, claims: Json) -> Identity:
        team = self._team
        name = claims.get(team.oidc_principal_claim)
        if not (isinstance(name, str) and 0 < len(name) <= 255 and name.isprintable()):
            raise _invalid(f"its claim {team.oidc_principal_claim} names nobody")
        if team.oidc_principal_claim == "email" and claims.get("email_verified") in (False, "false"):
            raise _invalid("its email address is not verified")
        marks = team.oidc_approvers.items()
        approves = bool(marks) and all(value in _values(claims, claim) for claim, value in marks)
        if not approves and team.oidc_scope and not _has_scope(claims, team.oidc_scope):
            raise AuthError(403, f"the JWT lacks the scope {team.oidc_scope}", "insufficient_scope")
        return Identity(OIDC_PREFIX + name, "approver" if approves else "caller", None, float(claims["exp"]))


def _has_scope(claims: Json, scope: str) -> bool:
    """Entra is asked for api://APP/NAME and writes only NAME in `scp`. The audience has named the app."""
    if scope in _values(claims, "scope"):
        return True
    app, _, name = scope.rpartition("/")
    return bool(app and name) and name in _values(claims, "scp")


def _values(claims: Json, name: str) -> list[Any]:
    """A name with dots reaches into tables, unless a claim has that very name."""
    value: Any = claims.get("scope", claims.get("scp")) if name == "scope" else claims.get(name)
    if value is None:
        value = claims
        for part in name.split("."):
            value = value.get(part) if isinstance(value, dict) else None
    if isinstance(value, str) and name in ("scope", "scp"):
        return value.split()
    return value if isinstance(value, list) else [value]


def _invalid(why: str) -> AuthError:
    return AuthError(401, f"the JWT is not accepted: {why}", "invalid_token")
