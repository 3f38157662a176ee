"""One call of a known tool, with each argument sorted by its role. Nothing here touches the disk."""

from __future__ import annotations

import json
import os
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct

from sayso.policy.servers.files import Case, Effect, ToolDescription
from sayso.policy.servers.sql import Sql, parse_sql

# Pairs of a folder as the server sees it and that folder on this machine, which is None for a volume.
Mounts = tuple[tuple[str, str | None], ...]

_SEVERITY = ("read", "write", "destructive")
_WEB_URL = re.compile(r"https?://", re.IGNORECASE)
_PATHSPEC = re.compile(r"^:|[*?\[]")  # what git expands by itself


class KnownCall(Struct, frozen=True, kw_only=True):
    """Paths are absolute on this machine, and neither normalised nor followed through links."""

    effect: Effect
    reads: tuple[str, ...] = ()  # files whose content is read
    searches: tuple[str, ...] = ()  # any file at or below these may be opened
    lists: tuple[str, ...] = ()  # only names and sizes are read
    writes: tuple[str, ...] = ()
    deletes: tuple[str, ...] = ()
    unresolved: tuple[tuple[str, str], ...] = ()  # (access, path) where only the server knows the file
    urls: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()  # code that runs elsewhere, such as in a pod or a browser
    sql: tuple[Sql, ...] = ()
    aims: dict[str, Any] = {}  # a recipient, repository, channel or table; None where it was left out
    makes: dict[str, Any] = {}  # names that the call itself makes
    ids: dict[str, Any] = {}  # these pick an item within the aim
    content: tuple[str, ...] = ()  # the names of the arguments that are plain content or options
    unknown: dict[str, Any] = {}  # arguments that are left to a guess
    edit: bool = False  # it does nothing but change the files in `writes` and `deletes`
    local: bool = False  # it only adds, and only on this machine
    secret: bool = False  # it reads secrets that are not in a file
    dangerous: str | None = None  # why no narrow grant may cover it

    @property
    def complete(self) -> bool:
        """Whether all that the call touches is known."""
        return not self.unknown and not self.unresolved


def describe(
    tool: ToolDescription, cases: Sequence[Case], args: Mapping[str, Any], mounts: Mounts | None
) -> KnownCall:
    reader = _Reader(tool, args, mounts)
    reads, searches = reader.paths("read", tool.reads), reader.paths("search", tool.searches)
    lists, writes = reader.paths("list", tool.lists), reader.paths("write", tool.writes)
    deletes, urls = reader.paths("delete", tool.deletes), reader.urls()
    commands = tuple(_as_text(value) for value in reader.given(tool.commands).values())
    statements = reader.statements()
    matched = [case for case in cases if reader.meets(case)]

    effects = [tool.effect, *(case.effect for case in matched if case.effect)]
    dangers = [tool.dangerous, *(case.dangerous for case in matched)]
    if statements is None:
        effects.append("destructive")
        dangers.append("runs SQL that sayso does not understand")
    elif statements:
        effects[:1] = [statement.effect for statement in statements]
        dangers += [statement.dangerous for statement in statements]
    if commands:
        dangers.append("runs code")
    if reader.given(tool.writes + tool.deletes):
        effects.append("write")  # also for a read that was asked to save its result
    effect = max(effects, key=_SEVERITY.index)
    dangerous = next(filter(None, dangers), None)

    return KnownCall(
        effect=effect,
        reads=reads,
        searches=searches,
        lists=lists,
        writes=writes,
        deletes=deletes,
        unresolved=tuple(reader.unresolved),
        urls=urls,
        commands=commands,
        sql=statements or (),
        aims={name: reader.values.get(name) for name in tool.aims},
        makes=reader.given(tool.makes),
        ids=reader.given(tool.ids),
        content=tuple(reader.given(tool.content)),
        unknown=reader.unknown,
        edit=tool.edit and bool(reader.given(tool.writes + tool.deletes)),
        local=tool.local and effect == "write" and not dangerous,
        secret=tool.secret or any(case.secret for case in matched),
        dangerous=dangerous,
    )


class _Reader:
    """Reads the arguments, and collects those that it cannot account for."""

    def __init__(self, tool: ToolDescription, args: Mapping[str, Any], mounts: Mounts | None) -> None:
        self._tool, self._mounts = tool, mounts
        self.values: dict[str, Any] = {}
        self.unknown: dict[str, Any] = {}
        self.unresolved: list[tuple[str, str]] = []
        self._sort(args, "", tool.arguments)

    def _sort(self, args: Mapping[str, Any], prefix: str, known: tuple[str, ...]) -> None:
        for key, value in args.items():
            name = f"{prefix}{key}"
            if "." in str(key):  # it must not pass for a nested argument
                self.unknown[name] = value
            elif name in known:
                self.values[name] = value
            elif isinstance(value, Mapping) and any(each.startswith(f"{name}.") for each in known):
                self._sort(value, f"{name}.", known)
            else:
                self.unknown[name] = value

    def given(self, names: Sequence[str]) -> dict[str, Any]:
        return {name: self.values[name] for name in names if self.values.get(name) is not None}

    def _texts(self, names: Sequence[str]) -> Iterator[tuple[str, str]]:
        for name, value in self.given(names).items():
            for item in value if isinstance(value, list | tuple) else [value]:
                if isinstance(item, str):
                    yield name, item
                else:
                    self.unknown[name] = value

    def paths(self, access: str, names: Sequence[str]) -> tuple[str, ...]:
        found = []
        for name, text in self._texts(names):
            path, expands = text, False
            if self._tool.relative_to not in (None, name):
                base = self.values.get(self._tool.relative_to or "")
                join = os.path.join if self._mounts is None else posixpath.join
                path = join(base, text) if isinstance(base, str) else text
                expands = bool(_PATHSPEC.search(text))
            here = _on_this_machine(path, self._mounts)
            if here is None or expands:
                # In a container `..` may follow a link, so the tidied path is only a guess.
                here = here or _on_this_machine(posixpath.normpath(path), self._mounts)
                self.unresolved.append((access, here or path))
            else:
                found.append(here)
        return tuple(found)

    def urls(self) -> tuple[str, ...]:
        found = []
        for name, text in self._texts(self._tool.urls):
            if _WEB_URL.match(text):
                found.append(text)
            else:  # file:, data:, or a bare host that the server completes
                self.unknown[name] = self.values[name]
        return tuple(found)

    def meets(self, case: Case) -> bool:
        text = _as_text(self.values.get(case.argument))
        if case.contains is None:
            return not re.fullmatch(case.unless or "", text)
        found = re.search(case.contains, text)
        if found and (path := found.groupdict().get("reads")):
            self.unresolved.append(("read", path))
        return bool(found)

    def statements(self) -> tuple[Sql, ...] | None:
        found: list[Sql] = []
        for value in self.given(self._tool.sql).values():
            statements = parse_sql(value) if isinstance(value, str) else None
            if statements is None:
                return None
            found += statements
        return tuple(found)


def _on_this_machine(path: str, mounts: Mounts | None) -> str | None:
    """None if the server would resolve the path in its own way, or if it is not a file of ours."""
    if "\0" in path:
        return None
    if mounts is None:
        has_root = os.path.isabs(path) and (os.sep == "/" or os.path.splitdrive(path)[0])
        return path if has_root else None
    if not path.startswith("/") or ".." in path.split("/"):
        return None
    path = posixpath.normpath(path)
    for inside, outside in sorted(mounts, key=lambda mount: -len(mount[0])):
        if path == inside or path.startswith(f"{inside}/"):
            return outside and outside + path[len(inside) :].replace("/", os.sep)
    return None


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)
