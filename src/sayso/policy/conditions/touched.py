"""`reads`, `writes` and `hosts`: conditions on what a call touches, whatever its arguments are called."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import PurePath
from typing import Any, TypeVar

from sayso.policy.conditions.files import FileCondition, PathTest
from sayso.policy.conditions.hosts import Hosts
from sayso.policy.disk import inside
from sayso.policy.match import NO, UNKNOWN, YES, Invalid, texts
from sayso.policy.match_input import MatchInput
from sayso.policy.touches.model import FileUse, is_free
from sayso.policy.touches.walk import TooManyFiles, files_below

Built = TypeVar("Built")

# A condition that takes this name in a folder takes any.
_ANY_NAME = "\x01"


class TouchConditions:
    def __init__(self, keys: Mapping[str, Any], *, broad: bool, names_tool: bool, on_command: bool) -> None:
        self._broad, self._names_tool, self._on_command = broad, names_tool, on_command
        self.reads = _compile(keys, "reads", lambda spec: FileCondition(spec, "reads", broad))
        self.writes = _compile(keys, "writes", lambda spec: FileCondition(spec, "writes", broad))
        self.hosts = _compile(keys, "hosts", lambda spec: Hosts(texts(spec, "hosts")))

    def tests(self) -> list[tuple[str, Callable[[MatchInput], int]]]:
        """One test stands for all the keys, under the first."""
        tests: list[tuple[str, Callable[[MatchInput], int]]] = []
        if self.reads:
            tests.append(("reads", partial(_any_file, self.reads, False)))
        if self.writes:
            tests.append(("writes", partial(_any_file, self.writes, True)))
        if self.hosts:
            tests.append(("hosts", partial(_any_host, self.hosts)))

        def touches_any(subject: MatchInput) -> int:
            return max(test(subject) for _, test in tests)

        return [(tests[0][0], touches_any if self._broad else self._allows)]

    def _allows(self, subject: MatchInput) -> int:
        touches = subject.touches
        if not touches.complete or ((touches.does_more or touches.presumed) and not self._names_tool):
            return UNKNOWN
        if touches.shows_secrets or (touches.network and not touches.urls):
            return NO
        if not all(self.covers_url(url, subject) for url in touches.urls):
            return NO
        covered = self.covered_files(subject)
        if any(use not in covered and not runs_anyway(use, subject) for use in touches.files):
            return NO
        return YES if covered or touches.urls or self._on_command else NO

    def covers_url(self, url: str, subject: MatchInput) -> bool:
        return self.hosts is not None and self.hosts.check(url, subject) == YES

    def covered_files(self, subject: MatchInput) -> set[FileUse]:
        """A file that may be changed may also be read on the way, as an edit does."""
        files = [use for use in subject.touches.files if not use.guessed]
        covered: set[FileUse] = set()
        if self.writes:
            test = self.writes.bind(subject)
            covered = {use for use in files if use.changes and _takes_all(test, use)}
        written = {use.path for use in covered}
        test = self.reads.bind(subject) if self.reads else lambda path: NO
        return covered | {
            use for use in files if not use.changes and (use.path in written or _takes_all(test, use))
        }


def runs_anyway(use: FileUse, subject: MatchInput) -> bool:
    """Whether no rule or grant need cover this use of a file, since the default tier lets it pass."""
    context = subject.context
    may_edit = subject.call.is_builtin and context.effective_mode in ("autoEdit", "auto")
    return is_free(use, subject.places, may_edit=may_edit)


def _compile(keys: Mapping[str, Any], key: str, build: Callable[[Any], Built]) -> Built | None:
    if key not in keys:
        return None
    try:
        return build(keys[key])
    except Invalid as problem:
        raise Invalid(str(problem), key, *problem.path) from None


def _takes_all(test: PathTest, use: FileUse) -> bool:
    paths = [os.path.join(target, _ANY_NAME) if use.recursive else target for target in use.targets]
    return bool(paths) and all(test(path) == YES for path in paths)


def _any_host(hosts: Hosts, subject: MatchInput) -> int:
    touches = subject.touches
    result = max((hosts.check(url, subject) for url in touches.urls), default=NO)
    return result if touches.complete else min(result, UNKNOWN)


def _any_file(condition: FileCondition, changes: bool, subject: MatchInput) -> int:
    touches, test = subject.touches, condition.bind(subject)
    result = UNKNOWN if touches.truncated else NO
    uses = [use for use in touches.files if use.changes == changes]
    for use in uses:
        whole_folder = use.recursive or use.kind == "list" or subject.facts.disk.is_folder(use.path)
        paths = [*use.forms, *(os.path.join(form, _ANY_NAME) for form in use.forms if whole_folder)]
        paths += _from_other_folders(condition, use, subject)
        result = max(result, min(max(map(test, paths)), UNKNOWN if use.guessed else YES))
    if result == NO and (changes or subject.looks_into_searches):
        try:
            reached = (path for use in uses for path in _candidates(condition, use, subject))
            return UNKNOWN if any(map(test, reached)) else NO
        except TooManyFiles:
            return UNKNOWN
    return result


def _from_other_folders(condition: FileCondition, use: FileUse, subject: MatchInput) -> Iterator[str]:
    """A server that starts in the home takes "Documents/taxes/a.pdf" to a file that a rule may name."""
    if use.relative is None:
        return
    disk = subject.facts.disk
    steps = [step for step in PurePath(os.path.normpath(use.relative)).parts if step != os.pardir]
    for named in map(PurePath, condition.named_paths(subject) if steps else ()):
        for folder in (named, *named.parents):
            path = str(folder.parent.joinpath(*steps))
            # Many folders share a name, so the file must really be there, or have a place to be made in.
            if folder.name == steps[0] and disk.exists(os.path.dirname(path) if use.changes else path):
                yield path


def _candidates(condition: FileCondition, use: FileUse, subject: MatchInput) -> Iterator[str]:
    """The files inside a folder that are reached, as far as they could match."""
    if not use.recursive or use.kind == "list":
        return
    roots = condition.roots(subject)
    for target in use.targets:
        if roots is None or any(inside(target, root) for root in roots):
            yield from files_below(use, target, subject.places)
            continue
        for root in roots:
            if inside(root, target):
                if use.changes and subject.facts.disk.exists(root):
                    yield root  # an empty folder is deleted too
                yield from files_below(use, root, subject.places)
