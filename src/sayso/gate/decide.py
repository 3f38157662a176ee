"""The decision: from a request, the rules and the grants. Nothing here reads a store, waits or changes."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct, structs

from sayso.base.jsontext import Json
from sayso.gate.definitions import difference, hints_of, steady_digest
from sayso.gate.request import Request
from sayso.gate.upstream_asks import left_to_upstream
from sayso.policy.engine import PolicyEngine
from sayso.policy.hints import tool_hints
from sayso.policy.rule import Decision
from sayso.policy.verdict import Blocker, GrantScope, Verdict
from sayso.state.grants import Grant


class PinnedGrant(Struct, frozen=True, gc=False):
    """A grant, and the definition of the called tool that it was given for."""

    grant: Grant
    digest: str | None  # None if the tool was not there then
    definition: Json | None = None  # only where it differs from the present one


class Saved(Struct, frozen=True, gc=False):
    """What the store holds that bears on one request."""

    grants: Sequence[PinnedGrant] = ()
    stricter_definition: Json | None = None  # the tool as last accepted, if its hints have loosened since


NOTHING_SAVED = Saved()


class Evaluation(Struct, frozen=True, gc=False):
    """A decision with its reasons."""

    decision: Decision  # the verdict's, unless grants lift it
    verdict: Verdict  # what the rules say
    grants: Sequence[Grant] = ()  # those that together allow the call
    uncovered: Sequence[Blocker] = ()  # what stops the call even with the grants
    reason: str | None = None  # why it is asked, where the verdict does not say
    change: list[str] | None = None  # how the tool differs from the one that a person approved

    @property
    def source(self) -> str | None:
        """The grant or the rule that decided."""
        if self.grants:
            return f"grant:{self.grants[0].id}"
        return self.verdict.rule.source if self.verdict.rule else None


def decide(request: Request, rules: PolicyEngine, saved: Saved = NOTHING_SAVED) -> Evaluation:
    """Grants only ever lift an ask. So if this allows a call without them, they need not be loaded."""
    verdict = rules.evaluate(request.call, request.tool.context, request.facts)
    if request.asked_upstream:
        verdict = left_to_upstream(request, rules, verdict) or verdict
    evaluation = Evaluation(verdict.decision, verdict, (), verdict.blockers)
    if saved is NOTHING_SAVED:
        return evaluation
    if saved.stricter_definition:
        evaluation = _mind_loosened_hints(request, rules, evaluation, saved.stricter_definition)
    return evaluation if is_final(evaluation) else _apply_grants(request, evaluation, saved.grants)


def is_final(evaluation: Evaluation) -> bool:
    """Whether no grant could matter. A denial for want of a person to ask is not final."""
    return evaluation.decision == "allow" or evaluation.verdict.is_final_deny


def source_of(verdict: Verdict) -> str | None:
    return verdict.rule.source if verdict.rule else None


def scope_of(grant: Grant) -> GrantScope:
    return GrantScope.TOOL if grant.tool else GrantScope.ANY


def is_for(
    grant: Grant,
    *,
    tool: str,
    read_only: bool,
    principal: str | None,
    subagent: str | None,
    session: str | None,
    project: str | None,
    client: str,
) -> bool:
    """Whether a grant of the right server is for this tool and this caller, in this place."""
    # Exactly the same sub-agent: approving an agent approves nothing that its sub-agents do.
    right_caller = grant.subagent == subagent and bool(grant.everyone or grant.principal == principal)
    right_tool = grant.tool in ("", tool) and (read_only or grant.scope != "reads")
    right_place = grant.conditions is None or (grant.project == project and grant.client in (None, client))
    return right_caller and right_tool and right_place and grant.session in (None, session)


def _apply_grants(request: Request, evaluation: Evaluation, grants: Sequence[PinnedGrant]) -> Evaluation:
    """Every part of the call that the rules stop needs a grant. One grant may cover several."""
    ours = [pinned for pinned in grants if _is_ours(request, pinned.grant)]
    outdated = [pinned for pinned in ours if not _fits_definition(request, pinned)]
    # A grant that is not counted comes first, so that no use is spent without need.
    usable = sorted((one.grant for one in ours if one not in outdated), key=lambda one: bool(one.uses_left))
    used: dict[str, Grant] = {}
    uncovered = []
    for blocker in evaluation.uncovered:
        if grant := next((grant for grant in usable if _covers(grant, blocker)), None):
            used[grant.id] = grant
        else:
            uncovered.append(blocker)
    if used and not uncovered:
        return structs.replace(evaluation, decision="allow", grants=[*used.values()], uncovered=())
    evaluation = structs.replace(evaluation, uncovered=uncovered)
    if not outdated:
        return evaluation
    # Any approval pins the definition, so a question shows a change even where no grant could lift it.
    old = next((pinned.definition for pinned in outdated if pinned.definition), None)
    reason = evaluation.reason
    if any(_covers(pinned.grant, blocker) for pinned in outdated for blocker in uncovered):
        reason = f"The tool {'has changed' if old else 'is new'} since you approved its use."
    return structs.replace(evaluation, reason=reason, change=difference(old, request.tool.definition))


def _is_ours(request: Request, grant: Grant) -> bool:
    # A grant of format 1 was given for what the server itself calls read-only.
    call, known = request.call, request.tool.context.known_server if grant.format > 1 else None
    return is_for(
        grant,
        tool=call.tool,
        read_only=grant.scope == "reads" and tool_hints(call, True, known).effect == "read",
        principal=call.principal,
        subagent=call.subagent,
        session=request.caller.session,
        project=request.project if grant.conditions else None,
        client=request.caller.name,
    )


def _fits_definition(request: Request, pinned: PinnedGrant) -> bool:
    listing, tool = request.tool.listing, request.call.tool
    if pinned.grant.any_tool or pinned.digest == listing.digest(tool):
        return True
    return pinned.definition is not None and steady_digest(pinned.definition) == listing.steady_digest(tool)


def _covers(grant: Grant, blocker: Blocker) -> bool:
    if blocker.max_grant_scope < scope_of(grant):
        return False
    if grant.conditions:
        return blocker.satisfies(grant.conditions)
    return blocker.accepts_wide_grant(released=grant.format == 1)


def _mind_loosened_hints(request: Request, rules: PolicyEngine, now: Evaluation, old: Json) -> Evaluation:
    """Ask if only the new hints let the call run."""
    change = difference(old, request.tool.definition)
    as_before = structs.replace(request.call, annotations=hints_of(old))
    if (
        now.decision != "allow"
        or rules.evaluate(as_before, request.tool.context, request.facts).decision == "allow"
    ):
        return structs.replace(now, change=change)
    reason = "The tool now claims to do less than it did."
    return Evaluation("ask_user", Verdict("ask_user", None, reason), reason=reason, change=change)
