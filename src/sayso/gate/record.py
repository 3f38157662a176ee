"""How one call stands with the gate. It is one row in the audit log."""

from __future__ import annotations

from time import perf_counter
from typing import Literal

from msgspec import Struct, structs

from sayso.base import log
from sayso.base.errors import SaysoError
from sayso.base.jsontext import Json, dumps
from sayso.base.wire.jsonrpc import RpcError
from sayso.gate.decide import Evaluation
from sayso.gate.request import Request
from sayso.policy.facts import NO_FACTS
from sayso.policy.wording import NOBODY, OWN_FILES
from sayso.state.audit.chain import Entry
from sayso.state.audit.redact import redact
from sayso.state.questions import Question

Outcome = Literal["allowed", "denied", "pending"]


class Decider(Struct, frozen=True, gc=False):
    """Who let a call run or stopped it, where, and with which answer. A grant has no answer."""

    name: str | None
    channel: str | None
    answer: str | None = None


class CallRecord(Struct, frozen=True, gc=False):
    id: str
    time: float
    request: Request
    outcome: Outcome
    evaluation: Evaluation | None = None  # None if the call has not been judged
    message: str = ""  # why it has not run, for the model
    decider: Decider | None = None
    question: Question | None = None  # the open one, while the call is pending
    started: float = 0.0  # when it was allowed, by time.perf_counter

    def denied(self, message: str, decider: Decider | None = None) -> CallRecord:
        return structs.replace(self, outcome="denied", message=message, decider=decider, question=None)

    def denied_on_error(self, error: Exception) -> CallRecord:
        if isinstance(error, SaysoError | RpcError):
            log.warn(f"refused a call: {error}")
            return self.denied(f"The cause: {error}.")
        log.bug("judging a call", error)
        return self.denied(f"sayso failed while judging it ({type(error).__name__}).")

    def refusal(self) -> str:
        """What the model is told of a call that did not run."""
        call = self.request.call
        name = call.display_name or call.tool
        if self.outcome == "pending":
            return f"sayso: {name} has not run. {self.message}"
        return f"sayso denied {name}, and it has not run. {self.message}"

    def entry(self) -> Entry:
        request, evaluation, decider = self.request, self.evaluation, self.decider
        call, tool = request.call, request.tool
        args, redacted = redact(call.args)
        reason = self.message if self.outcome == "denied" else None
        if redacted and evaluation and evaluation.verdict.message.startswith(OWN_FILES):
            reason = reason or OWN_FILES  # the part that named them may be gone, and replay needs to know
        return Entry(
            self.id,
            self.time,
            "call",
            call.server,
            call.tool,
            args,
            1 if redacted else 0,
            request.caller.name,
            call.principal,
            call.subagent,
            self.outcome,
            evaluation.verdict.decision if evaluation else None,
            evaluation.source if evaluation else None,
            reason,
            tool.for_replay if request.facts is NO_FACTS and not call.is_builtin else _for_replay(request),
            decider.answer if decider else None,
            decider.name if decider else None,
            decider.channel if decider else None,
            None,
            None,
            request.conversation.id if request.conversation else None,
            request.project if call.cwd else tool.project,
        )


def _for_replay(request: Request) -> str:
    """The tool's context, and what is this call's own."""
    call = request.call
    own: Json = {}
    if call.is_builtin:
        own = {"builtin": True, "cwd": call.cwd}
        if request.tool.shown_as is None:
            own["display_name"] = call.display_name
    own["vouched"] = request.facts.vouched
    text = dumps({name: value for name, value in own.items() if value is not None}).decode()
    shared = request.tool.for_replay
    return shared if text == "{}" else f"{shared[:-1]},{text[1:]}"


def record_of(id: str, time: float, request: Request, evaluation: Evaluation) -> CallRecord:
    """How a call stands before anyone is asked. It is pending if a person must decide."""
    if evaluation.decision == "allow":
        by_grant = Decider(evaluation.grants[0].approver, "grant") if evaluation.grants else None
        return CallRecord(id, time, request, "allowed", evaluation, "", by_grant, None, perf_counter())
    record, verdict = CallRecord(id, time, request, "pending", evaluation), evaluation.verdict
    if evaluation.decision == "deny":
        return record.denied(
            f"{evaluation.reason} {verdict.message}" if evaluation.reason else verdict.message
        )
    if not request.tool.context.interactive:
        why = evaluation.reason or verdict.message
        return record.denied(why if NOBODY in why else f"{why} {NOBODY}")
    return record
