"""`sayso replay`"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from sayso.authoring.replay.compare import Change, Replay
from sayso.authoring.replay.logged import CurrentPolicy
from sayso.base.jsontext import Json, loads
from sayso.base.text import counted, cut
from sayso.cli.commands._history import filter_options, print_array
from sayso.cli.known import known_server_named
from sayso.cli.options import config_option, home_option, json_option, options_for
from sayso.cli.output import print_table, say
from sayso.cli.state import store_at
from sayso.inbox.views import timestamp
from sayso.policy.call import MODES, Mode
from sayso.state.audit.chain import Entry
from sayso.state.audit.search import Filter, scan

_PATH = click.Path(path_type=Path)
_UNKNOWN = {
    "values": "a value that was redacted or cut could matter",
    "vouched": "the log does not say whether they were vouched for",
}


@click.command("replay")
@click.option(
    "--policy", "drafts", type=_PATH, multiple=True, required=True, metavar="DRAFT", help="The rules to try."
)
@click.option("--base", type=_PATH, multiple=True, help="Rules in force that your gateways get by --policy.")
@click.option("--admin-policy", "admin", type=_PATH, multiple=True, help="The same, for --admin-policy.")
@click.option("--mode", type=click.Choice(MODES), help="Default: the mode that each call had.")
@filter_options
@home_option
@config_option
@json_option
def command(
    drafts: tuple[Path, ...],
    base: tuple[Path, ...],
    admin: tuple[Path, ...],
    mode: Mode | None,
    home: Path,
    config: Path | None,
    as_json: bool,
    **filters: Any,
) -> None:
    """Show the logged calls that today's rules would decide differently with DRAFT added. Runs no tool.

    \b
    Examples:
      sayso replay --policy draft.toml
      sayso replay --policy draft.toml --since 7d --json
    """
    options = options_for(home, config=config, policies=base, admin_policies=admin, mode=mode)
    replay = Replay(CurrentPolicy(options, drafts, known_server_named), drafts)
    with store_at(home, config) as store:
        changes = replay.changes(scan(store.audit.log(), Filter(**filters)))
        if as_json:
            print_array(_view(entry, change) for entry, change in changes)
        else:
            _summarise(replay, changes)
    for file in replay.today.files_not_loaded():
        say(f"sayso: {file} decided some of these calls, and is not loaded. Add it with --base.", err=True)


def _view(entry: Entry, change: Change) -> Json:
    return {
        "id": entry.id,
        "time": timestamp(entry.time),
        "server": entry.server,
        "tool": entry.tool,
        "args": loads(entry.args or "{}"),
        "before": change.before,
        "after": change.after,
        "undecidable": change.undecidable,
        "rule": change.rule,
        "unknown": change.unknown,
    }


def _summarise(replay: Replay, changes: Iterable[tuple[Entry, Change]]) -> None:
    counts: Counter[tuple[str | None, str | None, Change]] = Counter()
    latest, denied = {}, 0
    for entry, change in changes:
        key = entry.server, entry.tool, change
        counts[key] += 1
        latest[key] = cut(entry.args or "-", 60)
        denied += entry.answer == "deny" and change.after == "allow"
    rows = [(f"{calls:,}", *key[:2], *key[2][:3], latest[key]) for key, calls in counts.most_common()]
    if rows:
        print_table(("CALLS", "SERVER", "TOOL", "BEFORE", "AFTER", "RULE", "LATEST ARGUMENTS"), rows, "")
        click.echo()
    unsure = sum(calls for (*_, change), calls in counts.items() if change.undecidable)
    say(f"Of {counted(replay.calls, 'logged call')}, {counts.total() - unsure:,} would change.")
    for unknown, why in _UNKNOWN.items():
        if calls := sum(calls for (*_, change), calls in counts.items() if change.unknown == unknown):
            say(f"{calls:,} cannot be decided, because {why}.")
    if denied:
        say(f"The draft allows {counted(denied, 'call')} that you denied.")
