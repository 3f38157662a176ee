"""The tree that a Bash command line is parsed into."""

from __future__ import annotations

from typing import Literal, NamedTuple


class Piece(NamedTuple):
    """A stretch of a word.

    `text` is the characters of a "text" piece, and the name of a "variable". A "command" is `$(...)` and a
    "process" is `<(...)`. "other" is any further expansion, whose `text` is its source.
    """

    kind: Literal["text", "variable", "command", "process", "other"]
    text: str = ""
    quoted: bool = False
    body: Block | None = None  # the commands that run to expand it


RawWord = list[Piece]
CompoundKind = Literal["subshell", "group", "if", "while", "for", "case", "function"]


class Redirect(NamedTuple):
    descriptor: str  # the digits before the operator, if any
    operator: str
    target: RawWord  # for a here-document, its body

    @property
    def is_text(self) -> bool:
        """Whether this is a here-document or a here-string."""
        return self.operator.startswith("<<")

    @property
    def opens_nothing(self) -> bool:
        """Whether this only joins, closes or silences streams, as `2>&1` and `>/dev/null` do."""
        target = plain_text(self.target)
        if target is None or self.is_text:
            return False
        joins = self.operator.endswith("&") and (target == "-" or (target.isascii() and target.isdigit()))
        return joins or target == "/dev/null"


class Simple:
    """Assignments, then a program and its arguments, with redirections anywhere among them."""

    def __init__(self, text: str = "") -> None:
        self.text = text
        self.assignments: list[tuple[str, RawWord]] = []
        self.words: list[RawWord] = []
        self.redirects: list[Redirect] = []
        self.enclosing: list[Compound] = []


class Compound:
    """`blocks` of an "if" are condition, body, condition, body..., and those of a "while" one such pair."""

    def __init__(self, kind: CompoundKind) -> None:
        self.kind = kind
        self.blocks: list[Block] = []
        self.words: list[RawWord] = []  # what a "for" loops over, or a "case" looks at
        self.variable = ""  # of a "for"
        self.first: Simple | None = None  # answers for the redirections and words of the whole
        self.redirects: list[Redirect] = []


class Pipeline(NamedTuple):
    commands: list[Simple | Compound]
    negated: bool
    operator: str  # the "&&" or "||" before it, if any


class Chain(NamedTuple):
    """Pipelines joined by `&&` and `||`."""

    pipelines: list[Pipeline]
    background: bool


Block = list[Chain]


def negated(block: Block) -> Block:
    """`! { block; }`"""
    group = Compound("group")
    group.blocks.append(block)
    return [Chain([Pipeline([group], True, "")], False)]


def plain_text(word: RawWord) -> str | None:
    """The word without its quotes, if it has no variable or substitution."""
    if any(piece.kind != "text" for piece in word):
        return None
    return "".join(piece.text for piece in word)
