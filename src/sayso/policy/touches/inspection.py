"""One call, looked at closely. Nothing is worked out until a rule, a guard or a question needs it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec.structs import replace

from sayso.policy.call import Context, ToolCall
from sayso.policy.facts import NO_FACTS, Facts
from sayso.policy.hints import tool_hints
from sayso.policy.lazy import lazy
from sayso.policy.places import Places
from sayso.policy.touches.aims import Aim, guessed_aims, known_aims, unknown_aims
from sayso.policy.touches.builtin import builtin_touches
from sayso.policy.touches.danger import deletes, guessed_danger
from sayso.policy.touches.guess import guess
from sayso.policy.touches.known import known_touches
from sayso.policy.touches.model import Touches, merged

if TYPE_CHECKING:
    from sayso.policy.servers import KnownCall


class Inspection:
    def __init__(self, call: ToolCall, context: Context, places: Places) -> None:
        self.call, self.context, self.places = call, context, places
        self._args = call.args or {}

    @lazy
    def known(self) -> KnownCall | None:
        """What the server's data file says of the call."""
        server = self.context.known_server
        return None if server is None or self.call.is_builtin else server.describe(self.call.tool, self._args)

    @lazy
    def is_command(self) -> bool:
        return self.call.has_command and self.known is None

    @lazy
    def parts(self) -> tuple[Touches, ...]:
        """For a command, the whole line and then its parts. For any other call, one item."""
        call = self.call
        if self.is_command:
            from sayso.policy.touches.command import command_touches

            return command_touches(call, self.places)
        if call.is_builtin:
            return (builtin_touches(call.tool, self._args, self.places),)
        if self.known is not None:
            return (known_touches(self.known, self.places),)
        may_write = tool_hints(call, self.context.trust_annotations, None).effect != "read"
        return (guess(self._args, self.places, may_write=may_write),)

    @lazy
    def whole(self) -> Touches:
        return merged(self.parts)

    @lazy
    def aims(self) -> dict[str, Aim]:
        """The arguments whose values a narrow grant must fix."""
        if self.call.is_builtin:
            return {}
        if self.is_command:
            from sayso.policy.touches.command import split_arguments

            return guessed_aims(split_arguments(self._args, self.places)[1], every=(str,))
        if self.known is not None:
            return known_aims(self.known, self._args)
        return unknown_aims(self.call.tool, self._args)

    @property
    def is_unknown_tool(self) -> bool:
        return not (self.call.is_builtin or self.is_command or self.known)

    @lazy
    def danger_by_name(self) -> str | None:
        """For an unknown tool. It is apart from `parts`, which the guards need on calls that just run."""
        if not self.is_unknown_tool:
            return None
        if deletes(self.call.tool) and any(self.places.disk.is_folder(use.path) for use in self.whole.files):
            return "deletes recursively"
        return guessed_danger(self.call.tool, self._args)


def inspect(call: ToolCall, context: Context, facts: Facts = NO_FACTS) -> Inspection:
    return Inspection(call, context, Places(context.workspace, context.project, call.cwd, facts.disk))


def touches_of(call: ToolCall, context: Context, facts: Facts = NO_FACTS) -> Touches:
    """All that a call does, as far as sayso can tell."""
    inspection = inspect(call, context, facts)
    return replace(inspection.whole, danger=inspection.whole.danger or inspection.danger_by_name)
