"""The web inbox as an ASGI app. The page's URLs are relative, so it can be mounted at any `root_path`."""

from __future__ import annotations

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import resources
from urllib.parse import parse_qsl

import msgspec
from msgspec import Struct

from sayso.base import log
from sayso.base.errors import SaysoError
from sayso.base.jsontext import Json
from sayso.base.text import visible
from sayso.gate.answers import AnswerError, revoke_grant
from sayso.inbox.answering import GrantLimits, covers_sentence, give, offers_for
from sayso.inbox.outcomes import outcome_of
from sayso.inbox.readable import ALONE_SECONDS, KEYS, SETTLE_SECONDS, STOPPED_WAITING
from sayso.inbox.web import views
from sayso.inbox.web.feed import Feed
from sayso.inbox.web.grants import grants_table
from sayso.inbox.web.history import conversation_summary, history_page
from sayso.inbox.web.projects import PolicySource, Projects
from sayso.inbox.web.tools import tools_table
from sayso.net.access import Headers
from sayso.net.asgi import BodyTooLarge, Receive, Scope, Send, headers_of, read_body, respond, respond_json
from sayso.net.auth.identity import AuthError
from sayso.state.db.database import StoreError
from sayso.state.questions import Question
from sayso.state.store import Store

HEADERS = (
    (
        b"content-security-policy",
        b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        b"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        b"require-trusted-types-for 'script'; trusted-types 'none'",
    ),
    (b"cache-control", b"no-store"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"same-origin"),  # with no-referrer, some browsers send Origin: null
    (b"x-content-type-options", b"nosniff"),
)
_KINDS = {
    "html": b"text/html; charset=utf-8",
    "css": b"text/css; charset=utf-8",
    "js": b"text/javascript; charset=utf-8",
    "svg": b"image/svg+xml",
}
_MANNER = {
    "keys": KEYS,
    "settle_ms": SETTLE_SECONDS * 1000,
    "alone_ms": ALONE_SECONDS * 1000,
    "stopped_waiting": STOPPED_WAITING,
}
_MAX_BODY = 16_384
_GONE = "it was answered elsewhere or withdrawn, or it expired"


class _Answer(Struct, forbid_unknown_fields=True):
    """The limits are as the person typed them."""

    answer: str
    time: str = ""
    uses: str = ""
    everyone: bool = False
    message: str = ""


