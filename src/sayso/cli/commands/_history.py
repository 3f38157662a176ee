"""What `log`, `replay` and `suggest` share: the options that pick records, and printing many of them."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Iterable
from datetime import datetime

import click

from sayso.base.durations import duration
from sayso.base.jsontext import Json, dumps
from sayso.cli.options import stacked


def moment(text: str) -> float:
    """For use as an option's `type`. A time without a zone is local."""
    try:
        return time.time() - duration(text)
    except ValueError:
        try:
            return datetime.fromisoformat(text).timestamp()
        except (ValueError, OverflowError, OSError):
            raise ValueError(f"{text!r} is no time; write it like 2h, 7d or 2026-03-01T09:30") from None


filter_options = stacked(
    click.option("--server", metavar="NAME", help="Only this server."),
    click.option("--tool", metavar="NAME", help="Only this tool, by the server's own name for it."),
    click.option("--principal", metavar="NAME", help="Only this authenticated caller."),
    click.option("--since", type=moment, metavar="TIME", help="From 2h ago, say, or from 2026-03-01."),
    click.option("--until", type=moment, metavar="TIME", help="Only before this time."),
)


def print_lines(rows: Iterable[Json]) -> None:
    """JSON Lines."""
    for row in rows:
        sys.stdout.write(_line(row) + "\n")
    sys.stdout.flush()


def print_array(rows: Iterable[Json]) -> None:
    """One JSON array, a row a line, without holding the rows."""
    lead = "[\n"
    for row in rows:
        sys.stdout.write(lead + _line(row))
        lead = ",\n"
    sys.stdout.write("[]\n" if lead == "[\n" else "\n]\n")
    sys.stdout.flush()


def _line(row: Json) -> str:
    # ASCII, so that a tool's text cannot steer a terminal.
    data = dumps(row)
    return data.decode() if data.isascii() else json.dumps(row, separators=(",", ":"))
