"""Logged calls, made ready to be judged again under today's files."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from sayso.authoring.replay.redacted import marked
from sayso.base.errors import SaysoError
from sayso.base.jsontext import Json, loads
from sayso.policy.call import Context, ToolCall
from sayso.policy.protected_paths import guard_for
from sayso.policy.servers import KnownServer, known_server
from sayso.policy.wording import OWN_FILES
from sayso.state.audit.chain import Entry
from sayso.state.config.snapshot import Snapshot
from sayso.state.config.sources import Options, own_paths


class LoggedCall(Struct):
    entry: Entry
    call: ToolCall
    context: Context
    snapshot: Snapshot  # today's files, as seen from the call's working folder
    vouched: bool | None = None  # None where nobody worked it out at the time

    @property
    def hidden(self) -> bool:
        return bool(self.entry.redacted)

    def names_own_files(self) -> bool:
        if OWN_FILES in (self.entry.reason or ""):
            return True
        # For a built-in tool the engine goes by the files that are touched, and not by a mention.
        guard = guard_for(self.context.protected)
        return not self.call.is_builtin and guard.named_in(self.call.args, self.context.workspace)


def identity(entry: Entry) -> tuple[object, ...]:
    """Equal for calls that the log cannot tell apart."""
    return entry.server, entry.tool, entry.args, entry.redacted, entry.principal, entry.subagent


class CurrentPolicy:
    """Rules and folder trust are today's. The mode and the hints are those that each call had."""

    def __init__(
        self,
        options: Options,
        drafts: tuple[Path, ...] = (),
        recognize: Callable[[Snapshot, str], KnownServer | None] = lambda *_: None,
    ) -> None:
        """`recognize` says what a server of that name is today. Raises FileError."""
        self._recognize = cache(recognize)
        self._options, self._protected = (
            replace(options, policies=options.policies + drafts),
            own_paths(options),
        )
        self._snapshots: dict[str | None, Snapshot] = {None: Snapshot.load(self._options)}
        self._circumstances: dict[str | None, tuple[Json, Context, Snapshot]] = {}
        self._sources: set[tuple[str, Snapshot]] = set()

    def read(self, entry: Entry) -> LoggedCall:
        try:
            if entry.facts not in self._circumstances:
                self._circumstances[entry.facts] = self._restore(loads(entry.facts or "{}"))
            facts, context, snapshot = self._circumstances[entry.facts]
            args = dict(loads(marked(entry.args or "{}") if entry.redacted else entry.args or "{}"))
        except (ValueError, TypeError, AttributeError):
            raise SaysoError(f"the record {entry.id} is damaged. Run: sayso log --verify") from None
        if entry.rule and not entry.rule.startswith("grant:"):
            self._sources.add((entry.rule, snapshot))
        tool, shown_as = entry.tool or "", facts.get("display_name")
        if facts.get("builtin"):
            call = ToolCall.builtin(
                tool, args, cwd=facts.get("cwd"), client_tool=shown_as, subagent=entry.subagent
            )
        else:
            call = ToolCall(
                entry.server,
                tool,
                args,
                annotations=facts.get("annotations"),
                subagent=entry.subagent,
                principal=entry.principal,
                overrides=facts.get("overrides"),
                display_name=shown_as,
            )
        if known := self._known_server(entry, facts.get("known_server"), snapshot):
            context = replace(context, known_server=known)
        return LoggedCall(entry, call, context, snapshot, facts.get("vouched"))

    def _known_server(self, entry: Entry, logged: str | None, snapshot: Snapshot) -> KnownServer | None:
        # Older records name neither a project nor a known server, and none holds a container's mounts.
        if entry.server is None or (entry.project and not logged):
            return None
        today = self._recognize(snapshot, entry.server)
        return today if logged is None or (today and today.id == logged) else known_server(logged)

    def files_not_loaded(self) -> list[str]:
        """Files that decided calls and still exist, but are not in use here. A gateway had them by a flag."""
        missed = set()
        for source, snapshot in self._sources:
            file = source.rpartition(":")[0]
            path = os.path.realpath(snapshot.options.folder / file)
            if os.path.isfile(path) and all(os.path.realpath(one.path) != path for one in snapshot.sources):
                missed.add(path)
        return sorted(missed)

    def _restore(self, facts: Json) -> tuple[Json, Context, Snapshot]:
        folder = facts.get("workspace")
        if folder not in self._snapshots:
            self._snapshots[folder] = Snapshot.load(replace(self._options, folder=Path(str(folder))))
        snapshot = self._snapshots[folder]
        context = Context(
            mode=self._options.mode or facts.get("mode", "default"),
            interactive=facts.get("interactive", True),
            trust_annotations=facts.get("trust_annotations", False),
            folder=snapshot.folder,
            trust=facts.get("trust", False),
            workspace=str(snapshot.options.folder),
            protected=self._protected,
            project=facts.get("project"),
        )
        return facts, context, snapshot
