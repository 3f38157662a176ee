"""`sayso check`"""

from __future__ import annotations

import asyncio
import json
from typing import Any

import click
from msgspec import structs

from sayso.authoring.explain import Explanation, RuleOutcome, explain
from sayso.base import log
from sayso.base.errors import nearest
from sayso.base.text import cut
from sayso.cli.known import find_catalog, read_only_store
from sayso.cli.options import json_option, policy_options
from sayso.cli.output import print_json, say
from sayso.cli.rule_names import explain_built_in
from sayso.gate.bus import MessageBus
from sayso.gate.decide import Evaluation, source_of
from sayso.gate.definitions import ToolList
from sayso.gate.gate import Gate
from sayso.gate.request import Caller, Request, ToolContext
from sayso.gateway.names import exposed
from sayso.policy.call import BUILTIN_TOOLS, ToolCall
from sayso.policy.conditions.hosts import host_pattern
from sayso.policy.describe import describe
from sayso.policy.facts import Facts
from sayso.policy.project import find_project
from sayso.policy.similar import similar_scope
from sayso.policy.touches.inspection import touches_of
from sayso.policy.wording import NOBODY, folder_state
from sayso.state.catalogs import CachedToolList
from sayso.state.config.snapshot import Snapshot
from sayso.state.config.sources import Options
from sayso.state.store import Store

_COLOURS = {"allow": "green", "ask_user": "yellow", "deny": "red"}
_MOST_SHOWN = 10


def _object(_: object, __: object, text: str | None) -> dict[str, Any] | None:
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
@click.argument("server", required=False)
@click.argument("tool", required=False)
@click.argument("args", metavar="[ARGS_JSON]", required=False, callback=_object)
@click.option("--shell", metavar="COMMAND", help="Check a command of a client's own shell.")
@click.option("--builtin", type=click.Choice(BUILTIN_TOOLS), help="Check a client's own tool.")
@click.option(
    "--vouched/--not-vouched",
    default=None,
    help="For the mode auto: whether you wrote the values that steer it.",
)
@policy_options
@click.option(
    "--annotations",
    "--hints",
    "hints",
    metavar="JSON",
    callback=_object,
    help="The hints that the server gives for the tool.",
)
@click.option(
    "--trust-annotations/--no-trust-annotations",
    default=None,
    help="Whether to take the server's word for its hints. Default: as configured or last run.",
)
@click.option(
    "--trust/--no-trust", default=None, help="As for `sayso run`. Default: as configured or last run."
)
@click.option("--principal", metavar="NAME", help="The authenticated HTTP caller.")
@click.option("--subagent", metavar="NAME", help="The sub-agent that makes the call.")
@json_option
def command(
    options: Options,
    server: str | None,
    tool: str | None,
    args: dict[str, Any] | None,
    shell: str | None,
    builtin: str | None,
    vouched: bool | None,
    hints: dict[str, Any] | None,
    trust_annotations: bool | None,
    trust: bool | None,
    principal: str | None,
    subagent: str | None,
    as_json: bool,
) -> None:
    """Say what would happen to a call, and why. No tool is run.

    A server describes each of its tools with hints, such as "only reads". This uses those that it last gave.
    A configured or wrapped server that has never run is started for them, unless --annotations states them.

    \b
    Examples:
      sayso check files write_file '{"path": "/etc/hosts"}'
      sayso check --shell 'git push origin main'
      sayso check --builtin read '{"file_path": ".env"}'
      sayso check github list_issues --mode plan --json
      sayso check db query --annotations '{"readOnlyHint": true}' --trust-annotations
    """
    is_builtin = shell is not None or builtin is not None
    if is_builtin and (tool is not None or (shell is not None and builtin is not None)):
        raise click.UsageError("give one of SERVER TOOL, --shell and --builtin.")
    if is_builtin and (hints, trust, trust_annotations, principal) != (None,) * 4:
        raise click.UsageError("a built-in tool has no hints, trust flags or principal.")
    if not is_builtin and tool is None:
        raise click.UsageError("give SERVER and TOOL, or --shell COMMAND, or --builtin TOOL.")
    snapshot = Snapshot.load(options)
    for notice in snapshot.notices:
        log.warn(notice)
    caller = Caller("check", "check", principal)
    with read_only_store(snapshot) as store:
        if server is not None and tool is not None:
            flags = {"trust_annotations": trust_annotations, "trust": trust}
            request = _mcp_tool(snapshot, store, server, tool, hints, flags).request(
                args or {}, caller, subagent
            )
        else:
            args = _object(None, None, server) or {}  # with no SERVER and TOOL, ARGS_JSON comes first
            args = args if shell is None else {**args, "command": shell}
            call = ToolCall.builtin(builtin or "shell", args, cwd=options.folder, subagent=subagent)
            request = Request(call, caller, _builtin_tool(snapshot, call.tool))
        request = structs.replace(request, facts=Facts(vouched=vouched))
        evaluation = Gate(store, MessageBus()).preview(request)
        found = explain(
            request.tool.rules, request.call, request.tool.context, evaluation.verdict, request.facts
        )
        report = _report(request, evaluation, found)
    if as_json:
        print_json(report)
    else:
        _print(report, [each for each in found.missed if not each.is_for_another_program])


