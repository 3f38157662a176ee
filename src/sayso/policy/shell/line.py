"""A command line, taken apart into the simple commands that it can run."""

from __future__ import annotations

import re
from functools import lru_cache

from sayso.policy.shell.bash import MOST_COMMANDS, parse
from sayso.policy.shell.pitfalls import has_code_in_subscript
from sayso.policy.shell.syntax import Block, Redirect, Simple, plain_text
from sayso.policy.shell.words import (
    SHELLS,
    SimpleCommand,
    Word,
    names_a_variable,
    program_starts,
    scripts,
    word_of,
)

_LONGEST, _LONGEST_CACHED = 100_000, 2000
_MOST_STARTS, _DEEPEST = 32, 8
_SETS_VARIABLE = re.compile(r"\b(\w+)\+?=|\b(?:for|read(?: -\w+)*) +(\w+)")
_MISPLACED = frozenset(
    {"if", "then", "else", "elif", "fi", "case", "esac", "for", "select", "while", "until"}
) | {"do", "done", "function", "coproc", "{", "}", "!"}


class Line:
    """A command line with the scripts inside it, as in `sh -c`. It is shared, and not changed once built."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.tree: Block = []
        self.commands: dict[Simple, SimpleCommand] = {}
        self.scripts: dict[Simple, dict[str, Block]] = {}  # the code that a command is given, parsed
        self.understood, self.opaque = True, False
        self._allowance = 2 * _LONGEST

    @property
    def is_simple(self) -> bool:
        return len(self.commands) == 1 and next(iter(self.commands)).text == self.text

    @property
    def parts(self) -> tuple[SimpleCommand, ...]:
        parts = tuple(self.commands.values())
        if self.is_simple:
            return (parts[0]._replace(understood=self.understood, opaque=self.opaque),)
        return (SimpleCommand(self.text, understood=self.understood, opaque=self.opaque), *parts)

    def doubt(self) -> None:
        self.understood, self.opaque = False, True

    def add_script(self, script: str, depth: int, inherited: list[Redirect]) -> Block:
        self._allowance -= len(script)
        if depth > _DEEPEST or self._allowance < 0 or len(self.commands) > MOST_COMMANDS:
            self.doubt()
            return []
        tree, findings = parse(script)
        self.understood &= findings.understood
        # The script may be for dash, which reads `[[ a || b ]]` as two commands.
        if depth and "[[" in script:
            self.understood = False
        assigned = {name for pair in _SETS_VARIABLE.findall(script) for name in pair} if "$" in script else ()
        for command in findings.commands:
            words = [word_of(word, assigned) for word in command.words]
            around = [each for compound in command.enclosing for each in compound.redirects]
            self._add_command(command, words, depth, [*inherited, *around, *command.redirects])
        if findings.opaque or (not self.understood and has_code_in_subscript(script)):
            self.doubt()
        return tree

    def _add_command(self, command: Simple, words: list[Word], depth: int, redirects: list[Redirect]) -> None:
        starts = program_starts(words, _MOST_STARTS)
        if (
            len(starts) > _MOST_STARTS
            or any(words[start].text in _MISPLACED for start in starts[:2])
            or any(words[start].text == "[[" for start in starts[1:])
        ):
            self.doubt()
            starts = starts[:1]
        self.understood &= not any(names_a_variable(words, start) for start in starts)
        self.commands[command] = SimpleCommand(
            command.text,
            words,
            starts,
            redirects=not all(each.opens_nothing for each in redirects),
            any_redirect=bool(redirects),
        )
        codes = [code for start in starts for code in scripts(words, start)]
        if any(code.dynamic for code in codes):
            self.doubt()
            if any(words[start].program().text in SHELLS for start in starts):
                # The commands of a here-document can still name the rule that denies them.
                fed = (plain_text(each.target) for each in command.redirects if each.is_text)
                codes += [Word(text) for text in fed if text]
        for text in dict.fromkeys(code.text for code in codes if not code.dynamic):
            self.scripts.setdefault(command, {})[text] = self.add_script(text, depth + 1, redirects)


def read_command(command: str, *, bash: bool = True) -> tuple[SimpleCommand, ...]:
    """The whole command, then its parts. A simple command is its own only part."""
    return read_line(command, bash=bash).parts


def read_line(command: str, *, bash: bool = True) -> Line:
    if len(command) > _LONGEST:
        line = Line(command[:_LONGEST])
        line.doubt()
        return line
    if not bash:
        return _read_other_shell(command)
    return (_read if len(command) > _LONGEST_CACHED else _read_again)(command)


def _read(command: str) -> Line:
    line = Line(command.strip(" \t\n"))
    line.tree = line.add_script(command.lstrip(" \t\n"), 0, [])
    return line


_read_again = lru_cache(maxsize=256)(_read)


def _read_other_shell(command: str) -> Line:
    """PowerShell and cmd quote in their own ways. The pieces serve only to name a rule that stops them."""
    line = Line(command.strip())
    line.doubt()
    for text in re.split(r"[;&|(){}\r\n]+", line.text)[:MOST_COMMANDS]:
        words = [Word(word.strip("'\"").replace("\\", "/")) for word in text.split()]
        if words:
            starts = program_starts(words, _MOST_STARTS)[:_MOST_STARTS]
            line.commands[Simple(text.strip())] = SimpleCommand(text.strip(), words, starts, understood=False)
    return line
