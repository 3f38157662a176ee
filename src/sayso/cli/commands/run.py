"""`sayso run`"""

from __future__ import annotations

import click
from msgspec import structs

from sayso.cli.gateway import gateway_options, run_gateway
from sayso.cli.options import remote_options, server_from
from sayso.state.config.sources import Options


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.option("--name", help="The server's name in rules and grants. Default: its package, script or host.")
@click.option("--trust-annotations", is_flag=True, help="Believe its hints, so that its reads run unasked.")
@click.option("--trust", is_flag=True, help="Ask nothing about it, in a trusted folder.")
@remote_options
@gateway_options
@click.argument("argv", nargs=-1, metavar="[-- CMD...]")
def command(
    options: Options,
    argv: tuple[str, ...],
    name: str | None,
    trust_annotations: bool,
    trust: bool,
    url: str | None,
    headers: tuple[str, ...],
    sse: bool,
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
    server = structs.replace(
        server_from(argv, url, headers, sse, name), trust_annotations=trust_annotations, trust=trust
    )
    run_gateway(options, server, http, no_auth)
