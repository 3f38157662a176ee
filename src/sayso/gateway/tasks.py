"""Long-running tasks: which server has each, and whose it is."""

from __future__ import annotations

from typing import Any

from sayso.gateway.upstream.supervisor import Supervisor

_MOST = 100_000


class Tasks:
    def __init__(self) -> None:
        self._owners: dict[tuple[str | None, str], Supervisor | None] = {}

    def note(self, principal: str | None, id: Any, upstream: Supervisor) -> None:
        if isinstance(id, str):
            known = self._owners.get((principal, id), upstream)
            # An id that two servers gave out leads to neither.
            self._owners[principal, id] = (
                upstream if known and known.config.name == upstream.config.name else None
            )
            if len(self._owners) > _MOST:
                del self._owners[next(iter(self._owners))]

    def upstream_of(self, principal: str | None, id: Any) -> Supervisor | None:
        return self._owners.get((principal, id)) if isinstance(id, str) else None
