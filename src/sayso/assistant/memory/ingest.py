"""Keeping the memory in step with files, and forgetting them again."""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from sqlite3 import Connection
from typing import NamedTuple

from msgspec import Struct

from sayso.assistant.memory import mail, maildir, office, pages, writes
from sayso.assistant.memory.database import Memory
from sayso.assistant.memory.records import Document, SourceKind, row_of
from sayso.base.errors import SaysoError

MAX_FILE_BYTES = 64 * 1024 * 1024  # a mailbox is read message by message, and may be any size
# Part of each file's stamp. Change it when the readers improve, and every file is read once more.
_READERS = "r2"
_BATCH = 50  # documents in a transaction; a running server gets its turn to write between two


class Format(NamedTuple):
    kind: SourceKind
    read: Callable[[bytes, str], Document]
    mailbox: bool = False


FORMATS = {
    **dict.fromkeys((".md", ".markdown", ".mdx"), Format("document", pages.read_markdown)),
    **dict.fromkeys((".txt", ".text"), Format("document", pages.read_text)),
    ".rst": Format("document", pages.read_restructured),
    ".pdf": Format("document", office.read_pdf),
    ".docx": Format("document", office.read_docx),
    **dict.fromkeys((".html", ".htm", ".xhtml"), Format("document", pages.read_html)),
    ".eml": Format("email", mail.read_message),
    **dict.fromkeys((".mbox", ".mbx"), Format("email", mail.read_message, mailbox=True)),
}


class Skipped(Struct):
    path: str
    reason: str


class IngestReport(Struct):
    """Counts of documents, except that `ignored` counts the files in folders that are of other types."""

    added: int = 0
    updated: int = 0
    unchanged: int = 0
    removed: int = 0
    ignored: int = 0
    skipped: list[Skipped] = []
    ignored_types: dict[str, int] = {}  # by extension


class _File(NamedTuple):
    path: Path
    root: Path
    format: Format
    status: os.stat_result


def roots(memory: Memory) -> list[Path]:
    """The paths that were ingested before."""
    with memory.reading() as db:
        query = "SELECT DISTINCT name FROM sources WHERE kind != 'memory' ORDER BY name"
        return [Path(name) for (name,) in db.execute(query)]


def forget(memory: Memory, targets: Iterable[str]) -> int:
    """Remove sources by id, namespaces by name, and files by path. Returns the number of documents."""
    with memory.writing() as db:
        doomed: dict[int, str] = {}
        for target in targets:
            if not (found := _named(db, target)):
                raise SaysoError(f"nothing in the memory is called {target!r}; see `sayso assistant sources`")
            doomed.update(found)
        writes.drop_documents(db, doomed)
        db.executemany("DELETE FROM files WHERE path = ?", [(path,) for path in set(doomed.values())])
        writes.drop_empty_sources(db)
    memory.compact()
    return len(doomed)


