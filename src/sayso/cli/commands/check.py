"""`sayso check`"""

from __future__ import annotations

import asyncio
import json
from typing import Any

import click
from msgspec import structs

from sayso.authoring.explain import RuleOutcome, explain
from sayso.base import log
from sayso.base.errors import nearest
from sayso.base.text import cut
from sayso.cli.known import find_catalog, read_only_store
from sayso.cli.options import json_option, policy_options
from sayso.cli.output import print_json, say
from sayso.gate.bus import MessageBus
from sayso.gate.decide import Evaluation, source_of
from sayso.gate.definitions import ToolList
from sayso.gate.gate import Gate
from sayso.gate.request import Caller, Request, ToolContext
from sayso.gateway.names import exposed
from sayso.policy.wording import NOBODY
from sayso.state.catalogs import CachedToolList
from sayso.state.config.snapshot import Snapshot
from sayso.state.config.sources import Options

_COLOURS = {"allow": "green", "ask_user": "yellow", "deny": "red"}
_MOST_SHOWN = 10


def _object(_: click.Context, __: click.Parameter, text: str | None) -> dict[str, Any] | None:
    if text is None:
        return None
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as problem:
        raise click.BadParameter(f"""not JSON ({problem}). Write it like '{{"path": "/tmp/a"}}'.""") from None
    if not isinstance(value, dict):
        raise click.BadParameter("""it must be a JSON object, like '{"path": "/tmp/a"}'.""")
    return value


@click.command("check")
@click.argument("server")
@click.argument("tool")
@click.argument("args", metavar="[ARGS_JSON]", required=False, callback=_object)
@policy_options
@click.option(
    "--annotations", "--hints", "hints", metavar="JSON", callback=_object, help="What the tool claims."
)
@click.option(
    "--trust-annotations/--no-trust-annotations", default=None, help="Default: as configured or last run."
)
@click.option("--trust/--no-trust", default=None, help="The server's trust flag, likewise.")
@click.option("--principal", metavar="NAME", help="The authenticated HTTP caller.")
@click.option("--subagent", metavar="NAME", help="The sub-agent that makes the call.")
@json_option
def command(
    options: Options,
    server: str,
    tool: str,
    args: dict[str, Any] | None,
    hints: dict[str, Any] | None,
    trust_annotations: bool | None,
    trust: bool | None,
    principal: str | None,
    subagent: str | None,
    as_json: bool,
) -> None:
    """Say what would happen to a call, and why. No tool is run.

    The tool's hints are those that its server last listed. A configured server that has never run is
    started to list them, unless --annotations states them.

    \b
    Examples:
      sayso check files write_file '{"path": "/etc/hosts"}'
      sayso check github list_issues --mode plan --json
      sayso check db query --annotations '{"readOnlyHint": true}' --trust-annotations
    """
    snapshot = Snapshot.load(options)
    for notice in snapshot.notices:
        log.warn(notice)
    with read_only_store(snapshot) as store:
        catalog, listed = asyncio.run(find_catalog(snapshot, store, server, may_start=hints is None))
        tools = {each["name"]: each for each in catalog.tools}
        if tool not in tools and hints is None:
            log.warn(_unknown(catalog, tool, listed))
        tools.setdefault(tool, {"name": tool})
        if hints is not None:
            tools[tool] = {**tools[tool], "annotations": hints}
        flags = {"trust_annotations": trust_annotations, "trust": trust}
        catalog = structs.replace(catalog, **{name: flag for name, flag in flags.items() if flag is not None})
        context = snapshot.context(trust_annotations=catalog.trust_annotations, trust=catalog.trust)
        listing = ToolList(server, catalog.identity, tools, catalog.overrides)
        shown_as = exposed(server, tool) if server in snapshot.server_names() else None
        terms = ToolContext(snapshot.engine, context, listing, tool, shown_as)
        case = terms.request(args or {}, Caller("check", "check", principal), subagent)
        report = _report(case, Gate(store, MessageBus()).preview(case))
    if as_json:
        print_json(report)
    else:
        _print(report)


def _unknown(catalog: CachedToolList, tool: str, listed: bool) -> str:
    if not listed:
        return f"{catalog.server} has not run behind sayso yet, so its hints are unknown. See --annotations."
    close = nearest(tool, [each["name"] for each in catalog.tools])
    return f"{catalog.server} has not listed a tool named {tool!r}." + (
        f" Did you mean {close!r}?" if close else ""
    )


def _report(case: Request, ruling: Evaluation) -> dict[str, Any]:
    verdict, context = ruling.verdict, case.tool.context
    decision, rule, message = ruling.decision, source_of(verdict), ruling.reason or verdict.message
    found = explain(case.tool.rules, case.call, context, verdict)
    if ruling.grants:
        rule, message = (
            f"grant:{ruling.grants[0].id}",
            f"A saved grant ({ruling.grants[0].scope}) allows this call.",
        )
        if verdict.rule:
            found.beaten.insert(0, RuleOutcome(verdict.rule, "lifted by the grant"))
    elif decision == "ask_user" and not context.interactive:
        decision, message = "deny", message if NOBODY in message else f"{message} {NOBODY}"
    return {
        "decision": decision,
        "rule": rule,
        "message": message,
        "effect": found.belief.effect,
        "open_world": found.belief.open_world,
        "annotations": case.call.annotations,
        "trust_annotations": context.trust_annotations,
        "mode": context.mode,
        "folder": context.folder,
        "parts": [
            {"command": text, "decision": each.decision, "rule": source_of(each)}
            for text, each in found.parts
        ],
        "beaten": [_standing(each) for each in found.beaten],
        "near_misses": [_standing(each) for each in found.missed],
    }


def _standing(standing: RuleOutcome) -> dict[str, Any]:
    rule, why = standing
    return {
        "rule": rule.source,
        "decision": rule.decision,
        "tier": rule.tier,
        "priority": rule.priority,
        "why": why,
    }


def _print(report: dict[str, Any]) -> None:
    click.secho(report["decision"], fg=_COLOURS[report["decision"]], bold=True)
    say(f"  {report['message']}")
    say(f"  Rule: {report['rule'] or 'none'}")
    world = "open-world" if report["open_world"] else "closed-world"
    believed = "believed" if report["trust_annotations"] else "not believed"
    say(f"  Tool: {report['effect']}, {world}; the server's hints are {believed}")
    say(f"  Mode: {report['mode']}; the folder is {report['folder']}")
    parts = [
        f"{each['decision']:<8}  {cut(each['command'], 60)}  ({each['rule'] or 'no rule'})"
        for each in report["parts"]
    ]
    _section("Parts of the command", parts)
    line = "{decision:<8}  {rule} ({tier} {priority}): {why}".format_map
    _section("Rules that it beat", [*map(line, report["beaten"])])
    _section("Near misses", [*map(line, report["near_misses"])])


def _section(title: str, lines: list[str]) -> None:
    if lines:
        click.secho(f"\n{title}", bold=True)
    for line in lines[:_MOST_SHOWN]:
        say(f"  {line}")
    if len(lines) > _MOST_SHOWN:
        say(f"  and {len(lines) - _MOST_SHOWN} more, which --json lists")
