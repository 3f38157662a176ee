"""What travels on the bus. The messages of one call share a correlation id."""

from __future__ import annotations

from typing import Literal, get_args

from msgspec import Struct

from sayso.policy.call import ToolCall
from sayso.policy.verdict import Verdict

Answer = Literal["deny", "once", "similar", "session", "always_tool", "always_reads", "always_server"]
ANSWERS: tuple[Answer, ...] = get_args(Answer)


class McpMetadata(Struct, frozen=True):
    server_name: str
    server_tool_name: str
    display_name: str
    trust: bool


class ToolConfirmationRequest(Struct, frozen=True):
    """Published for every call. `answers` is empty unless a person must decide."""

    correlation_id: str
    call: ToolCall
    verdict: Verdict
    mcp_metadata: McpMetadata | None = None
    answers: tuple[str, ...] = ()
    summary: str = ""  # the question in three lines, safe to print
    scope: str | None = None  # what the answer `similar` would cover


class ToolConfirmationResponse(Struct, frozen=True):
    """An approver's answer, or the gate's word on how the policy or the inbox answered."""

    correlation_id: str
    answer: str
    approver: str | None = None
    message: str | None = None  # with `deny`: what the agent should do instead
    seconds: float | None = None  # with an answer that makes a grant: how long that lasts
    uses: int | None = None  # and for how many calls


class ToolPolicyRejection(Struct, frozen=True):
    """The call was refused, and nobody was asked."""

    correlation_id: str
    call: ToolCall
    message: str


class PolicyUpdate(Struct, frozen=True):
    """An answer made a grant."""

    correlation_id: str
    grant_id: str
    answer: str
    server: str | None
    tool: str


class ToolExecutionResult(Struct, frozen=True):
    correlation_id: str
    call: ToolCall
    status: str  # ok, error (the tool said so), failed (no result came) or cancelled
    seconds: float


BusMessage = (
    ToolConfirmationRequest
    | ToolConfirmationResponse
    | ToolPolicyRejection
    | PolicyUpdate
    | ToolExecutionResult
)
