"""`sayso log`"""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import click
from msgspec import structs

from sayso.base.jsontext import Json
from sayso.base.text import counted, cut
from sayso.cli.commands._history import filter_options, print_array, print_lines
from sayso.cli.options import config_option, home_option, json_option
from sayso.cli.output import local_time, print_json, print_table, say
from sayso.cli.rule_names import explain_built_in
from sayso.cli.state import store_at
from sayso.inbox.views import entry_view, logged_arguments
from sayso.policy.project import find_project, project_key
from sayso.state.audit.chain import Entry, mark
from sayso.state.audit.search import OUTCOMES, Filter, last_conversation, scan, search, written
from sayso.state.audit.verify import verify
from sayso.state.db.database import Reader
from sayso.state.store import Store

_LATEST, _LATEST_TO_FOLLOW = 50, 10
_POLL_SECONDS = 0.2
_REMEMBERED = 10_000
_CALLS = ("TIME", "OUTCOME", "SERVER", "TOOL", "ARGUMENTS", "RULE", "APPROVER", "RESULT")
_EVENTS = ("TIME", "EVENT", "SERVER", "TOOL", "DETAIL", "GRANT", "BY")
_STREAM_WIDTHS = (19, 8, 12, 20, 48, 28, 14, 0)


@click.command("log")
@click.argument("words", nargs=-1)
@filter_options
@click.option("--outcome", type=click.Choice(OUTCOMES), help="Only calls that ended so.")
@click.option("--conversation", metavar="ID", help="Only this conversation (one agent's session), or `last`.")
@click.option("--project", type=click.Path(path_type=Path), metavar="DIR", help="Only this folder's project.")
@click.option(
    "--summary", is_flag=True, help="Say what was done: files, commands, hosts, questions, refusals."
)
@click.option("--events", is_flag=True, help="Show grants, revocations and changes of trust, not calls.")
@click.option("-n", "--limit", type=click.IntRange(1), metavar="N", help="Only the latest N.")
@click.option("--all", "everything", is_flag=True, help=f"A table of every row, not the latest {_LATEST}.")
@click.option("-f", "--follow", is_flag=True, help="Go on showing rows as they come.")
@json_option
@click.option("--jsonl", is_flag=True, help="Print one JSON object a line.")
@click.option(
    "--verify", "check", is_flag=True, help="Check that no record was changed, and print the newest hash."
)
@click.option(
    "--head", metavar="HASH", help="With --verify: a hash that it printed earlier, which must still be there."
)
@home_option
@config_option
def command(
    words: tuple[str, ...],
    project: Path | None,
    summary: bool,
    limit: int | None,
    everything: bool,
    follow: bool,
    as_json: bool,
    jsonl: bool,
    check: bool,
    head: str | None,
    home: Path,
    config: Path | None,
    **filters: Any,
) -> None:
    """Show each call and what decided it, oldest first. With WORDS, only rows that hold them all.

    \b
    Examples:
      sayso log
      sayso log --outcome denied --since 2h
      sayso log --server files README.md
      sayso log --conversation last --summary
      sayso log --follow
      sayso log --jsonl > calls.jsonl
      sayso log --verify
    """
    wanted = Filter(
        text=" ".join(words) or None, project=_project_at(project) if project else None, **filters
    )
    if summary and (follow or wanted.events or check):
        raise click.UsageError("--summary does not go with --follow, --events or --verify.")
    _check_filter(wanted)
    if check and (wanted != Filter() or limit or follow):
        raise click.UsageError("--verify checks the whole log, so it takes no filter, --limit or --follow.")
    if head is not None and not (check and re.fullmatch("[0-9a-f]{64}", head)):
        raise click.UsageError("--head goes with --verify, and takes a hash that --verify printed.")
    if (limit and everything) or (as_json and jsonl):
        raise click.UsageError(
            f"give {'--json or --jsonl' if as_json and jsonl else '--limit or --all'}, not both."
        )
    for_people = not (as_json or jsonl)
    if not (limit or everything or summary) and (follow or for_people):
        limit = _LATEST_TO_FOLLOW if follow else _LATEST
    with store_at(home, config) as store:
        database = store.audit.log()
        if check:
            _verify(database, head, for_people)
            return
        if wanted.conversation == "last":
            wanted = structs.replace(wanted, conversation=last_conversation(database, wanted) or "last")
        seen = mark(database, "head")[0] if follow else 0
        page = search(database, wanted, limit) if limit else None
        rows: Iterable[Entry] = reversed(page.entries) if page else scan(database, wanted)
        if summary:
            _summarize(rows, for_people, everything, one_line=jsonl)
        elif follow:
            with suppress(KeyboardInterrupt):
                _follow(chain(rows, _arrivals(store, wanted, seen)), wanted, for_people)
        elif not for_people:
            (print_lines if jsonl else print_array)(map(_view, rows))
        elif page is None:
            _stream(rows, wanted)
        else:
            empty = "Nothing is logged yet." if wanted == Filter() else "Nothing in the log matches."
            print_table(_EVENTS if wanted.events else _CALLS, map(_cells, rows), empty)
            explain_built_in(entry.rule for entry in page.entries)
            if page.next:
                say(f"Showing the latest {limit}. For more, add --limit N or --all.", err=True)


