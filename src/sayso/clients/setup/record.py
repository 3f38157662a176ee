"""What setup has changed, kept for undo. Clients' files hold secrets, so all of it is private."""

from __future__ import annotations

import hashlib
import json
import time
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from sayso.base.errors import FileError, SaysoError
from sayso.clients.client import ClientServer
from sayso.clients.editing.document import Keys, SettingsFile
from sayso.clients.prompt_setting import Switch
from sayso.state.config.home import make_private, write_private
from sayso.state.db.database import newer_format

FORMAT = 2  # a record of format 1 lacks only the fields that have been added


class FileRecord(Struct):
    client: str
    backup: str | None  # None: setup made the file
    # The digest of what setup wrote. None once restoring the backup would lose someone else's edit.
    written: str | None


class ServerRecord(Struct):
    client: str
    file: str
    keys: Keys
    folder: str | None
    before: dict[str, Any] | None = None  # None: it was already wrapped
    prompt_was_off: bool = False
    switch: Switch | None = None  # the one that setup turned off
    tool_switches: list[Switch] = []  # and those for single tools, whose asks it carried over

    @property
    def switches(self) -> list[Switch]:
        """In the order for turning them back on."""
        return [*reversed(self.tool_switches), *([self.switch] if self.switch else [])]


class PolicyRecord(Struct):
    client: str
    written: str  # the digest of what setup wrote


class Record(Struct):
    format: int = FORMAT
    files: dict[str, FileRecord] = {}  # by real path
    servers: list[ServerRecord] = []
    policies: dict[str, PolicyRecord] = {}  # by their names in the home's `policies`
    folders: dict[str, bool] = {}  # those trusted or distrusted after Gemini CLI

    @classmethod
    def read(cls, home: Path) -> Record:
        path = _folder(home) / "record.json"
        try:
            saved = json.loads(path.read_bytes())
            if saved["format"] > FORMAT:
                raise newer_format(path, saved["format"], FORMAT)
            return msgspec.convert(saved | {"format": FORMAT}, cls)
        except (FileNotFoundError, NotADirectoryError):
            return cls()
        except (OSError, ValueError, LookupError, TypeError, msgspec.ValidationError) as problem:
            fix = "Delete it; `sayso setup --undo` can unwrap servers without it."
            raise FileError(f"cannot be read ({problem}). {fix}", path) from None

    def save(self, home: Path) -> None:
        _write(home, "record.json", json.dumps(msgspec.to_builtins(self), indent=2).encode())

    def find(self, server: ClientServer) -> ServerRecord | None:
        place = (str(server.document.target), server.keys)
        return next((known for known in self.servers if (known.file, known.keys) == place), None)

    def entry_for(self, server: ClientServer) -> ServerRecord:
        if not (known := self.find(server)):
            folder = str(server.folder) if server.folder else None
            known = ServerRecord(server.client.name, str(server.document.target), server.keys, folder)
            self.servers.append(known)
        return known

    def note_write(self, home: Path, client: str, document: SettingsFile) -> None:
        """Back up a file that is about to change."""
        backup = back_up(home, document)
        known = self.files.get(str(document.target))
        if known is None:
            self.files[str(document.target)] = FileRecord(client, backup, digest(document.content))
        else:
            known.written = digest(document.content) if known.written == digest(document.original) else None


def back_up(home: Path, document: SettingsFile) -> str | None:
    if document.original is None:
        return None
    mark = digest(bytes(document.target) + document.original)[:8]
    name = f"{time.strftime('%Y%m%d-%H%M%S')}-{mark}-{document.path.name.lstrip('.')}"
    _write(home, f"backups/{name}", document.original)
    return name


def write_policy(home: Path, path: Path, content: bytes) -> None:
    """No content removes the file."""
    try:
        if content:
            make_private(home)
            write_private(path, content)
        else:
            path.unlink(missing_ok=True)
    except OSError as problem:
        raise SaysoError(f"cannot write {path}: {problem.strerror}") from None


def backups(home: Path) -> Path:
    return _folder(home) / "backups"


def digest(content: bytes | None) -> str:
    return hashlib.sha256(content or b"").hexdigest()


def _folder(home: Path) -> Path:
    return home / "setup"


def _write(home: Path, name: str, data: bytes) -> None:
    make_private(home)
    path = make_private(_folder(home)) / name
    try:
        write_private(path, data)
    except OSError as problem:
        raise SaysoError(f"cannot write {path}: {problem.strerror}") from None
