"""Options that several commands share."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from sayso.cli.main import HOME_HELP
from sayso.policy.call import MODES
from sayso.state.config.home import find_home
from sayso.state.config.servers import ServerConfig
from sayso.state.config.sources import Options

Command = Callable[..., Any]
_PATH = click.Path(path_type=Path)
_MODE_HELP = (
    "What runs with no rule. default: local reads. autoEdit: also local edits. auto: also calls that go where"
    " you said. plan: refuses changes. yolo: everything."
)


def _home(ctx: click.Context, _: click.Parameter, given: Path | None) -> Path:
    return find_home(given or ctx.find_root().params.get("home"))


def stacked(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: functools.reduce(lambda inner, each: each(inner), reversed(decorators), command)


home_option = click.option(
    "--home",
    type=click.Path(file_okay=False, path_type=Path),
    callback=_home,
    help=HOME_HELP,
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")
config_option = click.option(
    "--config", type=_PATH, metavar="FILE", help="Take the servers from this TOML file, or a client's JSON."
)
remote_options = stacked(
    click.option("--url", metavar="URL", help="A remote server, instead of a command."),
    click.option(
        "--header", "headers", multiple=True, metavar="'NAME: VALUE'", help="For --url; ${VAR} is expanded."
    ),
    click.option("--sse", is_flag=True, help="The URL speaks the old HTTP+SSE transport."),
)


def options_for(home: Path, **given: Any) -> Options:
    return Options(home=home, folder=Path(os.path.realpath(os.curdir)), **given)


def policy_options(command: Command) -> Command:
    """Everything that selects the policy. The command gets it as one argument, `options`."""

    @home_option
    @config_option
    @click.option(
        "--policy", "policies", type=_PATH, multiple=True, help="More user rules: a file or folder."
    )
    @click.option(
        "--admin-policy",
        "admin_policies",
        type=_PATH,
        multiple=True,
        help="More admin rules, which outrank all others.",
    )
    @click.option("--mode", type=click.Choice(MODES), help=_MODE_HELP)
    @click.option("--headless", is_flag=True, default=None, help="Refuse at once what needs a person.")
    @functools.wraps(command)
    def wrapper(home: Path, **given: Any) -> Any:
        names = given.keys() & set(Options.__struct_fields__)
        return command(options=options_for(home, **{name: given.pop(name) for name in names}), **given)

    return wrapper


def server_from(
    argv: Sequence[str],
    url: str | None,
    headers: Sequence[str] = (),
    sse: bool = False,
    name: str | None = None,
) -> ServerConfig:
    """The server that `-- CMD…` or `--url` names."""
    from sayso.state.config.entries import expand_variables, url_fault
    from sayso.state.config.naming import name_of_command, name_of_url

    if bool(argv) == bool(url):
        raise click.UsageError("give the server's command after --, or its --url, but not both.")
    if name is not None and not (name and name.isprintable()):
        raise click.BadParameter("a name must be printable text.", param_hint="--name")
    if not url:
        if headers or sse:
            raise click.UsageError("--header and --sse go with --url.")
        return ServerConfig(
            name=name or name_of_command(argv), command=argv[0], args=tuple(argv[1:]), inherit_env=True
        )
    if not all(re.match(r"[\w-]+:", header) for header in headers):
        raise click.BadParameter("write it as 'Name: value'.", param_hint="--header")
    try:
        url, *headers = (expand_variables(text, Path.cwd()) for text in (url, *headers))
    except LookupError as problem:
        raise click.UsageError(problem.args[0]) from None
    if fault := url_fault(url):
        raise click.BadParameter(fault, param_hint="--url")
    pairs = {key: value.strip() for key, _, value in (header.partition(":") for header in headers)}
    return ServerConfig(name=name or name_of_url(url), url=url, headers=pairs, sse=sse)
