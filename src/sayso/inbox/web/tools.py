"""Every known tool, and what a call of it would meet."""

from __future__ import annotations

from sayso.base.jsontext import Json
from sayso.base.text import visible
from sayso.gate.bus import MessageBus
from sayso.gate.definitions import ToolList
from sayso.gate.gate import Gate
from sayso.gate.request import Caller, ToolContext
from sayso.inbox.readable import effect_words, tone
from sayso.inbox.web.views import spelt_out
from sayso.policy.match import NO
from sayso.state.catalogs import CachedToolList
from sayso.state.config.snapshot import Snapshot
from sayso.state.store import Store

_FATES = {"allow": "run", "ask_user": "ask", "deny": "are denied"}


def tools_table(store: Store, snapshot: Snapshot, principal: str | None) -> Json:
    """Blocks. Nothing is run, recorded or spent."""
    gate, caller = Gate(store, MessageBus()), Caller("inbox", "inbox", principal)
    catalogs = {catalog.server: catalog for catalog in store.catalogs.latest()}
    servers = [
        _server(gate, snapshot, catalogs[name], caller) if name in catalogs else {"name": visible(name)}
        for name in sorted({*catalogs, *snapshot.server_names()})
    ]
    basis = {"mode": snapshot.mode, "folder": snapshot.folder, "workspace": str(snapshot.options.folder)}
    return spelt_out(basis) | {"servers": servers}


def _server(gate: Gate, snapshot: Snapshot, catalog: CachedToolList, caller: Caller) -> Json:
    tools = {tool["name"]: tool for tool in catalog.tools}
    listing = ToolList(catalog.server, catalog.identity, tools, catalog.overrides, catalog.known_server)
    return {
        "name": visible(catalog.server),
        "believed": catalog.trust_annotations,
        "trust": catalog.trust,
        "tools": [_tool(gate, ToolContext.under(snapshot, catalog, listing, name), caller) for name in tools],
    }


def _tool(gate: Gate, tool: ToolContext, caller: Caller) -> Json:
    request = tool.request({}, caller)
    evaluation, claimed = gate.preview(request), tool.listing.claimed(tool.name)
    chain = tool.rules.chain_for(request.call, tool.context)
    belief = chain.belief(request.call)
    believed = belief == claimed and bool(tool.overrides or (tool.hints and tool.context.trust_annotations))
    # Rules on arguments that would be tried before the one that decides a call without any.
    conditional = []
    for bound in chain.bound_rules:
        if bound.tests and bound.match_hints(request.call, belief) != NO:
            conditional.append(bound.rule.source)
        elif bound.rule is evaluation.verdict.rule:
            break
    why = (
        f"Grant {evaluation.grants[0].id} allows it."
        if evaluation.grants
        else evaluation.reason or evaluation.verdict.message
    )
    if conditional:
        more = f" and {len(conditional) - 3} more" if len(conditional) > 3 else ""
        rules = ", ".join(conditional[:3]) + more
        why = f"Its arguments are judged by {rules}. Other calls {_FATES[evaluation.decision]}."
    row = {
        "name": tool.name,
        "effect": effect_words(*claimed),
        "tone": tone(claimed.effect, believed),
        "believed": believed,
        "decision": evaluation.decision,
        "conditional": bool(conditional),
        "why": why,
    }
    return spelt_out(row)
