"""The web inbox as an ASGI app. The page's URLs are relative, so it can be mounted at any `root_path`."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cache
from importlib import resources
from typing import Annotated
from urllib.parse import parse_qsl

import msgspec
from msgspec import Meta, Struct

from sayso.base import log
from sayso.base.errors import SaysoError
from sayso.base.jsontext import Json
from sayso.base.text import visible
from sayso.gate.answers import AnswerError, answer_question, revoke_grant
from sayso.inbox.readable import ALONE_SECONDS, KEYS, SETTLE_SECONDS, receipt
from sayso.inbox.web import views
from sayso.inbox.web.feed import Feed
from sayso.inbox.web.tools import tools_table
from sayso.net.access import Headers
from sayso.net.asgi import Receive, Scope, Send, TooLarge, headers_of, read_body, respond, respond_json
from sayso.state.audit.search import OUTCOMES, Filter, search
from sayso.state.config.snapshot import Snapshot
from sayso.state.db.database import StoreError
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
_MANNER = {"keys": KEYS, "settle_ms": SETTLE_SECONDS * 1000, "alone_ms": ALONE_SECONDS * 1000}
_MAX_BODY = 4096
_GONE = "it was answered elsewhere or withdrawn, or it expired"


class _Answer(Struct, forbid_unknown_fields=True):
    answer: str
    seconds: Annotated[float, Meta(gt=0, le=10**9)] | None = None
    uses: Annotated[int, Meta(ge=1, le=10**9)] | None = None
    everyone: bool = False


class _Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class WebInbox:
    """`authenticate` names the approver behind a request, or gives None. `origin_problem` says what is wrong
    with its Host or Origin, if anything. `shared` is for a server with named approvers and callers.
    """

    def __init__(
        self,
        store: Store,
        snapshot: Callable[[], Snapshot],
        authenticate: Callable[[Headers], Awaitable[str | None]],
        origin_problem: Callable[[Headers], str | None],
        *,
        shared: bool = True,
    ) -> None:
        self._store, self._snapshot, self._shared = store, snapshot, shared
        self._authenticate, self._origin_problem = authenticate, origin_problem
        self._feed = Feed(store)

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
        except _Refusal as refusal:
            status, message = refusal.status, str(refusal)
        except TooLarge:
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
        approver, store = await self._approver(headers), self._store
        query = dict(parse_qsl(scope["query_string"].decode("latin-1")))
        match scope["method"], *path:
            case "GET", "state":
                state = await self._feed.after(query.get("after"))
                await self._approver(headers)  # the token may have been revoked during the wait
                return state | {"approver": visible(approver), "shared": self._shared, "manner": _MANNER}
            case "GET", "questions", id:
                return await store.run(self._card, id, "whole" in query)
            case "POST", "questions", id:
                body = (await read_body(receive, _MAX_BODY)).decode(errors="replace")
                return await store.run(self._answer, id, msgspec.json.decode(body, type=_Answer), approver)
            case "POST", "grants", id, "revoke":
                await store.run(revoke_grant, store, id, approver, "web")
                return {"message": "Revoked."}
            case "GET", "history":
                return await store.run(self._history, query)
            case "GET", "tools":
                return await store.run(tools_table, store, self._snapshot(), query.get("principal"))
        raise _Refusal(404, "there is no such request")

    async def _approver(self, headers: Headers) -> str:
        approver = await self._authenticate(headers)
        if approver is None:
            ended = "It may have been revoked" if self._shared else "Each run has its own"
            raise _Refusal(401, f"That token is not accepted. {ended}.")
        return approver

    def _card(self, id: str, whole: bool) -> Json:
        question = self._store.questions.get(id)
        if question is None or question.state != "open":
            raise _Refusal(404, _GONE)
        return views.card(question, whole=whole)

    def _answer(self, id: str, given: _Answer, approver: str) -> Json:
        question = self._store.questions.get(id)
        if question is None:
            raise _Refusal(409, _GONE)
        answer_question(
            self._store,
            id,
            given.answer,
            approver,
            "web",
            seconds=given.seconds,
            uses=given.uses,
            everyone=given.everyone,
        )
        return {"message": receipt(question, given.answer)}

    def _history(self, query: dict[str, str]) -> Json:
        show = query.get("show")
        wanted = Filter(
            text=query.get("text"), outcome=show if show in OUTCOMES else None, events=show == "events"
        )
        page = search(self._store.audit.log(), wanted, before=query.get("before"))
        return {"entries": [views.history_row(entry) for entry in page.entries], "next": page.next}


@cache
def _files() -> dict[str, tuple[bytes, bytes]]:
    files = {
        f"/{file.name}": (file.read_bytes(), _KINDS[kind])
        for file in (resources.files("sayso.inbox.web") / "static").iterdir()
        if (kind := file.name.rpartition(".")[2]) in _KINDS
    }
    return files | {"/": files["/index.html"]}
