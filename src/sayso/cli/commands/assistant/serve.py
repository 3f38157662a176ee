"""`sayso assistant serve`"""

from __future__ import annotations

import click

from sayso.cli.gateway import address_for, gateway_options
from sayso.net import loop
from sayso.net.access import Address
from sayso.state.config.parent_gateway import ParentGateway
from sayso.state.config.sources import Options


@click.command("serve")
@gateway_options
def command(options: Options, http: str | None, no_auth: bool) -> None:
    """Serve the memory, sub-agents and web search. Every call passes your rules, as the server "assistant".

    \b
    Examples:
      sayso assistant serve
      sayso assistant serve --mode plan
      sayso assistant serve --http 127.0.0.1:8001
    """
    guard = ParentGateway.of_this_process()
    loop.run(_serve(guard.added_to(options) if guard else options, address_for(http, no_auth), no_auth))


async def _serve(options: Options, address: Address | None, no_auth: bool) -> None:
    from sayso.assistant.service import Assistant

    assistant, stop = Assistant(options, shared=bool(address)), loop.stop_signal()
    try:
        if address:
            from sayso.assistant.over_http import serve_http

            await serve_http(assistant, address, stop, no_auth=no_auth)
        else:
            from sayso.assistant.over_stdio import serve_stdio

            await serve_stdio(assistant, stop)
    finally:
        await assistant.close()
