"""Turning a call that needs a person into a stored question."""

from __future__ import annotations

import os

from sayso.gate.decide import Evaluation, source_of
from sayso.gate.edited_files import edited_files
from sayso.gate.options import QUESTION_SECONDS, ApprovalOptions
from sayso.gate.record import CallRecord
from sayso.gate.request import Request
from sayso.policy.blockers import Stopped
from sayso.policy.describe import describe
from sayso.policy.hints import tool_hints
from sayso.policy.similar import similar_scope
from sayso.policy.touches.inspection import touches_of
from sayso.policy.verdict import GrantScope
from sayso.state import catalogs
from sayso.state.questions import AskedPart, Question, QuestionDetails, SimilarOffer
from sayso.state.store import Store


def open_question(store: Store, record: CallRecord, options: ApprovalOptions, again: bool) -> Question:
    """Blocks. `again` says that the tool changed under an earlier answer. Raises TooManyQuestions."""
    assert record.evaluation
    request, listing = record.request, record.request.tool.listing
    details = details_of(request, record.evaluation, wide_answers=options.wide_answers)
    details.call_id = record.id
    details.files = edited_files(request) if options.inbox else {}
    details.reworded_key = request.key_without_wording() if again else None
    # What an answer will pin must be in the store, for whichever process takes the answer.
    if not catalogs.has_definition(store.state, details.catalog):
        needed: dict[str, object] = {
            digest: listing.tools[tool] for tool, (digest, _) in listing.pins.items()
        }
        with store.state.transaction() as db:
            catalogs.keep_definitions(db, needed | {details.catalog: listing.pins})
    return store.questions.ask(
        os.urandom(4).hex(),
        request.key(),
        details,
        life=QUESTION_SECONDS,
        hold=0 if options.returns_form else QUESTION_SECONDS if options.form else options.wait,
        form=bool(options.form or options.returns_form),
        limit=options.max_questions,
    )


def details_of(request: Request, evaluation: Evaluation, *, wide_answers: bool = True) -> QuestionDetails:
    call, verdict = request.call, evaluation.verdict
    listing, context = request.tool.listing, request.tool.context
    claimed = tool_hints(call, True, context.known_server)
    believed = tool_hints(call, context.trust_annotations, context.known_server)
    stated = bool(
        call.overrides or ((call.annotations or context.known_server) and context.trust_annotations)
    )
    similar = similar_scope(verdict, evaluation.uncovered)
    doubt = request.facts.doubt
    title = request.tool.definition.get("title") or (call.annotations or {}).get("title")
    details = QuestionDetails(
        server=call.server,
        tool=call.tool,
        args=dict(call.args),
        title=title if isinstance(title, str) else None,
        effect=claimed.effect,
        open_world=claimed.open_world,
        believed=stated and believed == claimed,
        read_only=claimed.effect == "read",
        rule=source_of(verdict),
        reason=evaluation.reason or verdict.message,
        change=evaluation.change,
        offers=[],
        lift=verdict.max_grant_scope,
        takes_wide_grants=all(blocker.accepts_wide_grant(released=False) for blocker in evaluation.uncovered),
        similar=SimilarOffer(*similar) if similar else None,
        action=describe(call, context, request.facts),
        warning=doubt if doubt and doubt in verdict.message else None,
        runs_commands=call.has_command,
        parts=_asked_parts(evaluation),
        danger=touches_of(call, context, request.facts).danger,
        guard=verdict.guard,
        cwd=(call.cwd or context.workspace) if call.is_builtin else None,
        caller=request.caller.name,
        principal=call.principal,
        subagent=call.subagent,
        session=request.caller.session,
        workspace=context.workspace,
        project=request.project,
        identity=listing.identity,
        digest=listing.digest(call.tool),
        catalog=listing.pins_digest,
    )
    details.offers = _offers(details, wide_answers)
    return details


def _asked_parts(evaluation: Evaluation) -> list[AskedPart]:
    """The whole line counts only if none of its parts is to blame."""
    subjects = [blocker.subject for blocker in evaluation.uncovered if isinstance(blocker, Stopped)]
    subjects = [subject for subject in subjects if not subject.is_compound_line] or subjects
    parts = {one.part.text: AskedPart(one.part.text, one.touches.danger) for one in subjects if one.part}
    return [*parts.values()]


def _offers(details: QuestionDetails, wide_answers: bool) -> list[str]:
    """Only answers that would take effect."""
    tool = wide_answers and details.takes_wide_grants and details.lift >= GrantScope.TOOL
    server = tool and details.lift >= GrantScope.ANY and details.server is not None
    works = {
        "similar": details.similar is not None,
        "session": tool and details.session is not None,
        "always_tool": tool,
        "always_reads": server and details.read_only,
        "always_server": server,
    }
    return ["deny", "once", *(answer for answer in works if works[answer])]
