"""`sayso serve`"""

from __future__ import annotations

import click

from sayso.cli.gateway import gateway_options, run_gateway
from sayso.state.config.sources import Options


@click.command("serve")
@gateway_options
def command(options: Options, http: str | None, no_auth: bool) -> None:
    """Guard all configured servers as one. Tools are named server__tool.

    \b
    Examples:
      sayso serve
      sayso serve --config ~/.cursor/mcp.json
      sayso serve --http 127.0.0.1:8000
    """
    run_gateway(options, None, http, no_auth)
