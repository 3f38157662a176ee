"""What the rules and the grants say of a call together. It reads the store and changes nothing."""

from __future__ import annotations

from msgspec import Struct, structs

from sayso.base.jsontext import Json
from sayso.gate.definitions import ToolList, difference, hints_of
from sayso.gate.request import Request
from sayso.policy.hints import DEFAULTS
from sayso.policy.verdict import GrantScope, Verdict
from sayso.state import catalogs, grants
from sayso.state.db.database import Database, Reader
from sayso.state.grants import Grant


class Evaluation(Struct, gc=False):
    verdict: Verdict
    decision: str  # the verdict's, unless a grant lifts it or loosened hints hold it back
    grant: Grant | None = None
    reason: str | None = None  # why it is asked, where the verdict does not say
    change: list[str] | None = None


def judge(db: Reader, case: Request) -> Evaluation:
    call, terms = case.call, case.terms
    verdict = terms.engine.check(call, terms.context)
    ruling = Evaluation(verdict, verdict.decision)
    if call.tool in (terms.listing.loosened or ()):
        _mind_loosened(db, case, ruling)
    # Any approval pins the definition, so a question shows a change even where no grant could lift it.
    if ruling.decision == "ask_user" or (ruling.decision == "deny" and ruling.verdict.max_grant_scope):
        _apply_grants(db, case, ruling)
    return ruling


def source_of(verdict: Verdict) -> str | None:
    return verdict.rule.source if verdict.rule else None


def covers(
    grant: Grant,
    lift: int,
    read_only: bool,
    tool: str,
    principal: str | None,
    subagent: str | None,
    session: str | None,
) -> bool:
    """Whether a grant for the right server reaches this call, leaving its pinned definitions aside."""
    # Exactly the same sub-agent: approving an agent approves nothing that its sub-agents do.
    if grant.subagent != subagent or not (grant.everyone or grant.principal == principal):
        return False
    if grant.scope in ("tool", "session"):
        return lift >= GrantScope.TOOL and grant.tool == tool and grant.session in (None, session)
    return lift >= GrantScope.ANY and (grant.scope == "server" or read_only)


def _apply_grants(db: Reader, case: Request, ruling: Evaluation) -> None:
    call, listing = case.call, case.terms.listing
    near = grants.near(db, call.server or "", listing.identity, call.tool)
    if not near:
        return
    read_only, digest = listing.claimed(call.tool).effect == "read", listing.digest(call.tool)
    who = call.tool, call.principal, call.subagent, case.caller.session
    lifting = [
        (grant, pin) for grant, pin in near if covers(grant, ruling.verdict.max_grant_scope, read_only, *who)
    ]
    if pinned := [grant for grant, pin in lifting if pin == digest]:
        ruling.decision, ruling.grant = "allow", min(pinned, key=lambda grant: grant.uses_left is not None)
    elif stale := [
        pin for grant, pin in near if pin != digest and covers(grant, GrantScope.ANY, read_only, *who)
    ]:
        old = next((catalogs.definition(db, pin) for pin in stale if pin), None)
        ruling.change = difference(old, listing.tools[call.tool])
        if lifting:
            ruling.reason = f"The tool {'has changed' if old else 'is new'} since you approved its use."


def _mind_loosened(db: Reader, case: Request, ruling: Evaluation) -> None:
    """Ask if only the new hints let the call run."""
    call, terms, listing = case.call, case.terms, case.terms.listing
    baseline = catalogs.baselines(db, call.server or "", listing.identity).get(call.tool)
    if baseline is None or baseline == listing.digest(call.tool):
        (listing.loosened or set()).discard(call.tool)
        return
    old = catalogs.definition(db, baseline)
    ruling.change = difference(old, listing.tools[call.tool])
    before = terms.engine.check(structs.replace(call, annotations=hints_of(old)), terms.context)
    if ruling.decision == "allow" and before.decision != "allow":
        ruling.reason = "The tool now claims to do less than it did."
        ruling.verdict, ruling.decision = Verdict("ask_user", None, ruling.reason), "ask_user"


def _looser(new: Json, old: Json) -> bool:
    """Whether a hint has left its default, which is the worst case."""
    hints, before = hints_of(new) or {}, hints_of(old) or {}
    return any(hints.get(hint) is (not worst) is not before.get(hint) for hint, worst in DEFAULTS.items())


def record_baselines(database: Database, listing: ToolList, *, write: bool = True) -> None:
    """Compare a fresh listing with the last accepted hints, and accept what is no looser."""
    server, loosened, accepted = listing.server or "", set(), []
    baselines = catalogs.baselines(database, server, listing.identity)
    for tool, definition in listing.tools.items():
        if baselines.get(tool) != listing.digest(tool):
            old = catalogs.definition(database, baselines[tool]) if tool in baselines else None
            if old and _looser(definition, old):
                loosened.add(tool)
            else:
                accepted.append(tool)
    if accepted and write:
        with database.transaction() as db:
            catalogs.keep_definitions(db, {listing.digest(tool): listing.tools[tool] for tool in accepted})
            for tool in accepted:
                catalogs.set_baseline(db, server, listing.identity, tool, listing.digest(tool))
    listing.loosened = loosened
