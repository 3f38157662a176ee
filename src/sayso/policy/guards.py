"""The two guards: on reading a secret, and on writing a file that runs or grants something by itself."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from sayso.base.paths import HERE
from sayso.policy.conditions.compiled import Conditions
from sayso.policy.data import read_data
from sayso.policy.disk import POSIX, inside
from sayso.policy.match import texts
from sayso.policy.match_input import MatchInput
from sayso.policy.touches.model import FileUse, Touches

SECRET, SELF_RUNNING = "secret", "self-running"
_WILDCARDS = re.compile(r"\*+|\?")


class GuardHit(NamedTuple):
    guard: str
    path: str | None  # None for secrets that are not in a file
    use: FileUse | None = None
    pattern: str | None = None  # the search's glob, where that is what names a secret


class _GuardedFiles:
    def __init__(self, table: Mapping[str, Any]) -> None:
        files, folders = table["files"], table["folders"]
        self._files, self._folders = _matcher(files, "$"), _matcher(folders, "(?:/|$)")
        self._within, self._except = (
            _matcher(table.get("within", ()), "(?:/|$)"),
            _matcher(table["except"], "$"),
        )
        parents = {each.rpartition("/")[0].removesuffix("/**") for each in (*files, *folders)}
        self._parents = _matcher(sorted(parents - {""}), "$")
        self.programs: list[str] = table["programs"]

    def lists(self, path: str) -> bool:
        """Whether the path is one of the listed files, or is or lies in a listed folder."""
        path = _plain(path)
        return bool(self._files(path) or self._folders(path)) and not self._except(path)

    def lists_folder(self, path: str) -> bool:
        return bool(self._folders(_plain(path)))

    def is_spelt_by(self, text: str, path: str) -> bool:
        """For a path that matches the text. A folder called `.env` is still only a folder above it."""
        if path != text and inside(path, text):
            return self.lists_folder(text)
        return path == text or self.is_named_by(text)

    def guards(self, use: FileUse, path: str) -> bool:
        if use.kind == "list":  # the name of a file is no secret
            return self.lists_folder(path)
        is_parent = use.recursive and use.changes and self._parents(_plain(path))
        return self.lists(path) or bool(is_parent or self._within(_plain(path)))

    def is_named_by(self, glob: str) -> bool:
        """`*.pem` and `.env*` name a guarded file. `*` and `*.json` only happen to match some."""
        choices = re.search(r"(?<!\$)\{([^{}]*)\}", glob)
        globs = [glob.replace(choices[0], each) for each in choices[1].split(",")] if choices else [glob]
        return any(
            self.lists("/" + _WILDCARDS.sub(filling, each).lstrip("/"))
            for each in globs
            for filling in ("", "x")
        )


def _matcher(patterns: Sequence[str], end: str) -> Callable[[str], object]:
    def translate(pattern: str) -> str:
        return re.escape(pattern).replace(r"\*\*/", "(?:[^/]+/){0,8}").replace(r"\*", "[^/]*")

    rooted = "|".join(translate(each[1:]) for each in patterns if each.startswith("/")) or "(?!)"
    anywhere = "|".join(translate(each) for each in patterns if not each.startswith("/")) or "(?!)"
    # The system's own folders lie below /private on macOS.
    return re.compile(f"/(?:(?<=^/)(?:private/)?(?:{rooted})|{anywhere}){end}").search


def _plain(path: str) -> str:
    return HERE.folded(path if POSIX else path.replace("\\", "/"))


@cache
def _guarded(guard: str) -> _GuardedFiles:
    return _GuardedFiles(read_data("guards.toml")[guard])


def guard_hits(touches: Touches) -> list[GuardHit]:
    hits = [GuardHit(SECRET, None)] if touches.shows_secrets or touches.truncated else []
    for use in touches.files:
        guard = SELF_RUNNING if use.changes else SECRET
        files = _guarded(guard)
        hits += [GuardHit(guard, path, use) for path in use.forms if files.guards(use, path)]
        if not use.changes:
            globs = (glob for glob in use.patterns if not glob.startswith("!"))
            hits += [GuardHit(guard, use.path, use, glob) for glob in globs if files.is_named_by(glob)]
    return hits


def names_the_file(when: Conditions, raw: Mapping[str, Any], hit: GuardHit, subject: MatchInput) -> bool:
    """Whether a rule or grant that applies to the call spells out what the guard asks about."""
    files = _guarded(hit.guard)
    prefixes = [prefix.split() for prefix in texts(raw.get("commandPrefix", ()), "", may_be_empty=True)]
    said = subject.part.text.split() if subject.part else []
    words = [word for prefix in prefixes if said[: len(prefix)] == prefix for word in prefix]
    if hit.path is None:
        return bool(words) and words[0] in files.programs
    if hit.pattern is not None:
        return any(hit.pattern in word for word in words)
    condition = when.touched and (when.touched.writes if hit.guard == SELF_RUNNING else when.touched.reads)
    spellings = condition.spellings_of(hit.path, subject) if condition else []
    if any(files.is_spelt_by(text, hit.path) for text in spellings):
        return True
    return any(
        path == hit.path or (inside(hit.path, path) and files.lists_folder(path))
        for text in (*words, *_argument_values(raw.get("args", {})))
        for path in _paths(text, subject)
    )


def _argument_values(args: Mapping[str, Any]) -> Iterator[str]:
    for spec in args.values():
        for value in (spec.get("oneOf"), spec.get("under")) if isinstance(spec, Mapping) else (spec,):
            items = value if isinstance(value, list | tuple) else [value]
            yield from (item for item in items if isinstance(item, str))


def _paths(text: str, subject: MatchInput) -> list[str]:
    from sayso.policy.conditions.paths import expand

    if text.startswith("${"):
        return list(filter(None, [expand(text, subject, broad=False)]))
    return subject.facts.disk.readings(text.strip("'\""), subject.places.cwd)


def own_command(touches: Touches) -> str | None:
    """The command of sayso's that this runs, if it answers a question or loosens anything."""
    commands = read_data("guards.toml")["own-commands"]
    for program, *words in filter(None, touches.programs):
        if program != "sayso" or (words[-1:] == ["--help"] and len(words) <= 2):
            continue
        known = (
            word for word in words if word in commands["denied"] or word in commands["others"] or "*" in word
        )
        command = next(known, None)
        if command is not None and command not in commands["others"]:
            return f"sayso {command}"
    return None
