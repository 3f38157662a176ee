"""What each part of a shell command touches."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from sayso.policy.call import ToolCall
from sayso.policy.disk import LOCAL_DISK, Disk
from sayso.policy.places import Places
from sayso.policy.shell.analysis import analyze
from sayso.policy.shell.disk import LOCAL, EntryType, FileSystem
from sayso.policy.shell.effects import Access, Effects, Place
from sayso.policy.touches.aims import guessed_aims
from sayso.policy.touches.danger import guessed_danger
from sayso.policy.touches.guess import guess, vocabulary
from sayso.policy.touches.model import FileUse, Touches, file_use, texts_in


def command_touches(call: ToolCall, places: Places) -> tuple[Touches, ...]:
    """One for each item of `read_command`: the whole line, and then its parts."""
    cwd, others = (places.cwd, {}) if call.is_builtin else split_arguments(call.args, places)
    place = Place(cwd, places.disk.home(), places.project, places.temporary)
    effects = analyze(call.args["command"], place, _file_system(places.disk), bash=call.is_bash)
    parts = tuple(_touches(each, places) for each in effects)
    if call.is_builtin:
        return parts
    # The tool's other arguments may change what any part does.
    guessed = guess(others, places, may_write=True)
    if guessed.files:  # one of them may be the folder in which the command runs
        in_line = guess({"command": call.args["command"]}, places, may_write=False).files
        guessed = replace(guessed, files=(*guessed.files, *(use for use in in_line if use.relative)))
    is_steered = bool(guessed_aims(others, every=(str,)))
    danger = guessed_danger(call.tool, others, is_shell=True) or _danger_with_words(call, place, places.disk)
    return tuple(
        replace(
            part,
            files=(*part.files, *guessed.files),
            urls=(*part.urls, *guessed.urls),
            complete=part.complete and not is_steered,
            presumed=True,
            truncated=guessed.truncated,
            danger=part.danger or danger,
        )
        for part in parts
    )


def _danger_with_words(call: ToolCall, place: Place, disk: Disk) -> str | None:
    """Some tools take the program as `command`, and the rest of its words as a list."""
    for name in vocabulary()["words"]:
        if words := list(texts_in(call.args.get(name))):
            rest = words[0] if isinstance(call.args[name], str) else shlex.join(words)
            parts = analyze(f"{call.args['command']} {rest}", place, _file_system(disk), bash=call.is_bash)
            return next((part.danger for part in parts if part.danger), None)
    return None


def split_arguments(args: Mapping[str, Any], places: Places) -> tuple[str, dict[str, Any]]:
    """The folder in which an MCP tool runs its command, and its other arguments."""
    others = {name: value for name, value in args.items() if name != "command"}
    names = [name for name in vocabulary()["folders"] if isinstance(others.get(name), str)]
    folder = places.disk.canonical(others[names[0]], places.cwd) if len(names) == 1 else None
    if folder is None or ".." in others[names[0]]:
        return places.cwd, others
    del others[names[0]]
    return folder, others


def _touches(effects: Effects, places: Places) -> Touches:
    # A link may stand for a folder, and then makes all that is below its name.
    makes_links = any(words[:1] == ("ln",) for words in effects.programs)
    files = tuple(
        _file_use(each._replace(recursive=True) if makes_links and each.kind == "write" else each, places)
        for each in effects.files
    )
    # A grant for the bare program is given for reads, so it must not fit an upload.
    passes_for_a_read = effects.known and effects.sends and len(effects.scope or ()) == 1
    return Touches(
        files=files,
        urls=effects.urls,
        complete=effects.known and not any(use.guessed for use in files),
        does_more=not effects.known,
        network=effects.network,
        sends=effects.sends,
        shows_secrets=effects.dumps_environment,
        danger=effects.danger,
        is_command=True,
        scope=None if passes_for_a_read else effects.scope,
        programs=effects.programs,
    )


def _file_use(access: Access, places: Places) -> FileUse:
    use = file_use(access.kind, access.path, places, guessed=access.guessed, recursive=access.recursive)
    return replace(use, patterns=access.patterns, narrowed=access.narrowed, hidden=access.hidden)


def _file_system(disk: Disk) -> FileSystem:
    if disk is LOCAL_DISK:
        return LOCAL

    def type_of(path: str) -> EntryType | None:
        return "folder" if disk.is_folder(path) else "file" if disk.exists(path) else None

    def entries(folder: str) -> dict[str, EntryType]:
        return {
            name: "folder" if is_folder else "link" if disk.is_folder(os.path.join(folder, name)) else "file"
            for name, is_folder in disk.entries(folder)
        }

    return FileSystem(entries, type_of, disk.resolve)
