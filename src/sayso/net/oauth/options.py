"""What the user says about a login, and what it raises."""

from __future__ import annotations

from typing import Any

import msgspec
from msgspec import Struct

from sayso.base.errors import SaysoError


class LoginNeeded(SaysoError):
    """Only a person can get a new token. `flags` are those that `sayso login` will need."""

    def __init__(self, reason: str, *flags: str) -> None:
        super().__init__(reason)
        self.flags = flags


class Provider(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How a provider departs from the specification. It is saved with the login, for refreshes and the next.

    Each field but `only_scopes` weakens a check, so only the user sets it, by a flag or in the config.
    """

    redirect_uri: str | None = None
    issuer: str | None = None  # in place of the one that the server names
    accept_issuer: str | None = None  # another name that the issuer may call itself
    resource: str | None = None
    no_resource: bool = False
    assume_pkce: bool = False
    allow_http: bool = False
    only_scopes: tuple[str, ...] = ()  # in place of those that the server suggests

    def over(self, earlier: Provider) -> Provider:
        given: dict[str, Any] = msgspec.to_builtins(self)
        if self.resource:
            given["no_resource"] = False
        return msgspec.convert(msgspec.to_builtins(earlier) | given, Provider)


class LoginOptions(Struct, frozen=True, kw_only=True):
    provider: Provider = Provider()
    scopes: tuple[str, ...] = ()  # beside those that the server suggests
    client_id: str | None = None
    client_secret: str | None = None
    port: int = 0
    use_keyring: bool = True
    timeout: float = 300
