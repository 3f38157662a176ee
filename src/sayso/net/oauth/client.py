"""OAuth towards a remote server, through the SDK's client: logging in, refreshing and logging out."""

from __future__ import annotations

import asyncio
import contextlib
import re
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import NamedTuple

from mcp.client import oauth as sdk

from sayso.base.errors import SaysoError
from sayso.net.oauth import advice
from sayso.net.oauth.discovery import MetadataSearch, not_https, same_issuer
from sayso.net.oauth.http import LoginHttp
from sayso.net.oauth.login_file import Login, LoginFile, NewerFormat
from sayso.net.oauth.options import LoginNeeded, LoginOptions, Provider
from sayso.net.oauth.steps import Steps
from sayso.net.outbound import Unreachable
from sayso.net.routing import is_loopback, parse_url
from sayso.state.config.servers import ServerConfig

Show = Callable[[str, str], Awaitable[None]]
_USER = "local"


class LoggedIn(NamedTuple):
    sealed: bool  # with a key in the keyring
    lasts: bool  # it can be refreshed, or does not expire


async def log_in(config: ServerConfig, home: Path, options: LoginOptions, show: Show) -> LoggedIn:
    """Let the user log in, and save the tokens.

    `show` gets the page to visit, and a loopback address that leads to it and is safe to give to a program.
    The flow runs in memory, so one that fails leaves the saved login as it was.
    """
    http = LoginHttp(config)
    file = LoginFile(home, http.url)
    old = await _readable(file)
    provider = options.provider.over(old.provider if old else Provider())
    if (url := parse_url(http.url)).scheme != "https" and not (is_loopback(url) or provider.allow_http):
        raise SaysoError(not_https(url))
    try:
        challenge = await http.challenge()
    except Unreachable as problem:
        raise SaysoError(f"cannot reach {config.name}: {problem}") from None
    try:
        login = await _Attempt(http, challenge, options, old).run(show)
    except SaysoError as error:
        hint = "" if challenge or old else " (the server did not ask for a login, and may need none)"
        raise SaysoError(f"cannot log in to {config.name}: {error}{hint}") from None
    sealed = await asyncio.to_thread(file.create, login, use_keyring=options.use_keyring)
    tokens = _tokens(login)
    return LoggedIn(sealed, bool(tokens and (tokens.refresh_token or tokens.expires_at is None)))


async def log_out(config: ServerConfig, home: Path) -> bool | None:
    """Forget a login. Returns whether its issuer also revoked it, or None if there was none."""
    file = LoginFile(home, config.url or "")
    if file.stamp() is None:
        return None
    revoked = False
    if login := await _readable(file):
        with contextlib.suppress(sdk.OAuthError):
            revoked = await _saved_auth(config, file, login).delete_tokens()
    await asyncio.to_thread(file.remove)
    return revoked


async def fresh_token(config: ServerConfig, file: LoginFile, login: Login, rejected: str | None) -> str:
    """The SDK keeps a lock in the stored state, so of several processes only one uses the refresh token."""
    try:
        return await _saved_auth(config, file, login).get_access_token(rejected_token=rejected)
    except sdk.OAuthUnavailableError as error:
        raise SaysoError(f"the login cannot be refreshed at the moment: {advice.cause(error)}") from None
    except sdk.OAuthError as error:
        flags = ["--no-resource"] if advice.refuses_resource(error) and not login.provider.no_resource else []
        raise LoginNeeded(f"the login is no longer valid ({advice.cause(error)})", *flags) from None


