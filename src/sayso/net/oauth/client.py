"""OAuth towards a remote server, through the SDK's client: logging in, refreshing and logging out."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import httpx2
from mcp.client import oauth as sdk

from sayso.base.errors import SaysoError
from sayso.base.text import cut
from sayso.base.wire import jsonrpc
from sayso.net.oauth.login_file import Login, LoginFile, NewerFormat
from sayso.net.remote.http_client import is_loopback, parse_url
from sayso.state.config.servers import ServerConfig

_USER = "local"


class LoginNeeded(SaysoError):
    """Only a person can get a new token."""


@dataclass(frozen=True, kw_only=True)
class LoginOptions:
    scopes: Sequence[str] = ()
    client_id: str | None = None
    client_secret: str | None = None
    port: int = 0
    use_keyring: bool = True
    timeout: float = 300


async def log_in(
    config: ServerConfig, home: Path, options: LoginOptions, show: Callable[[str, str], Awaitable[None]]
) -> bool:
    """Let the user log in, and save the tokens. Returns whether the keyring is used.

    `show` gets the page to visit, and a loopback address that leads to it and is safe to give to a program.
    The flow runs in memory, so one that fails leaves the saved login as it was.
    """
    url = config.url or ""
    if (parsed := parse_url(url)).scheme != "https" and not is_loopback(parsed):
        raise SaysoError(f"{parsed.origin()} is not HTTPS, so a token sent there could be read on the way")
    file, memory = LoginFile(home, url), sdk.InMemoryOAuthStore()
    key = sdk.StoreKey(kind="tokens", context=sdk.AuthContext(server_url=url, user_id=_USER))
    if old := await _readable(file):
        await memory.compare_and_set(key, None, old.state, None)  # its registration and scopes carry over
    client = old.client if old else None
    challenge = await _challenge(config)
    try:
        if options.client_id:
            issuer = await _issuer(url, challenge)
            client = {"issuer": issuer, "client_id": options.client_id}
            client |= {"client_secret": options.client_secret} if options.client_secret else {}
        steps = _Steps(options.scopes)
        await sdk.authorize_in_browser(
            _auth(url, memory, client, options.port, steps),
            challenge,
            open_url=lambda redirect: show(steps.page, redirect),
            timeout=options.timeout,
        )
    except sdk.PreRegistrationRequiredError as error:
        port = parse_url(error.redirect_uri).port
        raise SaysoError(
            f"{error.issuer} does not register clients by itself. Register one there with the redirect URI "
            f"{error.redirect_uri}, then log in with --client-id ID --port {port}"
        ) from None
    except sdk.OAuthError as error:
        hint = "" if challenge or old else " (the server did not ask for a login, and may need none)"
        raise SaysoError(f"cannot log in to {config.name}: {_explained(error)}{hint}") from None
    state = await memory.get(key)
    assert state is not None
    return await asyncio.to_thread(file.create, Login(state, client), use_keyring=options.use_keyring)


async def log_out(url: str, home: Path) -> bool | None:
    """Forget a login. Returns whether its issuer also revoked it, or None if there was none."""
    file = LoginFile(home, url)
    if file.stamp() is None:
        return None
    revoked = False
    if login := await _readable(file):
        with contextlib.suppress(sdk.OAuthError):
            revoked = await _auth(url, _Store(file), login.client).delete_tokens()
    await asyncio.to_thread(file.remove)
    return revoked


async def fresh_token(url: str, file: LoginFile, login: Login, rejected: str | None) -> str:
    """The SDK keeps a lock in the stored state, so of several processes only one uses the refresh token."""
    try:
        return await _auth(url, _Store(file), login.client).get_access_token(rejected_token=rejected)
    except sdk.OAuthUnavailableError as error:
        raise SaysoError(f"the login cannot be refreshed at the moment: {_explained(error)}") from None
    except sdk.OAuthError as error:
        raise LoginNeeded(f"the login is no longer valid ({_explained(error)})") from None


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


class _Steps(sdk.OAuthSteps):
    """Adds the user's scopes, and keeps the page's address, which the SDK does not pass to `open_url`."""

    def __init__(self, scopes: Sequence[str]) -> None:
        self.page = ""
        self._scopes = scopes

    async def select_scopes(self, ctx: sdk.StepContext, discovery: sdk.Discovery, /) -> list[str]:
        return await super().select_scopes(replace(ctx, additional_scopes=self._scopes), discovery)

    async def start_authorization(self, *args: Any, **params: str | None) -> sdk.PendingAuthorization:
        pending = await super().start_authorization(*args, **params)
        self.page = pending.url
        return pending


def _auth(
    url: str,
    store: sdk.OAuthStore,
    client: dict[str, str] | None,
    port: int = 0,
    steps: sdk.OAuthSteps | None = None,
) -> sdk.UserAuth:
    registered = sdk.RegisteredClient.model_validate(client) if client else None
    app = sdk.OAuthApp(
        "sayso",
        store=store,
        redirect_uri=f"http://127.0.0.1:{port}/{{issuer_hash}}/callback",
        server_settings={url: sdk.ServerSettings(client=registered)},
        steps=steps,
        http_client_factory=_http_client,
    )
    return app.auth(url, user_id=_USER)


def _http_client() -> httpx2.AsyncClient:
    """As on the link itself, loopback never goes through a proxy."""
    return httpx2.AsyncClient(mounts={f"all://{host}": None for host in ("localhost", "127.0.0.1", "[::1]")})


async def _challenge(config: ServerConfig) -> sdk.Challenge | None:
    """What the server says to a stranger, which may name its metadata and the scopes that it wants."""
    url = config.url or ""
    headers = {name: value.strip() for name, value in config.headers.items()}
    headers["Accept"] = "application/json, text/event-stream"
    ping = jsonrpc.request(0, "ping")
    try:
        async with _http_client() as http:
            for method, body in ("POST", ping), ("GET", None):
                async with http.stream(method, url, headers=headers, json=body, timeout=20) as response:
                    if challenge := sdk.Challenge.from_response(response, url):
                        return challenge
    except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
        raise SaysoError(f"cannot reach {parse_url(url).origin()} ({type(error).__name__})") from None
    return None


async def _issuer(url: str, challenge: sdk.Challenge | None) -> str:
    context = sdk.StepContext(server_url=url, challenge=challenge, http_client_factory=_http_client)
    return (await sdk.OAuthSteps().discover(context)).authorization_server.issuer


async def _readable(file: LoginFile) -> Login | None:
    """A login that cannot be read can still be replaced or removed."""
    try:
        login = await asyncio.to_thread(file.read)
        if login:
            sdk.StoredTokens.model_validate_json(login.state)
    except NewerFormat:
        raise
    except (SaysoError, ValueError):
        return None
    return login


def _explained(error: sdk.OAuthError) -> str:
    first, *rest = str(error).split(". ")
    # Advice on the SDK's own settings is of no use to our user.
    said = ". ".join([first, *(part for part in rest if "ServerSettings" not in part)])
    return cut(f"{said}: {error.description}" if error.description else said, 300)
