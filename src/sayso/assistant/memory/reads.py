"""Searching and browsing the memory."""

from __future__ import annotations

import json
from collections.abc import Sequence
from sqlite3 import Connection

from sayso.assistant.memory import entities, words
from sayso.assistant.memory.records import (
    Chunk,
    Entity,
    EntityKind,
    Provenance,
    Source,
    chunk_id,
    row_of,
    source_id,
)
from sayso.base.errors import SaysoError
from sayso.base.text import cut

_RANK = "bm25(words, 2.0, 1.0, 2.0)"
_TREE = "chunks c JOIN documents d ON d.id = c.document JOIN sources s ON s.id = d.source"
_LIST = "(SELECT value FROM json_each(?))"
# Ranking costs time for each chunk that matches, and words that are in this many chunks say little.
COMMON, _MOST_RANKED = 1000, 2000
MOST_LOOSE_TERMS = 64


def chunk_row(db: Connection, id: str) -> int:
    row = row_of("c", id)
    if row is None or not db.execute("SELECT 1 FROM chunks WHERE id = ?", (row,)).fetchone():
        raise SaysoError(f"There is no chunk '{cut(id, 60)}'. Use an id from memory.search or tree.browse.")
    return row


def chunks(db: Connection, rows: Sequence[int]) -> list[Chunk]:
    """In the order of `rows`, less any that are gone."""
    query = f"""SELECT c.id, c.text, d.title, s.id, s.kind, s.name, d.path, d.time_ms, c.tags, c.note
        FROM {_TREE} WHERE c.id IN {_LIST}"""
    found = {}
    for row, text, title, source, kind, name, path, when, tags, note in db.execute(query, [json.dumps(rows)]):
        origin = Provenance(source_id(source), kind, name, path or None)
        found[row] = Chunk(chunk_id(row), text, title, origin, when, json.loads(tags), note or None)
    return [found[row] for row in rows if row in found]


def neighbours(db: Connection, row: int) -> list[str | None]:
    """The ids of the chunks before and after this one in its document."""
    query = """SELECT b.id FROM chunks a JOIN chunks b
        ON b.document = a.document AND b.position = a.position + ? WHERE a.id = ?"""
    found = [db.execute(query, (step, row)).fetchone() for step in (-1, 1)]
    return [chunk_id(other[0]) if other else None for other in found]


def with_all_words(db: Connection, query: str, k: int) -> list[int]:
    return _ranked(db, " AND ".join(words.parse(query).strict), k)


def with_some_words(db: Connection, query: str, k: int) -> list[int]:
    count = f"SELECT count(*) FROM (SELECT 1 FROM words WHERE words MATCH ? LIMIT {COMMON})"
    terms = words.parse(query).loose[:MOST_LOOSE_TERMS]
    counts = {term: db.execute(count, (term,)).fetchone()[0] for term in terms}
    rare = [term for term in terms if 0 < counts[term] < COMMON]
    common = [term for term in terms if counts[term] == COMMON]
    if rare:
        return _best(db, " OR ".join(rare), 0, k)
    return _ranked(db, " AND ".join(common), k) or _ranked(db, " OR ".join(common), k)


def holders(db: Connection, term: str) -> set[int]:
    """The chunks that have this term, but no more than COMMON of them."""
    query = (
        f"SELECT json_group_array(rowid) FROM (SELECT rowid FROM words WHERE words MATCH ? LIMIT {COMMON})"
    )
    return set(json.loads(db.execute(query, (term,)).fetchone()[0]))


def scored(db: Connection, match: str, k: int) -> list[tuple[int, float]]:
    """The best matches, with their BM25 scores."""
    query = f"SELECT rowid, -{_RANK} AS score FROM words WHERE words MATCH ? ORDER BY score DESC LIMIT ?"
    return db.execute(query, (match, k)).fetchall()


def browse(
    db: Connection,
    *,
    source_kinds: Sequence[str] = (),
    source_ids: Sequence[str] = (),
    entity_ids: Sequence[str] = (),
    since_ms: int | None = None,
    until_ms: int | None = None,
    query: str = "",
    k: int,
    offset: int = 0,
) -> list[int]:
    """Newest document first. A chunk must pass every filter, and one item of each list."""
    match = " AND ".join(words.parse(query).strict) or '""'
    filters = {
        f"+s.kind IN {_LIST}": json.dumps(source_kinds) if source_kinds else None,
        f"d.source IN {_LIST}": json.dumps([row_of("s", id) for id in source_ids]) if source_ids else None,
        f"c.id IN (SELECT chunk FROM mentions WHERE entity IN {_LIST})": (
            json.dumps([id for given in entity_ids for id in entities.ids_for(given)]) if entity_ids else None
        ),
        "d.time_ms >= ?": since_ms,
        "d.time_ms <= ?": until_ms,
        "c.id IN (SELECT rowid FROM words WHERE words MATCH ?)": match if query.strip() else None,
    }
    used = {clause: value for clause, value in filters.items() if value is not None}
    statement = f"""SELECT c.id FROM {_TREE} WHERE {" AND ".join(used) or 1}
        ORDER BY d.time_ms DESC, d.id DESC, c.position LIMIT ? OFFSET ?"""
    return [row for (row,) in db.execute(statement, [*used.values(), k, offset])]


def top_entities(db: Connection, kind: EntityKind | None, k: int) -> list[Entity]:
    query = """SELECT entity, min(name), count(DISTINCT chunk) AS chunks FROM mentions
        WHERE entity BETWEEN ? AND ? GROUP BY entity ORDER BY chunks DESC, entity LIMIT ?"""
    bounds = (f"{kind}:", f"{kind};") if kind else ("a", "z")
    return [Entity(id, id.split(":")[0], name, count) for id, name, count in db.execute(query, (*bounds, k))]


def entities_of(db: Connection, row: int) -> list[str]:
    query = "SELECT DISTINCT entity FROM mentions WHERE chunk = ? ORDER BY entity"
    return [id for (id,) in db.execute(query, (row,))]


def sources(db: Connection) -> list[Source]:
    query = f"""SELECT s.id, s.kind, s.name, count(DISTINCT d.id), count(*), max(d.time_ms)
        FROM {_TREE} GROUP BY s.id ORDER BY s.id"""
    return [Source(source_id(row), *rest) for row, *rest in db.execute(query)]


def _ranked(db: Connection, match: str, k: int) -> list[int]:
    """Of too many matches, the newest are ranked, and the newest that match by title, note or tag."""
    if not match:
        return []
    floor = _floor(db, match)
    best = _best(db, match, floor, k)
    if floor:
        named = f"{{title remarks}}: ({match})"
        best = _best(db, named, _floor(db, named), (k + 1) // 2) + best
    return list(dict.fromkeys(best))[:k]


def _best(db: Connection, match: str, floor: int, k: int) -> list[int]:
    query = f"SELECT rowid FROM words WHERE words MATCH ? AND rowid > ? ORDER BY {_RANK}, rowid DESC LIMIT ?"
    return [row for (row,) in db.execute(query, (match, floor, k))]


def _floor(db: Connection, match: str) -> int:
    query = f"SELECT rowid FROM words WHERE words MATCH ? ORDER BY rowid DESC LIMIT 1 OFFSET {_MOST_RANKED}"
    found = db.execute(query, (match,)).fetchone()
    return found[0] if found else 0