class _Attempt:
    """One login, from the search for its issuer to its tokens. Raises SaysoError."""

    def __init__(
        self, http: LoginHttp, challenge: sdk.Challenge | None, options: LoginOptions, old: Login | None
    ) -> None:
        self._http, self._challenge, self._options, self._old = http, challenge, options, old
        self._provider = options.provider.over(old.provider if old else Provider())

    async def run(self, show: Show) -> Login:
        found = await self._search()
        client = self._client(found.authorization_server.issuer)
        memory = sdk.InMemoryOAuthStore()
        key = sdk.StoreKey(kind="tokens", context=sdk.AuthContext(server_url=self._http.url, user_id=_USER))
        if self._old:  # its registration and scopes carry over
            await memory.compare_and_set(key, None, self._old.state, None)
        steps = Steps(self._http, self._provider, found, self._options.scopes)
        errors: list[sdk.OAuthError] = []
        for redirect_uri in self._redirect_uris(found.authorization_server):
            try:
                await sdk.authorize_in_browser(
                    _auth(self._http, memory, client, self._provider, steps, redirect_uri),
                    self._challenge,
                    open_url=lambda start: show(steps.page, start),
                    timeout=self._options.timeout,
                )
            except sdk.OAuthError as error:
                if error.reason != "registration_refused":
                    raise SaysoError(advice.for_error(error, self._provider, steps.signed_by)) from None
                errors.append(error)
            else:
                state = await memory.get(key)
                assert state is not None
                return Login(state, client, self._provider)
        raise SaysoError(advice.for_error(errors[0], self._provider, steps.signed_by))

    async def _search(self) -> sdk.Discovery:
        tokens = _tokens(self._old) if self._old else None
        before = tokens.authorization_server.issuer if tokens else None
        search = MetadataSearch(self._http, self._provider)
        found = await search.run(self._challenge, before)
        is_new = before and not same_issuer(before, found.authorization_server.issuer)
        if is_new and self._provider != self._options.provider:  # what was allowed one, no other inherits
            self._provider = self._options.provider
            return await self._search()
        if search.faults:
            raise SaysoError(advice.for_faults(search.faults))
        return found

    def _client(self, issuer: str) -> dict[str, str] | None:
        """One that the user registered. It stays with the issuer that it was first used with."""
        options, saved = self._options, self._old.client if self._old else None
        if not options.client_id:
            return saved
        known = saved if saved and saved["client_id"] == options.client_id else {}
        secret = {"client_secret": options.client_secret} if options.client_secret else {}
        return {"issuer": issuer, "client_id": options.client_id} | known | secret

    def _redirect_uris(self, server: sdk.AuthorizationServerMetadata) -> list[str]:
        """To be tried in turn, until the issuer registers one."""
        port = self._options.port
        if given := self._provider.redirect_uri:
            url = parse_url(given)
            return [given if url.explicit_port and not port else _with_port(given, port)]
        # Either the path or the callback's `iss` must show which issuer answered (RFC 9700, 4.4.2).
        paths = ["{issuer_hash}/callback"]
        if server.authorization_response_iss_parameter_supported:
            paths.append("callback")
        return [f"http://{host}:{port}/{path}" for path in paths for host in ("127.0.0.1", "localhost")]


class _Store(sdk.InMemoryOAuthStore):
    """Tokens in the login's file. Whatever else the SDK keeps need not outlast the process."""

    def __init__(self, file: LoginFile) -> None:
        super().__init__()
        self._file = file

    async def get(self, key: sdk.StoreKey) -> str | None:
        if key.kind != "tokens":
            return await super().get(key)
        login = await asyncio.to_thread(self._file.read)
        return login.state if login else None

    async def compare_and_set(
        self, key: sdk.StoreKey, expected: str | None, value: str | None, ttl: int | None
    ) -> bool:
        if key.kind != "tokens":
            return await super().compare_and_set(key, expected, value, ttl)
        return await asyncio.to_thread(self._file.swap, expected, value)


def _saved_auth(config: ServerConfig, file: LoginFile, login: Login) -> sdk.UserAuth:
    http = LoginHttp(config)
    return _auth(http, _Store(file), login.client, login.provider, Steps(http, login.provider))


def _auth(
    http: LoginHttp,
    store: sdk.OAuthStore,
    client: dict[str, str] | None,
    provider: Provider,
    steps: Steps,
    redirect_uri: str | None = None,
) -> sdk.UserAuth:
    left_out = {"resource": None} if provider.no_resource else {}
    settings = sdk.ServerSettings(
        client=sdk.RegisteredClient.model_validate(client) if client else None,
        redirect_uri=redirect_uri,
        allow_fixed_redirect_uri=True,  # `_redirect_uris` has seen to that
        allow_insecure_http=provider.allow_http or is_loopback(parse_url(http.url)),
        authorization_params=left_out,
        token_params=left_out,
    )
    app = sdk.OAuthApp(
        "sayso",
        store=store,
        server_settings={http.url: settings},
        steps=steps,
        http_client_factory=http.client,
    )
    return app.auth(http.url, user_id=_USER)


def _with_port(uri: str, port: int) -> str:
    return re.sub(r"^(http://(?:\[.*?\]|[^:/?]+))(?::\d+)?", rf"\g<1>:{port}", uri)


def _tokens(login: Login) -> sdk.Tokens | None:
    return sdk.StoredTokens.model_validate_json(login.state).tokens


async def _readable(file: LoginFile) -> Login | None:
    """A login that cannot be read can still be replaced or removed."""
    try:
        login = await asyncio.to_thread(file.read)
        if login:
            _tokens(login)
    except NewerFormat:
        raise
    except (SaysoError, ValueError):
        return None
    return login
