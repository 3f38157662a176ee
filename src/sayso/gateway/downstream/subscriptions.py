"""Who is told of changes: a legacy session, or a modern `subscriptions/listen`."""

from __future__ import annotations

from collections.abc import Callable, Collection

from sayso.base.jsontext import Json
from sayso.base.wire import jsonrpc
from sayso.base.wire.revisions import SUBSCRIPTION_KEY, table
from sayso.gateway.downstream.session import Session
from sayso.gateway.upstream.connection import ClientInfo
from sayso.gateway.upstream.subscriptions import LISTS, Topic
from sayso.gateway.upstream.supervisor import Supervisor


class Listener:
    def __init__(
        self,
        everyone: set[Listener],
        session: Session,
        client: ClientInfo,
        kinds: Collection[str],
        send: Callable[[str, Json], None],
    ) -> None:
        self._everyone, self._send = everyone, send
        self.session, self.client, self.kinds = session, client, kinds
        self._topics: dict[Topic, Supervisor] = {}
        everyone.add(self)

    @classmethod
    def for_session(cls, everyone: set[Listener], session: Session) -> Listener:
        def send(method: str, params: Json) -> None:
            session.send(jsonrpc.notification(method, params or None))

        return cls(everyone, session, session.client, LISTS, send)

    def deliver(self, method: str, params: Json | None) -> None:
        """Without the server's subscription id, which means nothing to the client."""
        meta = {key: value for key, value in table(params, "_meta").items() if key != SUBSCRIPTION_KEY}
        rest = {key: value for key, value in (params or {}).items() if key != "_meta"}
        self._send(method, {**rest, "_meta": meta} if meta else rest)

    async def subscribe(self, topic: Topic, upstream: Supervisor) -> None:
        self._topics[topic] = upstream
        await upstream.subscriptions.add(topic, self)

    def unsubscribe(self, topic: Topic) -> None:
        if upstream := self._topics.pop(topic, None):
            upstream.subscriptions.remove(topic, self)

    def close(self) -> None:
        self._everyone.discard(self)
        for topic in list(self._topics):
            self.unsubscribe(topic)
