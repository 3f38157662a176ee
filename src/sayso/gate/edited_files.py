"""Which files an inbox may open to draw a call's edits. The gate decides, since it has the rules."""

from __future__ import annotations

import os
import re
import socket
from collections.abc import Iterator

from msgspec import structs

from sayso.base.text import split_name
from sayso.gate.definitions import hints_of
from sayso.gate.edits import edits_in
from sayso.gate.request import Request
from sayso.policy.call import ToolCall
from sayso.policy.guards import guard_hits
from sayso.policy.touches.inspection import Inspection, inspect
from sayso.policy.touches.model import FileUse, Touches, file_use
from sayso.state.questions import EditedFile

_MOST_FILES = 20
# A tool or an argument with such a word in its name keeps its files somewhere else.
_ELSEWHERE = re.compile(
    r"host(?:name)?|server|remote|ssh|s?ftp|upload|push|repo(?:sitory)?|owner|branch|project|bucket|container"
    r"|pod|sandbox|device|machine|instance|connection|session|vault|drive|ur[li]|id"
)
_STARTING_FOLDER = re.compile(r"cwd|(?:work)?dir(?:ectory)?|folder|root|base|workspace")
_READS = re.compile(r"read|view|get|open|show|cat")


def edited_files(request: Request) -> dict[str, EditedFile]:
    """By their paths as the call spells them. A file that may not be on this machine is left out."""
    call = request.call
    edits = edits_in(call.tool, call.args, builtin=call.is_builtin)
    paths = [*dict.fromkeys(edit.path for edit in edits if edit.path)]
    inspection = inspect(call, request.tool.context, request.facts)
    files = {}
    for path in paths[:_MOST_FILES]:
        known = _known_place(request, inspection, path, is_only=len(paths) == 1)
        place = known or _likely_place(request, inspection, path)
        use = file_use("read", place, inspection.places) if place else None
        if use and not use.guessed and len(use.targets) == 1:
            real = None if _is_protected(request, use) else use.targets[0]
            files[path] = EditedFile(socket.gethostname(), real, guessed=not known)
    return files


def _known_place(request: Request, inspection: Inspection, path: str, *, is_only: bool) -> str | None:
    if request.call.is_builtin:
        return path
    if known := inspection.known:  # its data file follows a container's mounts
        written = [each for each in known.writes if is_only or each == path]
        return written[0] if len(written) == 1 else None
    return path if os.path.isabs(path) and _works_on_this_disk(request, inspection) else None


def _likely_place(request: Request, inspection: Inspection, path: str) -> str | None:
    """For a server's relative path: the one folder of the server's that it fits."""
    names_a_folder = _has_word(_STARTING_FOLDER, *_options(request.call))
    if os.path.isabs(path) or names_a_folder or not _works_on_this_disk(request, inspection):
        return None
    if path.startswith("~"):
        return path
    places = [os.path.join(folder, path) for folder in request.tool.listing.folders]
    places = [place for place in places if inspection.places.disk.exists(place)] or places
    return places[0] if len(places) == 1 else None


def _works_on_this_disk(request: Request, inspection: Inspection) -> bool:
    if not request.tool.listing.folders:
        return False
    if inspection.known:
        return inspection.known.edit
    return not _has_word(_ELSEWHERE, request.call.tool, *_options(request.call))


def _options(call: ToolCall) -> list[str]:
    return [name for name, value in call.args.items() if value and value is not True]


def _has_word(kind: re.Pattern[str], *names: str) -> bool:
    return any(kind.fullmatch(word) for name in names for word in split_name(name))


def _is_protected(request: Request, use: FileUse) -> bool:
    """Whether a guard or a rule would stand in the way of reading the file, in any mode."""
    if guard_hits(Touches(files=(use,))):
        return True
    rules, call = request.tool.rules, request.call
    context = structs.replace(request.tool.context, mode="default", interactive=True)
    read = ToolCall.builtin("read", {"file_path": use.path}, subagent=call.subagent)
    read = structs.replace(read, principal=call.principal)
    verdict = rules.check(read, structs.replace(context, known_server=None))
    if verdict.decision != "allow" and not verdict.is_default:
        return True
    # Of the server's own rules only one on the file counts, and not one that asks about every call.
    verdicts = (rules.check(read, context) for read in _reads_by_the_server(request, use.path))
    return any(
        one.decision != "allow" and one.rule and one.rule.conditions.tests and not one.is_default
        for one in verdicts
    )


def _reads_by_the_server(request: Request, path: str) -> Iterator[ToolCall]:
    if request.call.is_builtin:
        return
    listed = {name: tool for name, tool in request.tool.listing.tools.items() if _has_word(_READS, name)}
    for name, tool in (listed or {"read_file": {}}).items():
        yield structs.replace(
            request.call,
            tool=name,
            args={"path": path, "file_path": path},
            annotations={"readOnlyHint": True, **(hints_of(tool) or {})},
            overrides=None,
            display_name=None,
        )
