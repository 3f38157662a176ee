"""Every change to the memory. Each is an upsert that touches no row when it has nothing new to say."""

from __future__ import annotations

import hashlib
import json
import time
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from sqlite3 import Connection
from typing import NamedTuple

from sayso.assistant.memory import chunking, entities
from sayso.assistant.memory.reads import chunk_row
from sayso.assistant.memory.records import Document, Mention, SourceKind
from sayso.assistant.memory.words import indexed


class _Stored(NamedTuple):
    id: int
    position: int
    tags: str
    note: str
    text: str


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def put_source(db: Connection, kind: SourceKind, name: str) -> int:
    row = db.execute("SELECT id FROM sources WHERE kind = ? AND name = ?", (kind, name)).fetchone()
    return row[0] if row else _insert(db, "INSERT INTO sources (kind, name) VALUES (?, ?)", kind, name)


def put_document(
    db: Connection, source: int, path: str, key: str, digest: str, document: Document, *, force: bool = False
) -> int:
    """Add a document, or bring it up to date. Chunks keep their ids, notes and tags through an edit."""
    when = int(time.time() * 1000) if document.time_ms is None else document.time_ms
    found = db.execute(
        "SELECT id, digest, title FROM documents WHERE path = ? AND key = ? AND source = ?",
        (path, key, source),
    ).fetchone()
    if not found:
        statement = "INSERT INTO documents (source, path, key, title, time_ms, digest) VALUES (?,?,?,?,?,?)"
        id = _insert(db, statement, source, path, key, document.title, when, digest)
        _put_chunks(db, id, document, retitled=False)
        return id
    id = int(found[0])
    if force or found[1] != digest:
        statement = "UPDATE documents SET title = ?, time_ms = ?, digest = ? WHERE id = ?"
        db.execute(statement, (document.title, when, digest, id))
        _put_chunks(db, id, document, retitled=found[2] != document.title)
    return id


def store(db: Connection, namespace: str, title: str, content: str, tags: Sequence[str] | None) -> list[int]:
    """The rows of the entry's chunks. The title itself is the key: any slug of it could collide."""
    source = put_source(db, "memory", namespace)
    document = put_document(db, source, "", title, digest_of(content.encode()), Document(title, content))
    rows = [chunk.id for chunk in _chunks(db, document)]
    if tags is not None:
        for row in rows:
            _remark(db, row, tags=tags)
    return rows


def note(db: Connection, chunk_id: str, text: str) -> None:
    _remark(db, chunk_row(db, chunk_id), note=text)


def tag(db: Connection, chunk_id: str, tags: Sequence[str]) -> None:
    _remark(db, chunk_row(db, chunk_id), tags=tags)


def drop_documents(db: Connection, rows: Iterable[int]) -> None:
    db.executemany("DELETE FROM documents WHERE id = ?", [(row,) for row in rows])


def drop_empty_sources(db: Connection) -> None:
    db.execute("DELETE FROM sources WHERE NOT EXISTS (SELECT 1 FROM documents WHERE source = sources.id)")


def _chunks(db: Connection, document: int) -> list[_Stored]:
    query = "SELECT id, position, tags, note, text FROM chunks WHERE document = ? ORDER BY position"
    return [_Stored(*row) for row in db.execute(query, (document,))]


def _put_chunks(db: Connection, id: int, document: Document, *, retitled: bool) -> None:
    texts = chunking.split(document.text) or [document.title]
    heirs, dropped = _pair(_chunks(db, id), texts)
    plain = entities.plain_words(document.text)
    rows = []
    for position, (text, old) in enumerate(zip(texts, heirs, strict=True)):
        if old is None:
            statement = "INSERT INTO chunks (document, position, text) VALUES (?, ?, ?)"
            row = _insert(db, statement, id, position, text)
            statement = "INSERT INTO words (rowid, title, text, remarks) VALUES (?, ?, ?, '')"
            db.execute(statement, (row, indexed(document.title), indexed(text)))
        else:
            row = old.id
            db.execute("UPDATE chunks SET position = ?, text = ? WHERE id = ?", (position, text, row))
            if retitled or text != old.text:
                statement = "UPDATE words SET title = ?, text = ? WHERE rowid = ?"
                db.execute(statement, (indexed(document.title), indexed(text), row))
                db.execute("DELETE FROM vectors WHERE chunk = ?", (row,))
        _put_mentions(db, row, [*document.mentions, *entities.extract(text, plain)], tagged=False)
        rows.append(row)
    for old in dropped:
        _bequeath(db, old, rows[min(old.position, len(rows) - 1)])
        db.execute("DELETE FROM chunks WHERE id = ?", (old.id,))


def _pair(old: list[_Stored], texts: list[str]) -> tuple[list[_Stored | None], list[_Stored]]:
    """For each new text, the chunk that it continues; and the chunks that nothing continues."""
    by_text: defaultdict[str, deque[_Stored]] = defaultdict(deque)
    for chunk in old:
        by_text[chunk.text].append(chunk)
    heirs = [by_text[text].popleft() if by_text[text] else None for text in texts]
    spare = {chunk.position: chunk for chunks in by_text.values() for chunk in chunks}
    following = 0
    for index, heir in enumerate(heirs):
        # An edited chunk is the one that stood after the same neighbour.
        heirs[index] = found = heir or spare.pop(following, None)
        following = found.position + 1 if found else following
    return heirs, list(spare.values())


def _bequeath(db: Connection, old: _Stored, heir: int) -> None:
    if old.note or old.tags != "[]":
        tags, note = db.execute("SELECT tags, note FROM chunks WHERE id = ?", (heir,)).fetchone()
        merged = "\n\n".join(filter(None, dict.fromkeys([note, old.note])))
        _remark(db, heir, tags=json.loads(tags) + json.loads(old.tags), note=merged)


def _remark(db: Connection, row: int, *, tags: Sequence[str] | None = None, note: str | None = None) -> None:
    before = db.execute("SELECT tags, note FROM chunks WHERE id = ?", (row,)).fetchone()
    tags = sorted(set(json.loads(before[0]) if tags is None else tags))
    note = before[1] if note is None else note
    if (json.dumps(tags), note) != before:
        db.execute("UPDATE chunks SET tags = ?, note = ? WHERE id = ?", (json.dumps(tags), note, row))
        db.execute("UPDATE words SET remarks = ? WHERE rowid = ?", (indexed("\n".join([*tags, note])), row))
        _put_mentions(db, row, [("topic", tag) for tag in tags], tagged=True)


def _put_mentions(db: Connection, row: int, mentions: Iterable[Mention], *, tagged: bool) -> None:
    db.execute("DELETE FROM mentions WHERE chunk = ? AND tagged = ?", (row, tagged))
    db.executemany(
        "INSERT OR IGNORE INTO mentions VALUES (?, ?, ?, ?)",
        [(entities.entity_id(mention), row, tagged, mention[1]) for mention in mentions],
    )


def _insert(db: Connection, statement: str, *values: object) -> int:
    row = db.execute(statement, values).lastrowid
    assert row is not None
    return row
