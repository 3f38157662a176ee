"""`sayso login`: OAuth to a remote server."""

from __future__ import annotations

import asyncio
import os
import re
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import click
from msgspec import structs

from sayso.base.errors import SaysoError
from sayso.cli.options import config_option, home_option, options_for, server_from
from sayso.cli.output import say
from sayso.net.oauth.options import LoginOptions, Provider
from sayso.state.config.entries import url_fault
from sayso.state.config.servers import ServerConfig
from sayso.state.config.snapshot import Snapshot
from sayso.state.config.sources import Options

_SECRET = "SAYSO_CLIENT_SECRET"
_LOOPBACK = r"http://(?:localhost|127\.0\.0\.1|\[::1\])(?::\d{1,5})?(?:/[^\s{}#]*)?"


@click.command()
@click.argument("server")
@click.option("--logout", is_flag=True, help="Revoke the login and forget it.")
@click.option("--scope", "scopes", multiple=True, help="Ask for this scope too. Repeatable.")
@click.option("--only-scopes", is_flag=True, help="Ask for no scopes but those of --scope.")
@click.option("--client-id", help=f"A client that you registered yourself. Put its secret in ${_SECRET}.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="The browser returns to this port.")
@click.option("--header", "headers", multiple=True, metavar="'NAME: VALUE'", help="For a URL that needs one.")
@click.option("--no-browser", is_flag=True, help="Only print the address to visit.")
@click.option("--no-keyring", is_flag=True, help="Keep the tokens in a private file, with no keyring.")
@click.option("--redirect-uri", metavar="URI", help="The browser returns here, whoever the issuer is.")
@click.option("--assume-pkce", is_flag=True, help="Go on though the issuer does not list PKCE with S256.")
@click.option("--no-resource", is_flag=True, help="Do not tie the token to this server, as Entra needs.")
@click.option("--resource", metavar="URI", help="Tie the token to this, instead of the server's URL.")
@click.option("--issuer", metavar="URL", help="Log in here, whichever issuer the server names.")
@click.option("--accept-issuer", metavar="URL", help="Let the issuer call itself by this other name.")
@click.option("--allow-http", is_flag=True, help="Send tokens without HTTPS.")
@config_option
@home_option
def command(
    server: str,
    logout: bool,
    scopes: tuple[str, ...],
    only_scopes: bool,
    client_id: str | None,
    port: int,
    headers: tuple[str, ...],
    no_browser: bool,
    no_keyring: bool,
    config: Path | None,
    home: Path,
    **departures: Any,
) -> None:
    """Log in to a remote server with OAuth.

    SERVER is a configured name or a URL. Running gateways pick the login up, and refresh it.
    The options from --redirect-uri to --allow-http each weaken a check. A failed login names those that it
    needs, and a saved login remembers them.

    \b
    Examples:
      sayso login tracker
      sayso login https://mcp.example.com/mcp --scope issues:write
      sayso login tracker --no-browser --port 8765     over ssh -L 8765:127.0.0.1:8765
      sayso login tracker --logout
    """
    remote = _find(server, headers, options_for(home, config=config))
    if logout:
        _log_out(remote, home)
        return
    if "authorization" in map(str.lower, remote.headers):
        raise SaysoError(
            f"{remote.name} has an Authorization header, which a login never replaces; remove it"
        )
    wanted = tuple(" ".join(scopes).split())
    if only_scopes and not wanted:
        raise click.UsageError("--only-scopes needs at least one --scope.")
    departures["redirect_uri"] = departures["redirect_uri"] or remote.oauth.redirect_uri
    provider = Provider(**departures, only_scopes=wanted if only_scopes else remote.oauth.scopes)
    _check(provider)
    is_configured = client_id in (None, remote.oauth.client_id)
    options = LoginOptions(
        provider=provider,
        scopes=wanted,
        client_id=client_id or remote.oauth.client_id,
        client_secret=os.environ.get(_SECRET) or (remote.oauth.client_secret if is_configured else None),
        port=port,
        use_keyring=not no_keyring,
    )
    _log_in(remote, home, options, open_browser=not no_browser)


def _log_in(remote: ServerConfig, home: Path, options: LoginOptions, *, open_browser: bool) -> None:
    from sayso.net.oauth import advice, client

    async def show(page: str, start: str) -> None:
        say(f"To log in to {remote.name}, open {page}", err=True)
        say(advice.IF_THE_PAGE_FAILS, err=True)
        if open_browser:  # some browsers do not return until they are closed
            threading.Thread(target=webbrowser.open, args=[start], daemon=True).start()

    done = asyncio.run(client.log_in(remote, home, options, show))
    place = "sealed with a key in the keyring" if done.sealed else f"in a private file in {home / 'logins'}"
    say(f"Logged in to {remote.name}. The tokens are {place}.")
    if not done.lasts:
        say(
            "This login will expire, since it has no refresh token. Some issuers need --scope offline_access."
        )


def _log_out(remote: ServerConfig, home: Path) -> None:
    from sayso.net.oauth import client

    revoked = asyncio.run(client.log_out(remote, home))
    if revoked is None:
        say(f"There is no login for {remote.name}.")
    else:
        caveat = "" if revoked else " The tokens are deleted here, but their issuer did not revoke them."
        say(f"Logged out of {remote.name}.{caveat}")


def _check(provider: Provider) -> None:
    uri = provider.redirect_uri
    if uri and (url_fault(uri) or not re.fullmatch(_LOOPBACK, uri)):
        message = "it must be on this machine, like http://localhost:8765/callback."
        raise click.BadParameter(message, param_hint="--redirect-uri")
    if provider.issuer and (fault := url_fault(provider.issuer)):
        raise click.BadParameter(fault, param_hint="--issuer")
    if provider.resource and provider.no_resource:
        raise click.UsageError("give --resource or --no-resource, but not both.")


def _find(server: str, headers: tuple[str, ...], options: Options) -> ServerConfig:
    if "://" in server:
        if fault := url_fault(server):
            raise click.BadParameter(fault, param_hint="SERVER")
        return _with_configured(server_from((), server, headers), options)
    if headers:
        raise click.UsageError("--header goes with a URL. A configured server has its own headers.")
    snapshot = Snapshot.load(options)
    for notice in snapshot.notices:
        say(f"sayso: {notice}", err=True)
    is_own = server in snapshot.servers and snapshot.servers[server].startable
    found = (None if is_own else _wrapped(server, snapshot)) or snapshot.server(server)
    if not found.url:
        raise click.UsageError(f"{server!r} is a local command. Only a server with a url takes a login.")
    return found


def _wrapped(name: str, snapshot: Snapshot) -> ServerConfig | None:
    """The server of a client's entry that runs `sayso run --name NAME`."""
    from sayso.clients.wrapped import find_wrapped

    entry = find_wrapped(name, snapshot)
    if entry and entry.why_not:
        raise SaysoError(
            f"cannot use the entry of {name}: {entry.why_not.rstrip('.')}. Give its URL instead."
        )
    return entry.config if entry else None


def _with_configured(given: ServerConfig, options: Options) -> ServerConfig:
    """With the headers and OAuth settings of a configured server at the same URL."""
    for known in _configured(options):
        if known.url == given.url and "authorization" not in map(str.lower, known.headers):
            return structs.replace(given, headers=known.headers | given.headers, oauth=known.oauth)
    return given


def _configured(options: Options) -> Iterator[ServerConfig]:
    """A broken file, or an unset variable of some other server, is no reason to refuse a login."""
    from sayso.clients.wrapped import all_wrapped

    with suppress(SaysoError):
        snapshot = Snapshot.load(options)
        for name in snapshot.server_names():
            with suppress(SaysoError):
                yield snapshot.server(name)
        yield from (entry.config for entry in all_wrapped(snapshot) if entry.config and entry.may_start)
