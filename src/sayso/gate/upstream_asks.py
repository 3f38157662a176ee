"""Questions that a server does not ask, because whoever called it has asked them already."""

from __future__ import annotations

from functools import cache

from msgspec.structs import replace

from sayso.gate.request import Request
from sayso.policy.engine import PolicyEngine
from sayso.policy.rule import PolicyRule
from sayso.policy.verdict import Verdict


def left_to_upstream(request: Request, rules: PolicyEngine, verdict: Verdict) -> Verdict | None:
    """A rule's deny always stands, and so does all that concerns a sub-agent: nobody upstream sees that."""
    upstream = request.asked_upstream
    if upstream is None or request.call.subagent is not None:
        return None
    if verdict.is_default and upstream.by_client:
        return _left_to("client")
    if upstream.gateway_name is None or verdict.decision != "ask_user":
        return None
    # The gateway may know this server by another name, and may not believe its hints.
    seen = replace(request.call, server=upstream.gateway_name)
    for believed in (True, False):
        theirs = rules.check(seen, replace(request.tool.context, trust_annotations=believed))
        alike = (theirs.decision, theirs.rule, theirs.is_default) == ("ask_user", verdict.rule, False)
        if not alike or theirs.max_grant_scope > verdict.max_grant_scope:
            return None
    return _left_to("gateway")


@cache
def _left_to(whom: str) -> Verdict:
    source = f"default:left-to-the-{whom}"
    rule = PolicyRule.from_table({"decision": "allow"}, "default", None, None, source=source)
    return Verdict("allow", rule, f"The question is left to the {whom}.")
