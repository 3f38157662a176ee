"""A server's own questions get its name, so that none can pass for sayso's."""

from __future__ import annotations

from typing import Any

from sayso.base.jsontext import Json
from sayso.base.wire.revisions import table
from sayso.inbox import elicitation


def marked_requests(server: str, requests: Json) -> Json:
    def mark(request: Any) -> Any:
        if not isinstance(request, dict) or "params" not in request:
            return request
        return {**request, "params": marked_params(server, request.get("method"), request["params"])}

    return {key: mark(request) for key, request in requests.items()}


def marked_params(server: str, method: Any, params: Any) -> Any:
    return (
        elicitation.marked(server, params)
        if method == elicitation.METHOD and isinstance(params, dict)
        else params
    )


def with_marks(server: str, task: Json) -> Json:
    requests = table(task, "inputRequests")
    return {**task, "inputRequests": marked_requests(server, requests)} if requests else task
