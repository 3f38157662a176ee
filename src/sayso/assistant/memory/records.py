"""What goes into the memory and what comes out of it."""

from __future__ import annotations

import re
from typing import Literal

from msgspec import Struct

from sayso.base.errors import SaysoError

SourceKind = Literal["document", "email", "memory"]
EntityKind = Literal["person", "address", "organisation", "topic"]
Mention = tuple[EntityKind, str]


class NotDownloaded(SaysoError):
    """The embedding model is not in the hub's cache on this machine."""


class Document(Struct, frozen=True):
    """A file or a message as plain text. `mentions` are the entities that its headers name."""

    title: str
    text: str
    time_ms: int | None = None
    mentions: tuple[Mention, ...] = ()


class Provenance(Struct):
    id: str
    kind: SourceKind
    name: str
    path: str | None


class Chunk(Struct):
    id: str
    text: str
    title: str
    source: Provenance
    time_ms: int
    tags: list[str]
    note: str | None


class Source(Struct):
    id: str
    kind: SourceKind
    name: str
    documents: int
    chunks: int
    latest_ms: int


class Entity(Struct):
    id: str
    kind: EntityKind
    name: str
    chunks: int


def chunk_id(row: int) -> str:
    return f"c{row}"


def source_id(row: int) -> str:
    return f"s{row}"


def row_of(prefix: Literal["c", "s"], id: str) -> int | None:
    """Each row has one spelling, so a rule about an id cannot be dodged with another."""
    return int(id[1:]) if re.fullmatch(prefix + "[1-9][0-9]{0,17}", id) else None
