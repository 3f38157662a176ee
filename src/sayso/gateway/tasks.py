"""Long-running tasks: which server has each, and whose it is."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from msgspec import Raw

from sayso.base.jsontext import Json, loads
from sayso.base.wire import results
from sayso.base.wire.revisions import table
from sayso.gateway.methods.server_requests import marked_requests

if TYPE_CHECKING:
    from sayso.gateway.downstream.request import ClientRequest
    from sayso.gateway.methods.forward import UpstreamRequest
    from sayso.gateway.upstream.supervisor import Supervisor

_MOST = 100_000


class Tasks:
    def __init__(self) -> None:
        self._owners: dict[tuple[str | None, str], Supervisor | None] = {}

    def note(self, forward: UpstreamRequest, head: results.Head, raw: Raw) -> Json | Raw:
        """Remember a task that a result names, and mark any question in it with its server."""
        exchange = forward.exchange
        id = head.task.get("taskId") if isinstance(head.task, dict) else head.task_id
        if isinstance(id, str):
            key, upstream = (exchange.session.principal, id), forward.upstream
            known = self._owners.get(key, upstream)
            # An id that two servers gave out leads to neither.
            self._owners[key] = upstream if known and known.config.name == upstream.config.name else None
            if len(self._owners) > _MOST:
                del self._owners[next(iter(self._owners))]
        if not exchange.client.modern:
            return raw
        result = loads(raw)
        if "inputRequests" not in result:
            return results.as_modern(raw, head, exchange.method)
        return with_marks(forward.connection.name, result)

    def upstream_of(self, exchange: ClientRequest, id: Any) -> Supervisor | None:
        return self._owners.get((exchange.session.principal, id)) if isinstance(id, str) else None


def with_marks(server: str, task: Json) -> Json:
    requests = table(task, "inputRequests")
    return {**task, "inputRequests": marked_requests(server, requests)} if requests else task
