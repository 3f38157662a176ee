"""`sayso login`: OAuth to a remote server."""

from __future__ import annotations

import asyncio
import os
import threading
import webbrowser
from pathlib import Path

import click

from sayso.base.errors import SaysoError
from sayso.cli.options import config_option, home_option, options_for, server_from
from sayso.cli.output import say
from sayso.state.config.entries import url_fault
from sayso.state.config.servers import ServerConfig
from sayso.state.config.snapshot import Snapshot
from sayso.state.config.sources import Options

_SECRET = "SAYSO_CLIENT_SECRET"


@click.command()
@click.argument("server")
@click.option("--logout", is_flag=True, help="Revoke the login and forget it.")
@click.option("--scope", "scopes", multiple=True, help="Ask for this scope too. Repeatable.")
@click.option("--client-id", help=f"A client that you registered yourself. Put its secret in ${_SECRET}.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="The browser returns to this port.")
@click.option("--no-browser", is_flag=True, help="Only print the address to visit.")
@click.option("--no-keyring", is_flag=True, help="Keep the tokens in a private file, with no keyring.")
@config_option
@home_option
def command(
    server: str,
    logout: bool,
    scopes: tuple[str, ...],
    client_id: str | None,
    port: int,
    no_browser: bool,
    no_keyring: bool,
    config: Path | None,
    home: Path,
) -> None:
    """Log in to a remote server with OAuth.

    SERVER is a configured name or a URL. Running gateways pick the login up, and refresh it.

    \b
    Examples:
      sayso login tracker
      sayso login https://mcp.example.com/mcp --scope issues:write
      sayso login tracker --no-browser --port 8765     over ssh -L 8765:127.0.0.1:8765
      sayso login tracker --logout
    """
    remote = _find(server, options_for(home, config=config))
    from sayso.net.oauth import client

    if logout:
        revoked = asyncio.run(client.log_out(remote.url or "", home))
        if revoked is None:
            say(f"There is no login for {remote.name}.")
        else:
            caveat = "" if revoked else " The tokens are deleted here, but their issuer did not revoke them."
            say(f"Logged out of {remote.name}.{caveat}")
        return
    if "authorization" in map(str.lower, remote.headers):
        raise SaysoError(
            f"{remote.name} has an Authorization header, which a login never replaces; remove it"
        )

    async def show(page: str, redirect: str) -> None:
        say(f"To log in to {remote.name}, open {page}", err=True)
        if not no_browser:  # some browsers do not return until they are closed
            threading.Thread(target=webbrowser.open, args=[redirect], daemon=True).start()

    options = client.LoginOptions(
        scopes=[scope for given in scopes for scope in given.split()],
        client_id=client_id,
        client_secret=os.environ.get(_SECRET),
        port=port,
        use_keyring=not no_keyring,
    )
    sealed = asyncio.run(client.log_in(remote, home, options, show))
    place = "sealed with a key in the keyring" if sealed else f"in a private file in {home / 'logins'}"
    say(f"Logged in to {remote.name}. The tokens are {place}.")


def _find(server: str, options: Options) -> ServerConfig:
    if "://" in server:
        if fault := url_fault(server):
            raise click.BadParameter(fault, param_hint="SERVER")
        return server_from((), server)
    snapshot = Snapshot.load(options)
    for notice in snapshot.notices:
        say(f"sayso: {notice}", err=True)
    found = snapshot.server(server)
    if not found.url:
        raise click.UsageError(f"{server!r} is a local command. Only a server with a url takes a login.")
    return found