def _check_filter(wanted: Filter) -> None:
    if wanted.events and wanted.outcome:
        raise click.UsageError("events have no outcome. Leave out --events or --outcome.")
    if wanted.events and (wanted.conversation or wanted.project):
        raise click.UsageError("events belong to no conversation or project. Leave out --events.")
    if wanted.conversation == "":
        raise click.UsageError("--conversation takes an id from `sayso log --json`, or `last`.")


def _project_at(folder: Path) -> str:
    """As the log names it. A project that has since been deleted is still found by its folder."""
    path = os.path.realpath(folder.expanduser())
    if not os.path.exists(path):
        return path
    if (project := find_project(path)) is None:
        raise click.UsageError(f"{path} is a home or a root, which is no project.")
    return project_key(project)


def _summarize(rows: Iterable[Entry], for_people: bool, everything: bool, *, one_line: bool) -> None:
    from sayso.cli.commands._summary import print_summary, summary_view  # these load the shell's parser
    from sayso.gate.conversation_summary import summarize

    summary = summarize(rows)
    if for_people:
        print_summary(summary, everything=everything)
    elif one_line:
        print_lines([summary_view(summary)])
    else:
        print_json(summary_view(summary))


def _verify(database: Reader, earlier: str | None, for_people: bool) -> None:
    report = verify(database, earlier)
    fault = report.fault
    if not for_people:
        print_json({"ok": not fault, **structs.asdict(report), "fault": fault and structs.asdict(fault)})
    elif fault:
        where = "" if fault.record is None else f"record {fault.record} "
        which = f"(id {fault.id}) " if fault.id else ""
        say(f"The log fails the check: {where}{which}{fault.problem}.")
    else:
        gone = f", after {report.removed:,} that were removed from its start" if report.removed else ""
        say(f"The chain is intact: {counted(report.records, 'record')}{gone}.")
        if report.head:
            say(f"Head: {report.head}")
    if fault:
        raise click.exceptions.Exit(1)


def _arrivals(store: Store, wanted: Filter, seen: int) -> Iterator[Entry]:
    while True:
        database = store.audit.log()
        head = mark(database, "head")[0]
        yield from written(database, wanted, seen, head)
        seen = head
        time.sleep(_POLL_SECONDS)


def _follow(rows: Iterable[Entry], wanted: Filter, for_people: bool) -> None:
    if for_people:
        _print_row(_EVENTS if wanted.events else _CALLS, bold=True)
    shown: dict[str, object] = {}
    for entry in rows:
        # That an allowed call went well is not worth a second line to a person.
        state = entry.outcome, None if for_people and entry.status == "ok" else entry.status
        if shown.get(entry.id) == state:
            continue
        shown[entry.id] = state
        if len(shown) > _REMEMBERED:
            del shown[next(iter(shown))]
        if for_people:
            _print_row(_cells(entry))
        else:
            print_lines([_view(entry)])


def _stream(rows: Iterable[Entry], wanted: Filter) -> None:
    _print_row(_EVENTS if wanted.events else _CALLS, bold=True)
    for entry in rows:
        _print_row(_cells(entry))


def _print_row(cells: Iterable[str | None], bold: bool | None = None) -> None:
    """For a table whose later rows are not known yet."""
    padded = (cut(cell or "-", 100).ljust(width) for cell, width in zip(cells, _STREAM_WIDTHS, strict=False))
    click.secho("  ".join(padded).rstrip(), bold=bold)


def _cells(entry: Entry) -> tuple[str | None, ...]:
    when, names = local_time(entry.time), (entry.server, entry.tool)
    who = f"{entry.approver or 'someone'} ({entry.channel})" if entry.channel else entry.approver
    if entry.kind != "call":
        return when, entry.kind, *names, entry.reason, entry.rule and entry.rule.removeprefix("grant:"), who
    result = entry.status and f"{entry.status} {(entry.micros or 0) / 1000:,.0f} ms"
    rule = entry.rule and re.split(r"[/\\]", entry.rule)[-1]
    return when, entry.outcome, *names, logged_arguments(entry.args, 48), rule, who, result


def _view(entry: Entry) -> Json:
    try:
        return entry_view(entry)
    except ValueError:  # someone edited the row, and the rest of the log must still be readable
        return {**entry_view(structs.replace(entry, args=None)), "args": entry.args}
