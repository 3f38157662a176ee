"""A call's record, as messages on the bus."""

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
from sayso.gate.record import CallRecord
from sayso.gate.summary import summarize
from sayso.state.questions import Question


def message_for(record: CallRecord, question: Question | None = None) -> ToolConfirmationRequest:
    assert record.evaluation
    # A copy: what a subscriber does to it must not change what runs.
    call = record.request.call
    call = structs.replace(call, args=copy.deepcopy(call.args), annotations=copy.deepcopy(call.annotations))
    metadata = None
    if call.server is not None:
        trust = record.request.tool.context.trust
        metadata = McpMetadata(call.server, call.tool, call.display_name or call.tool, trust)
    message = ToolConfirmationRequest(record.id, call, record.evaluation.verdict, metadata)
    if question is None:
        return message
    details = question.details
    scope = details.similar and details.similar.sentence
    return structs.replace(message, answers=tuple(details.offers), summary=summarize(details), scope=scope)


def announce(bus: MessageBus, record: CallRecord, *, asked: bool) -> None:
    """Tell subscribers how a call was settled, with the request first unless they have had it."""
    if record.evaluation is None:
        return
    message, decider = message_for(record), record.decider
    answer = decider and decider.answer
    if not asked:
        bus.publish(message)
    if decider and answer and decider.channel != "bus":
        bus.publish(ToolConfirmationResponse(record.id, answer, decider.name))
    elif record.outcome == "allowed" and not answer:
        bus.publish(ToolConfirmationResponse(record.id, "once", "policy"))
    if record.outcome == "denied" and answer != "deny":
        bus.publish(ToolPolicyRejection(record.id, message.call, record.message))