def _mcp_tool(
    snapshot: Snapshot,
    store: Store,
    server: str,
    tool: str,
    hints: dict[str, Any] | None,
    flags: dict[str, bool | None],
) -> ToolContext:
    catalog, listed = asyncio.run(find_catalog(snapshot, store, server, may_start=hints is None))
    tools = {each["name"]: each for each in catalog.tools}
    if tool not in tools and hints is None:
        log.warn(_unknown(catalog, tool, listed))
    tools.setdefault(tool, {"name": tool})
    if hints is not None:
        tools[tool] = {**tools[tool], "annotations": hints}
    catalog = structs.replace(catalog, **{name: flag for name, flag in flags.items() if flag is not None})
    listing = ToolList(server, catalog.identity, tools, catalog.overrides, catalog.known_server)
    shown_as = exposed(server, tool) if server in snapshot.server_names() else None
    return ToolContext.under(snapshot, catalog, listing, tool, shown_as)


def _builtin_tool(snapshot: Snapshot, tool: str) -> ToolContext:
    """As a hook would see it. A `yolo` in sayso's config never reaches built-in tools."""
    from sayso.clients.hooks import CLIENTS
    from sayso.clients.hooks.adapters import adapter_for

    context = snapshot.context()
    hook_files = (str(path) for client in CLIENTS for path in adapter_for(client).own_files())
    mode = "default" if context.mode == "yolo" and snapshot.options.mode is None else context.mode
    context = structs.replace(context, mode=mode, protected=(*context.protected, *hook_files))
    return ToolContext(snapshot.engine, context, ToolList(None, "built-in", {tool: {"name": tool}}, {}), tool)


def _unknown(catalog: CachedToolList, tool: str, listed: bool) -> str:
    if not listed:
        return f"{catalog.server} has not run behind sayso yet, so its tools are unknown. See --annotations."
    close = nearest(tool, [each["name"] for each in catalog.tools])
    return f"{catalog.server} has not listed a tool named {tool!r}." + (
        f" Did you mean {close!r}?" if close else ""
    )


