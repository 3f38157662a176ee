"""`sayso lint`"""

from sayso.cli.main import Commands

command = Commands(
    "lint", package=__name__, help="Find mistakes in rules, and in what a server says about its tools."
)
