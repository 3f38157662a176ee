"""A server's tools, as a client is shown them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from sayso.base.jsontext import Json
from sayso.gate.definitions import hints_of
from sayso.gateway import names
from sayso.gateway.upstream.pool import UpstreamPool
from sayso.policy.call import ToolCall
from sayso.policy.hints import with_overrides
from sayso.state.config.snapshot import Snapshot


def shown_tools(
    snapshot: Snapshot, server: UpstreamPool, tools: Iterable[Json], principal: str | None, *, merged: bool
) -> Iterator[Json]:
    """With the user's hints, and without those that are denied whatever their arguments."""
    config = server.config
    context = snapshot.context(
        trust_annotations=config.trust_annotations, trust=config.trust, known_server=server.known_server
    )
    for tool in tools:
        name, overrides = tool["name"], config.annotations.get(tool["name"])
        shown = names.exposed(server.name, name) if merged else None
        if snapshot.engine.hides(
            ToolCall(server.name, name, {}, hints_of(tool), None, principal, overrides, shown), context
        ):
            continue
        if overrides:
            tool = {**tool, "annotations": with_overrides(hints_of(tool), overrides)}  # noqa: PLW2901
        yield {**tool, "name": shown} if shown else tool
