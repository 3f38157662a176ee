"""How a call can wait for a person, and how its client can ask one."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, nullcontext

from msgspec import Struct

from sayso.gate.request import Request
from sayso.state.questions import Question, QuestionDetails

QUESTION_SECONDS = 600.0
# Shows a form and gives its answer; None means that no person answered. It is cancelled to withdraw the form.
ShowForm = Callable[[QuestionDetails], Awaitable[str | None]]


class FormReply(Struct, frozen=True):
    """A client is back with the form that it got as a call's result."""

    call_id: str
    question_id: str
    answer: str | None  # None if no person answered


class ApprovalOptions(Struct, kw_only=True):
    refresh: Callable[[], Awaitable[Request]]  # the same call under the present policy and definition
    wait: float = QUESTION_SECONDS  # for the inbox, while no form is open
    inbox: bool = True  # whether anyone outside this process can answer
    max_questions: int = 2000
    wide_answers: bool = True  # whether to offer grants for a whole tool or server
    form: ShowForm | None = None
    returns_form: bool = False  # instead, the client gets the form as the call's result, and calls again
    reply: FormReply | None = None  # this is such a second call
    on_question: Callable[[Question], None] | None = None  # told of the question that the call waits on
    on_unseen: Callable[[QuestionDetails], None] | None = None  # told when it waits with no form open
    progress: Callable[[str], None] | None = None
    while_waiting: Callable[[], AbstractContextManager[object]] = nullcontext
