"""What a rule's tests look at during one decision."""

from __future__ import annotations

from collections.abc import Mapping
from time import monotonic
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from sayso.policy.call import Context, ToolCall
from sayso.policy.facts import NO_FACTS, Facts
from sayso.policy.places import Places

if TYPE_CHECKING:
    from sayso.policy.shell.words import SimpleCommand
    from sayso.policy.touches.inspection import Inspection
    from sayso.policy.touches.model import Touches

_PATTERN_SECONDS = 1.0
_UNKNOWN_TOOL, _CONTEXT = ToolCall(None, ""), Context()


class MatchInput(Struct, eq=False):
    """A call's arguments, with work that its rules share."""

    args: Mapping[str, Any]
    workspace: str | None
    facts: Facts = NO_FACTS
    call: ToolCall = _UNKNOWN_TOOL
    context: Context = _CONTEXT
    part: SimpleCommand | None = None  # the piece of a shell command that is being judged
    part_number: int = 0  # 0 is the whole line
    pattern_args: Mapping[str, Any] | None = None  # what argsPattern sees, where that is not `args`
    strings: tuple[str, str] | None = None  # the argument string, without and with NULs
    units: dict[str, str] | None = None  # texts as UTF-16 units
    deadline: float = 0.0  # for patterns; set when the first one runs
    looks_into_searches: bool = True  # whether `reads` also sees the files below a folder that is searched
    for_grant: bool = False  # a grant's folders are real paths, so a link in their place is not followed
    _places: Places | None = None
    _inspection: Inspection | None = None

    @property
    def places(self) -> Places:
        if self._places is None:
            self._places = Places(self.workspace, self.context.project, self.call.cwd, self.facts.disk)
        return self._places

    @property
    def inspection(self) -> Inspection:
        if self._inspection is None:
            from sayso.policy.touches.inspection import Inspection

            call = ToolCall(None, "", self.args) if self.call is _UNKNOWN_TOOL else self.call
            self._inspection = Inspection(call, self.context, self.places)
        return self._inspection

    @property
    def touches(self) -> Touches:
        """Of the part that is being judged, or else of the whole call."""
        inspection = self.inspection
        if self.part is None or not inspection.is_command:
            return inspection.whole
        return inspection.parts[self.part_number]

    @property
    def is_compound_line(self) -> bool:
        """Whether this is a line whose parts are judged after it. It touches nothing by itself."""
        return self.part is not None and not self.part_number and len(self.inspection.parts) > 1

    def copy(self) -> MatchInput:
        """The copy shares the inspection, so that a command is analysed once for all of its parts."""
        return replace(self, _inspection=self.inspection, _places=self.places)

    def as_written(self) -> MatchInput:
        """Only what the call spells out: not what a command may hide, nor what a folder holds."""
        return replace(self.copy(), part=self.part and self.part.literal(), looks_into_searches=False)

    def time_left(self) -> float:
        """All of a decision's patterns share one allowance, however many rules and list items there are."""
        now = monotonic()
        if not self.deadline:
            self.deadline = now + _PATTERN_SECONDS
        return self.deadline - now
