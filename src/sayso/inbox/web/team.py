"""The web inbox as replicas serve it."""

from __future__ import annotations

from typing import Any

from sayso.base.jsontext import Json
from sayso.gate.answers import AnswerError
from sayso.inbox.web.app import WebInbox
from sayso.net.auth.identity import may_be_one_person


class TeamInbox(WebInbox):
    def _answer(self, id: str, given: Any, approver: str) -> Json:
        question = self._store.questions.get(id)
        if question and may_be_one_person(approver, question.details.principal or ""):
            raise AnswerError("this call is your own, so another approver must answer it")
        return super()._answer(id, given, approver)
