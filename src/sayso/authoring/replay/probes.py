"""Conditions, put to arguments that are partly hidden. None means that the hidden part decides."""

from __future__ import annotations

import copy
import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from sayso.authoring.replay.redacted import (
    MARK,
    OMITTED_WORD,
    REDACTED_WORD,
    has_hidden_key,
    hides_host,
    is_hidden,
)
from sayso.policy.conditions.argstring import quote
from sayso.policy.conditions.arguments import argument_tests
from sayso.policy.conditions.compiled import Test
from sayso.policy.conditions.patterns import Pattern
from sayso.policy.match import NO, YES, texts
from sayso.policy.match_input import MatchInput
from sayso.policy.names import literal_head
from sayso.policy.shell.words import Word

_ABSENT = object()
_LOOKS_AROUND = re.compile(r"\$|\\[Zz]|\(\?<?[=!]")
_LEADING_KEY = re.compile(r'(\\x00)?("[\w-]+":)(?![?*{])')


class ArgumentProbe:
    """`args.NAME`"""

    def __init__(self, name: str, spec: Any, broad: bool) -> None:
        self._name, self._broad = name, broad
        self._operators = [
            (key, wanted, argument_tests({"value": {key: wanted}}, broad)[0][1])
            for key, wanted in (spec if isinstance(spec, Mapping) else {"oneOf": [spec]}).items()
        ]

    def result(self, args: Mapping[str, Any], workspace: str | None) -> int | None:
        results = {self._judge(value, workspace) for value in _values(args, self._name)}
        known = {result for result in results if result is not None}
        if self._broad:
            return YES if YES in known else None if None in results else max(known)
        return NO if known - {YES} else None if None in results else YES

    def _judge(self, value: Any, workspace: str | None) -> int | None:
        if value is _ABSENT:
            return NO
        subject = MatchInput({"value": value}, workspace)
        known = []
        for key, wanted, test in self._operators:
            if not is_hidden(value) or _is_settled(key, wanted, value):
                known.append(test(subject))
            elif key in ("glob", "regex"):
                match = _glob if key == "glob" else _search
                found = {match(source, value) for source in texts(wanted, key)}
                known += [YES] if YES in found else [NO] if found == {NO} else []
        return NO if NO in known else min(known) if len(known) == len(self._operators) else None


def command_result(key: str, spec: Any, broad: bool, test: Test, subject: MatchInput) -> int | None:
    """`commandPrefix` and `commandRegex`"""
    part = subject.part
    if part is None:
        return None if "command" not in subject.args and any(map(is_hidden, subject.args)) else test(subject)
    if not is_hidden(part.text):
        return test(subject)
    start = MARK.split(part.text)[0]
    if key == "commandPrefix":
        if any(prefix.strip().startswith(start) for prefix in texts(spec, key, may_be_empty=True)):
            return None
    else:
        written = part.text if _pattern(spec).anchored else quote(part.text)[1:]
        if _search(spec, written, at_start=True) is None:
            return None
    result = test(subject)
    if result != NO or not broad:
        return result
    # A deny or ask rule also looks past options and wrappers, where it may meet a hidden word.
    wild = copy.copy(subject)
    words = [Word(MARK.sub("*", word.text), word.dynamic or is_hidden(word.text)) for word in part.words]
    wild.part = part._replace(words=words)
    return NO if test(wild) == NO else None


def pattern_result(source: str, test: Test, subject: MatchInput) -> int | None:
    """`argsPattern`"""
    result = test(subject)
    if subject.strings is None or not is_hidden(subject.strings[0]):
        return result
    if has_hidden_key(subject.pattern_args or subject.args):  # then even the order is unknown
        return None
    found = {_search_printed(source, text) for text in subject.strings}
    return None if None in found else result


