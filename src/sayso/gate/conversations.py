"""A conversation: the calls of one agent, wherever they are judged.

It is little more than an id until `auto` or a `vouched` rule is in use, so vouching is imported late.
"""

from __future__ import annotations

import hashlib
import os
import threading
from typing import TYPE_CHECKING

from sayso.base.jsontext import dumps

if TYPE_CHECKING:
    from sayso.gate.conversation_evidence import Evidence
    from sayso.policy.call import ToolCall
    from sayso.policy.hints import EffectiveHints
    from sayso.state.store import Store

_CACHED = 64  # shared conversations, in each process


def conversation_id(*names: str | None) -> str:
    """A short id for the conversation that a client, or a caller, knows by these names."""
    return hashlib.sha256(dumps(names)).hexdigest()[:16]


def named_conversation_id(name: str, principal: str | None) -> str:
    """A caller cannot name its way into another's conversation."""
    return conversation_id("named", principal, name)


class Conversation:
    """Without a store it lives in this object alone. With one its methods block, and raise no StoreError."""

    def __init__(self, id: str | None = None, store: Store | None = None) -> None:
        self.id, self.store = id or os.urandom(8).hex(), store
        self._evidence: Evidence | None = None
        self._making = threading.Lock()

    @property
    def evidence(self) -> Evidence:
        if self._evidence is None:
            from sayso.gate.conversation_evidence import Evidence

            with self._making:
                self._evidence = self._evidence or Evidence(self.id, self.store.state if self.store else None)
        return self._evidence

    def user_said(self, text: str) -> None:
        """Only for what a person wrote. A prompt that a model wrote, such as a sub-agent's, is not."""
        self.evidence.note_prompt(text)

    def clear(self) -> None:
        self.evidence.clear()

    def note_result(
        self, call: ToolCall, result: object, hints: EffectiveHints | None = None, failed: bool = False
    ) -> None:
        """For a result that does not come through the gate."""
        self.evidence.note_result(call, result, hints, failed)


class Conversations:
    """The conversations that the processes of one store share."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._cached: dict[str, Conversation] = {}
        self._lock = threading.Lock()

    def get(self, id: str) -> Conversation:
        with self._lock:
            found = self._cached.pop(id) if id in self._cached else Conversation(id, self._store)
            self._cached[id] = found
            if len(self._cached) > _CACHED:
                del self._cached[next(iter(self._cached))]
        return found
