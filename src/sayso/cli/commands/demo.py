"""`sayso demo`"""

from __future__ import annotations

import sys

import click


@click.command("demo")
def command() -> None:
    """See sayso guard a real server: a read, a question, a remembered answer and a denial.

    It needs no account, model or network, and works in a scratch home that it then removes.
    With no terminal, it answers the question itself.

    \b
    Examples:
      sayso demo
      sayso demo < /dev/null
    """
    from sayso.cli.demo import run_demo

    run_demo(interactive=all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout)))
