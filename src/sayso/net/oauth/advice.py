"""What to say when a login fails: the cause, and the flag that gets past it."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence

from mcp.client import oauth as sdk

from sayso.base.text import cut
from sayso.net.oauth.options import Provider
from sayso.net.routing import parse_url

_OTHER_REDIRECT = "--redirect-uri http://localhost/callback"
IF_THE_PAGE_FAILS = (
    f"If that page refuses the redirect address, try again with {_OTHER_REDIRECT}, or with the one that "
    "your client is registered with. If it refuses `resource`, try --no-resource."
)


def for_faults(faults: Sequence[tuple[str, list[str]]]) -> str:
    flags = shlex.join(word for _, words in faults for word in words)
    checks = "that check" if len(faults) == 1 else "those checks"
    return f"{'; '.join(fault for fault, _ in faults)}. If you trust the server, skip {checks} with `{flags}`"


def for_error(error: sdk.OAuthError, provider: Provider, signed_by: str) -> str:
    if isinstance(error, sdk.PreRegistrationRequiredError):
        return _for_registration(error)
    if error.reason in ("iss_missing", "iss_mismatch"):
        return for_faults([(cause(error), ["--accept-issuer", signed_by])])
    return ". ".join(filter(None, (cause(error), _fix(error, provider))))


def _for_registration(error: sdk.PreRegistrationRequiredError) -> str:
    port = parse_url(error.redirect_uri).port
    return (
        f"{cut(error.issuer, 120)} does not register clients by itself. Register one there with the redirect "
        f"URI {error.redirect_uri}, then log in with --client-id ID --port {port} (or, if it has another "
        "redirect URI, with --client-id ID --redirect-uri URI)"
    )


def cause(error: sdk.OAuthError) -> str:
    first, *rest = str(error).split(". ")
    # Advice on the SDK's own settings is of no use to our user.
    said = ". ".join([first, *(part for part in rest if "ServerSettings" not in part)])
    detail = error.description or (error.__cause__ if error.reason == "network_error" else None)
    return cut(f"{said}: {detail}" if detail else said, 400)


def refuses_resource(error: sdk.OAuthError) -> bool:
    named = re.search(r"(?i)\bresource\b(?! owner)", error.description or "")
    return error.error_code in ("invalid_target", "invalid_resource") or bool(named)


def _fix(error: sdk.OAuthError, provider: Provider) -> str | None:
    about = f"{error.error_code} {error.description}".lower()
    if refuses_resource(error) and not provider.no_resource:
        return "To ask for a token that is not tied to this server, add --no-resource"
    if "redirect" in about or "callback" in about:
        return _redirect_fix(provider)
    if error.error_code == "invalid_scope" or (error.reason == "registration_refused" and "scope" in about):
        return "To choose the scopes yourself, add --only-scopes and a --scope for each"
    if error.error_code in ("invalid_client", "unauthorized_client"):
        return "Check --client-id, and the secret in SAYSO_CLIENT_SECRET"
    return {
        "registration_refused": f"{_redirect_fix(provider)}; or register a client yourself, for --client-id",
        "expired": IF_THE_PAGE_FAILS.removesuffix("."),
        "port_unavailable": "End the program that uses that port, or choose another with --port",
        "client_issuer_mismatch": "The server now names another issuer. If that is right, use --logout first",
    }.get(error.reason)


def _redirect_fix(provider: Provider) -> str:
    if provider.redirect_uri:
        return "Give a --redirect-uri that it accepts; some take only localhost, and some only 127.0.0.1"
    return f"If you trust the server, use an address that does not name the issuer: add {_OTHER_REDIRECT}"