def _report(request: Request, evaluation: Evaluation, found: Explanation) -> dict[str, Any]:
    call, context, verdict = request.call, request.tool.context, evaluation.verdict
    decision, message = evaluation.decision, evaluation.reason or verdict.message
    if evaluation.grants:
        message = f"A saved grant ({evaluation.grants[0].scope}) allows this call."
        if verdict.rule:
            found.beaten.insert(0, RuleOutcome(verdict.rule, "lifted by the grant"))
    elif decision == "ask_user" and not context.interactive:
        decision, message = "deny", message if NOBODY in message else f"{message} {NOBODY}"
    similar = similar_scope(verdict, evaluation.uncovered) if decision == "ask_user" else None
    touches = touches_of(call, context)
    return {
        "decision": decision,
        "rule": evaluation.source,
        "message": message,
        "guard": None if decision == "allow" else verdict.guard,
        "scope": similar and similar.sentence,
        "action": describe(call, context),
        "touches": {
            "reads": list(dict.fromkeys(use.path for use in touches.files if not use.changes)),
            "writes": list(dict.fromkeys(use.path for use in touches.files if use.changes)),
            "hosts": list(dict.fromkeys(host_pattern(url) or url for url in touches.urls)),
            "complete": touches.complete,
        },
        "builtin": call.is_builtin,
        "left_to_client": call.is_builtin and decision == "ask_user" and verdict.is_default,
        "known_server": context.known_server and context.known_server.id,
        "effect": found.hints.effect,
        "open_world": found.hints.open_world,
        "annotations": call.annotations,
        "trust_annotations": context.trust_annotations,
        "mode": context.mode,
        "folder": context.folder,
        "project": find_project(context.workspace or "."),
        "parts": [
            {"command": text, "decision": each.decision, "rule": source_of(each)}
            for text, each in found.parts
        ],
        "beaten": [_rule_row(each) for each in found.beaten],
        "near_misses": [_rule_row(each) for each in found.missed],
    }


def _rule_row(outcome: RuleOutcome) -> dict[str, Any]:
    rule = outcome.rule
    return {
        "rule": rule.source,
        "decision": rule.decision,
        "tier": rule.tier,
        "priority": rule.priority,
        "why": outcome.why,
    }


def _print(report: dict[str, Any], near_misses: list[RuleOutcome]) -> None:
    click.secho(report["decision"], fg=_COLOURS[report["decision"]], bold=True)
    say(f"  {report['message']}")
    if report["left_to_client"]:
        say("  sayso gives no opinion, so the client's own rules and dialog apply.")
    say(f"  Rule: {report['rule'] or ('a guard' if report['guard'] else 'none')}")
    if report["action"]:
        say(f"  Does: {report['action']}")
    touches = report["touches"]
    for key in ("reads", "writes", "hosts"):
        if touches[key]:
            doubt = "" if touches["complete"] else " (as far as sayso can tell)"
            say(f"  {key.capitalize()}: {cut(', '.join(touches[key]), 300)}{doubt}")
    if report["scope"]:
        say(f"  The answer `similar` would cover: {report['scope']}")
    if not report["builtin"]:
        _print_tool(report)
    say(f"  Mode: {report['mode']}; the folder is {folder_state(report['folder'])}")
    say(f"  Project: {report['project'] or 'none, since this is a home or a root'}")
    parts = [
        f"{each['decision']:<8}  {cut(each['command'], 60)}  ({each['rule'] or 'no rule'})"
        for each in report["parts"]
    ]
    _section("Parts of the command", parts)
    line = "{decision:<8}  {rule} ({tier} {priority}): {why}".format_map
    _section("Rules that it beat", [*map(line, report["beaten"])])
    missed = [*map(_rule_row, near_misses)]
    _section("Near misses", [*map(line, missed)])
    explain_built_in(each["rule"] for each in (*report["beaten"], *missed))


def _print_tool(report: dict[str, Any]) -> None:
    does = {"read": "only reads", "write": "only adds", "destructive": "may change or delete data"}
    reach = "may reach the outside world" if report["open_world"] else "stays within its own data"
    say(f"  Tool: {does[report['effect']]} (effect = {report['effect']}), and {reach}")
    known = (
        f"recognised as {report['known_server']}" if report["known_server"] else "not one that sayso knows"
    )
    claims = "takes" if report["trust_annotations"] else "does not take"
    say(f"  Server: {known}; sayso {claims} its word for what its tools do (trustAnnotations)")


def _section(title: str, lines: list[str]) -> None:
    if lines:
        click.secho(f"\n{title}", bold=True)
    for line in lines[:_MOST_SHOWN]:
        say(f"  {line}")
    if len(lines) > _MOST_SHOWN:
        say(f"  and {len(lines) - _MOST_SHOWN} more, which --json lists")
