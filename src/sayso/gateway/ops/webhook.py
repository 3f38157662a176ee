"""Telling another system that a question has opened, signed as Standard Webhooks describes."""

from __future__ import annotations

import asyncio
import base64
import hmac
import html
import time

from sayso.base import log
from sayso.base.errors import FileError
from sayso.base.jsontext import dumps, loads
from sayso.base.text import cut
from sayso.gate.summary import effect_text
from sayso.inbox.views import question_view
from sayso.net.outbound import Unreachable, request
from sayso.state.audit.redact import redact
from sayso.state.config.entries import url_fault
from sayso.state.config.team import Team, expanded
from sayso.state.questions import Question

_PAUSES = (1, 4, 15, None)  # seconds after each try
_MOST_WAITING = 2000
_AT_ONCE = 8
_SHORTEST_KEY = 16
# The summary and the reason are left out, because they may quote arguments.
_SENT = (
    "id",
    "server",
    "tool",
    "effect",
    "open_world",
    "believed",
    "rule",
    "answers",
    "principal",
    "expires",
)


class Webhook:
    def __init__(self, team: Team) -> None:
        """Raises FileError."""
        self._url = expanded("webhookUrl", team.webhook_url or "")
        if url_fault(self._url):
            raise FileError("webhookUrl in [team] must look like https://example.com/hook.")
        self._key = _key(expanded("webhookSecret", team.webhook_secret or ""))
        self._inbox = team.base_url and f"{team.base_url}/inbox/"
        self._turns = asyncio.Semaphore(_AT_ONCE)
        self._tasks: set[asyncio.Task[None]] = set()
        self.counts = {"delivered": 0, "failed": 0}

    def announce(self, question: Question) -> None:
        if len(self._tasks) >= _MOST_WAITING:
            self._give_up(question, "too many are waiting to be sent")
            return
        task = asyncio.create_task(self._deliver(question))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def close(self) -> None:
        if self._tasks and (late := (await asyncio.wait(self._tasks, timeout=2))[1]):
            log.warn(f"stopping with {len(late)} questions that the webhook was not told of.")
            for task in late:
                task.cancel()
            await asyncio.wait(late)

    async def _deliver(self, question: Question) -> None:
        for pause in _PAUSES:
            try:
                async with self._turns:
                    status = await self._post(question)
                if 200 <= status < 300:
                    self.counts["delivered"] += 1
                    return
                why, passing = f"it answered HTTP {status}", status >= 500 or status in (408, 429)
            except Unreachable as problem:
                why, passing = str(problem), True
            if not (pause and passing):
                self._give_up(question, why)
                return
            await asyncio.sleep(pause)

    async def _post(self, question: Question) -> int:
        id, now, body = f"msg_{question.id}", str(int(time.time())), self._body(question)
        signature = base64.b64encode(hmac.digest(self._key, f"{id}.{now}.".encode() + body, "sha256"))
        headers = {
            "content-type": "application/json",
            "webhook-id": id,
            "webhook-timestamp": now,
            "webhook-signature": f"v1,{signature.decode()}",
        }
        return (await request("POST", self._url, headers=headers, data=body, most_bytes=0)).status

    def _body(self, question: Question) -> bytes:
        details, view = question.details, question_view(question)
        args, redacted = redact(details.args)
        who, what = cut(details.principal or "A client", 80), cut(f"{details.tool} on {details.server}", 160)
        text = f"sayso: {who} asks to call {what}. It {effect_text(details)}. Question {question.id}."
        data = {key: view[key] for key in _SENT} | {"args": loads(args), "redacted": redacted}
        return dumps(
            {
                "type": "question.opened",
                "timestamp": view["created"],
                # Chat tools read <...> as a mention or a link.
                "text": html.escape(text, quote=False) + (f" {self._inbox}" if self._inbox else ""),
                "data": data | {"inbox": self._inbox},
            }
        )

    def _give_up(self, question: Question, why: str) -> None:
        self.counts["failed"] += 1
        log.warn(f"the webhook was not told of question {question.id}: {why}.")


def _key(secret: str) -> bytes:
    key = secret.encode(errors="replace")
    if secret.startswith("whsec_"):
        try:
            key = base64.b64decode(key.removeprefix(b"whsec_") + b"==")
        except ValueError:
            raise FileError("webhookSecret in [team] must be base64 after whsec_.") from None
    if len(key) < _SHORTEST_KEY:
        raise FileError(f"webhookSecret in [team] must have at least {_SHORTEST_KEY} bytes.")
    return key
