"""`sayso distrust`"""

from __future__ import annotations

import os
from pathlib import Path

import click

from sayso.cli.commands.trust import change_trust, folder_argument
from sayso.cli.options import home_option
from sayso.cli.output import say
from sayso.state.config.trust import TrustEntry


@click.command("distrust")
@folder_argument
@home_option
def command(folder: Path, home: Path) -> None:
    """Distrust a folder and all below it.

    There, grants do not count, and the modes autoEdit, auto and yolo act as default.

    \b
    Examples:
      sayso distrust ~/Downloads
      sayso trust --forget ~/Downloads      undecided again
    """
    folder = Path(os.path.realpath(folder))
    change_trust(home, folder, TrustEntry(False))
    say(f"Distrusted {folder}. Grants, autoEdit, yolo, trust = true and its own allow rules are off there.")
