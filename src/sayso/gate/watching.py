"""What the gate asks a request's conversation, and tells it. Nothing, unless the mode or a rule needs it."""

from __future__ import annotations

from msgspec import structs

from sayso.base.jsontext import Json
from sayso.gate.request import Request
from sayso.policy.call import ToolCall
from sayso.policy.hints import WORST_CASE, EffectiveHints, tool_hints

_CLOSED_READ = EffectiveHints("read", False)


def with_facts(request: Request) -> Request:
    """Blocks. The request, with whether its conversation vouches for it."""
    conversation, call, tool = request.watching_conversation(), request.call, request.tool
    if not conversation:
        return request
    hints = _hints_of(request)
    if not tool.rules.has_vouched_rules and not _auto_looks_at(call, hints):
        return request
    if call.tool in (tool.listing.loosened or ()):
        hints = WORST_CASE  # a tool's new claim to be harmless must not lower what it needs
    here = tuple(folder for folder in (tool.context.workspace, tool.context.project) if folder)
    found = conversation.evidence.vouch(call, hints, _schema_of(request), _descriptive(request, hints), here)
    facts = structs.replace(request.facts, vouched=found.vouched, doubt=found.reason)
    return structs.replace(request, facts=facts)


def note_approval(request: Request) -> None:
    """Blocks. A person said yes to this call."""
    if conversation := request.watching_conversation():
        conversation.evidence.note_approval(request.call, _hints_of(request), _schema_of(request))


def note_result(request: Request, result: object, *, failed: bool = False) -> bool:
    """Blocks. False if the store would not take it."""
    if conversation := request.watching_conversation():
        return conversation.evidence.note_result(request.call, result, _hints_of(request), failed)
    return True


def _hints_of(request: Request) -> EffectiveHints:
    context = request.tool.context
    return tool_hints(request.call, context.trust_annotations, context.known_server)


def _schema_of(request: Request) -> Json | None:
    schema = request.tool.definition.get("inputSchema")
    return schema if isinstance(schema, dict) else None


def _auto_looks_at(call: ToolCall, hints: EffectiveHints) -> bool:
    """Other calls are settled by what they touch."""
    if call.is_builtin:
        return call.tool in ("shell", "fetch", "web_search")
    return hints != _CLOSED_READ


def _descriptive(request: Request, hints: EffectiveHints) -> frozenset[str]:
    """A known server's file says which arguments are content, or name something new."""
    server, call = request.tool.context.known_server, request.call
    known = server.describe(call.tool, call.args) if server and hints.effect == "write" else None
    return frozenset((*known.content, *known.makes)) if known else frozenset()
