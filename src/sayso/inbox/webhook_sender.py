"""Telling another system that a question has opened, signed as Standard Webhooks describes."""

from __future__ import annotations

import asyncio
import atexit
import base64
import hmac
import html
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, NamedTuple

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
_LEAVING_SECONDS = 2.0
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


class Receiver(NamedTuple):
    url: str
    key: bytes
    inbox: str | None  # the page at which its questions are answered

    @classmethod
    def of(cls, team: Team) -> Receiver:
        """Raises FileError."""
        url = expanded("webhookUrl", team.webhook_url or "")
        if url_fault(url):
            raise FileError("webhookUrl in [team] must look like https://example.com/hook.")
        key = _key(expanded("webhookSecret", team.webhook_secret or ""))
        return cls(url, key, team.base_url and f"{team.base_url}/inbox/")


class _InPlace(ThreadPoolExecutor):
    """For looking up a host's name. While Python exits, a real pool takes no more work."""

    def submit(self, work: Callable[..., Any], /, *args: Any, **options: Any) -> Future[Any]:
        done: Future[Any] = Future()
        done.set_result(work(*args, **options))
        return done


class Sender:
    """It has a thread and an event loop of its own, since the loop of a call may end with that call."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._turns = asyncio.Semaphore(_AT_ONCE)
        self._waiting: set[Future[None]] = set()
        self.counts = {"delivered": 0, "failed": 0}

    def send(self, receiver: Receiver, question: Question) -> None:
        with self._lock:
            if len(self._waiting) >= _MOST_WAITING:
                self._give_up(question, "too many are waiting to be sent")
                return
            if self._loop is None:
                loop = asyncio.new_event_loop()
                loop.set_default_executor(_InPlace())
                threading.Thread(target=loop.run_forever, name="sayso-webhook", daemon=True).start()
                self._loop = loop
            delivery = asyncio.run_coroutine_threadsafe(self._deliver(receiver, question), self._loop)
            self._waiting.add(delivery)
        delivery.add_done_callback(self._forget)

    def flush(self) -> None:
        with self._lock:
            waiting = set(self._waiting)
        if late := wait(waiting, _LEAVING_SECONDS).not_done:
            log.warn(f"stopping with {len(late)} questions that the webhook was not told of.")
        for delivery in late:
            delivery.cancel()

    def _forget(self, delivery: Future[None]) -> None:
        with self._lock:
            self._waiting.discard(delivery)
        if not delivery.cancelled() and (error := delivery.exception()):
            log.warn(f"the webhook was not told of a question: {error}.")

    async def _deliver(self, receiver: Receiver, question: Question) -> None:
        for pause in _PAUSES:
            try:
                async with self._turns:
                    status = await _post(receiver, question)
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

    def _give_up(self, question: Question, why: str) -> None:
        self.counts["failed"] += 1
        log.warn(f"the webhook was not told of question {question.id}: {why}.")


SENDER = Sender()
atexit.register(SENDER.flush)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=SENDER.reset)  # the thread does not come along


async def _post(receiver: Receiver, question: Question) -> int:
    id, now, body = f"msg_{question.id}", str(int(time.time())), _body(question, receiver.inbox)
    signature = base64.b64encode(hmac.digest(receiver.key, f"{id}.{now}.".encode() + body, "sha256"))
    headers = {
        "content-type": "application/json",
        "webhook-id": id,
        "webhook-timestamp": now,
        "webhook-signature": f"v1,{signature.decode()}",
    }
    return (await request("POST", receiver.url, headers=headers, data=body, most_bytes=0)).status


def _body(question: Question, inbox: str | None) -> bytes:
    details, view = question.details, question_view(question)
    args, redacted = redact(details.args)
    who = cut(details.principal or details.caller, 80)
    what = cut(f"{details.tool} on {details.server}" if details.server else details.tool, 160)
    text = f"sayso: {who} asks to call {what}. It {effect_text(details)}. Question {question.id}."
    data = {key: view[key] for key in _SENT} | {"args": loads(args), "redacted": redacted}
    return dumps(
        {
            "type": "question.opened",
            "timestamp": view["created"],
            # Chat tools read <...> as a mention or a link.
            "text": html.escape(text, quote=False) + (f" {inbox}" if inbox else ""),
            "data": data | {"inbox": inbox},
        }
    )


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
