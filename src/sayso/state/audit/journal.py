"""The fast way into the local audit log: one `write` before each call is forwarded.

Each process appends to a file of its own, which it keeps locked. Anyone may move complete lines into the
database; how far a file has been moved is stored in the same transaction, so no line is lost or doubled.
"""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from sayso.base.jsontext import dump_lines, loads
from sayso.state import locks
from sayso.state.audit import chain
from sayso.state.audit.chain import Entry, Result
from sayso.state.db.database import Database, Reader, StoreError, newer_format, storable

FORMAT = 2
_ROTATE_BYTES = 8 << 20
_CHECK_SECONDS = 0.005
_BATCH_BYTES = 256 << 10
_decode_lines = msgspec.json.Decoder(Entry | dict[str, Any]).decode_lines


class Journal:
    def __init__(self, folder: Path) -> None:
        self._folder = self._path = folder
        self._lock = threading.Lock()
        self._fd: int | None = None
        self._size = 0
        self._check_at = 0.0
        self.results: list[Entry | Result] = []  # append to it from any thread; they ride on the next write

    def flush(self) -> None:
        if self.results:
            self.write(None)

    def close(self) -> None:
        with suppress(StoreError):
            self.flush()
        with self._lock:
            self._rotate()

    def write(self, entry: Entry | None) -> None:
        """When this returns, the entry survives the death of this process."""
        with self._lock:
            records = self.results.copy()
            del self.results[: len(records)]
            if entry:
                records.append(entry)
            data = dump_lines(records)
            try:
                # Lines in a file that someone deleted or moved are lost, so move on to a new one.
                if self._fd is not None and (now := time.monotonic()) > self._check_at:
                    self._check_at = now + _CHECK_SECONDS
                    if not locks.is_at(self._fd, self._path):
                        self._rotate()
                if self._fd is None:
                    self._folder.mkdir(mode=0o700, exist_ok=True)
                    self._path = self._folder / _new_name()
                    self._fd = locks.hold(self._path)
                if os.write(self._fd, data) < len(data):
                    raise OSError(0, "the disk is full")
            except OSError as problem:
                unused = self._fd is not None and not self._size
                self._rotate()  # nothing may follow a torn line
                if unused:
                    with suppress(OSError):
                        self._path.unlink()
                raise StoreError(
                    f"cannot write the audit log in {self._folder}: {problem.strerror}"
                ) from None
            self._size += len(data)
            if self._size > _ROTATE_BYTES:
                self._rotate()

    def _rotate(self) -> None:
        if self._fd is not None:
            os.close(self._fd)
        self._fd, self._size = None, 0


def _new_name() -> str:
    # Sorted by name, one process's files are in the order in which it wrote them.
    return f"{time.time_ns():020}-{os.urandom(4).hex()}.v{FORMAT}"


def index(folder: Path, database: Database, stop: Callable[[], bool]) -> None:
    """Move every complete line into the database, and remove the files that nobody writes any more."""
    try:
        for path in sorted(folder.glob("*.v[0-9]*")):
            version = path.suffix[2:]
            if not version.isdigit():
                continue
            if int(version) > FORMAT:
                raise newer_format(path, int(version), FORMAT)
            with suppress(FileNotFoundError), open(path, "rb") as file:
                # Lock first: only then is the end that is read the true end.
                finished = locks.try_lock(file.fileno())
                while _index_batch(path, database):
                    if stop():
                        return
                if finished:
                    if os.name == "nt":
                        file.close()
                    with suppress(PermissionError):  # Windows: another reader has it open
                        path.unlink()
                        with database.transaction() as db:
                            db.execute("DELETE FROM journals WHERE name = ?", path.name)
    except OSError as problem:
        raise StoreError(f"cannot read the audit journal in {folder}: {problem.strerror}") from None


def _index_batch(path: Path, database: Database) -> bool:
    position = "SELECT indexed FROM journals WHERE name = ?"
    if database.query(position, path.name) == [(path.stat().st_size,)]:
        return False
    # The file is opened inside the transaction, so its position cannot have been forgotten meanwhile.
    with database.transaction() as db, open(path, "rb") as file:
        start = next((row[0] for row in db.query(position, path.name)), 0)
        file.seek(start)
        data = file.read(_BATCH_BYTES) + file.readline()
        data = data[: data.rfind(b"\n") + 1]
        if data:
            chain.append(db, [record for record in _parse(data) if not _is_overtaken(db, record)])
            db.execute(
                "INSERT INTO journals VALUES (?, ?) "
                "ON CONFLICT (name) DO UPDATE SET indexed = excluded.indexed",
                path.name,
                start + len(data),
            )
    return bool(data)


def _is_overtaken(db: Reader, record: Entry | Result) -> bool:
    """Whether another process has settled this pending call since, and its file was moved in first."""
    if isinstance(record, Result) or record.outcome != "pending":
        return False
    settled = "SELECT 1 FROM audit WHERE id = ? AND outcome != 'pending' AND time + 0 >= ?"
    return bool(db.query(settled, record.id, record.time))


def _parse(data: bytes) -> list[Entry | Result]:
    if b"\\u" not in data:
        with suppress(msgspec.DecodeError, UnicodeDecodeError, TypeError):
            return [Result(**one) if isinstance(one, dict) else one for one in _decode_lines(data)]
    return [_parse_line(line) for line in data.splitlines()]


def _parse_line(line: bytes) -> Entry | Result:
    try:
        value = loads(line)
        if isinstance(value, list):
            return msgspec.convert([*map(storable, value)], Entry)
        return msgspec.convert(value, Result)
    except (ValueError, msgspec.ValidationError):
        # A power cut can leave rubbish in a file. Keep it, and keep the lines after it.
        return Entry(os.urandom(8).hex(), time.time(), "damaged", reason=ascii(line[:2000]))
