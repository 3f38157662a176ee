"""Which files an inbox may open to draw a call's edits. The gate decides, since it has the rules."""

from __future__ import annotations

import os
import socket

from msgspec import structs

from sayso.gate.edits import edits_in
from sayso.gate.request import Request
from sayso.policy.call import ToolCall
from sayso.policy.guards import guard_hits
from sayso.policy.touches.inspection import Inspection, inspect
from sayso.policy.touches.model import FileUse, Touches, file_use
from sayso.state.questions import EditedFile

_MOST_FILES = 20


def edited_files(request: Request) -> dict[str, EditedFile]:
    """By their paths as the call spells them. A file that may not be on this machine is left out."""
    call = request.call
    paths = [*dict.fromkeys(edit.path for edit in edits_in(call.tool, call.args) if edit.path)]
    inspection = inspect(call, request.tool.context, request.facts)
    files = {}
    for path in paths[:_MOST_FILES]:
        use = _local_use(request, inspection, path, is_only=len(paths) == 1)
        if use and not use.guessed:
            real = inspection.places.disk.resolve(use.path)
            files[path] = EditedFile(socket.gethostname(), None if _is_protected(request, use) else real)
    return files


def _local_use(request: Request, inspection: Inspection, path: str, *, is_only: bool) -> FileUse | None:
    if known := inspection.known:  # its data file follows a container's mounts
        written = [each for each in known.writes if is_only or each == path]
        return file_use("read", written[0], inspection.places) if len(written) == 1 else None
    # Only a server knows where its relative paths start.
    if request.call.is_builtin or (request.tool.listing.shares_disk and os.path.isabs(path)):
        return file_use("read", path, inspection.places)
    return None


def _is_protected(request: Request, use: FileUse) -> bool:
    """Whether a guard or a rule would stand in the way of reading the file, in any mode."""
    if guard_hits(Touches(files=(use,))):
        return True
    context = structs.replace(request.tool.context, mode="default", interactive=True, known_server=None)
    read = ToolCall.builtin("read", {"file_path": use.path}, subagent=request.call.subagent)
    verdict = request.tool.rules.check(structs.replace(read, principal=request.call.principal), context)
    return verdict.decision != "allow" and not verdict.is_default
