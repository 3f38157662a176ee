"""`sayso trust`"""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator
from pathlib import Path

import click

from sayso.base.tomlfile import decode_text
from sayso.cli.options import home_option, json_option, options_for
from sayso.cli.output import print_json, print_table, say
from sayso.cli.state import store_at, this_user
from sayso.state.config.settings import ConfigFile
from sayso.state.config.snapshot import parse
from sayso.state.config.sources import (
    Options,
    SourceFile,
    read_home_config,
    read_workspace,
    workspace_folders,
)
from sayso.state.config.trust import Trust, TrustEntry, fingerprint, key, save_trust

_SKIPPED = {".git", "node_modules", ".venv", "venv", "__pycache__", ".cache"}
_MOST_FOLDERS = 20_000
folder_argument = click.argument(
    "folder", default=".", type=click.Path(exists=True, file_okay=False, path_type=Path)
)


@click.command("trust")
@folder_argument
@click.option("--list", "listing", is_flag=True, help="Show the trusted and distrusted folders instead.")
@click.option("--forget", is_flag=True, help="Make the folder undecided again.")
@home_option
@json_option
def command(folder: Path, listing: bool, forget: bool, home: Path, as_json: bool) -> None:
    """Trust a folder and all below it, with its .sayso files as they are now.

    A project's own servers, settings and allow rules count only in a trusted folder.

    \b
    Examples:
      sayso trust                the working folder
      sayso trust ~/work
      sayso trust --list
    """
    if listing:
        states = {
            name: "trusted" if one.trusted else "distrusted" for name, one in Trust.read(home).entries.items()
        }
        if as_json:
            print_json([{"folder": name, "state": state} for name, state in states.items()])
        else:
            print_table(("FOLDER", "STATE"), states.items(), "No folder is trusted or distrusted.")
        return
    folder = Path(os.path.realpath(folder))
    if forget:
        change_trust(home, folder, None)
        say(f"{folder} is now {Trust.read(home).state(folder)}.")
        return
    options = Options(home=home, folder=folder)
    workspaces = {one: read_workspace(one) for one in _workspaces_below(folder, home)}
    # Parsed before anything is saved: a broken file trusts nothing.
    lines = [
        line for one, sources in workspaces.items() for source in sources for line in _describe(source, one)
    ]
    lines += _trusted_servers(home)
    pinned = {
        key(one): fingerprint({each.path: each.data for each in sources})
        for one, sources in workspaces.items()
    }
    change_trust(home, folder, TrustEntry(True, pinned))
    if as_json:
        print_json(
            {"folder": str(folder), "state": "trusted", "switched_on": [line.strip() for line in lines]}
        )
        return
    say(f"Trusted {folder}." + (" This switches on:" if lines else " It has no servers or allow rules."))
    for line in lines:
        say(f"  {line}")
    trust = Trust.read(home)
    for parent in workspace_folders(options):
        if parent != folder and read_workspace(parent) and trust.state(parent) != "trusted":
            say(f"{parent / '.sayso'} lies above it and stays off. To use it: sayso trust {parent}")


def change_trust(home: Path, folder: Path, entry: TrustEntry | None) -> None:
    save_trust(home, folder, entry)
    kind = "trust" if entry and entry.trusted else "distrust" if entry else "forget"
    with store_at(home) as store:
        store.record_event(kind, str(folder), this_user(), channel="cli")


def _workspaces_below(top: Path, home: Path) -> Iterator[Path]:
    """Nearest first. One that the search misses is simply not trusted until it is named."""
    trust, queue = Trust.read(home), [top]
    for number, folder in enumerate(queue):
        if number > _MOST_FOLDERS:
            return
        if os.path.isdir(folder / ".sayso") and key(folder / ".sayso") != key(home):
            yield folder
        try:
            below = [Path(one.path) for one in os.scandir(folder) if one.is_dir(follow_symlinks=False)]
        except OSError:
            continue
        # A folder with an entry of its own keeps it.
        queue += sorted(
            one for one in below if one.name not in _SKIPPED and os.path.normcase(one) not in trust.entries
        )


def _describe(source: SourceFile, folder: Path) -> Iterator[str]:
    file = parse(source, folder)
    items = [*_servers(file), *_allow_rules(file, source)]
    items += [f"setting {name} = {value}" for name, value in file.settings.items() if name != "assistant"]
    if "assistant" in file.settings:
        items.append(f"setting assistant = {file.settings['assistant'].data['assistant']}")
    if items:
        yield str(source.path)
        yield from (f"  {item}" for item in items)


def _servers(file: ConfigFile) -> Iterator[str]:
    for name, entry in file.servers.items():
        table = dict(entry.table)
        start = table.pop("url", None) or shlex.join(
            filter(None, [table.pop("command", ""), *table.pop("args", ())])
        )
        yield f"server {name}: {start}" + "".join(f"; {key} = {value}" for key, value in table.items())


def _allow_rules(file: ConfigFile, source: SourceFile) -> Iterator[str]:
    from sayso.base.tomlfile import TomlFile

    tables = TomlFile(decode_text(source.data, str(source.path)), str(source.path)).data.get("rule", ())
    for rule, table in zip(file.policy.rules, tables, strict=True):
        if rule.decision == "allow":
            conditions = ", ".join(f"{key} = {value!r}" for key, value in table.items() if key != "decision")
            yield f"allow rule, line {rule.line}: {conditions or 'every call'}"


def _trusted_servers(home: Path) -> Iterator[str]:
    options = options_for(home)
    for source in read_home_config(options):
        for name, entry in parse(source, options.folder).servers.items():
            if entry.table.get("trust"):
                yield f"server {name} of {source.path}: trust = true, so its calls run unasked"
