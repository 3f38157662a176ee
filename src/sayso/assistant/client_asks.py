"""The questions that this server does not ask, because whoever called it has asked them already."""

from __future__ import annotations

from msgspec.structs import replace

from sayso.policy.call import Context, ToolCall
from sayso.policy.engine import PolicyEngine
from sayso.policy.rule import PolicyRule
from sayso.policy.verdict import Verdict
from sayso.state.config.parent_gateway import ParentGateway
from sayso.state.config.snapshot import Snapshot

_CONTEXT = Context()


def _left_to(whom: str) -> Verdict:
    source = f"default:left-to-the-{whom}"
    rule = PolicyRule.from_table({"decision": "allow"}, "default", None, None, source=source)
    return Verdict("allow", rule, f"The question is left to the {whom}.")


_CLIENT, _GATEWAY = _left_to("client"), _left_to("gateway")


class ClientAsks(PolicyEngine):
    """The same rules, and every deny. Nothing is left to others that a sub-agent does: they never see it."""

    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__(snapshot.engine.rules, defaults=False)
        self._guard, self._client_approvals = ParentGateway.of_this_process(), snapshot.team.client_approvals
        self._same_rules = self._guard and replace(self._guard.options, wait=None) == replace(
            snapshot.options, wait=None
        )

    def check(self, call: ToolCall, context: Context = _CONTEXT) -> Verdict:
        verdict = super().check(call, context)
        if call.subagent is not None:
            return verdict
        client_may_ask = context.interactive and (call.principal is None or self._client_approvals)
        if verdict.is_default and (self._guard or client_may_ask):
            return _CLIENT
        if self._guard and self._same_rules and verdict.decision == "ask_user":
            # The gateway may know this server by another name, and may not believe its hints.
            seen = replace(call, server=self._guard.name)
            for believed in (True, False):
                theirs = super().check(seen, replace(context, trust_annotations=believed))
                alike = (theirs.decision, theirs.rule, theirs.is_default) == ("ask_user", verdict.rule, False)
                if not alike or theirs.max_grant_scope > verdict.max_grant_scope:
                    return verdict
            return _GATEWAY
        return verdict
