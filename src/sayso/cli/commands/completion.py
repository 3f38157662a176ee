"""`sayso completion`, and the ids that it offers."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path

import click
from click.shell_completion import CompletionItem, get_completion_class

from sayso.base.errors import SaysoError
from sayso.base.text import cut
from sayso.cli.state import store_at
from sayso.gate.answers import live_grants
from sayso.state.config.home import find_home
from sayso.state.store import Store

# Only later versions of click know PowerShell.
_SHELLS = [shell for shell in ("bash", "zsh", "fish", "powershell") if get_completion_class(shell)]


@click.command("completion")
@click.argument("shell", type=click.Choice(_SHELLS))
@click.pass_context
def command(ctx: click.Context, shell: str) -> None:
    """Print the script that makes a shell complete commands, options and ids.

    \b
    Examples:
      eval "$(sayso completion bash)"     in ~/.bashrc
      eval "$(sayso completion zsh)"      in ~/.zshrc, after compinit
      sayso completion fish > ~/.config/fish/completions/sayso.fish
    """
    kind = get_completion_class(shell)
    assert kind
    script = kind(ctx.find_root().command, {}, "sayso", "_SAYSO_COMPLETE").source()
    click.echo(script.encode(), nl=False)  # bytes, so that Windows adds no carriage returns


def question_ids(ctx: click.Context, _: click.Parameter, start: str) -> list[CompletionItem]:
    """For an argument's `shell_complete`."""
    return _offer(
        ctx,
        start,
        lambda store: ((one.id, one.details.server, one.details.tool) for one in store.questions.open()),
    )


def grant_ids(ctx: click.Context, _: click.Parameter, start: str) -> list[CompletionItem]:
    """For an argument's `shell_complete`."""
    return _offer(ctx, start, lambda store: ((one.id, one.server, one.tool) for one in live_grants(store)))


def _offer(
    ctx: click.Context, start: str, rows: Callable[[Store], Iterable[tuple[str, str | None, str]]]
) -> list[CompletionItem]:
    home: Path = ctx.params.get("home") or find_home(ctx.find_root().params.get("home"))
    if not home.is_dir():  # pressing Tab must not create it
        return []
    try:
        with store_at(home, ctx.params.get("config")) as store:
            return [
                CompletionItem(id, help=cut(f"{server or ''} {tool}".strip(), 60))
                for id, server, tool in rows(store)
                if id.startswith(start)
            ]
    except SaysoError:
        return []
