"""The `sayso` command. It imports only the sub-command that is run, since every client start pays for it."""

from __future__ import annotations

import importlib
import io
import sys
from pathlib import Path

import click

from sayso._version import __version__
from sayso.base.errors import SaysoError, suggestion

HOME_HELP = "Where sayso keeps its rules, grants and log. Default: $SAYSO_HOME or ~/.sayso."


class Commands(click.Group):
    """Each module of `package` is a sub-command, which it calls `command`."""

    def __init__(self, *args: object, package: str, **options: object) -> None:
        super().__init__(*args, **options)  # type: ignore[arg-type]
        self._package = package

    def list_commands(self, ctx: click.Context) -> list[str]:
        import pkgutil

        folder = importlib.import_module(self._package).__path__
        return sorted(name for _, name, _ in pkgutil.iter_modules(folder) if not name.startswith("_"))

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if not (ctx.resilient_parsing or args[0].startswith("-") or self.get_command(ctx, args[0])):
            ctx.fail(f"No such command {args[0]!r}. {suggestion(args[0], self.list_commands(ctx))}")
        return super().resolve_command(ctx, args)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = f"{self._package}.{cmd_name}"
        if not cmd_name.isalpha():
            return None
        try:
            command: click.Command = importlib.import_module(module).command
        except ModuleNotFoundError as missing:
            if missing.name != module:
                raise
            return None
        return command


@click.group(
    cls=Commands,
    package="sayso.cli.commands",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.option("--home", type=click.Path(file_okay=False, path_type=Path), help=HOME_HELP)
@click.version_option(__version__, prog_name="sayso")
def sayso(home: Path | None) -> None:
    """The permission layer for AI agents' tool calls.

    A client is the program that runs your agent, such as Claude Code. A server gives it tools over MCP.

    \b
    Examples:
      sayso demo                 see it work, in a scratch home
      sayso setup                guard your clients' servers, shell, editor and fetch
      sayso run -- SERVER...     guard one server
      sayso inbox                answer questions as they come
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a tool's text need not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sayso(prog_name="sayso", windows_expand_args=False)  # a server's * and $X stay as given
    except SaysoError as error:
        from sayso.base.text import visible

        click.echo("sayso: " + "\n".join(map(visible, str(error).split("\n"))), err=True)
        sys.exit(error.exit_status)