def _values(value: Any, name: str | None) -> Iterator[Any]:
    """Everything that a dotted name leads to, as the engine follows it."""
    if isinstance(value, list):
        yield from [each for item in value for each in _values(item, name)] or [_ABSENT]
    elif name is None or value == OMITTED_WORD:
        yield value
    elif isinstance(value, Mapping):
        ways: list[tuple[str, str | None]] = [(name, None)]
        ways += [(name[:at], name[at + 1 :]) for at, char in enumerate(name) if char == "."]
        found = [each for key, rest in ways if key in value for each in _values(value[key], rest)]
        yield from found or [OMITTED_WORD if any(map(is_hidden, value)) else _ABSENT]
    else:
        yield _ABSENT if value is None else {}  # no condition can be judged on a table


def _is_settled(key: str, wanted: Any, value: str) -> bool:
    """Whether the engine's answer is the same whatever stands for the marks."""
    if value in (REDACTED_WORD, OMITTED_WORD):
        return False
    start, *_, end = MARK.split(value)
    if key == "oneOf":
        return not any(isinstance(one, str) and one.startswith(start) and one.endswith(end) for one in wanted)
    if key == "host":
        return not hides_host(value)
    if key == "under":
        return not re.match(r"[/\\~]|[A-Za-z]?$|[A-Za-z]:", start)
    return key in ("min", "max")


def _glob(glob: str, value: str) -> int | None:
    start, *_, end = MARK.split(value)
    if "/" in glob or value in (
        REDACTED_WORD,
        OMITTED_WORD,
    ):  # a hidden `..` can lead anywhere, and a number is no text
        return None
    if not re.search(r"[?[]", glob) and fnmatchcase(MARK.sub("\0", value), glob):
        return YES
    head, tail = literal_head(glob), re.split(r"[*?\]]", glob)[-1]
    starts = head.startswith(start) or start.startswith(head)
    return None if starts and (tail.endswith(end) or end.endswith(tail)) else NO


def _search(source: str, text: str, *, at_start: bool = False) -> int | None:
    if text in (REDACTED_WORD, OMITTED_WORD):
        return None
    start, *later = MARK.split(text)
    anchored = at_start or (source.startswith(("^", "(?i)^")) and not _has_choice(source))
    if anchored and _run(source, start, at_start=True, partial=True) == NO:
        return NO
    if _LOOKS_AROUND.search(source):
        return None
    # A match in what can be seen stands, if it does not hang on the kind of character beside it.
    shapes = [(f"{start}\n", f"{start}_")]
    if not (at_start or _pattern(source).anchored):
        shapes += [(f"\n{piece}\n", f"_{piece}_") for piece in later]
    stands = any(all(_run(source, each, at_start=at_start) == YES for each in pair) for pair in shapes)
    return YES if stands else None


def _search_printed(source: str, text: str) -> int | None:
    found = _search(
        source, text.replace(f'"{REDACTED_WORD}"', REDACTED_WORD).replace(f'"{OMITTED_WORD}"', OMITTED_WORD)
    )
    key = _LEADING_KEY.match(source)
    if found is not None or not key or f'"{OMITTED_WORD}"' in text or _has_choice(source):
        return found
    # Quotes within a text are escaped, so a pattern that starts with a key cannot start inside one.
    text = text.replace(f'"{REDACTED_WORD}"', REDACTED_WORD)
    for match in re.finditer(re.escape("\0" * bool(key[1]) + key[2]), text):
        if _run(source, MARK.split(text[match.start() :])[0], at_start=True, partial=True) != NO:
            return None
    return NO


def _has_choice(source: str) -> bool:
    """Whether there is a | outside every group."""
    depth = 0
    for token in re.findall(r"\\.|\[(?:\\.|[^\]\\])*\]|.", source, re.S):
        depth += (token == "(") - (token == ")")
        if token == "|" and not depth:
            return True
    return False


def _run(source: str, text: str, **how: bool) -> int:
    return _pattern(source).search(text, MatchInput({}, None), **how)


@lru_cache(maxsize=1024)
def _pattern(source: str) -> Pattern:
    return Pattern(source, "regex")
