"""What a request's credential proves."""

from __future__ import annotations

import math

from msgspec import Struct

OIDC_PREFIX = "oidc:"  # no token's name has a colon, so neither kind of principal can pass for the other


class Identity(Struct, frozen=True, gc=False):
    principal: str | None = None
    role: str = "caller"
    digest: str | None = None  # of a stored token
    expires: float = math.inf


class AuthError(Exception):
    """`code` is OAuth's word for it."""

    def __init__(self, status: int, why: str, code: str | None = None) -> None:
        super().__init__(why)
        self.status, self.code = status, code


def may_be_one_person(one: str, other: str) -> bool:
    """Read broadly, since it only ever refuses."""
    return one.removeprefix(OIDC_PREFIX).casefold() == other.removeprefix(OIDC_PREFIX).casefold()
