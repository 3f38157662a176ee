"""`sayso setup`: put sayso between clients and their tools."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import click

from sayso.base.errors import SaysoError, suggestion
from sayso.base.text import visible
from sayso.cli.options import home_option
from sayso.cli.output import print_table, say
from sayso.clients.client import short
from sayso.clients.editing.diff import diff
from sayso.clients.editing.document import SettingsFile
from sayso.clients.formats import all_clients
from sayso.clients.secrets import without_secrets
from sayso.clients.setup import summary
from sayso.clients.setup.choices import RECOMMENDED, Choices
from sayso.clients.setup.discover import Survey
from sayso.clients.setup.plan import Plan
from sayso.clients.setup.record import backups
from sayso.clients.setup.undo import Undo

CLIENTS = all_clients()
_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
_QUESTION = "Go ahead? (y)es, (n)o, show the (d)iff, or (c)hange the plan"

T = TypeVar("T")


@click.command(epilog=f"Clients: {', '.join(CLIENTS)}.")
@click.argument("clients", nargs=-1, type=click.Choice(list(CLIENTS)), metavar="[CLIENT]...")
@click.option("--dry-run", is_flag=True, help="Show the plan and its diff, and change nothing.")
@click.option("--yes", "-y", is_flag=True, help="Ask nothing. On its own, this only wraps servers.")
@click.option("--recommended", is_flag=True, help="The whole plan, as `sayso setup` alone proposes it.")
@click.option("--hooks", is_flag=True, help="Add hooks. On its own, this wraps no server.")
@click.option("--undo", is_flag=True, help="Take back all that setup has done.")
@click.option(
    "--trust-annotations",
    "believed",
    multiple=True,
    metavar="SERVER",
    help="Take this server's word for what its tools do, so that its reads run unasked.",
)
@click.option("--no-client-prompts", is_flag=True, help="Turn off the clients' prompts for wrapped servers.")
@click.option("--carry-over", is_flag=True, help="Copy Gemini CLI's policies and trusted folders.")
@home_option
def command(
    clients: tuple[str, ...],
    dry_run: bool,
    yes: bool,
    recommended: bool,
    hooks: bool,
    undo: bool,
    believed: tuple[str, ...],
    no_client_prompts: bool,
    carry_over: bool,
    home: Path,
) -> None:
    """Guard the tools that your clients already use.

    You see one plan and answer one question. The plan wraps each server, which means that the client starts
    it through `sayso run`, and takes its word for which of its tools only read. It turns off the client's own
    prompt for those servers, adds hooks that show sayso the client's built-in tools, and carries over your
    permissions. Every file is backed up.

    \b
    Examples:
      sayso setup
      sayso setup claude-code codex --dry-run
      sayso setup --yes --recommended
      sayso setup --yes --trust-annotations files --no-client-prompts
      sayso setup --undo
    """
    with_wrapping = bool(believed or no_client_prompts or carry_over)
    if undo and (with_wrapping or hooks or recommended):
        raise click.UsageError("--undo goes only with --dry-run and --yes.")
    if carry_over and clients and "gemini" not in clients:
        raise click.UsageError("--carry-over needs gemini among the clients.")
    if recommended or not (yes or hooks or with_wrapping):
        choices = replace(RECOMMENDED, believed=frozenset(believed))
    else:
        choices = Choices(
            wrap=with_wrapping or not hooks,
            believed=frozenset(believed),
            one_prompt=no_client_prompts,
            hooks=hooks,
            gemini_files=carry_over,
        )
    surveys: list[Survey] = []

    def look() -> Survey:
        surveys.append(Survey((CLIENTS[name] for name in clients or CLIENTS), Path.cwd()))
        return surveys[-1]

    try:
        if undo:
            _undo(Undo(look(), home), yes, dry_run)
        else:
            _set_up(lambda chosen: Plan(look(), home, chosen, clients), choices, yes, dry_run)
    finally:
        problems = surveys[-1].problems if surveys else []
        for problem in problems:
            say(f"sayso: {problem}", err=True)
    sys.exit(max((problem.exit_status for problem in problems), default=0))


def _set_up(make_plan: Callable[[Choices], Plan], choices: Choices, yes: bool, dry_run: bool) -> None:
    plan = make_plan(choices)
    if fault := _unknown_server(choices.believed, plan):
        raise click.UsageError(fault)
    _show(plan, with_diff=dry_run or (yes and not choices.believe_all))
    while not plan.is_empty and not yes and not dry_run:
        answer = _ask(click.prompt, _QUESTION, value_proc=_one_letter, default="n")
        if answer == "y":
            break
        if answer == "d":
            _show_diff(plan.changes, plan.policies)
        elif answer == "c":
            plan = make_plan(_change(plan))
            click.echo()
            _show(plan, with_diff=False)
        else:
            raise SaysoError("nothing was changed.")
    if plan.is_empty:
        click.echo("Nothing to change.")
    elif dry_run:
        click.echo("Dry run: nothing was changed.")
    else:
        plan.apply()
        say(f"Done. Backups are in {backups(plan.home)}, and `sayso setup --undo` takes it all back.")
        click.echo("Restart your clients. `sayso inbox` shows the questions that a client cannot.")


def _show(plan: Plan, *, with_diff: bool) -> None:
    survey = plan.survey
    servers = [server for server in survey.servers if server.wrapper or server.unguarded]
    rows = [(one.client.title, one.name, one.place, summary.state_of(one, plan)) for one in servers]
    titles = [client.title for client in survey.clients.values()]
    where = "any client" if len(titles) == len(CLIENTS) else ", ".join(titles)
    print_table(("CLIENT", "SERVER", "WHERE", "STATE"), rows, f"Found no servers in the settings of {where}.")
    if with_diff:
        _show_diff(plan.changes, plan.policies)
    _section(
        "Not carried over, and left in the client's own settings:",
        (f"  {one}" for one in summary.left_out(plan)),
    )
    _section(
        "The plan:", (f"     {step}" if step[0] == " " else f"  - {step}" for step in summary.steps(plan))
    )
    notes = [*plan.notes, *summary.cautions(plan)]
    if servers and plan.choices == Choices():
        notes.append("For fewer questions, run: sayso setup --recommended")
    _section("", (f"Note: {note}" for note in dict.fromkeys(notes)))
    click.echo()


def _section(title: str, lines: Iterable[str]) -> None:
    if text := "\n".join(map(visible, lines)):
        click.echo(f"\n{click.style(title, bold=True)}\n{text}" if title else f"\n{text}")


def _show_diff(changes: list[SettingsFile], policies: dict[Path, tuple[str, bytes]]) -> None:
    files = [(document.path, diff(document)) for document in changes]
    for path, (_, content) in policies.items():
        lines = content.decode(errors="replace").splitlines()
        files.append((path, [f"+{line}" for line in without_secrets(lines, lines)]))
    for path, lines in files:
        click.secho(f"\n--- {visible(str(path))}\n+++ {visible(str(path))}", bold=True)
        for line in lines:
            click.secho(visible(line.expandtabs(4)), fg=_COLOURS.get(line[:1]))


def _change(plan: Plan) -> Choices:
    """The side road: one question for each part of the plan."""

    def names(question: str, chosen: frozenset[str]) -> frozenset[str]:
        def parse(text: str) -> frozenset[str]:
            known = {server.name for server in plan.survey.servers}
            items = [item.strip() for item in text.split(",")]
            given = {
                name for item in items for name in ([item] if item in known else re.findall(r"\S+", item))
            }
            if text in ("all", "none") and text not in known:
                return frozenset(known if text == "all" else ())
            if fault := _unknown_server(given, plan):
                raise click.UsageError(fault)
            return frozenset(given)

        if not plan.survey.servers:
            return chosen
        default = ", ".join(sorted(chosen)) or "none"
        return _ask(click.prompt, f"{question} (names, all or none)", value_proc=parse, default=default)

    def wanted(question: str, default: bool) -> bool:
        return _ask(click.confirm, question, default=default)

    old = plan.choices
    everyone = frozenset(server.name for server in plan.survey.servers)
    left_alone = names("Servers to leave as they are", old.left_alone if old.wrap else everyone)
    doubted = names(
        "Servers whose reads must ask too, whatever they claim",
        frozenset(one for one in everyone if not old.believes(one)),
    )
    one_prompt = wanted("Turn off the clients' own prompts for wrapped servers?", old.one_prompt)
    hooks = wanted("Add hooks for the clients' built-in tools?", old.hooks)
    carry = wanted("Carry over the clients' permissions?", old.permissions or old.gemini_files)
    return Choices(
        left_alone=left_alone,
        believe_all=True,
        believed=old.believed - doubted,
        doubted=doubted,
        one_prompt=one_prompt,
        hooks=hooks,
        permissions=carry,
        gemini_files=carry,
    )


def _unknown_server(given: Iterable[str], plan: Plan) -> str | None:
    names = {server.name for server in plan.survey.servers}
    for name in sorted(set(given) - names):
        return visible(f"there is no server {name!r}. {suggestion(name, names) if names else ''}")
    return None


def _one_letter(text: str) -> str:
    answer = text.strip().lower()
    if not answer or not any(word.startswith(answer) for word in ("yes", "no", "diff", "change")):
        raise click.UsageError("answer y, n, d or c.")
    return answer[0]


def _undo(undo: Undo, yes: bool, dry_run: bool) -> None:
    _show_diff(undo.changes, {})
    steps = [f"Remove {short(path)}" for path in undo.policies]
    steps += [f"Forget Gemini CLI's decision on {short(folder)}" for folder in undo.folders]
    _section("", steps)
    _section("", (f"Note: {note}" for note in dict.fromkeys(undo.notes)))
    click.echo()
    if not undo.changes and not steps:
        click.echo("Nothing to change.")
        if not dry_run:
            undo.apply()  # forget what the user has already undone
    elif dry_run:
        click.echo("Dry run: nothing was changed.")
    elif yes or _ask(click.confirm, "Make these changes?", default=False):
        undo.apply()
        click.echo("Done. Restart your clients.")
    else:
        raise SaysoError("nothing was changed.")


def _ask(prompt: Callable[..., T], question: str, **options: object) -> T:
    try:
        return prompt(visible(question), **options)
    except click.Abort:
        click.echo()
        raise SaysoError(f"nothing was changed. To go ahead unasked, add {_flags_to_go_ahead()}.") from None


def _flags_to_go_ahead() -> str:
    """`--yes` alone would turn the whole plan into one that only wraps."""
    given = click.get_current_context().params
    choosing = ("undo", "recommended", "hooks", "believed", "no_client_prompts", "carry_over")
    return "--yes" if any(given[name] for name in choosing) else "--yes --recommended"
