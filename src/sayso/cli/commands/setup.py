"""`sayso setup`: put sayso in front of the servers that clients already use."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Callable
from pathlib import Path

import click

from sayso.base.errors import FileError, SaysoError, suggestion
from sayso.base.text import cut, visible
from sayso.cli.options import home_option
from sayso.cli.output import print_table, say
from sayso.clients.client import ClientServer
from sayso.clients.editing.diff import diff
from sayso.clients.editing.document import SettingsFile
from sayso.clients.formats import all_clients
from sayso.clients.launch import own_program
from sayso.clients.setup import import_gemini
from sayso.clients.setup.discover import Survey
from sayso.clients.setup.plan import Plan
from sayso.clients.setup.record import backups
from sayso.clients.setup.undo import Undo

CLIENTS = all_clients()
_COLOURS = {"+": "green", "-": "red", "@": "cyan"}

Ask = Callable[[str], bool] | None  # None: ask nothing, and take every answer as no


@click.command(epilog=f"\b\nClients: {', '.join(CLIENTS)}.")
@click.argument("clients", nargs=-1, type=click.Choice(list(CLIENTS)), metavar="[CLIENT]...")
@click.option("--dry-run", is_flag=True, help="Show the changes, and make none.")
@click.option("--yes", "-y", is_flag=True, help="Ask nothing. On its own, this only wraps.")
@click.option("--undo", is_flag=True, help="Take sayso out again, and turn the clients' prompts back on.")
@click.option("--trust-annotations", "believed", multiple=True, metavar="SERVER", help="Believe its hints.")
@click.option("--no-client-prompts", is_flag=True, help="Turn off the clients' prompts for wrapped servers.")
@click.option("--carry-over", is_flag=True, help="Copy Gemini CLI's policies and trusted folders.")
@home_option
def command(
    clients: tuple[str, ...],
    dry_run: bool,
    yes: bool,
    undo: bool,
    believed: tuple[str, ...],
    no_client_prompts: bool,
    carry_over: bool,
    home: Path,
) -> None:
    """Guard the servers that your clients already use.

    Each server in your settings, and in this project's, is wrapped in `sayso run`. Server and tool names stay
    as they are. You see the changes first, and every file is backed up.

    \b
    Examples:
      sayso setup
      sayso setup claude-code codex --dry-run
      sayso setup --yes --trust-annotations files --no-client-prompts
      sayso setup --undo
    """
    if undo and (believed or no_client_prompts or carry_over):
        raise click.UsageError("--undo goes only with --dry-run and --yes.")
    if carry_over and clients and "gemini" not in clients:
        raise click.UsageError("--carry-over needs gemini among the clients.")
    survey = Survey((CLIENTS[name] for name in clients or CLIENTS), Path.cwd())
    ask = None if yes or dry_run else _ask
    try:
        if undo:
            _undo(Undo(survey, home), ask, dry_run)
        else:
            plan = Plan(survey, home)
            _show_servers(plan)
            _choose_hints(plan, believed, ask)
            carried = _choose_carry_over(plan, carry_over, ask)
            _choose_prompts(plan, no_client_prompts, ask, carried[0])
            if survey.servers and not (ask and plan.new) and not (believed or no_client_prompts):
                plan.notes.append(
                    "For fewer questions, add --trust-annotations SERVER or --no-client-prompts."
                )
            _set_up(plan, *carried, ask, dry_run)
    finally:
        for problem in survey.problems:
            say(f"sayso: {problem}", err=True)
    sys.exit(max((problem.exit_status for problem in survey.problems), default=0))


def _show_servers(plan: Plan) -> None:
    def state(server: ClientServer) -> str:
        if server in plan.new:
            return "to wrap"
        return "already wrapped" if server.wrapper else f"not wrapped: {server.obstacle or 'see below'}"

    servers = [server for server in plan.survey.servers if server.wrapper or server.unguarded]
    rows = [(server.client.title, server.name, server.place, state(server)) for server in servers]
    titles = ", ".join(client.title for client in plan.survey.clients.values())
    print_table(
        ("CLIENT", "SERVER", "WHERE", "STATE"), rows, f"Found no servers in the settings of {titles}."
    )


def _choose_hints(plan: Plan, believed: tuple[str, ...], ask: Ask) -> None:
    names = {server.name for server in plan.survey.servers}
    if unknown := [name for name in believed if name not in names]:
        advice = suggestion(unknown[0], names) if names else ""
        raise click.UsageError(visible(f"there is no server {unknown[0]!r}. {advice}"))
    for server in plan.survey.servers:
        if server.name in believed:
            plan.believe_hints(server)
    if not ask or believed or not plan.new:
        return
    click.echo(
        "\nServers mark some tools as read-only. If you believe a server, its local reads need no answer."
    )
    alike: dict[tuple[str, str], list[ClientServer]] = {}  # one name can stand for different servers
    for server in plan.new:
        alike.setdefault((server.name, server.target), []).append(server)
    for (name, target), servers in alike.items():
        if ask(f"Believe the hints of {name} ({cut(target, 72)})?"):
            for server in servers:
                plan.believe_hints(server)


def _choose_carry_over(plan: Plan, wanted: bool, ask: Ask) -> tuple[dict[Path, Path], dict[Path, bool]]:
    first_time = not any(file.client == "gemini" for file in plan.record.files.values())
    if not wanted and not (ask and first_time and "gemini" in plan.survey.clients):
        return {}, {}
    policies: dict[Path, Path] = {}
    folders: dict[Path, bool] = {}
    try:
        policies = import_gemini.new_policies(plan.home)
    except FileError as problem:
        _cannot_carry(plan, "policies", problem, wanted)
    try:
        folders = import_gemini.new_folders(plan.home)
    except FileError as problem:
        _cannot_carry(plan, "trusted folders", problem, wanted)
    if ask and not wanted:
        if policies and not ask("Carry over Gemini CLI's policies? They would apply in every client."):
            policies = {}
        if folders and not ask("Carry over Gemini CLI's trusted folders?"):
            folders = {}
    return policies, folders


def _cannot_carry(plan: Plan, what: str, problem: FileError, wanted: bool) -> None:
    plan.notes.append(f"Gemini CLI's {what} are not carried over{'.' if wanted else f': {problem}'}")
    if wanted:
        plan.survey.report(problem)


def _choose_prompts(plan: Plan, wanted: bool, ask: Ask, carried: dict[Path, Path]) -> None:
    candidates = plan.survey.servers if wanted else plan.new if ask else []
    for client in plan.survey.clients.values():
        servers = [server for server in candidates if server.client is client and server.wrapper]
        switches = [(server, switch) for server in servers if (switch := plan.open_switch(server))]
        if servers and not any(map(client.switch, servers)):
            plan.notes.append(
                f"{client.title} keeps asking too, until you allow these tools in its own dialog."
            )
        names = ", ".join(dict.fromkeys(server.name for server, _ in switches))
        question = f"Turn off {client.title}'s own prompt for {names}, so that you are asked only once?"
        if switches and (wanted or (ask and ask(question))):
            for server, switch in switches:
                plan.turn_off(server, switch)
            if client.name == "gemini" and import_gemini.uncopied_policies(plan.home).keys() - carried.keys():
                plan.notes.append(
                    "Gemini CLI ranks `trust` above its own rules below priority 200, denies included."
                    " To have sayso enforce them: sayso setup gemini --carry-over"
                )


def _set_up(
    plan: Plan, policies: dict[Path, Path], folders: dict[Path, bool], ask: Ask, dry_run: bool
) -> None:
    copies = [f"Copy {source} to {copy}" for source, copy in policies.items()]
    copies += [f"{'Trust' if trusted else 'Distrust'} {folder}" for folder, trusted in folders.items()]
    if not _agreed(plan.changes, copies, [*plan.notes, *_cautions(plan)], ask, dry_run):
        return
    import_gemini.carry_over(plan.home, policies, folders)
    changed = plan.changes
    plan.apply()
    if changed:
        say(f"Done. Backups are in {backups(plan.home)}, and `sayso setup --undo` takes sayso out again.")
        click.echo("Restart your clients, and keep `sayso inbox` open to answer questions.")
    else:
        click.echo("Done.")


def _cautions(plan: Plan) -> list[str]:
    notes = []
    for server in plan.new:
        wrapper = server.wrapper
        launch = wrapper.inner(server.env) if wrapper else None
        headers = launch.headers | launch.variable_headers if launch else {}
        if wrapper and launch and launch.url and "authorization" not in map(str.lower, headers):
            scopes = [word for scope in launch.scopes for word in ("--scope", scope)]
            target = [launch.url, *scopes] if launch.url == wrapper.value("--url") else [server.name]
            home = ["--home", str(plan.home)] if wrapper.has("--home") else []
            login = shlex.join(["sayso", "login", *target, *home])
            notes.append(f"If you sign in to {server.name} with OAuth, sign in once more, for sayso: {login}")
        if server.in_project:
            notes.append(
                f"{server.document.path} will hold this machine's path to sayso: do not commit that."
            )
    if plan.new and {"archive-v0", ".cache", "Caches"} & set(Path(own_program()[0]).parts):
        notes.append("This sayso runs from a cache. Install it (uv tool install sayso) and run setup again.")
    return notes


def _undo(undo: Undo, ask: Ask, dry_run: bool) -> None:
    if _agreed(undo.changes, [], undo.notes, ask, dry_run):
        undo.apply()
        click.echo("Done. Restart your clients.")
    elif not dry_run and not undo.changes:
        undo.apply()  # forget what the user has already undone


def _agreed(changes: list[SettingsFile], steps: list[str], notes: list[str], ask: Ask, dry_run: bool) -> bool:
    for document in changes:
        click.secho(f"\n--- {visible(str(document.path))}\n+++ {visible(str(document.path))}", bold=True)
        for line in diff(document):
            click.secho(visible(line.expandtabs(4)), fg=_COLOURS.get(line[:1]))
    for lines in (steps, [f"Note: {note}" for note in dict.fromkeys(notes)]):
        if lines:
            click.echo("\n" + "\n".join(map(visible, lines)))
    click.echo()
    if not changes and not steps:
        click.echo("Nothing to change.")
    elif dry_run:
        click.echo("Dry run: nothing was changed.")
    elif not ask or ask("Make these changes?"):
        return True
    else:
        raise SaysoError("nothing was changed.")
    return False


def _ask(question: str) -> bool:
    try:
        return click.confirm(visible(question), default=False)
    except click.Abort:
        click.echo()
        raise SaysoError("nothing was changed. To go ahead without questions, add --yes.") from None
