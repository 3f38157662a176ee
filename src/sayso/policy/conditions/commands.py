"""`commandPrefix` and `commandRegex`. The text as written can allow; what it may come to can only stop."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from sayso.policy.match import NO, UNKNOWN, YES, texts
from sayso.policy.match_input import MatchInput
from sayso.policy.shell.words import SimpleCommand, Word, operands

_SHORT_OPTIONS = re.compile(r"-[A-Za-z]+")


def _without_part(subject: MatchInput) -> int:
    return UNKNOWN if "command" in subject.args or _has_twin(subject) else NO


def _has_twin(subject: MatchInput) -> bool:
    """Some servers read keys without regard to case, and would run that one."""
    return any(key != "command" and str(key).casefold() == "command" for key in subject.args)


class CommandPrefix:
    def __init__(self, value: Any, broad: bool) -> None:
        self._prefixes = [prefix.strip() for prefix in texts(value, "commandPrefix", may_be_empty=True)]
        self._words = [_split(prefix) for prefix in self._prefixes] if broad else []
        self._broad = broad

    def match(self, subject: MatchInput) -> int:
        part = subject.part
        if not self._prefixes:
            return NO
        if part is None or _has_twin(subject):
            return _without_part(subject)
        text = part.text
        fitting = [
            prefix
            for prefix in self._prefixes
            if text.startswith(prefix) and text[len(prefix) : len(prefix) + 1] in " \t\n"
        ]
        if fitting:
            return YES if self._broad or not _exceeds(subject, part, fitting) else UNKNOWN
        if self._words and part.opaque:
            return UNKNOWN
        for wanted in self._words:
            if any(_may_run(part.words[start:], wanted) for start in part.starts):
                return UNKNOWN
        return NO


def _escalates(subject: MatchInput, part: SimpleCommand) -> bool:
    from sayso.policy.shell.escalation import escalates

    # Gemini CLI lets an allowed command take any variable, and its own tool gets its decisions.
    is_gemini = subject.call.server is None and subject.call.tool == "run_shell_command"
    return escalates(part.words, doubt_variables=not is_gemini)


def _exceeds(subject: MatchInput, part: SimpleCommand, prefixes: list[str]) -> bool:
    """Whoever allows `git log` means reading the log, and not `git log --output=file`."""
    from sayso.policy.shell.escalation import promises_reading

    return _escalates(subject, part) and all(
        promises_reading([*map(Word, _split(each))]) for each in prefixes
    )


def _split(prefix: str) -> list[str]:
    return [re.sub(r"""["']""", "", word) for word in re.findall(r"""(?:"[^"]*"|'[^']*'|\S)+""", prefix)]


def _may_run(words: Sequence[Word], wanted: list[str]) -> bool:
    """Whether these words can amount to the prefix, with options added or moved."""
    program, name = words[0].program(), Word(wanted[0]).program().text
    if words[0].text == "*" and words[0].dynamic:
        return True
    if not (program.may_be(name) or program.text.startswith(f"{name}.")):
        return False
    places = {1}
    for number, text in enumerate(wanted[1:], 2):
        if text.startswith("-"):
            if not _has_option(words[1:], text, [name, *wanted[1:]]):
                return False
            continue
        fitting = {
            at
            for place in places
            for at in {place, *operands(words, place, program=name)}
            if at < len(words) and _fits(words[at], text, last=number == len(wanted))
        }
        if any(words[at].dynamic for at in fitting):
            return True
        if not fitting:
            return False
        places = {at + 1 for at in sorted(fitting)[:8]}
    return True


def _fits(word: Word, text: str, *, last: bool) -> bool:
    if word.may_be(text):
        return True
    # `cat /etc` covers /etc/passwd, and `dd if=` any input; `git log` does not cover `git login`.
    return (
        last and word.text.startswith(text) and not (text[-1:].isalnum() and word.text[len(text)] not in "/=")
    )


def _has_option(words: Sequence[Word], option: str, command: list[str]) -> bool:
    """In any spelling: `-rf` is also `-f -R` and `--recursive --force`."""
    if any(word.text.startswith(option) or word.may_be(option) for word in words):
        return True
    given = {word.text.partition("=")[0] for word in words if word.text.startswith("--")}
    given |= {
        f"-{letter}" for word in words if _SHORT_OPTIONS.fullmatch(word.text) for letter in word.text[1:]
    }
    is_bundle = _SHORT_OPTIONS.fullmatch(option) and len(option) <= 5
    wanted = [f"-{letter}" for letter in option[1:]] if is_bundle else [option]
    return all(any(_is_given(name, given) for name in _spellings(each, command)) for each in wanted)


def _is_given(option: str, given: set[str]) -> bool:
    """A long option may be cut short."""
    return option in given or any(len(each) > 2 and option.startswith(each) for each in given)


def _spellings(option: str, command: list[str]) -> tuple[str, ...]:
    from sayso.policy.shell.table import lookup

    names = [word for word in command if not word.startswith("-")]
    entries = (lookup(" ".join(names[:length])) for length in range(len(names), 0, -1))
    return next(
        (entry.options[option].names for entry in entries if entry and option in entry.options), (option,)
    )


class CommandRegex:
    """Gemini CLI matches the command as JSON, so its users end a pattern with `"`. Others write `$`."""

    def __init__(self, value: Any, broad: bool) -> None:
        from sayso.policy.conditions.argstring import quote
        from sayso.policy.conditions.patterns import Pattern

        self._pattern, self._quote, self._broad = Pattern(value, "commandRegex"), quote, broad
        self._source = str(value)

    def match(self, subject: MatchInput) -> int:
        part = subject.part
        if part is None or _has_twin(subject):
            return _without_part(subject)
        written = part.text if self._pattern.anchored else self._quote(part.text)[1:]
        result = self._pattern.search(written, subject, at_start=True)
        if result == YES and not self._broad and self._is_exceeded(subject, part):
            return UNKNOWN
        if result != NO or not self._broad:
            return result
        return UNKNOWN if part.opaque or self._may_match(part, written, subject) else NO

    def _is_exceeded(self, subject: MatchInput, part: SimpleCommand) -> bool:
        """A pattern that spells out a reading program, and no option, is a prefix by another name."""
        from sayso.policy.shell.escalation import command_name

        if re.search(r"(?<![\w\]])-[-\w\[(]", self._source) or not _escalates(subject, part):
            return False
        return all(word in self._source for word in command_name(part.words).split(" "))

    def _may_match(self, part: SimpleCommand, written: str, subject: MatchInput) -> bool:
        readings = {(part.text, False)}
        for start in part.starts:
            first, *rest = part.words[start:]
            names = [first.program()] if first.dynamic else [first, first.program()]
            for words in ([name, *rest] for name in names):
                known = [word.text for word in takewhile(lambda word: not word.dynamic, words)]
                # What follows a dynamic word is unknown, so it is enough that the start fits.
                partial = len(known) < len(words)
                readings.add((" ".join(known + [""] * partial), partial))
        forms = readings | {(self._quote(text)[1 : -1 if cut else None], cut) for text, cut in readings}
        return any(
            self._pattern.search(text, subject, at_start=True, partial=partial)
            for text, partial in forms - {(written, False)}
        )
