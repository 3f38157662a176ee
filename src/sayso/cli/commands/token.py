"""`sayso token`"""

from __future__ import annotations

import re
from pathlib import Path

import click

from sayso.base.durations import duration
from sayso.base.errors import SaysoError
from sayso.base.jsontext import Json
from sayso.cli.options import config_option, home_option, json_option
from sayso.cli.output import local_time, print_json, print_table, say
from sayso.cli.state import store_at, this_user
from sayso.inbox.views import timestamp
from sayso.state.store import Store
from sayso.state.tokens import ROLES, Token


def _name(text: str) -> str:
    # No colon, which marks the principals of JWTs, and nothing that a rule would read as a glob.
    if not re.fullmatch(r"\w[\w.@+-]{0,99}", text, re.ASCII):
        raise ValueError("use up to 100 ASCII letters, digits and _ . @ + -, as in ci-bot")
    return text


@click.group("token")
def command() -> None:
    """Name the callers and approvers of a gateway that serves HTTP.

    \b
    Examples:
      sayso token create ci-bot --role caller
      sayso token list
      sayso token revoke ci-bot
    """


@command.command("create")
@click.argument("name", type=_name)
@click.option(
    "--role", type=click.Choice(ROLES), required=True, help="A caller uses /mcp, and an approver /inbox/."
)
@click.option("--for", "seconds", type=duration, metavar="90d", help="End it after this long.")
@home_option
@config_option
@json_option
def create(
    name: str, role: str, seconds: float | None, home: Path, config: Path | None, as_json: bool
) -> None:
    """Make a token and print it, this once. Rules see NAME as the principal.

    The first caller token turns off the shared token and --no-auth, for good.

    \b
    Examples:
      sayso token create ci-bot --role caller --for 90d
      sayso token create oncall --role approver --json
    """
    with store_at(home, config) as store:
        first = role == "caller" and not store.tokens.callers_are_named()
        token, secret = store.tokens.create(name, role, seconds)
        _record(store, "created", token)
    if as_json:
        print_json({**_view(token), "token": secret})
        return
    say(secret)
    say(f"This is the {role} token {token.id} of {name}. It cannot be shown again.", err=True)
    if first:
        say("From now on, every caller over HTTP needs a token of its own.", err=True)


@command.command("list")
@home_option
@config_option
@json_option
def list_tokens(home: Path, config: Path | None, as_json: bool) -> None:
    """List the tokens that work.

    \b
    Example:
      sayso token list --json
    """
    with store_at(home, config) as store:
        tokens = store.tokens.live()
    if as_json:
        print_json([*map(_view, tokens)])
        return
    rows = (
        (one.id, one.name, one.role, local_time(one.created), one.expires and local_time(one.expires))
        for one in tokens
    )
    print_table(("ID", "NAME", "ROLE", "SINCE", "ENDS"), rows, "No tokens.")


@command.command("revoke")
@click.argument("which", metavar="ID_OR_NAME")
@home_option
@config_option
def revoke(which: str, home: Path, config: Path | None) -> None:
    """End one token, or all of one name, with their open streams and calls.

    \b
    Examples:
      sayso token revoke t5d0c77a1
      sayso token revoke ci-bot
    """
    with store_at(home, config) as store:
        tokens = store.tokens.revoke(which)
        for token in tokens:
            say(f"Revoked the {token.role} token {token.id} of {token.name}.")
            _record(store, "revoked", token)
    if not tokens:  # without quoting it, since it may be the secret
        raise SaysoError("no token has that id or name; `sayso token list` lists them")


def _record(store: Store, what: str, token: Token) -> None:
    reason = f"{what} the {token.role} token {token.id} of {token.name}"
    store.record_event("token", reason, this_user(), principal=token.name, channel="cli")


def _view(token: Token) -> Json:
    return {
        "id": token.id,
        "name": token.name,
        "role": token.role,
        "created": timestamp(token.created),
        "expires": token.expires and timestamp(token.expires),
    }
