"""`sayso run`"""

from __future__ import annotations

import contextlib
import os
import sys
from pathlib import Path

import click
from msgspec import structs

from sayso.cli.gateway import gateway_options, run_gateway
from sayso.cli.options import remote_options, server_from
from sayso.clients.variables import SERVER_PREFIX
from sayso.state.config.entries import expand_variables
from sayso.state.config.servers import OAuth
from sayso.state.config.sources import Options


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.option("--name", help="The server's name in rules and grants. Default: its package, script or host.")
@click.option(
    "--trust-annotations",
    is_flag=True,
    help="Take the server's word for what its tools do, so that its reads run unasked.",
)
@click.option(
    "--trust", is_flag=True, help="Run its calls unasked, in a folder that `sayso trust` has trusted."
)
@click.option(
    "--cwd",
    metavar="DIR",
    help="Start the server there. The project's rules still come from the working folder.",
)
@click.option(
    "--start-timeout",
    type=click.FloatRange(0, min_open=True),
    metavar="SECONDS",
    help="How long the server may take to start.",
)
@remote_options
@click.option(
    "--optional-header",
    "optional_headers",
    multiple=True,
    metavar="'NAME: ${VAR}'",
    help="Like --header, and left out if VAR is unset or blank.",
)
@click.option("--scope", "scopes", multiple=True, help="An OAuth scope that its login needs.")
@click.option("--client-id", help="The OAuth client that its login needs.")
@click.option("--redirect-uri", metavar="URI", help="The address that is registered for that client.")
@gateway_options
@click.argument("argv", nargs=-1, metavar="[-- CMD...]")
def command(
    options: Options,
    argv: tuple[str, ...],
    name: str | None,
    trust_annotations: bool,
    trust: bool,
    cwd: str | None,
    start_timeout: float | None,
    url: str | None,
    headers: tuple[str, ...],
    sse: bool,
    optional_headers: tuple[str, ...],
    scopes: tuple[str, ...],
    client_id: str | None,
    redirect_uri: str | None,
    http: str | None,
    no_auth: bool,
) -> None:
    """Guard one server. Give this to your client in place of the server's own command.

    \b
    Examples:
      sayso run --trust-annotations -- npx -y @modelcontextprotocol/server-filesystem .
      sayso run --name docs --url https://example.com/mcp
      sayso run --headless --policy ci.toml -- uvx mcp-server-git
    """
    if url and cwd:
        raise click.UsageError("--cwd goes with a command.")
    if argv and (optional_headers or scopes or client_id or redirect_uri):
        raise click.UsageError("--optional-header, --scope, --client-id and --redirect-uri go with --url.")
    for header in filter(_has_value, optional_headers):
        replaced = header.partition(":")[0].lower()
        headers = (*(one for one in headers if one.partition(":")[0].lower() != replaced), header)
    server = server_from(argv, url, headers, sse, name)
    if server.command:
        _undo_locale_change()
        server = structs.replace(
            server,
            command=os.path.expanduser(server.command),
            env=_for_the_server(),
            cwd=os.path.abspath(os.path.expanduser(cwd)) if cwd else None,
        )
    else:
        secret = os.environ.get("SAYSO_CLIENT_SECRET") if client_id else None
        oauth = OAuth(scopes=scopes, client_id=client_id, client_secret=secret, redirect_uri=redirect_uri)
        server = structs.replace(server, oauth=oauth)
    server = structs.replace(
        server, trust_annotations=trust_annotations, trust=trust, start_timeout=start_timeout
    )
    run_gateway(options, server, http, no_auth)


def _has_value(header: str) -> bool:
    _, colon, value = header.partition(":")
    try:
        return not colon or bool(
            expand_variables(value, Path.cwd()).strip()
        )  # `server_from` reports a bad one
    except LookupError:
        return False


def _for_the_server() -> dict[str, str]:
    renamed = (name for name in os.environ if name.startswith(SERVER_PREFIX) and name != SERVER_PREFIX)
    return {name.removeprefix(SERVER_PREFIX): os.environ[name] for name in renamed}


def _undo_locale_change() -> None:
    """With no locale set, Python sets LC_CTYPE, which the server would inherit. Linux keeps the original."""
    if sys.platform == "linux" and sys.flags.utf8_mode and os.environ.get("LC_CTYPE") == "C.UTF-8":
        with contextlib.suppress(OSError):
            given = Path("/proc/self/environ").read_bytes().split(b"\0")
            del os.environ["LC_CTYPE"]
            os.environb.update([(b"LC_CTYPE", item[9:]) for item in given if item.startswith(b"LC_CTYPE=")])