class Ingest:
    """One run. Making it finds the files; `run` reads them."""

    def __init__(self, memory: Memory, paths: Iterable[Path]) -> None:
        self.report = IngestReport()
        self._memory = memory
        self._files: dict[Path, _File] = {}
        self._folders: list[Path] = []
        given = sorted({Path(os.path.realpath(os.path.expanduser(path))) for path in paths})
        known = {*roots(memory), *given}
        for path in given:
            # A file belongs to one source, the outermost, however often its folders are named.
            self._find(path, next(place for place in [*reversed(path.parents), path] if place in known))
        self.total_bytes = sum(file.status.st_size for file in self._files.values())

    def run(self, advance: Callable[[int], None] = lambda _: None) -> IngestReport:
        self._follow_renamed_mail()
        for file in self._files.values():
            done = 0
            try:
                for position in self._sync(file):
                    advance(position - done)
                    done = position
            except (OSError, pages.Unreadable) as problem:
                self._skip(file.path, problem)
            advance(file.status.st_size - done)
        with self._memory.writing() as db:
            for folder in self._folders:
                self._drop_deleted(db, folder)
            writes.drop_empty_sources(db)
        if self.report.added + self.report.updated > 1000:
            self._memory.compact()
        return self.report

    def _find(self, path: Path, root: Path) -> None:
        if not os.path.isdir(path):
            self._consider(path, root, named=True)
            return
        self._folders.append(path)
        for folder, folders, names in os.walk(path, onerror=lambda error: self._skip(error.filename, error)):
            folders[:] = sorted(name for name in folders if _is_wanted(folder, name))
            # Word keeps a lock file named ~$… beside each open document.
            for name in sorted(name for name in names if not name.startswith((".", "~$"))):
                self._consider(Path(folder, name), root, named=False)

    def _consider(self, path: Path, root: Path, *, named: bool) -> None:
        try:
            suffix = ".eml" if maildir.is_message(path) else path.suffix.lower()
            format = FORMATS.get(suffix) or _sniff(path, named=named)
            if not format and not named:
                kind = _printable(suffix) or "no extension"
                self.report.ignored += 1
                self.report.ignored_types[kind] = self.report.ignored_types.get(kind, 0) + 1
                return
            status = path.stat()
            if not stat.S_ISREG(status.st_mode):
                raise pages.Unreadable("it is not a regular file")
            if not format:
                raise pages.Unreadable(f"only these types are read: {', '.join(FORMATS)}")
            if status.st_size > MAX_FILE_BYTES and not format.mailbox:
                raise pages.Unreadable(f"it is larger than {MAX_FILE_BYTES >> 20} MiB")
            if _printable(path) != str(path):
                raise pages.Unreadable("its name is not UTF-8")
            self._files[path] = _File(path, root, format, status)
        except (OSError, pages.Unreadable) as problem:
            self._skip(path, problem)

    def _follow_renamed_mail(self) -> None:
        """A message that was read or flagged since the last run keeps its notes, tags and vectors."""
        messages = {maildir.identity(path): path for path in self._files if path.parent.name == "cur"}
        with self._memory.writing() as db:
            for folder in {folder for folder, _ in messages}:
                stored = _below(db, folder / "new") + _below(db, folder / "cur")
                paths = {path for _, path in stored}
                for row, old in stored:
                    new = messages.get(maildir.identity(Path(old)))
                    if new and str(new) not in paths and _is_deleted(old):
                        db.execute("UPDATE OR IGNORE documents SET path = ? WHERE id = ?", (str(new), row))
                        db.execute("UPDATE OR REPLACE files SET path = ? WHERE path = ?", (str(new), old))

    def _sync(self, file: _File) -> Iterator[int]:
        """Yields how far into the file it has come."""
        path, status = str(file.path), file.status
        stamp = f"{_READERS} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {file.root}"
        with self._memory.reading() as db:
            known = dict(db.execute("SELECT key, digest FROM documents WHERE path = ?", (path,)))
            last = db.execute("SELECT stamp FROM files WHERE path = ?", (path,)).fetchone()
        if last == (stamp,):
            self.report.unchanged += len(known)
            return
        outdated = bool(last) and not last[0].startswith(f"{_READERS} ")
        kept: set[str] = set()
        problems = len(self.report.skipped)
        with open(path, "rb") as stream:
            parts = mail.split_mailbox(stream) if file.format.mailbox else iter([stream.read()])
            changes = self._changes(file, parts, known, kept, outdated)
            while len(batch := list(islice(changes, _BATCH))) == _BATCH:
                with self._memory.writing() as db:
                    self._write(db, file, batch)
                yield stream.tell()
        with self._memory.writing() as db:
            self._write(db, file, batch)
            gone = [(path, key) for key in known.keys() - kept]
            db.executemany("DELETE FROM documents WHERE path = ? AND key = ?", gone)
            self.report.removed += len(gone)
            if len(self.report.skipped) == problems:
                db.execute("INSERT OR REPLACE INTO files VALUES (?, ?)", (path, stamp))

    def _changes(
        self, file: _File, parts: Iterator[bytes], known: dict[str, str], kept: set[str], outdated: bool
    ) -> Iterator[tuple[str, str, Document]]:
        for number, data in enumerate(parts, 1):
            digest = writes.digest_of(data)
            key = (mail.message_id(data) or digest) if file.format.mailbox else ""
            key = digest if key in kept else key
            if key in kept:
                continue
            if known.get(key) == digest and not outdated:
                kept.add(key)
                self.report.unchanged += 1
                continue
            try:
                document = _read(file, data)
            except pages.Unreadable as problem:
                if not file.format.mailbox:
                    raise
                kept.add(key)
                self._skip(file.path, pages.Unreadable(f"message {number}: {problem}"))
                continue
            if not document.text.strip():
                continue
            kept.add(key)
            if known.get(key) == digest:
                self.report.unchanged += 1
            elif key in known:
                self.report.updated += 1
            else:
                self.report.added += 1
            yield key, digest, document

    def _write(self, db: Connection, file: _File, batch: list[tuple[str, str, Document]]) -> None:
        source = writes.put_source(db, file.format.kind, str(file.root))
        statement = "UPDATE documents SET source = :source WHERE path = :path AND source != :source"
        db.execute(statement, {"source": source, "path": str(file.path)})
        for key, digest, document in batch:
            writes.put_document(db, source, str(file.path), key, digest, document, force=True)

    def _drop_deleted(self, db: Connection, folder: Path) -> None:
        for row, path in _below(db, folder):
            if Path(path) not in self._files and _is_deleted(path):
                writes.drop_documents(db, [row])
                db.execute("DELETE FROM files WHERE path = ?", (path,))
                self.report.removed += 1

    def _skip(self, path: str | Path, problem: Exception) -> None:
        reason = problem.strerror if isinstance(problem, OSError) else None
        self.report.skipped.append(Skipped(_printable(path), reason or str(problem)))


