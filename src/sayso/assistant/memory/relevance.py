"""How well chunks match a question's words, on a scale that can be added to similarity in meaning.

A score is a share of all that the question asks for, so one chance word of a long question counts for little.
The weights were chosen with benchmarks/recall.py.
"""

from __future__ import annotations

import json
import math
from collections import defaultdict
from collections.abc import Collection
from itertools import pairwise
from sqlite3 import Connection

from sayso.assistant.memory import reads, words

CANDIDATES = 50
_ALL_WORDS = 0.2  # for a chunk that has every word
_CLOSE_WORDS = 0.3  # for neighbouring words of the question that are also close in the chunk
_SURROUNDINGS = 0.75  # for the words that are in the chunk or the chunks around it
_AROUND = """SELECT a.id, b.id FROM chunks a JOIN chunks b
    ON b.document = a.document AND b.position BETWEEN a.position - 3 AND a.position + 3
    WHERE a.id IN (SELECT value FROM json_each(?))"""


def by_words(db: Connection, query: str, others: Collection[int] = ()) -> dict[int, float]:
    """Scores for the best keyword matches, and for `others`, which were found in another way."""
    scores: defaultdict[int, float] = defaultdict(float, dict.fromkeys(others, 0.0))
    holders = {term: reads.holders(db, term) for term in words.parse(query).loose[: reads.MOST_LOOSE_TERMS]}
    telling = {term: rows for term, rows in holders.items() if len(rows) < reads.COMMON}
    found = [term for term, rows in telling.items() if rows]
    if not found:  # only words that are everywhere, or nowhere
        share = (len(holders) - len(telling)) / max(len(holders), 1)
        for rank, row in enumerate(reads.with_some_words(db, query, CANDIDATES)):
            scores[row] += share * 3 / (3 + rank)
        return scores

    total = db.execute("SELECT count(*) FROM chunks").fetchone()[0]
    rarity = {term: _rarity(len(rows), total) for term, rows in telling.items()}
    whole = sum(rarity.values())
    for row, score in reads.scored(db, " OR ".join(found), CANDIDATES):
        scores[row] += score / whole
    if close := " OR ".join(f"NEAR({first} {second}, 10)" for first, second in pairwise(found)):
        for row, score in reads.scored(db, close, CANDIDATES):
            scores[row] += _CLOSE_WORDS * score / whole
    for row in reads.with_all_words(db, query, CANDIDATES):
        scores[row] += _ALL_WORDS

    around = defaultdict(set)
    for row, neighbour in db.execute(_AROUND, [json.dumps(list(scores))]):
        around[row].add(neighbour)
    for row, nearby in around.items():
        present = sum(rarity[term] for term in found if not nearby.isdisjoint(telling[term]))
        scores[row] += _SURROUNDINGS * present / whole
    return scores


def _rarity(holders: int, total: int) -> float:
    """The inverse document frequency that FTS5's bm25() uses. A word that is nowhere counts as rarest."""
    holders = max(holders, 1)
    return max(math.log((total - holders + 0.5) / (holders + 0.5)), 1e-6)
