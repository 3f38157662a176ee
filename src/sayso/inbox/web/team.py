"""The web inbox as replicas serve it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

from sayso.inbox.web.app import WebInbox
from sayso.inbox.web.projects import PolicySource
from sayso.net.access import Headers, bearer
from sayso.net.auth.identity import AuthError, Identity, may_be_one_person
from sayso.state.config.live import LiveConfig
from sayso.state.questions import Question
from sayso.state.store import Store
from sayso.state.tokens import PREFIX


class TeamInbox(WebInbox):
    """`identify` raises AuthError."""

    shared = True

    def __init__(
        self,
        store: Store,
        config: LiveConfig,
        identify: Callable[[Headers], Awaitable[Identity]],
        origin_problem: Callable[[Headers], str | None],
    ) -> None:
        super().__init__(store, origin_problem)
        self._config, self._identify = config, identify

    def policy(self) -> PolicySource:
        snapshot = self._config.current()
        return PolicySource(snapshot.options, snapshot, self._config.problem)

    async def approver(self, headers: Headers) -> str:
        try:
            identity = await self._identify(headers)
        except AuthError as refusal:
            if refusal.status == 503:
                raise
            raise AuthError(401, await self._why_refused(bearer(headers) or "", refusal)) from None
        if identity.role != "approver" or not identity.principal:
            fix = "Ask for an approver's token" if identity.digest else "It lacks the claims in oidcApprovers"
            raise AuthError(401, f"That is a caller's token, which cannot answer questions. {fix}.")
        return identity.principal

    def refusal(self, approver: str, question: Question) -> str | None:
        if may_be_one_person(approver, question.details.principal or ""):
            return "This call is your own, so another approver must answer it."
        return None

    async def _why_refused(self, secret: str, refusal: AuthError) -> str:
        if refusal.code == "insufficient_scope":
            return "That JWT is not an approver's: it lacks the claims in oidcApprovers."
        if refusal.code and secret.count(".") == 2:
            return f"T{str(refusal)[1:]}."
        token = await self.store.run(self.store.tokens.find, secret) if secret.startswith(PREFIX) else None
        if token is None:
            return "That token is not known here. Check that you copied all of it."
        ended = "was revoked" if token.expires == 0 else "has expired"
        return f"That token {ended}. Ask for a new one: sayso token create {token.name} --role {token.role}"
