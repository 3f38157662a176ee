"""A conversation: what the person said and what tools returned, wherever its calls are judged."""

from __future__ import annotations

import hashlib
import os
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from sayso.base.jsontext import dumps, loads
from sayso.base.text import cut
from sayso.gate.conversation_digests import Digests, digests_of
from sayso.gate.vouching import facts, shapes, wording
from sayso.gate.vouching.results import contents_of
from sayso.gate.vouching.rule import Finding, vouch
from sayso.gate.vouching.steering import Action
from sayso.policy.call import ToolCall
from sayso.policy.hints import EffectiveHints, resolve_hints
from sayso.state.audit.redact import redact
from sayso.state.conversations import PERSON, RESULTS, ConversationStore, new_key
from sayso.state.db.database import Database, StoreError

Schema = Mapping[str, Any] | None

_CACHED = 64  # conversations, in each process
_MOST_TRACED = 20  # values of one call whose source is looked for
_UNUSABLE = (StoreError, ValueError, TypeError)  # the store, or a row in it
# The arguments that steer each built-in tool, and what it does.
_BUILTINS = {
    "read": (("file_path", "file_paths"), EffectiveHints("read", False)),
    "search": (("path",), EffectiveHints("read", False)),
    "write": (("file_path",), EffectiveHints("destructive", False)),
    "edit": (("file_path",), EffectiveHints("destructive", False)),
    "fetch": (("url", "urls"), EffectiveHints("read", True)),
    "web_search": (("query",), EffectiveHints("read", True)),
}
_FREE_TEXT = EffectiveHints("read", True)


class Vouching(NamedTuple):
    vouched: bool
    reason: str | None = None  # why not, for the question


def conversation_id(*names: str | None) -> str:
    """A short id for the conversation that a client, or a caller, knows by these names."""
    return hashlib.sha256(dumps(names)).hexdigest()[:16]


class Conversations:
    """The conversations that the processes of one store share."""

    def __init__(self, database: Database) -> None:
        self._store = ConversationStore(database)
        self._cached: dict[str, Conversation] = {}
        self._lock = threading.Lock()

    def get(self, id: str) -> Conversation:
        with self._lock:
            found = self._cached.pop(id) if id in self._cached else Conversation(id, self._store)
            self._cached[id] = found
            if len(self._cached) > _CACHED:
                del self._cached[next(iter(self._cached))]
        return found


class Conversation:
    """Without a store it lives in this object alone. What cannot be stored or read vouches for nothing."""

    def __init__(self, id: str | None = None, store: ConversationStore | None = None) -> None:
        self.id = id or os.urandom(8).hex()
        self._store = store
        self._digests = Digests(new_key())
        self._lock = threading.Lock()

    def user_said(self, text: str) -> None:
        """Only for what a person wrote. A prompt that a model wrote, such as a sub-agent's, is not."""
        self._learn(PERSON, "", facts.of_prompt(text))

    def approved(self, call: ToolCall, hints: EffectiveHints | None = None, schema: Schema = None) -> None:
        """A person said yes to this call."""
        if not _is_shell(call):
            self._learn(PERSON, "", facts.of_approval(_action(call, hints, schema)))

    def saw_result(
        self, call: ToolCall, result: object, hints: EffectiveHints | None = None, failed: bool = False
    ) -> None:
        contents = contents_of(result)
        # The fields of a built-in tool's result are the client's wrapping around a file or a page.
        effect, open_world = _FREE_TEXT if call.is_builtin or hints is None else hints
        action = Action(call.server, call.tool, call.args, effect, open_world)
        if found := facts.of_result(action, contents.documents, failed=failed or contents.failed):
            self._learn(RESULTS, _label(call), found)

    def vouch(self, call: ToolCall, hints: EffectiveHints | None = None, schema: Schema = None) -> Vouching:
        with self._lock:
            try:
                self._catch_up()
            except _UNUSABLE:
                return Vouching(False, wording.NO_STATE)
            if _is_shell(call):
                return self._vouch_for_command(str(call.args.get("command", "")))
            finding = vouch(_action(call, hints, schema), self._digests)
            return Vouching(True) if finding.vouched else Vouching(False, self._explain(finding))

    def clear(self) -> None:
        with self._lock:
            self._digests = Digests(new_key())
        if self._store:
            with suppress(StoreError):
                self._store.clear(self.id)

    def _learn(self, lane: int, source: str, found: set[str]) -> None:
        if found and self._store:
            with suppress(*_UNUSABLE):
                self._store.append(self.id, lane, source, lambda key: digests_of(found, key))
        elif found:
            with self._lock:
                self._digests.learn(lane, source, found)

    def _catch_up(self) -> None:
        if self._store:
            key, batches = self._store.read(self.id, self._digests.ends)
            if key != self._digests.key:  # it is new to this process, or was cleared
                if key and any(self._digests.ends):
                    key, batches = self._store.read(self.id, (0, 0))
                self._digests = Digests(key or new_key())
            for batch in batches if key else ():
                self._digests.add(batch)
        self._digests.expire()

    def _vouch_for_command(self, command: str) -> Vouching:
        if command.strip() and self._digests.from_person(facts.typed(command)):
            return Vouching(True)
        for _, address in zip(range(_MOST_TRACED), shapes.addresses_in(command), strict=False):
            if source := self._source_of(address):
                shown = _shown("command", address)
                return Vouching(False, wording.doubt("command", shown, source, mentioned=True))
        return Vouching(False, wording.NO_COMMAND)

    def _explain(self, finding: Finding) -> str:
        """Of several doubted values, one that a result held tells the person most."""
        if not finding.doubted:
            return wording.NO_AIM
        first = finding.doubted[0]
        # An amount that was worked out may by chance equal some number in a result.
        alike = [value for value in finding.doubted[:_MOST_TRACED] if value.kind == first.kind != "number"]
        traced = ((value, self._source_of(value.text)) for value in alike)
        value, source = next((pair for pair in traced if pair[1]), (first, None))
        shown = None if value.kind == "prose" else _shown(value.argument, value.text)
        return wording.doubt(value.argument, shown, source, mentioned=value.in_prose)

    def _source_of(self, text: str) -> str | None:
        return self._digests.source_of(facts.mentioned(shapes.canonical(text)))


def _is_shell(call: ToolCall) -> bool:
    return call.is_builtin and call.tool == "shell"


def _action(call: ToolCall, hints: EffectiveHints | None, schema: Schema) -> Action:
    args = call.args
    if call.is_builtin and call.tool in _BUILTINS:
        steering, hints = _BUILTINS[call.tool]
        args = {name: args[name] for name in steering if name in args} or args
    effect, open_world = hints or resolve_hints(None, call.overrides)
    return Action(call.server, call.tool, args, effect, open_world, schema)


def _shown(argument: str, text: str) -> str | None:
    """The reason for a question is logged, so it leaves out what the log would."""
    return None if redact({argument: text[:1000]})[1] else text


def _label(call: ToolCall) -> str:
    """Such as `read_file(bill.txt)`, from the first argument that is text."""
    texts = {name: value for name, value in call.args.items() if isinstance(value, str) and value}
    steering = _BUILTINS[call.tool][0] if call.is_builtin and call.tool in _BUILTINS else ()
    name = next((name for name in (*steering, *texts) if name in texts), None)
    shown = "" if name is None else next(iter(loads(redact({name: texts[name]})[0]).values()))
    return f"{cut(call.tool, 60)}({cut(shown, 60)})"
