"""Turning a call that needs a person into a stored question."""

from __future__ import annotations

import os

from sayso.gate.answers import offers
from sayso.gate.decide import Evaluation, source_of
from sayso.gate.request import QUESTION_SECONDS, ApprovalOptions, Request
from sayso.policy.hints import resolve_hints
from sayso.state import catalogs
from sayso.state.questions import Question, QuestionDetails
from sayso.state.store import Store


def open_question(store: Store, case: Request, ruling: Evaluation, asking: ApprovalOptions) -> Question:
    """Blocks. Raises TooManyQuestions."""
    listing = case.terms.listing
    subject = _subject(case, ruling)
    # What an answer will pin must be in the store, for whichever process takes the answer.
    if not catalogs.has_definition(store.state, subject.catalog):
        needed: dict[str, object] = {
            digest: listing.tools[tool] for tool, (digest, _) in listing.pins.items()
        }
        with store.state.transaction() as db:
            catalogs.keep_definitions(db, needed | {subject.catalog: listing.pins})
    return store.questions.ask(
        os.urandom(4).hex(),
        case.key(),
        subject,
        life=QUESTION_SECONDS,
        hold=0 if asking.returns_form else QUESTION_SECONDS if asking.form else asking.wait,
        form=bool(asking.form or asking.returns_form),
        limit=asking.max_questions,
    )


def _subject(case: Request, ruling: Evaluation) -> QuestionDetails:
    call, terms, verdict = case.call, case.terms, ruling.verdict
    listing, context = terms.listing, terms.context
    claimed = listing.claimed(call.tool)
    believed = resolve_hints(call.annotations, call.overrides, believed=context.trust_annotations)
    stated = bool(call.overrides or (call.annotations and context.trust_annotations))
    read_only = claimed.effect == "read"
    title = listing.tools[call.tool].get("title") or (call.annotations or {}).get("title")
    return QuestionDetails(
        server=call.server,
        tool=call.tool,
        args=dict(call.args),
        title=title if isinstance(title, str) else None,
        effect=claimed.effect,
        open_world=claimed.open_world,
        believed=stated and believed == claimed,
        read_only=read_only,
        rule=source_of(verdict),
        reason=ruling.reason or verdict.message,
        change=ruling.change,
        offers=offers(
            verdict.max_grant_scope,
            session=bool(case.caller.session),
            server=bool(call.server),
            read_only=read_only,
        ),
        lift=verdict.max_grant_scope,
        caller=case.caller.name,
        principal=call.principal,
        subagent=call.subagent,
        session=case.caller.session,
        workspace=context.workspace,
        identity=listing.identity,
        digest=listing.digest(call.tool),
        catalog=listing.pins_digest,
    )
