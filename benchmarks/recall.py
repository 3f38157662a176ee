"""How often the memory finds the evidence for LoCoMo's questions: python benchmarks/recall.py PATH

PATH is locomo10.json, or a folder with one JSON file for each conversation, from
https://github.com/snap-research/locomo (Maharana et al., 2024; CC BY-NC 4.0, so it is not included here).
Each conversation gets a memory of its own, with one Markdown note for each session. The ranking was tuned on
the first four conversations, which are therefore left out. Exits 1 if recall is behind another method.
"""

import argparse
import asyncio
import json
import math
import re
import sys
import tempfile
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path

from sayso.assistant.memory import reads, vectors
from sayso.assistant.memory.database import Memory
from sayso.assistant.memory.ingest import Ingest
from sayso.assistant.memory.recall import Recall, load_embedder
from sayso.assistant.settings import DEFAULT_EMBEDDING_MODEL
from sayso.assistant.tools.memory import MemoryTools, Search

TUNED_ON = 4
MEASURES = ("right session first", "right session in 5", "evidence in 5 chunks", "evidence in 10 chunks")


def conversations(path):
    if path.is_dir():
        return [json.loads(file.read_bytes()) for file in sorted(path.glob("*.json"))]
    return [{**sample["conversation"], "qa": sample["qa"]} for sample in json.loads(path.read_bytes())]


def write_notes(conversation, folder):
    """Returns each turn's note and text, by the id that the questions give as evidence."""
    folder.mkdir(parents=True, exist_ok=True)
    turns = {}
    for key, session in conversation.items():
        if re.fullmatch(r"session_\d+", key):
            lines = {
                turn["dia_id"]: f"{turn['speaker']}: {' '.join(turn['text'].split())}" for turn in session
            }
            note = folder / f"{key}.md"
            note.write_text(
                "\n\n".join([f"# {conversation[f'{key}_date_time']}", *lines.values()]), encoding="utf-8"
            )
            turns |= {id: (str(note), line) for id, line in lines.items()}
    return turns


def questions(conversation, turns):
    for question in conversation["qa"]:
        ids = re.findall(r"D\d+:\d+", str(question.get("evidence")))
        if evidence := [turns[id] for id in ids if id in turns]:
            yield question["question"], evidence


class Bm25:
    """The textbook formula, on lower-case words, over pairs of a note and a text."""

    def __init__(self, items):
        self.items = items
        self.counts = [Counter(re.findall(r"\w+", text.lower())) for _, text in items]
        self.mean = sum(count.total() for count in self.counts) / len(items)
        self.holders = defaultdict(list)
        for number, count in enumerate(self.counts):
            for word in count:
                self.holders[word].append(number)

    def search(self, query):
        scores = Counter()
        for word in re.findall(r"\w+", query.lower()):
            holders = self.holders[word]
            rarity = math.log(1 + (len(self.items) - len(holders) + 0.5) / (len(holders) + 0.5))
            for number in holders:
                times, length = self.counts[number][word], self.counts[number].total()
                scores[number] += rarity * times * 2.2 / (times + 1.2 * (0.25 + 0.75 * length / self.mean))
        return [self.items[number] for number, _ in scores.most_common(50)]


def score(found, evidence):
    right = {note for note, _ in evidence}
    notes = list(dict.fromkeys(note for note, _ in found))
    holds = [any(line[:200] in text for _, line in evidence) for _, text in found[:10]]
    return bool(right & set(notes[:1])), bool(right & set(notes[:5])), any(holds[:5]), any(holds)


async def measure(conversation, home, model, scores):
    turns = write_notes(conversation, home / "notes")
    with closing(Memory(home)) as memory:
        Ingest(memory, [home / "notes"]).run()
        embedder = load_embedder(model)
        with memory.reading() as db:
            lacking = vectors.lacking(db, embedder.id)
            chunks = reads.chunks(db, [row for (row,) in db.execute("SELECT id FROM chunks")])
        vectors.fill(memory, embedder, lacking)
        tools = MemoryTools(memory, Recall(memory, model))
        by_chunk = Bm25([(chunk.source.path, f"{chunk.title}\n{chunk.text}") for chunk in chunks])
        by_note = Bm25([(str(note), note.read_text("utf-8")) for note in sorted((home / "notes").iterdir())])
        for query, evidence in questions(conversation, turns):
            for name, tool in (("memory.recall", tools.recall), ("memory.search", tools.search)):
                found = (await tool(Search(query, 50), None)).chunks
                scores[name].append(score([(chunk.source.path, chunk.text) for chunk in found], evidence))
            scores["BM25 on chunks"].append(score(by_chunk.search(query), evidence))
            scores["BM25 on sessions"].append(score(by_note.search(query), evidence)[:2])


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("path", type=Path)
    parser.add_argument("--tuning", action="store_true", help="use the conversations that were tuned on")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the memories, and their embeddings")
    options = parser.parse_args()
    numbered = list(enumerate(conversations(options.path)))
    scores = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        for number, conversation in numbered[:TUNED_ON] if options.tuning else numbered[TUNED_ON:]:
            home = (options.keep or Path(scratch)).resolve() / str(number)
            asyncio.run(measure(conversation, home, DEFAULT_EMBEDDING_MODEL, scores))
    rates = {
        name: [sum(each) / len(each) for each in zip(*rows, strict=True)] for name, rows in scores.items()
    }
    print(f"{len(scores['memory.recall'])} questions".ljust(18) + "".join(f"{name:>23}" for name in MEASURES))
    for name, row in rates.items():
        print(name.ljust(18) + "".join(f"{rate:>23.1%}" for rate in row))
    ours = rates["memory.recall"]
    sys.exit(any(other > own for row in rates.values() for other, own in zip(row, ours, strict=False)))


if __name__ == "__main__":
    main()
