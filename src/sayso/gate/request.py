"""A request: one call, and everything else that a decision about it may look at."""

from __future__ import annotations

import time
from functools import lru_cache
from typing import Any, Protocol

from msgspec import Struct, structs

from sayso.base.jsontext import Json, dumps
from sayso.gate.conversations import Conversation
from sayso.gate.definitions import ToolList, digest_of, hints_of
from sayso.policy.call import Context, Mode, ToolCall
from sayso.policy.disk import LOCAL_DISK
from sayso.policy.engine import PolicyEngine
from sayso.policy.facts import NO_FACTS, Facts
from sayso.policy.project import find_project, project_key
from sayso.state.config.snapshot import Snapshot


class Caller(Struct, frozen=True):
    id: str  # only a caller with the same id can use an answer
    name: str  # for people
    principal: str | None = None
    session: str | None = None  # None where the transport has no sessions


class AskedUpstream(Struct, frozen=True):
    """The call comes through someone who asks a person first, so the same question need not come twice."""

    by_client: bool  # it asks about calls that no rule of the user's speaks of
    gateway_name: str | None = None  # this server's name at a gateway in front that follows the same rules


class ServerSettings(Protocol):
    """How far the user trusts a server."""

    @property
    def trust_annotations(self) -> bool: ...

    @property
    def trust(self) -> bool: ...


class ToolContext:
    """All that bears on one tool's calls but their arguments and caller. Reused until something changes."""

    def __init__(
        self, rules: PolicyEngine, context: Context, listing: ToolList, name: str, shown_as: str | None = None
    ) -> None:
        self.rules, self.context, self.listing, self.name = rules, context, listing, name
        self.shown_as = None if shown_as == name else shown_as
        self.definition: Json = listing.tools[name]
        self.hints = hints_of(self.definition)
        self.overrides = listing.overrides.get(name)
        self.uses_vouching = rules.needs_vouching(context)
        # As grants know it: the worktrees of one repository are one project.
        workspace = context.workspace or LOCAL_DISK.working_folder()
        self.project = _project_of(context.project, workspace, int(time.monotonic()))
        self.for_replay = self._for_replay()
        self._varied: tuple[tuple[Mode | None, str | None], ToolContext] | None = None

    @classmethod
    def under(
        cls,
        snapshot: Snapshot,
        server: ServerSettings,
        listing: ToolList,
        name: str,
        shown_as: str | None = None,
    ) -> ToolContext:
        """A listed tool under the user's present files."""
        context = snapshot.context(
            trust_annotations=server.trust_annotations, trust=server.trust, known_server=listing.known_server
        )
        return cls(snapshot.engine, context, listing, name, shown_as)

    def as_the_client_has_it(self, mode: Mode | None, project: str | None) -> ToolContext:
        """With the mode and the project that a hook has seen. None keeps what this has."""
        if self._varied is None or self._varied[0] != (mode, project):
            context = self.context
            context = structs.replace(context, mode=mode or context.mode, project=project or context.project)
            self._varied = (
                (mode, project),
                ToolContext(self.rules, context, self.listing, self.name, self.shown_as),
            )
        return self._varied[1]

    def _for_replay(self) -> str:
        """What the audit log keeps, so that a call can be judged again."""
        context = self.context
        kept = {
            "mode": context.mode,
            "interactive": context.interactive,
            "trust_annotations": context.trust_annotations,
            "folder": context.folder,
            "trust": context.trust,
            "workspace": context.workspace,
            "project": context.project,
            "known_server": context.known_server and context.known_server.id,
            "annotations": self.hints,
            "overrides": self.overrides,
            "display_name": self.shown_as,
        }
        return dumps({name: value for name, value in kept.items() if value is not None}).decode()

    def request(
        self,
        args: dict[str, Any],
        caller: Caller,
        subagent: str | None = None,
        conversation: Conversation | None = None,
    ) -> Request:
        server, principal = self.listing.server, caller.principal
        call = ToolCall(
            server, self.name, args, self.hints, subagent, principal, self.overrides, self.shown_as
        )
        return Request(call, caller, self, conversation)

    def is_hidden_from(self, caller: Caller, subagent: str | None = None) -> bool:
        """Whether a rule denies the tool whatever its arguments."""
        return self.rules.hides(self.request({}, caller, subagent).call, self.context)


class Request(Struct, frozen=True, gc=False):
    call: ToolCall
    caller: Caller
    tool: ToolContext
    conversation: Conversation | None = None
    facts: Facts = NO_FACTS  # the gate fills in what the conversation knows
    asked_upstream: AskedUpstream | None = None

    @property
    def project(self) -> str | None:
        context = self.tool.context
        if self.call.cwd and not (
            context.workspace or context.project
        ):  # only the call says where it is made
            return _project_of(None, self.call.cwd, int(time.monotonic()))
        return self.tool.project

    def watching_conversation(self) -> Conversation | None:
        """The conversation, if the mode or a rule needs to know where values come from."""
        return self.conversation if self.tool.uses_vouching else None

    def key(self) -> str:
        """Equal for two requests exactly when an answer to one will do for the other. It reads the disk."""
        return self._key(self.tool.listing.steady_digest(self.call.tool), *self._links())

    def key_without_wording(self) -> str:
        """Also equal where the tool's descriptions and titles differ."""
        return self._key(self.tool.listing.shape_digest(self.call.tool), *self._links())

    def key_across_rounds(self) -> str:
        """For a call that is under way, and may itself have changed the disk."""
        return self._key(self.tool.listing.steady_digest(self.call.tool))

    def _links(self) -> list[tuple[str, ...]]:
        """Each path that leads elsewhere, and where to. A yes to a file is no yes to a later link."""
        from sayso.policy.touches.inspection import inspect
        from sayso.policy.touches.model import PER_PROCESS

        files = inspect(self.call, self.tool.context, self.facts).whole.files
        links = {use.forms for use in files if len(use.forms) > 1}
        return sorted(forms for forms in links if not forms[0].startswith(("/dev/std", *PER_PROCESS)))

    def _key(self, definition: str, *links: tuple[str, ...]) -> str:
        call = self.call
        tool = call.server, self.tool.listing.identity, definition
        place = [call.cwd] if call.is_builtin else []
        return digest_of([self.caller.id, call.subagent, *tool, call.args, *place, *links])


@lru_cache(maxsize=64)
def _project_of(project: str | None, workspace: str, second: int) -> str | None:
    """Kept for a second, since the library makes a context for each call."""
    folder = project or find_project(workspace)
    return folder and project_key(folder)
