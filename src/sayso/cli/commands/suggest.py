"""`sayso suggest`"""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import click

from sayso.authoring.replay.logged import CurrentPolicy
from sayso.authoring.suggest.rules import RuleSuggestion, suggest
from sayso.base.jsontext import Json
from sayso.base.text import counted, cut, visible
from sayso.cli.commands._history import filter_options
from sayso.cli.known import known_server_named
from sayso.cli.options import config_option, home_option, json_option, options_for
from sayso.cli.output import print_json, say
from sayso.cli.state import store_at
from sayso.state.audit.search import Filter

_PATH = click.Path(path_type=Path)


@click.command("suggest")
@click.option(
    "--min", "least", type=click.IntRange(1), default=2, metavar="N", help="Approvals for a rule. Default: 2."
)
@click.option(
    "--policy", "policies", type=_PATH, multiple=True, help="Rules that your gateways get this way."
)
@click.option("--admin-policy", "admin", type=_PATH, multiple=True, help="The same, for admin rules.")
@filter_options
@home_option
@config_option
@json_option
def command(
    least: int,
    policies: tuple[Path, ...],
    admin: tuple[Path, ...],
    home: Path,
    config: Path | None,
    as_json: bool,
    **filters: Any,
) -> None:
    """Print rules for the calls that you keep approving. Changes nothing.

    Each rule covers what the answer `similar` would have covered.

    \b
    Examples:
      sayso suggest
      sayso suggest --since 30d --min 5 > draft.toml
      sayso replay --policy draft.toml
    """
    options = options_for(home, config=config, policies=policies, admin_policies=admin)
    today = CurrentPolicy(options, recognize=known_server_named)
    with store_at(home, config) as store:
        suggestions, obstacles, spared = suggest(store.audit.log(), today, Filter(**filters), least)
    notes = [
        f"No rule for {counted(one.questions, 'approval')} of {_name(one.server, one.tool)}: {one.why}."
        for one in obstacles
    ]
    for file in today.files_not_loaded():
        say(f"sayso: {file} decided some of these calls, and is not loaded. Add it with --policy.", err=True)
    if as_json:
        print_json([_view(one) for one in suggestions])
        for note in notes:
            say(note, err=True)
        return
    if suggestions:
        saved = counted(spared, "question")
        blocks = [
            f"# {counted(len(suggestions), 'rule')} would have saved {saved}. Read each before you use it."
        ]
    else:
        blocks = [
            f"# Nothing to suggest{'.' if notes else ': no question that is still asked was approved often.'}"
        ]
    blocks += [*map(_toml, suggestions), *(f"# {visible(note)}" for note in notes)]
    click.echo("\n\n".join(blocks).encode())  # TOML is UTF-8, whatever the console's code page


def _view(suggestion: RuleSuggestion) -> Json:
    return {
        "server": suggestion.server,
        "tool": suggestion.tool,
        "saved": suggestion.saved,
        "scope": suggestion.scope,
        "rule": suggestion.rule,
        "toml": _toml(suggestion) + "\n",
    }


def _toml(suggestion: RuleSuggestion) -> str:
    comments = [suggestion.scope, f"Saves {counted(suggestion.saved, 'question')}."]
    if suggestion.outranks:
        comments.append(f"Ranks above {', '.join(suggestion.outranks)}.")
    lines = [f"# {visible(' '.join(comments))}", "[[rule]]"]
    for key, value in suggestion.rule.items():
        pairs = (
            {f"args.{_key(name)}": spec for name, spec in value.items()} if key == "args" else {key: value}
        )
        lines += (f"{name} = {_value(spec)}" for name, spec in pairs.items())
    return "\n".join(lines)


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _value(name)


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_value(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, str):  # the escapes of `visible` are TOML's too
        return '"' + visible(value.replace("\\", "\\\\").replace('"', '\\"')) + '"'
    return repr(value).lower()


def _name(server: str | None, tool: str) -> str:
    return cut(f"{server}/{tool}" if server else tool, 100)
