"""The permission layer for AI agents' tool calls."""

# Every gateway start imports this file, so each name is loaded when it is first used.
# No `from __future__ import annotations`: that name belongs to a subpackage.

TYPE_CHECKING = False  # importing it from `typing` would slow every hook call

if TYPE_CHECKING:
    from sayso._version import __version__ as __version__
    from sayso.api.gate import ConversationGate, Gate, SubagentGate
    from sayso.api.host import CallRefused
    from sayso.base.errors import PolicyError, SaysoError
    from sayso.gate.bus import MessageBus
    from sayso.gate.messages import (
        McpMetadata,
        PolicyUpdate,
        ToolConfirmationRequest,
        ToolConfirmationResponse,
        ToolExecutionResult,
        ToolPolicyRejection,
    )
    from sayso.policy.call import Context, ToolCall
    from sayso.policy.engine import PolicyEngine
    from sayso.policy.rule import PolicyRule
    from sayso.policy.verdict import Verdict

__all__ = [
    "CallRefused",
    "Context",
    "ConversationGate",
    "Gate",
    "McpMetadata",
    "MessageBus",
    "PolicyEngine",
    "PolicyError",
    "PolicyRule",
    "PolicyUpdate",
    "SaysoError",
    "SubagentGate",
    "ToolCall",
    "ToolConfirmationRequest",
    "ToolConfirmationResponse",
    "ToolExecutionResult",
    "ToolPolicyRejection",
    "Verdict",
]

_MODULES = {
    "CallRefused": "api.host",
    "Context": "policy.call",
    "ConversationGate": "api.gate",
    "Gate": "api.gate",
    "McpMetadata": "gate.messages",
    "MessageBus": "gate.bus",
    "PolicyEngine": "policy.engine",
    "PolicyError": "base.errors",
    "PolicyRule": "policy.rule",
    "PolicyUpdate": "gate.messages",
    "SaysoError": "base.errors",
    "SubagentGate": "api.gate",
    "ToolCall": "policy.call",
    "ToolConfirmationRequest": "gate.messages",
    "ToolConfirmationResponse": "gate.messages",
    "ToolExecutionResult": "gate.messages",
    "ToolPolicyRejection": "gate.messages",
    "Verdict": "policy.verdict",
    "__version__": "_version",
}

if not TYPE_CHECKING:  # so that type checkers still catch a misspelt name

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'sayso' has no attribute {name!r}")
        from importlib import import_module

        value = globals()[name] = getattr(import_module(f"sayso.{_MODULES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return [*_MODULES]
