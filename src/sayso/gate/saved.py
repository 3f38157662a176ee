"""Bringing the store to a decision: loading grants and spending them, and remembering tools' hints."""

from __future__ import annotations

from sayso.base.jsontext import Json
from sayso.gate.decide import Evaluation, PinnedGrant, Saved, decide, is_final
from sayso.gate.definitions import ToolList, hints_of
from sayso.gate.request import Request
from sayso.policy.hints import DEFAULTS
from sayso.state import catalogs, grants
from sayso.state.db.database import Database
from sayso.state.store import Store


def evaluate(store: Store, request: Request) -> Evaluation:
    """Blocks, but only to read, and only if the rules alone do not settle the call. It spends nothing."""
    rules = request.tool.rules
    if request.call.tool not in (request.tool.listing.loosened or ()):
        evaluation = decide(request, rules)
        if evaluation.decision == "allow" or evaluation.verdict.is_final_deny:
            return evaluation
    return decide(request, rules, _load(store, request))


async def evaluate_and_spend(store: Store, request: Request) -> Evaluation:
    """If counted grants allow the call, it has had one use of each."""
    listing, rules = request.tool.listing, request.tool.rules
    if listing.loosened is None:
        await store.run(record_baselines, store.state, listing)
    # A call that the rules settle takes no worker thread, so any number of them can share a commit.
    if request.call.tool not in (listing.loosened or ()) and is_final(by_rules := decide(request, rules)):
        return by_rules
    while True:
        evaluation = decide(request, rules, await store.read(_load, store, request))
        counted = [grant.id for grant in evaluation.grants if grant.uses_left is not None]
        if not counted or await store.run(store.grants.use, *counted):
            return evaluation  # else another call took a last use, so look again


def record_baselines(database: Database, listing: ToolList, *, write: bool = True) -> None:
    """Compare a fresh list with the last accepted hints, and accept what is no looser."""
    server, loosened, accepted = listing.server or "", set(), []
    baselines = catalogs.baselines(database, server, listing.identity)
    for tool, definition in listing.tools.items():
        if baselines.get(tool) != listing.digest(tool):
            old = catalogs.definition(database, baselines[tool]) if tool in baselines else None
            if old and _has_looser_hints(definition, old):
                loosened.add(tool)
            else:
                accepted.append(tool)
    if accepted and write:
        with database.transaction() as db:
            catalogs.keep_definitions(db, {listing.digest(tool): listing.tools[tool] for tool in accepted})
            for tool in accepted:
                catalogs.set_baseline(db, server, listing.identity, tool, listing.digest(tool))
    listing.loosened = loosened


def _load(store: Store, request: Request) -> Saved:
    db, call, listing = store.state, request.call, request.tool.listing
    found = []
    for grant, digest in grants.near(db, call.server or "", listing.identity, call.tool):
        # What `sayso grants` does not list must not work either.
        if grant.session and (
            grant.session != request.caller.session or store.liveness.has_ended(grant.session)
        ):
            continue
        changed = digest and digest != listing.digest(call.tool)
        found.append(
            PinnedGrant(grant, digest, catalogs.definition(db, digest) if digest and changed else None)
        )
    return Saved(found, _stricter_definition(db, listing, call.tool))


def _stricter_definition(db: Database, listing: ToolList, tool: str) -> Json | None:
    if not listing.loosened or tool not in listing.loosened:
        return None
    baseline = catalogs.baselines(db, listing.server or "", listing.identity).get(tool)
    if baseline is None or baseline == listing.digest(tool):
        listing.loosened.discard(tool)  # someone has accepted the new hints
        return None
    old: Json | None = catalogs.definition(db, baseline)
    return old


def _has_looser_hints(new: Json, old: Json) -> bool:
    """Whether a hint has left its default, which is the worst case."""
    hints, before = hints_of(new) or {}, hints_of(old) or {}
    for hint, worst in DEFAULTS.items():
        is_mild, was_mild = hints.get(hint) is (not worst), before.get(hint) is (not worst)
        if is_mild and not was_mild:
            return True
    return False
