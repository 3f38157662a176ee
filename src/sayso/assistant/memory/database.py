"""The memory file, its format and its transactions."""

from __future__ import annotations

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from sayso.base.errors import FileError, SaysoError
from sayso.state.config.home import make_private

FORMAT = 1
_APPLICATION = 0x5341594D  # "SAYM"
_BUSY_SECONDS = 30

# AUTOINCREMENT throughout: an id that a model still holds must never come to mean something else.
_SCHEMA = (
    """CREATE TABLE sources (
        id INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, name TEXT NOT NULL, UNIQUE (kind, name))""",
    # A stamp is the size and times of a file that has been read to its end.
    "CREATE TABLE files (path TEXT PRIMARY KEY, stamp TEXT NOT NULL) WITHOUT ROWID",
    # `path` is empty for an entry that a tool stored. `key` tells apart the documents of one file.
    """CREATE TABLE documents (
        id INTEGER PRIMARY KEY AUTOINCREMENT, source INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE,
        path TEXT NOT NULL, key TEXT NOT NULL, title TEXT NOT NULL, time_ms INTEGER NOT NULL,
        digest TEXT NOT NULL, UNIQUE (path, key, source))""",
    "CREATE INDEX documents_by_source ON documents (source, time_ms)",
    "CREATE INDEX documents_by_time ON documents (time_ms)",
    """CREATE TABLE chunks (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        document INTEGER NOT NULL REFERENCES documents ON DELETE CASCADE, position INTEGER NOT NULL,
        tags TEXT NOT NULL DEFAULT '[]', note TEXT NOT NULL DEFAULT '', text TEXT NOT NULL)""",
    "CREATE INDEX chunks_by_document ON chunks (document, position)",
    """CREATE TABLE mentions (
        entity TEXT NOT NULL, chunk INTEGER NOT NULL REFERENCES chunks ON DELETE CASCADE,
        tagged INTEGER NOT NULL, name TEXT NOT NULL, PRIMARY KEY (entity, chunk, tagged)) WITHOUT ROWID""",
    "CREATE INDEX mentions_by_chunk ON mentions (chunk)",
    """CREATE TABLE vectors (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        chunk INTEGER NOT NULL UNIQUE REFERENCES chunks ON DELETE CASCADE,
        model TEXT NOT NULL, vector BLOB NOT NULL)""",
    "CREATE INDEX vectors_by_model ON vectors (model, chunk)",
    # Marks count as letters, or words in Indic scripts would fall apart at every vowel.
    """CREATE VIRTUAL TABLE words USING fts5 (
        title, text, remarks, tokenize = "porter unicode61 remove_diacritics 2 categories 'L* N* M* Co'")""",
    """CREATE TRIGGER chunk_removed AFTER DELETE ON chunks
        BEGIN DELETE FROM words WHERE rowid = old.id; END""",
    f"PRAGMA application_id = {_APPLICATION}",
    f"PRAGMA user_version = {FORMAT}",
)


class Memory:
    """Threads take turns on one connection each for reading and writing, so a busy writer delays no read."""

    def __init__(self, home: Path) -> None:
        self.path = make_private(home) / "memory.sqlite3"
        try:
            self.path.touch(mode=0o600, exist_ok=False)
        except FileExistsError:
            pass
        except OSError as problem:
            raise SaysoError(f"cannot create {self.path}: {problem.strerror}") from None
        try:
            self._writer = self._connect(), threading.Lock()
            self._prepare(self._writer[0])
            self._reader = self._connect("PRAGMA query_only = ON"), threading.Lock()
        except sqlite3.Error as problem:
            raise FileError(f"cannot be opened as a memory: {problem}.", self.path) from None

    def reading(self) -> AbstractContextManager[sqlite3.Connection]:
        """One snapshot, through a connection that cannot write."""
        return self._transaction(*self._reader, "BEGIN")

    def writing(self) -> AbstractContextManager[sqlite3.Connection]:
        return self._transaction(*self._writer, "BEGIN IMMEDIATE")

    def compact(self) -> None:
        """Merge the word index and empty the log. Both hold on to removed text until then."""
        with self.writing() as db:
            db.execute("INSERT INTO words (words) VALUES ('optimize')")
        db, lock = self._writer
        with lock:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        for db, lock in (self._reader, self._writer):
            with lock:
                db.close()

    def _connect(self, *pragmas: str) -> sqlite3.Connection:
        db = sqlite3.connect(self.path, _BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        for pragma in ("PRAGMA foreign_keys = ON", "PRAGMA secure_delete = ON", *pragmas):
            db.execute(pragma)
        db.execute("PRAGMA cache_size = -32000")
        return db

    def _prepare(self, db: sqlite3.Connection) -> None:
        if self._is_blank(db):
            _use_wal(db)
            with self.writing():
                if self._is_blank(db):  # another process may have been quicker
                    for statement in _SCHEMA:
                        db.execute(statement)
        if db.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
            raise FileError("this is not a sayso memory. Move it away.", self.path)
        found = db.execute("PRAGMA user_version").fetchone()[0]
        if found > FORMAT:
            problem = f"a newer sayso wrote this (format {found}; this one reads {FORMAT}). Upgrade sayso."
            raise FileError(problem, self.path)
        db.execute("PRAGMA synchronous = NORMAL")

    @staticmethod
    def _is_blank(db: sqlite3.Connection) -> bool:
        return db.execute("SELECT 1 FROM sqlite_master").fetchone() is None

    @contextmanager
    def _transaction(
        self, db: sqlite3.Connection, lock: threading.Lock, begin: str
    ) -> Iterator[sqlite3.Connection]:
        with lock:
            try:
                db.execute(begin)
                with db:
                    yield db
            except sqlite3.DatabaseError as problem:
                raise SaysoError(f"the memory in {self.path} failed: {problem}") from problem


def _use_wal(db: sqlite3.Connection) -> None:
    # This one statement does not wait for a lock by itself.
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as problem:
            if problem.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.02)
