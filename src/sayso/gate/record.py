"""A passage, as a row of the audit log and as messages on the bus."""

from __future__ import annotations

import copy

from msgspec import structs

from sayso.gate.bus import MessageBus
from sayso.gate.messages import (
    McpMetadata,
    ToolConfirmationRequest,
    ToolConfirmationResponse,
    ToolPolicyRejection,
)
from sayso.gate.request import CallRecord
from sayso.gate.summary import summarize
from sayso.policy.wording import OWN_FILES
from sayso.state.audit.chain import Entry
from sayso.state.audit.redact import redact
from sayso.state.questions import Question


def entry_for(passage: CallRecord, reason: str | None = None) -> Entry:
    case = passage.case
    call = case.call
    args, redacted = redact(call.args)
    if redacted and passage.verdict and passage.verdict.message.startswith(OWN_FILES):
        reason = reason or OWN_FILES  # the part that named them may be gone, and replay needs to know
    return Entry(
        passage.id,
        passage.time,
        "call",
        call.server,
        call.tool,
        args,
        int(redacted),
        case.caller.name,
        call.principal,
        call.subagent,
        passage.outcome,
        passage.verdict.decision if passage.verdict else None,
        passage.rule,
        reason,
        case.terms.facts,
        passage.answer,
        passage.approver,
        passage.channel,
    )


def request_for(passage: CallRecord, question: Question | None = None) -> ToolConfirmationRequest:
    assert passage.verdict
    # A copy: what a subscriber does to it must not change what runs.
    call = passage.case.call
    call = structs.replace(call, args=copy.deepcopy(call.args), annotations=copy.deepcopy(call.annotations))
    metadata = None
    if call.server is not None:
        trust = passage.case.terms.context.trust
        metadata = McpMetadata(call.server, call.tool, call.display_name or call.tool, trust)
    if question is None:
        return ToolConfirmationRequest(passage.id, call, passage.verdict, metadata)
    answers, summary = tuple(question.subject.offers), summarize(question.subject)
    return ToolConfirmationRequest(passage.id, call, passage.verdict, metadata, answers, summary)


def announce(bus: MessageBus, passage: CallRecord, *, asked: bool) -> None:
    """Tell subscribers how a call was settled, with the request first unless they have had it."""
    if passage.verdict is None:
        return
    request = request_for(passage)
    if not asked:
        bus.publish(request)
    if passage.answer and passage.channel != "bus":
        bus.publish(ToolConfirmationResponse(passage.id, passage.answer, passage.approver))
    elif passage.outcome == "allowed" and not passage.answer:
        bus.publish(ToolConfirmationResponse(passage.id, "once", "policy"))
    if passage.outcome == "denied" and passage.answer != "deny":
        bus.publish(ToolPolicyRejection(passage.id, request.call, passage.message))
