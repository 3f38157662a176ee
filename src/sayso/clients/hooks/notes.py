"""What one run of a hook leaves for the next, since each may be another process.

A note is a small file, named by a digest. It holds nothing that the log does not. A note that is lost or
unreadable costs at most a question, or a row of the log that stays open.
"""

from __future__ import annotations

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct, structs

from sayso.base.errors import SaysoError
from sayso.base.jsontext import dumps
from sayso.clients.hooks.event import HookEvent
from sayso.state.audit.chain import Entry
from sayso.state.config.home import make_private

FORMAT = 1
_KEPT_SECONDS = 7 * 86_400
_SCHEDULED_SECONDS = 400 * 86_400  # a schedule can reach a year ahead


CallState = Literal[
    "allowed",  # by a rule or a grant
    "approved",  # by a person, in the inbox
    "asked",  # sayso had the client show its dialog
    "left",  # sayso gave no opinion
    "refused",  # at the client's dialog, where a person may have been quicker to say yes
]


class CallNote(Struct):
    """A call that has been judged, and whose result has not come yet."""

    row: Entry  # as the log has it
    state: CallState
    time: float
    of_subagent: bool

    def settled_by_client(self, *, ran: bool) -> Entry:
        outcome, reason = ("allowed", None) if ran else ("denied", "The client did not run it.")
        return structs.replace(
            self.row, outcome=outcome, reason=reason, answer=None, approver=self.row.caller, channel="client"
        )


def hooks_folder(home: Path) -> Path:
    return make_private(make_private(home) / "hooks")


class Notes:
    """The notes of one session."""

    def __init__(self, home: Path, event: HookEvent) -> None:
        self._home = home
        self._folder = home / "hooks" / f"notes-{FORMAT}" / _digest([event.client, event.session])

    def first_folder(self) -> str | None:
        try:
            return os.fsdecode((self._folder / "folder").read_bytes()) or None
        except OSError:
            return None

    def set_first_folder(self, folder: str) -> None:
        self._write("folder", os.fsencode(folder))

    def add(self, event: HookEvent, note: CallNote) -> Path:
        name = f"{_call_key(event)}.{_digest(event.call_id or note.row.id)}"
        self._write(name, dumps(note))
        return self._folder / name

    def find(self, event: HookEvent) -> tuple[Path, CallNote] | None:
        """By the call's id. Where the payload has none, the latest call with the same tool and arguments."""
        if event.call_id:  # the arguments may have changed since: a person can edit them in the dialog
            found = self._read(f".{_digest(event.call_id)}")
        else:
            found = self._read(f"{_call_key(event)}.")
        return max(found, key=lambda pair: pair[1].time, default=None)

    def unfinished(self) -> list[tuple[Path, CallNote]]:
        return self._read(".")

    def update(self, path: Path, note: CallNote) -> None:
        """Does nothing if the note is gone, because then the call has ended."""
        if path.exists():
            self._write(path.name, dumps(note))

    def drop_old_sessions(self) -> None:
        import shutil

        with suppress(OSError):
            for session in self._folder.parent.iterdir():
                if time.time() - session.stat().st_mtime > _KEPT_SECONDS:
                    shutil.rmtree(session)

    def _read(self, part_of_name: str) -> list[tuple[Path, CallNote]]:
        found = []
        with suppress(OSError):
            for path in [self._folder / name for name in os.listdir(self._folder) if part_of_name in name]:
                with suppress(OSError, msgspec.DecodeError):
                    found.append((path, msgspec.json.decode(path.read_bytes(), type=CallNote)))
        return found

    def _write(self, name: str, data: bytes) -> None:
        with suppress(OSError):
            if not self._folder.is_dir():
                hooks_folder(self._home)
                self._folder.mkdir(parents=True, exist_ok=True)
            (self._folder / name).write_bytes(data)


class ScheduledPrompts:
    """Prompts that a model wrote for later. They arrive just as a person's do, perhaps in another session."""

    def __init__(self, home: Path) -> None:
        self._home, self._name = home, f"scheduled-{FORMAT}"

    def add(self, prompt: str) -> None:
        """Raises SaysoError, since a prompt that is not noted would vouch."""
        text = "".join(prompt.split())
        folder = make_private(hooks_folder(self._home) / self._name)
        try:
            for old in [
                one for one in folder.iterdir() if time.time() - one.stat().st_mtime > _SCHEDULED_SECONDS
            ]:
                old.unlink(missing_ok=True)
            if text:
                (folder / f"{len(text)}-{_digest(text)}").touch()
        except OSError as problem:
            raise SaysoError(f"cannot write in {folder}: {problem.strerror}") from None

    def holds(self, prompt: str) -> bool:
        """Also where the client has put words of its own before or after one."""
        text, folder = "".join(prompt.split()), self._home / "hooks" / self._name
        names = set(os.listdir(folder)) if folder.exists() else set()
        sizes = {int(size) for name in names if (size := name.partition("-")[0]).isdecimal()}
        return any(f"{size}-{_digest(end)}" in names for size in sizes for end in (text[:size], text[-size:]))


def _call_key(event: HookEvent) -> str:
    assert event.tool
    return _digest([event.subagent_id, event.cwd, event.tool.client_name, event.tool.args])


def _digest(value: object) -> str:
    return hashlib.sha256(dumps(value, sort=True)).hexdigest()[:24]
