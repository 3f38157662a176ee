"""Where sayso's steps in a login differ from the SDK's, so that more providers accept them."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qsl, urlencode

from mcp.client import oauth as sdk

from sayso.base.errors import SaysoError
from sayso.net.oauth.discovery import MetadataSearch, same_issuer
from sayso.net.oauth.http import LoginHttp
from sayso.net.oauth.options import Provider

_OFFLINE = "offline_access"


class Steps(sdk.OAuthSteps):
    def __init__(
        self,
        http: LoginHttp,
        provider: Provider,
        found: sdk.Discovery | None = None,
        scopes: Sequence[str] = (),
    ) -> None:
        self.page = ""  # the SDK does not pass it to `open_url`
        self.signed_by = ""  # the issuer's name in the callback, or its own if there was none
        self._http, self._provider, self._found, self._scopes = http, provider, found, scopes

    async def discover(self, ctx: sdk.StepContext, /) -> sdk.Discovery:
        try:
            return self._found or await MetadataSearch(self._http, self._provider).run(ctx.challenge)
        except SaysoError as problem:
            raise sdk.OAuthError(str(problem)) from None

    async def select_scopes(self, ctx: sdk.StepContext, discovery: sdk.Discovery, /) -> list[str]:
        if self._provider.only_scopes:
            return list(dict.fromkeys((*self._provider.only_scopes, *self._scopes)))
        scopes = await super().select_scopes(replace(ctx, additional_scopes=self._scopes), discovery)
        # Entra and Atlassian give a refresh token only for this scope.
        is_offered = _OFFLINE in discovery.authorization_server.scopes_supported
        return [*scopes, _OFFLINE] if scopes and is_offered and _OFFLINE not in scopes else scopes

    async def start_authorization(self, *args: Any, **params: str | None) -> sdk.PendingAuthorization:
        pending = await super().start_authorization(*args, **params)
        self.page = pending.url
        return pending

    async def finish_authorization(
        self,
        ctx: sdk.StepContext,
        pending: sdk.PendingAuthorization,
        callback_url: str,
        /,
        **params: str | None,
    ) -> sdk.Tokens:
        callback = self._with_known_issuer(callback_url, pending.discovery.authorization_server.issuer)
        finish = super().finish_authorization

        async def exchange(flow: sdk.PendingAuthorization) -> sdk.Tokens:
            return await self._with_or_without_scope(
                lambda scope: finish(ctx, flow, callback, **params, scope=scope), flow.scopes
            )

        try:
            return await exchange(pending)
        except sdk.OAuthError as error:
            # It may have given out a secret, and not take it in the way that the registration said.
            if pending.client.client_secret and error.error_code in ("invalid_client", "invalid_request"):
                any_way = pending.client.model_copy(update={"token_endpoint_auth_method": None})
                with suppress(sdk.OAuthError):
                    return await exchange(pending.model_copy(update={"client": any_way}))
            raise

    async def refresh(self, ctx: sdk.StepContext, tokens: sdk.Tokens, /, **params: str | None) -> sdk.Tokens:
        refresh = super().refresh
        return await self._with_or_without_scope(
            lambda scope: refresh(ctx, tokens, **params, scope=scope), tokens.requested_scopes
        )

    async def _with_or_without_scope(
        self, ask: Callable[[str | None], Awaitable[sdk.Tokens]], scopes: Sequence[str]
    ) -> sdk.Tokens:
        """Entra tells from the scopes which API a token is for. Some others refuse to be told them again."""
        scope = " ".join(scopes) or None
        first, second = (scope, None) if self._provider.no_resource else (None, scope)
        try:
            return await ask(first)
        except sdk.OAuthError as error:
            refused = error.response is not None and error.error_code in ("invalid_request", "invalid_scope")
            if scope and refused:
                with suppress(sdk.OAuthError):
                    return await ask(second)
            raise

    def _with_known_issuer(self, callback_url: str, issuer: str) -> str:
        """An issuer that may go by another name signs its callback with that name, or with none."""
        address, _, query = callback_url.partition("?")
        pairs = parse_qsl(query, keep_blank_values=True)
        names = {value for key, value in pairs if key == "iss"}
        accepted, self.signed_by = self._provider.accept_issuer, min(names, default=issuer)
        if (names or accepted) and all(name == accepted or same_issuer(name, issuer) for name in names):
            pairs = [*(pair for pair in pairs if pair[0] != "iss"), ("iss", issuer)]
        return f"{address}?{urlencode(pairs)}"
