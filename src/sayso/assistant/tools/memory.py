"""The tools that read and write the memory."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from sqlite3 import Connection
from typing import Annotated, TypeVar

from msgspec import Struct, structs

from sayso.annotations.presets import READ, UPSERT
from sayso.assistant.gating import CallOrigin
from sayso.assistant.memory import reads, writes
from sayso.assistant.memory.database import Memory
from sayso.assistant.memory.recall import Recall
from sayso.assistant.memory.records import Chunk, Entity, EntityKind, Source, SourceKind, chunk_id
from sayso.assistant.tools.tool import AssistantTool, NoArguments, about

T = TypeVar("T")

K = Annotated[int, about("How many to return.", minimum=1, maximum=50)]
Query = Annotated[str, about("What to look for.", minLength=1, maxBytes=4096)]
ChunkId = Annotated[str, about("A chunk's id, such as c12.", maxBytes=64)]
Tag = Annotated[str, about("A tag.", minLength=1, maxBytes=128)]
Tags = Annotated[list[Tag], about("At most 50. They replace the present tags.", maxItems=50)]
Time = Annotated[int, about("Milliseconds since 1970, inclusive.", minimum=-(2**53 - 1), maximum=2**53 - 1)]


class Search(Struct):
    query: Query
    k: K = 10


class ReadChunk(Struct):
    chunk_id: ChunkId


class Browse(Struct):
    source_kinds: Annotated[list[SourceKind], about("Any of these kinds of source.", maxItems=50)] = []
    source_ids: Annotated[list[str], about("Any of these ids from tree.list_sources.", maxItems=50)] = []
    entity_ids: Annotated[list[str], about("Any of these ids from tree.top_entities.", maxItems=50)] = []
    since_ms: Time | None = None
    until_ms: Time | None = None
    query: Annotated[str, about("Words that must all occur.", maxBytes=4096)] = ""
    k: K = 10
    offset: Annotated[int, about("How many to skip.", minimum=0, maximum=2**31 - 1)] = 0


class TopEntities(Struct):
    kind: Annotated[EntityKind, about("Leave it out for every kind.")] | None = None
    k: K = 10


class NewEntry(Struct):
    title: Annotated[str, about("Names the entry within its namespace.", minLength=1, maxBytes=1024)]
    content: Annotated[str, about("The text to remember.", minLength=1, maxBytes=1024 * 1024)]
    namespace: Annotated[str, about("A group of entries.", minLength=1, maxBytes=128)] = "default"
    tags: Tags | None = None


class Note(Struct):
    chunk_id: ChunkId
    note_text: Annotated[str, about("Replaces the present note; empty text removes it.", maxBytes=16384)]


class SetTags(Struct):
    chunk_id: ChunkId
    tags: Tags


class Found(Struct):
    notice: str | None
    chunks: list[Chunk]


class Recalled(Found):
    semantic: bool


class Page(Struct):
    chunks: list[Chunk]
    next_offset: int | None


class WholeChunk(Chunk):
    entity_ids: list[str]
    previous_id: str | None
    next_id: str | None


class Entities(Struct):
    entities: list[Entity]


class Sources(Struct):
    sources: list[Source]


class Written(Struct):
    chunk_ids: list[str]
    changed: bool


class MemoryTools:
    def __init__(self, memory: Memory, recall: Recall) -> None:
        self._memory, self._recall = memory, recall
        self.tools = [
            AssistantTool("memory.search", "Search the memory by words", READ, self.search),
            AssistantTool("memory.recall", "Search the memory by meaning", READ, self.recall),
            AssistantTool("tree.read_chunk", "Read a chunk", READ, self.read_chunk),
            AssistantTool("tree.browse", "Browse the memory", READ, self.browse),
            AssistantTool("tree.top_entities", "List the top entities", READ, self.top_entities),
            AssistantTool("tree.list_sources", "List the sources", READ, self.list_sources),
            AssistantTool("memory.store", "Store an entry", UPSERT, self.store),
            AssistantTool("memory.note", "Set a chunk's note", UPSERT, self.note),
            AssistantTool("tree.tag", "Set a chunk's tags", UPSERT, self.tag),
        ]

    async def search(self, args: Search, _: CallOrigin) -> Found:
        """Find chunks of the user's notes, pages and mail that have these words, best first. Put a phrase
        in double quotes. Titles, notes and tags are searched too."""

        def find(db: Connection) -> Found:
            if rows := reads.with_all_words(db, args.query, args.k):
                return Found(None, reads.chunks(db, rows))
            rows = reads.with_some_words(db, args.query, args.k)
            return Found(
                "No chunk has all the words; these have some." if rows else None, reads.chunks(db, rows)
            )

        return await self._read(find)

    async def recall(self, args: Search, _: CallOrigin) -> Recalled:
        """Find the chunks of the user's notes, pages and mail that are nearest in meaning to a question,
        even in other words. The nearest are returned however far off they are."""
        rows, semantic, notice = await asyncio.to_thread(self._recall.recall, args.query, args.k)
        return Recalled(notice, await self._read(lambda db: reads.chunks(db, rows)), semantic)

    async def read_chunk(self, args: ReadChunk, _: CallOrigin) -> WholeChunk:
        """Read one chunk, with its entities and the ids of the chunks before and after it."""

        def read(db: Connection) -> WholeChunk:
            row = reads.chunk_row(db, args.chunk_id)
            (chunk,) = reads.chunks(db, [row])
            before, after = reads.neighbours(db, row)
            return WholeChunk(
                **structs.asdict(chunk),
                entity_ids=reads.entities_of(db, row),
                previous_id=before,
                next_id=after,
            )

        return await self._read(read)

    async def browse(self, args: Browse, _: CallOrigin) -> Page:
        """List chunks, newest document first, that pass all the filters given. For more, call again with
        next_offset as the offset."""

        def page(db: Connection) -> Page:
            rows = reads.browse(db, **{**structs.asdict(args), "k": args.k + 1})
            return Page(reads.chunks(db, rows[: args.k]), args.offset + args.k if rows[args.k :] else None)

        return await self._read(page)

    async def top_entities(self, args: TopEntities, _: CallOrigin) -> Entities:
        """List the people, addresses, organisations and topics that the memory mentions most."""
        return Entities(await self._read(lambda db: reads.top_entities(db, args.kind, args.k)))

    async def list_sources(self, args: NoArguments, _: CallOrigin) -> Sources:
        """List the folders, files and namespaces that the memory holds, with their sizes."""
        return Sources(await self._read(reads.sources))

    async def store(self, args: NewEntry, _: CallOrigin) -> Written:
        """Remember some text. An entry with the same title in the same namespace is replaced."""

        def write() -> Written:
            with self._memory.writing() as db:
                before = db.total_changes
                rows = writes.store(db, args.namespace, args.title, args.content, args.tags)
                changed = db.total_changes != before
            if changed:
                self._recall.save_vectors(rows)
            return Written([chunk_id(row) for row in rows], changed)

        return await asyncio.to_thread(write)

    async def note(self, args: Note, _: CallOrigin) -> Written:
        """Attach a note to a chunk. A chunk has one note, so this replaces any earlier one."""
        return await self._remark(args.chunk_id, lambda db: writes.note(db, args.chunk_id, args.note_text))

    async def tag(self, args: SetTags, _: CallOrigin) -> Written:
        """Replace a chunk's tags. Each tag is also a topic that tree.browse can filter by."""
        return await self._remark(args.chunk_id, lambda db: writes.tag(db, args.chunk_id, args.tags))

    async def _read(self, read: Callable[[Connection], T]) -> T:
        def work() -> T:
            with self._memory.reading() as db:
                return read(db)

        return await asyncio.to_thread(work)

    async def _remark(self, id: str, write: Callable[[Connection], None]) -> Written:
        def work() -> Written:
            with self._memory.writing() as db:
                before = db.total_changes
                write(db)
                return Written([id], db.total_changes != before)

        return await asyncio.to_thread(work)
