"""Which shell commands the person typed."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator

from sayso.gate.vouching import shapes

_MOST_WORDS = 8  # for a command that is not set apart from its sentence
_CODE = re.compile(r"```[^\n`]*\n(.*?)```|`([^`\n]+)`", re.S)
_PROGRAM = re.compile(r"[a-z./][\w./-]*")
_SENTENCE_END = re.compile(r"(?<=[\w\"'])[.,;:!?]$")
_SHORTENED = re.compile(r"(?: 2>&1)?(?: \| (?:head|tail)(?: (?:-n ?|-)\d+)?)?$")
_SPECIAL = re.compile(r"""["'`\\#(){}<\n]""")


def typed_in(prompt: str) -> Iterator[str]:
    """Each piece of a prompt that may be a command. A command without its options is another command."""
    for block, span in _CODE.findall(prompt):
        yield block or span
        if not re.search(r"\\\r?\n|<<", block):
            yield from (line.strip().removeprefix("$ ") for line in block.splitlines())
    for line in _CODE.sub("\n", prompt).splitlines():
        words = line.split()
        if len(words) > 1:
            yield line.strip().removeprefix("$ ")
        for start, first in enumerate(words):
            if _PROGRAM.fullmatch(first.strip("\"',").removesuffix(".")):
                yield from _starting_at(words, start)


def _starting_at(words: list[str], start: int) -> Iterator[str]:
    # "make sure that" does not ask for `make`.
    alone = len(words) == 1 or (start > 0 and words[start - 1].lower() == "run")
    for end in range(start + (1 if alone else 2), min(start + _MOST_WORDS, len(words)) + 1):
        written = " ".join(words[start:end])
        command = _SENTENCE_END.sub("", written)
        if command != written or end == len(words) or shapes.bare(words[end]).isalpha():
            yield command[1:-1] if command[0] in "\"'" and command[0] == command[-1] else command


def is_typed(command: str, was_typed: Callable[[str], bool], here: Collection[str]) -> bool:
    """An agent may join typed commands with `&&`, `cd` to one of `here` first, and shorten the output."""
    command = command.strip()
    if not command or was_typed(command):
        return bool(command)
    command = _SHORTENED.sub("", command, count=1)
    # Only where `&&` cannot be inside quotes or the like.
    parts = [command] if _SPECIAL.search(command) else command.split(" && ")
    if parts[0].startswith("cd ") and parts[0][3:] in here:
        del parts[0]
    return bool(parts) and all(part.strip() and was_typed(part) for part in parts)
