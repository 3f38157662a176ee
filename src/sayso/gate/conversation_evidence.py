"""What one conversation has shown, and what that vouches for. This joins calls, the rule and the store."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from sayso.base.jsontext import loads
from sayso.base.text import cut
from sayso.gate.conversation_digests import Digests, digests_of
from sayso.gate.vouching import commands, facts, shapes, wording
from sayso.gate.vouching.result_facts import of_result
from sayso.gate.vouching.results import contents_of
from sayso.gate.vouching.rule import VouchResult, vouch
from sayso.gate.vouching.steering import Action, values_of
from sayso.policy.call import ToolCall
from sayso.policy.hints import WORST_CASE, EffectiveHints
from sayso.state.audit.redact import redact
from sayso.state.conversations import PERSON, RESULTS, ConversationStore, new_key
from sayso.state.db.database import Database, StoreError

Schema = Mapping[str, Any] | None

_MOST_TRACED = 20  # values of one call whose source is looked for
_UNUSABLE = (StoreError, ValueError, TypeError)  # the store, or a row in it
# The arguments that steer each built-in tool, and what it does.
_BUILTINS = {
    "shell": (("command",), WORST_CASE),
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


class Evidence:
    """What cannot be stored or read vouches for nothing."""

    def __init__(self, id: str, database: Database | None) -> None:
        self._id, self._store = id, ConversationStore(database) if database else None
        self._digests = Digests(new_key())
        self._lock = threading.Lock()

    def note_prompt(self, text: str) -> None:
        self._learn(PERSON, "", facts.of_prompt(text))

    def note_approval(
        self, call: ToolCall, hints: EffectiveHints | None = None, schema: Schema = None
    ) -> None:
        if not call.has_command:  # "once" is no yes to running it again
            self._learn(PERSON, "", facts.of_approval(_action(call, hints, schema)))

    def note_result(self, call: ToolCall, result: object, hints: EffectiveHints | None, failed: bool) -> bool:
        contents = contents_of(result)
        # The fields of a built-in tool's result are the client's wrapping around a file or a page.
        effect, open_world = _FREE_TEXT if call.is_builtin or hints is None else hints
        action = Action(call.server, call.tool, call.args, effect, open_world)
        found = of_result(action, contents.documents, failed=failed or contents.failed)
        return not found or self._learn(RESULTS, _label(call), found)

    def vouch(
        self,
        call: ToolCall,
        hints: EffectiveHints | None = None,
        schema: Schema = None,
        descriptive: frozenset[str] = frozenset(),
        here: tuple[str, ...] = (),
    ) -> Vouching:
        """`here` is the folder that the person works in, which needs nobody's word."""
        action = _action(call, hints, schema)
        args = {name: value for name, value in action.args.items() if value not in here}
        action = Action(call.server, call.tool, args, action.effect, action.open_world, schema, descriptive)
        with self._lock:
            try:
                self._catch_up()
            except _UNUSABLE:
                return Vouching(False, wording.NO_STATE)
            if call.has_command and any(value.argument == "command" for value in values_of(action)):
                return self._vouch_for_command(call, action, [*here, call.cwd or "."])
            finding = vouch(action, self._digests)
            return Vouching(True) if finding.vouched else Vouching(False, self._explain(finding))

    def clear(self) -> None:
        with self._lock:
            self._digests = Digests(new_key())
        if self._store:
            with suppress(StoreError):
                self._store.clear(self._id)

    def _learn(self, lane: int, source: str, found: set[str]) -> bool:
        if found and self._store:
            try:
                self._store.append(self._id, lane, source, lambda key: digests_of(found, key))
            except _UNUSABLE:
                return False
        elif found:
            with self._lock:
                self._digests.learn(lane, source, found)
        return True

    def _catch_up(self) -> None:
        if self._store:
            key, batches = self._store.read(self._id, self._digests.ends)
            if key != self._digests.key:  # it is new to this process, or was cleared
                if key and any(self._digests.ends):
                    key, batches = self._store.read(self._id, (0, 0))
                self._digests = Digests(key or new_key())
            for batch in batches if key else ():
                self._digests.add(batch)
        self._digests.expire()

    def _vouch_for_command(self, call: ToolCall, action: Action, here: list[str]) -> Vouching:
        command = call.args["command"]
        if commands.is_typed(command, lambda text: self._digests.from_person(facts.typed(text)), here):
            # An MCP tool's other arguments may say where the command runs.
            rest = {name: value for name, value in action.args.items() if name != "command"}
            finding = vouch(action._replace(args=rest), self._digests)
            return Vouching(False, self._explain(finding)) if finding.doubted else Vouching(True)
        for address in islice(shapes.addresses_in(command), _MOST_TRACED):
            if source := self._source_of(address):
                shown = _shown("command", address)
                return Vouching(False, wording.doubt("command", shown, source, mentioned=True))
        return Vouching(False, wording.NO_COMMAND)

    def _explain(self, finding: VouchResult) -> str:
        """Of several doubted values, one that a result held tells the person most."""
        if not finding.doubted:
            return wording.NO_AIM
        first = finding.doubted[0]
        if first.kind == "unreadable":
            return wording.TOO_MUCH
        # An amount that was worked out may by chance equal some number in a result.
        alike = [value for value in finding.doubted[:_MOST_TRACED] if value.kind == first.kind != "number"]
        traced = ((value, self._source_of(value.text)) for value in alike)
        value, source = next((pair for pair in traced if pair[1]), (first, None))
        shown = None if value.kind == "prose" else _shown(value.argument, value.text)
        in_prompt = bool(shown) and self._digests.from_person(facts.said(shapes.canonical(value.text)))
        return wording.doubt(value.argument, shown, source, mentioned=value.in_prose, in_prompt=in_prompt)

    def _source_of(self, text: str) -> str | None:
        value = shapes.canonical(text[:1000])
        return self._digests.source_of(facts.mentioned(value), facts.seen(value))


def _action(call: ToolCall, hints: EffectiveHints | None, schema: Schema) -> Action:
    args = call.args
    if call.is_builtin and call.tool in _BUILTINS:
        steering, hints = _BUILTINS[call.tool]
        args = {name: args[name] for name in steering if name in args} or args
    effect, open_world = hints or WORST_CASE
    return Action(call.server, call.tool, args, effect, open_world, schema)


def _shown(argument: str, text: str) -> str | None:
    """The reason for a question is logged, so it leaves out what the log would."""
    return None if redact({argument: text[:1000]})[1] else text


def _label(call: ToolCall) -> str:
    """Such as `read_file(bill.txt)`, from the first argument that is text."""
    is_known = call.is_builtin and call.tool in _BUILTINS
    for name in (*_BUILTINS[call.tool][0], *call.args) if is_known else call.args:
        if isinstance(text := call.args.get(name), str) and text:
            return (_short_label if len(name) + len(text) < 200 else _label_of)(call.tool, name, text)
    return f"{cut(call.tool, 60)}()"


def _label_of(tool: str, name: str, text: str) -> str:
    kept, redacted = redact({name: text})
    return f"{cut(tool, 60)}({cut(loads(kept).popitem()[1] if redacted else text, 60)})"


_short_label = lru_cache(maxsize=128)(_label_of)  # a call's first argument is mostly a project, or the like
