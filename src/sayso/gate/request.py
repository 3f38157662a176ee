"""A call on its way through the gate."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Any, Literal

from msgspec import Struct

from sayso.base.jsontext import dumps
from sayso.gate.definitions import ToolList, digest_of, hints_of
from sayso.policy.call import Context, ToolCall
from sayso.policy.engine import PolicyEngine
from sayso.policy.verdict import Verdict
from sayso.state.questions import QuestionDetails

QUESTION_SECONDS = 600.0


class Caller(Struct, frozen=True):
    id: str  # only a caller with the same id can use an answer
    name: str  # for people
    principal: str | None = None
    session: str | None = None  # None where the transport has no sessions


class ToolContext:
    """All that bears on one tool's calls but their arguments and caller. Reused until something changes."""

    def __init__(
        self,
        engine: PolicyEngine,
        context: Context,
        listing: ToolList,
        tool: str,
        shown_as: str | None = None,
    ) -> None:
        self.engine, self.context, self.listing, self.tool = engine, context, listing, tool
        self.shown_as = None if shown_as == tool else shown_as
        self.hints = hints_of(listing.tools[tool])
        self.overrides = listing.overrides.get(tool)
        facts = {
            "mode": context.mode,
            "interactive": context.interactive,
            "trust_annotations": context.trust_annotations,
            "folder": context.folder,
            "trust": context.trust,
            "workspace": context.workspace,
            "annotations": self.hints,
            "overrides": self.overrides,
            "display_name": self.shown_as,
        }
        self.facts = dumps({name: fact for name, fact in facts.items() if fact is not None}).decode()

    def call(self, args: dict[str, Any], principal: str | None, subagent: str | None = None) -> ToolCall:
        server = self.listing.server
        return ToolCall(
            server, self.tool, args, self.hints, subagent, principal, self.overrides, self.shown_as
        )

    def case(self, args: dict[str, Any], caller: Caller, subagent: str | None = None) -> Request:
        return Request(self.call(args, caller.principal, subagent), self, caller)


class Request(Struct, gc=False):
    call: ToolCall
    terms: ToolContext
    caller: Caller

    def key(self) -> str:
        """Equal for two calls exactly when an answer to one will do for the other."""
        call, listing = self.call, self.terms.listing
        tool = call.server, listing.identity, listing.digest(call.tool)
        return digest_of([self.caller.id, call.subagent, *tool, call.args])


class CallRecord(Struct, gc=False):
    """One call's way through the gate, and its one row in the log."""

    id: str
    case: Request
    time: float
    verdict: Verdict | None = None
    outcome: Literal["allowed", "denied", "pending"] = "pending"
    message: str = ""  # why, for the model
    rule: str | None = None
    answer: str | None = None
    approver: str | None = None
    channel: str | None = None
    question: str | None = None  # while pending
    form: QuestionDetails | None = None  # to be put to a modern client
    asked: bool = False  # whether the bus has had its request
    started: float = 0.0


class ApprovalOptions(Struct, kw_only=True):
    """How this call can wait, and how its client can be asked."""

    refresh: Callable[[], Awaitable[Request]]  # the same call under the present policy and definition
    wait: float = QUESTION_SECONDS
    progress: Callable[[str], None] | None = None
    # Shows a form and gives its answer; None means that no person answered. Cancelled to withdraw it.
    form: Callable[[QuestionDetails], Awaitable[str | None]] | None = None
    unseen: Callable[[QuestionDetails], None] | None = None  # told when the call waits with no form open
    returns_form: bool = False  # a modern client gets the form as the call's result, and retries
    resumed: tuple[str, str | None] | None = None  # such a retry: the question, and the form's answer
    inbox: bool = True  # whether anyone else can answer
    max_questions: int = 2000