class _Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class WebInbox(ABC):
    """`origin_problem` says what is wrong with a request's Host or Origin, if anything."""

    shared = False  # whether it has named approvers and callers

    def __init__(self, store: Store, origin_problem: Callable[[Headers], str | None]) -> None:
        self.store, self._origin_problem = store, origin_problem
        self._feed = Feed(store)

    @abstractmethod
    async def approver(self, headers: Headers) -> str:
        """The name of the person behind a request. Raises AuthError, which names the cause."""

    @abstractmethod
    def policy(self) -> PolicySource:
        """Only Tools and Grants read it, so a broken policy cannot block an answer."""

    def refusal(self, approver: str, question: Question) -> str | None:
        """Why this person may not answer this question."""
        return None

    def close(self) -> None:
        """Let go of the pages that wait for news, so that the server can stop at once."""
        self._feed.closed = True

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, root = headers_of(scope), scope.get("root_path", "").rstrip("/")
        path = scope["path"].removeprefix(root)
        if problem := self._origin_problem(headers):
            await respond_json(send, 403, {"error": problem}, HEADERS)
        elif path.startswith("/api/"):
            with suppress(ConnectionError):
                status, body = await self._reply(scope, receive, headers, path.split("/")[2:])
                challenge = [(b"www-authenticate", b"Bearer")] if status == 401 else []
                await respond_json(send, status, body, (*HEADERS, *challenge))
        elif not path:
            folder = f"./{root.rpartition('/')[2]}/".encode()
            await respond(send, 307, headers=(*HEADERS, (b"location", folder)))
        elif scope["method"] in ("GET", "HEAD") and path in _files():
            await respond(send, 200, *_files()[path], HEADERS)
        else:
            await respond(send, 404, b"Not found", headers=HEADERS)

    async def _reply(
        self, scope: Scope, receive: Receive, headers: Headers, path: list[str]
    ) -> tuple[int, Json]:
        try:
            return 200, await self._route(scope, receive, headers, path)
        except (_Refusal, AuthError) as refusal:
            status, message = refusal.status, str(refusal)
        except BodyTooLarge:
            status, message = 413, "the request is too large"
        except msgspec.DecodeError as error:
            status, message = 400, f"that is not an answer: {error}"
        except SaysoError as error:
            status = 409 if isinstance(error, AnswerError) else 503 if isinstance(error, StoreError) else 400
            message = str(error)
        except ConnectionError:
            raise
        except Exception as error:
            log.bug("the web inbox", error)
            status, message = 500, "sayso failed; its log says how"
        return status, {"error": visible(message)}

    async def _route(self, scope: Scope, receive: Receive, headers: Headers, path: list[str]) -> Json:
        approver = await self.approver(headers)
        query = dict(parse_qsl(scope["query_string"].decode("latin-1")))
        match scope["method"], *path:
            case "GET", "state":
                state = await self._feed.after(query.get("after"))
                await self.approver(headers)  # the token may have been revoked during the wait
                return state | {"approver": visible(approver), "shared": self.shared, "manner": _MANNER}
            case "POST", "questions", id:
                body = (await read_body(receive, _MAX_BODY)).decode(errors="replace")
                return await self.store.run(
                    self._answer, id, msgspec.json.decode(body, type=_Answer), approver
                )
            case "POST", "grants", id, "revoke":
                grant = await self.store.run(revoke_grant, self.store, id, approver, "web")
                return {"message": f"Revoked: {covers_sentence(grant)}"}
            case ("GET", *_):
                # Not on the store's workers, where live calls would wait behind a long read.
                return await asyncio.to_thread(self._read, path, query, approver, self.policy())
        raise _Refusal(404, "there is no such request")

    def _read(self, path: list[str], query: dict[str, str], approver: str, policy: PolicySource) -> Json:
        store = self.store
        match path:
            case "questions", id:
                question = self._open_question(id, 404)
                return views.card(question, self.refusal(approver, question), whole="whole" in query)
            case "questions", id, "offers":
                limits = GrantLimits.typed(query.get("time", ""), query.get("uses", ""), "everyone" in query)
                return {
                    "offers": msgspec.to_builtins(offers_for(store, self._open_question(id, 404), limits))
                }
            case "questions", id, "outcome":
                return msgspec.structs.asdict(outcome_of(store, id, query.get("call")))
            case ("history",):
                return history_page(store, query.get("text", ""), query.get("show"), query.get("before"))
            case ("conversation",):
                return conversation_summary(store, query.get("id") or "none")
            case ("grants",):
                return grants_table(store, Projects(store, policy), query.get("folder"))
            case ("tools",):
                return tools_table(
                    store, Projects(store, policy), query.get("folder"), query.get("principal")
                )
        raise _Refusal(404, "there is no such request")

    def _open_question(self, id: str, status_if_gone: int) -> Question:
        question = self.store.questions.get(id)
        if question is None or question.state != "open":
            raise _Refusal(status_if_gone, _GONE)
        return question

    def _answer(self, id: str, given: _Answer, approver: str) -> Json:
        question = self._open_question(id, 409)
        if refusal := self.refusal(approver, question):
            raise AnswerError(refusal)
        limits, message = GrantLimits.typed(given.time, given.uses, given.everyone), given.message.strip()
        receipt = give(self.store, question, given.answer, limits, message, (approver, "web"))
        return {"message": receipt.message, "grant": receipt.grant, "call": question.details.call_id}


@cache
def _files() -> dict[str, tuple[bytes, bytes]]:
    files = {
        f"/{file.name}": (file.read_bytes(), _KINDS[kind])
        for file in (resources.files("sayso.inbox.web") / "static").iterdir()
        if (kind := file.name.rpartition(".")[2]) in _KINDS
    }
    return files | {"/": files["/index.html"]}
