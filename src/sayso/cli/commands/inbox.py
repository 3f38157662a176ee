"""`sayso inbox`"""

from __future__ import annotations

import os
import signal
import sys

import click

from sayso.cli.options import policy_options
from sayso.cli.output import say
from sayso.cli.state import store_at, this_user
from sayso.state.config.sources import Options


@click.command("inbox")
@click.option("--web", is_flag=True, help="Use a browser. The page also has grants, history and tools.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="For --web. Default: a free one.")
@click.option("--no-open", is_flag=True, help="For --web: only print the link.")
@policy_options
def command(web: bool, port: int | None, no_open: bool, options: Options) -> None:
    """Answer questions as they come, in the terminal or a browser.

    The policy options matter only to the page's table of tools. There they replace a gateway's own.

    \b
    Examples:
      sayso inbox
      sayso inbox --web
      sayso inbox --web --port 8400 --no-open     to reach it through ssh -L
    """
    if web:
        _in_browser(options, port or 0, launch=not no_open and sys.stdout.isatty() and _has_desktop())
    elif port is not None or no_open:
        raise click.UsageError("--port and --no-open go with --web.")
    elif not (sys.stdin.isatty() and sys.stdout.isatty()) or os.environ.get("TERM") in ("dumb", "unknown"):
        raise click.UsageError("this needs a terminal. Use --web, or `sayso pending` and `sayso approve`.")
    else:
        _in_terminal(options)


def _in_terminal(options: Options) -> None:
    from sayso.inbox.terminal import app

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the terminal is put back
    with store_at(options.home, options.config) as store:
        waiting = app.run(store, this_user())
    if waiting:
        say(f"{waiting} still waiting.")


def _in_browser(options: Options, port: int, *, launch: bool) -> None:
    import asyncio

    from sayso.inbox.web.local import LocalInbox

    def ready() -> None:
        say(f"The inbox is at {inbox.link}")
        say("Anyone with this link can answer for you. Ctrl-C stops it.")
        if launch:
            inbox.open_browser()

    with store_at(options.home, options.config) as store:
        inbox = LocalInbox(store, options, this_user(), port)
        asyncio.run(inbox.run(ready))


def _has_desktop() -> bool:
    """Without one, Python would start a text browser in this terminal."""
    named = any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))
    return named or sys.platform in ("darwin", "win32")
