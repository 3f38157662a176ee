"""A command line, taken apart into the simple commands that it can run."""

from __future__ import annotations

import re
from functools import lru_cache

from sayso.policy.shell.words import SimpleCommand, Word, names_a_variable, program_starts, scripts

_LONGEST = 100_000
_MOST_PARTS, _MOST_STARTS, _DEEPEST = 500, 32, 8
_PLAIN = re.compile(r"[A-Za-z0-9_./+-]+(?: [A-Za-z0-9_./+:=,@%-]+)*")
_RESERVED = frozenset(
    {"if", "then", "else", "elif", "fi", "case", "esac", "for", "select", "while", "until", "do", "done"}
    | {"in", "function", "coproc", "{", "}", "!", "[[", "]]"}
)


def read_command(command: str) -> tuple[SimpleCommand, ...]:
    """The whole command, then its parts. A simple command is its own only part."""
    if len(command) > _LONGEST:
        return (SimpleCommand(command[:_LONGEST], understood=False),)
    return (_read if len(command) > 2000 else _read_again)(command)


def _read(command: str) -> tuple[SimpleCommand, ...]:
    whole = command.strip(" \t\n")
    parts: list[SimpleCommand] = []
    understood = True
    pending, allowance = [(whole, 0, False)], 2 * _LONGEST
    for script, depth, redirects in pending:
        allowance -= len(script)
        if depth > _DEEPEST or allowance < 0 or len(pending) > _MOST_PARTS:
            understood = False
            break
        found, clear = _split(script)
        understood &= clear and len(parts) + len(found) <= _MOST_PARTS
        for part in found[: _MOST_PARTS - len(parts)]:
            starts = program_starts(part.words, _MOST_STARTS)
            if len(starts) > _MOST_STARTS or (part.words and part.words[0].text in _RESERVED - {"[["}):
                understood, starts = False, starts[:1]
            understood &= not any(names_a_variable(part.words, start) for start in starts)
            parts.append(part._replace(starts=starts, redirects=part.redirects or redirects))
            for code in (code for start in starts for code in scripts(part.words, start)):
                if code.dynamic:
                    understood = False
                else:
                    pending.append((code.text, depth + 1, parts[-1].redirects))
    if len(parts) == 1 and parts[0].text == whole:
        return (parts[0]._replace(understood=understood),)
    return (SimpleCommand(whole, understood=understood), *parts)


_read_again = lru_cache(maxsize=256)(_read)


def _split(script: str) -> tuple[list[SimpleCommand], bool]:
    if _PLAIN.fullmatch(script):
        return [SimpleCommand(script, [Word(word) for word in script.split(" ")])], True
    from sayso.policy.shell.bash import simple_commands

    return simple_commands(script)