def _read(file: _File, data: bytes) -> Document:
    """The document, in a form that the database is sure to take."""
    try:
        document = file.format.read(data, file.path.stem)
    except pages.Unreadable:
        raise
    except Exception as problem:  # whatever a reader trips over, the other files must still be read
        raise pages.Unreadable(f"it is malformed ({type(problem).__name__}: {problem})") from None
    saved = min(file.status.st_mtime_ns, time.time_ns()) // 10**6
    return Document(
        _printable(document.title[:300]),
        _printable(document.text),
        saved if document.time_ms is None else document.time_ms,
        tuple((kind, _printable(name)) for kind, name in document.mentions),
    )


def _is_wanted(parent: str, folder: str) -> bool:
    if folder == "tmp":  # a Maildir's holds messages that are still being delivered
        return not maildir.is_maildir(parent)
    if folder.startswith("."):  # a Maildir's own folders are named like .Sent
        return maildir.is_maildir(parent) and maildir.is_maildir(os.path.join(parent, folder))
    return folder != "node_modules"


def _sniff(path: Path, *, named: bool) -> Format | None:
    """Mail programs keep mailboxes in files with no extension."""
    if path.suffix or not path.is_file():
        return None
    with open(path, "rb") as file:
        lines = [*file.read(2000).splitlines(), b"", b""]
    if lines[0].startswith(b"From ") and b":" in lines[1].partition(b" ")[0]:
        return FORMATS[".mbox"]
    return FORMATS[".txt"] if named else None


def _is_deleted(path: str) -> bool:
    """A file that merely cannot be reached today keeps its place, and the notes on it."""
    try:
        os.lstat(path)
    except OSError as problem:
        return isinstance(problem, FileNotFoundError | NotADirectoryError)
    return False


def _printable(path: str | Path) -> str:
    return str(path).encode(errors="replace").decode()


def _below(db: Connection, place: Path) -> list[tuple[int, str]]:
    prefix = os.path.join(_printable(place), "")
    query = "SELECT id, path FROM documents WHERE path = ? OR (path > ? AND path < ?)"
    return db.execute(query, (_printable(place), prefix, prefix[:-1] + chr(ord(os.sep) + 1))).fetchall()


def _named(db: Connection, target: str) -> list[tuple[int, str]]:
    query = "SELECT d.id, d.path FROM documents d JOIN sources s ON s.id = d.source WHERE "
    if not target:
        return []
    return (
        db.execute(query + "s.id = ?", (row_of("s", target),)).fetchall()
        or db.execute(query + "s.kind = 'memory' AND s.name = ?", (_printable(target),)).fetchall()
        or _below(db, Path(os.path.realpath(os.path.expanduser(target))))
    )
