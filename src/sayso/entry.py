"""Where the `sayso` command starts. A hook runs before every tool call, so it skips the import of click."""

import sys


def main() -> None:
    if sys.argv[1:2] == ["hook"]:
        from sayso.clients.hooks import quick

        quick.run_if_plain(sys.argv[2:])
    from sayso.cli.main import main as run_command

    run_command()
