"""What `sayso run` and `sayso serve` share."""

from __future__ import annotations

import gc
from typing import TYPE_CHECKING

import click

from sayso.base import log
from sayso.base.errors import SaysoError
from sayso.cli.options import policy_options, stacked
from sayso.gate.bus import MessageBus
from sayso.gate.gate import Gate
from sayso.gateway.gateway import Gateway
from sayso.gateway.methods import server_messages
from sayso.net import loop
from sayso.state.config.live import LiveConfig
from sayso.state.config.servers import ServerConfig
from sayso.state.config.settings import MAX_WAIT
from sayso.state.config.sources import Options
from sayso.state.config.storage import open_store

if TYPE_CHECKING:
    from sayso.net.access import Address


def _seconds(text: str) -> float:
    if not 0 <= (seconds := float(text)) <= MAX_WAIT:
        raise ValueError(f"give a number of seconds, from 0 to {MAX_WAIT}")
    return seconds


def _log_format(_: click.Context, __: click.Parameter, name: str) -> None:
    if name == "json":
        log.use_json()


gateway_options = stacked(
    policy_options,
    click.option(
        "--wait", type=_seconds, metavar="SECONDS", help="Hold a call this long for the inbox. Default: 50."
    ),
    click.option("--http", metavar="HOST:PORT", help="Serve /mcp and /healthz instead of stdio."),
    click.option("--no-auth", is_flag=True, help="Ask for no token. Only on loopback."),
    click.option(
        "--log-format",
        type=click.Choice(["text", "json"]),
        default="text",
        envvar="SAYSO_LOG_FORMAT",
        callback=_log_format,
        expose_value=False,
        help="The format of stderr. Default: $SAYSO_LOG_FORMAT or text.",
    ),
)


def address_for(http: str | None, no_auth: bool) -> Address | None:
    address = None
    if http:
        from sayso.net.access import Address

        try:
            address = Address.parse(http)
        except ValueError as problem:
            raise click.BadParameter(str(problem), param_hint="--http") from None
    if no_auth and not (address and address.is_loopback):
        raise click.UsageError("--no-auth goes with --http on a loopback address, such as 127.0.0.1:8000.")
    return address


def run_gateway(options: Options, single: ServerConfig | None, http: str | None, no_auth: bool) -> None:
    address = address_for(http, no_auth)
    try:
        _run(options, single, address, no_auth)
    except SaysoError as problem:
        if not log.as_json:
            raise
        log.error(str(problem))
        raise click.exceptions.Exit(problem.exit_status) from None


def _run(options: Options, single: ServerConfig | None, address: Address | None, no_auth: bool) -> None:
    live = LiveConfig(options, log.warn)
    if not single and not live.current().server_names():
        log.warn(
            f"no servers are configured. Add one under [mcpServers.NAME] in {options.home / 'config.toml'}."
        )

    async def main(gateway: Gateway) -> None:
        stop = loop.stop_signal()
        try:
            limits, servers = gateway.limits, len(live.current().servers)
            if address or servers > 50:  # children inherit the limit, so a plain gateway leaves it alone
                loop.allow_connections(2 * limits.max_calls_in_flight + limits.max_sessions + 4 * servers)
            gateway.start()
            gc.freeze()  # what start-up made stays, so collections need not walk it
            if address:
                from sayso.gateway.downstream.http_app import serve_http

                await serve_http(gateway, address, stop, no_auth=no_auth)
            else:
                from sayso.gateway.downstream.stdio import StdioServer

                await StdioServer(gateway, stop).serve()
        finally:
            await gateway.close()

    with open_store(live.current(), log.warn) as store:
        loop.run(
            main(
                Gateway(
                    live, Gate(store, MessageBus()), single, server_messages.on_message, shared=bool(address)
                )
            )
        )
