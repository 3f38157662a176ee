"""Folder trust. It belongs to this machine, so it is a file in the home whichever store is used."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec import Struct

from sayso.base import files
from sayso.base.errors import FileError, SaysoError
from sayso.policy.call import Folder
from sayso.state.config.home import make_private, write_private
from sayso.state.db.database import newer_format

FILE = "trust.json"
FORMAT = 1


class TrustEntry(Struct):
    trusted: bool
    # The workspace folders at or below this one, each with the fingerprint of its files when trusted.
    workspaces: dict[str, str] = {}


class Trust:
    def __init__(self, entries: dict[str, TrustEntry]) -> None:
        self.entries = entries

    @classmethod
    def read(cls, home: Path) -> Trust:
        path = home / FILE
        try:
            data = files.read_bytes(path)
            import json

            saved = json.loads(data)
            if saved["format"] > FORMAT:
                raise newer_format(path, saved["format"], FORMAT)
            return cls({name: msgspec.convert(entry, TrustEntry) for name, entry in saved["folders"].items()})
        except (FileNotFoundError, NotADirectoryError):
            return cls({})
        except (
            OSError,
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
            msgspec.ValidationError,
        ) as problem:
            fix = "Delete it, then trust and distrust your folders again."
            raise FileError(f"cannot be read ({problem}). {fix}", path) from None

    def state(self, folder: Path) -> Folder:
        entry = self._nearest(folder)
        return "undecided" if entry is None else "trusted" if entry.trusted else "distrusted"

    def vouches_for(self, folder: Path, files: Mapping[Path, bytes]) -> bool:
        """Whether the user trusted this workspace folder with exactly these files."""
        entry = self._nearest(folder)
        return bool(entry and entry.trusted and entry.workspaces.get(key(folder)) == fingerprint(files))

    def _nearest(self, folder: Path) -> TrustEntry | None:
        real = Path(key(folder))
        return next(
            (self.entries[str(one)] for one in (real, *real.parents) if str(one) in self.entries), None
        )


def key(folder: Path) -> str:
    return os.path.normcase(os.path.realpath(folder))


def fingerprint(files: Mapping[Path, bytes]) -> str:
    digest = hashlib.sha256()
    for path, data in sorted(files.items()):
        digest.update(b"%s\0%d\0%s" % (os.fsencode(f"{path.parent.name}/{path.name}"), len(data), data))
    return digest.hexdigest()


def save_trust(home: Path, folder: Path, entry: TrustEntry | None) -> None:
    """None makes the folder undecided again, unless a parent's entry covers it."""
    import json

    from sayso.state.locks import locked

    try:
        with locked(make_private(home) / "trust.lock"):
            entries = Trust.read(home).entries
            entries.pop(key(folder), None)
            if entry:
                entries[key(folder)] = entry
            saved = {"format": FORMAT, "folders": msgspec.to_builtins(entries)}
            write_private(home / FILE, json.dumps(saved, indent=2).encode())
    except OSError as problem:
        raise SaysoError(f"cannot write {home / FILE}: {problem.strerror}") from None
