"""Whether a call's arguments name sayso's own files: those that would let an agent rewrite its rules."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from msgspec import EncodeError
from msgspec.json import encode

from sayso.base.paths import HERE
from sayso.policy.disk import LOCAL_DISK, LONGEST, POSIX, Disk, inside
from sayso.policy.plain import PlainArguments

if TYPE_CHECKING:
    from sayso.policy.touches.model import FileUse

_FOLDER = ".sayso"
_ANY_FOLDER = r"\.sayso(?<![\w.-]\.sayso)(?![\w-]|\.\w)|\$\{?(?:env:)?sayso_home\b|%sayso_home%"
_PATH_KEYS = ("path", "file", "dir", "folder", "dest", "source", "target", "cwd")
_COMMAND_KEYS = ("command", "cmd", '"script"')
_SHORT = 2048
_MOST_LOOKUPS = 256  # links are followed for this many of a call's paths
_MOST_MENTIONS = 20_000  # past this many different paths that end like ours, doubt asks


@lru_cache(maxsize=32)
def guard_for(protected: tuple[str, ...]) -> ProtectedPaths:
    return ProtectedPaths(protected)


class ProtectedPaths:
    """Case is ignored throughout, as some file systems ignore it."""

    def __init__(self, protected: tuple[str, ...]) -> None:
        paths = {
            HERE.folded(form)
            for path in map(LOCAL_DISK.absolute, protected)
            for form in (path, LOCAL_DISK.resolve(path))
        }
        self._folders = tuple(path.rstrip(os.sep) + os.sep for path in paths)
        self._paths = paths
        # Short of a link, a glob or quoting, no spelling of a path can leave out its last component.
        self._marks = {os.path.basename(path) for path in paths} - {"", _FOLDER}
        self._spelling_signs = ("\\", "'", "%", "sayso", *self._marks)
        self.are_plain = PlainArguments(("sayso", *self._marks), _is_harmless_name).describes

    def holds(self, use: FileUse) -> bool:
        """Whether this use of a file reaches one of ours. Searching a folder above them does not count."""
        for path in map(HERE.folded, use.forms):
            if self._covers(path) or _FOLDER in path.split(os.sep):
                return True
            if use.changes and use.recursive and any(inside(ours, path) for ours in self._paths):
                return True
        return False

    def named_in(self, args: Mapping[str, Any], workspace: str | None, disk: Disk = LOCAL_DISK) -> bool:
        try:
            dump = encode(args)
            short = dump.decode().lower() if len(dump) < _SHORT else None
        except (TypeError, ValueError, RecursionError, EncodeError):
            short = None
        spelt = not short or _holds_any(short, self._spelling_signs)
        if short and not spelt and "/" not in short and not _holds_any(short, _PATH_KEYS + _COMMAND_KEYS):
            return False
        strings, paths, commands = _gather(args)
        base = _real_workspace(workspace, disk) if workspace else disk.working_folder()
        if spelt and self._in_text(strings, base):
            return True
        for path in paths[:_MOST_LOOKUPS]:
            if self._leads_here(path, base, disk):
                return True
        return bool(commands) and self._in_command("\n".join(commands), base, disk)

    def _in_text(self, strings: list[str], base: str) -> bool:
        for reading in _readings("\n".join(strings)):
            lower = reading.lower()
            if "sayso" in lower and re.search(_ANY_FOLDER, lower):
                return True
            marks = [mark for mark in self._marks if mark in lower]
            if not marks:
                continue
            if any(
                re.search(re.escape(path) + r"(?![\w-]|\.\w)", lower) for path in self._paths if path in lower
            ):
                return True
            # In prose, "policies" is a word even when a folder has that name.
            words = {word for word in set(_words(reading)) if "/" in word or "." in word or os.sep in word}
            words.update(re.findall(r"""(?<=["'])[^"'\n]+(?=["'])""", reading))  # it may hold spaces
            words.update(each for each in strings if len(each) <= LONGEST)
            mentions = {word.strip("[]") for mark in marks for word in words if mark in word.lower()}
            if len(mentions) > _MOST_MENTIONS or any(self._leads_here(word, base) for word in mentions):
                return True
        return False

    def _in_command(self, command: str, base: str, disk: Disk) -> bool:
        command = command[: LONGEST * 4]
        if "'" in command or '"' in command:  # a quoted star is no glob
            command = re.sub(r"""'[^']*'|"[^"]*\"""", lambda text: re.sub(r"[*?[]", "_", text[0]), command)
        words = _words(_unquoted(re.sub(r"\{[^{}\s,]*,[^{}\s]*\}", "*", command)))
        for number, word in enumerate(words):
            if self._leads_here(word, base, disk if number < _MOST_LOOKUPS else None):
                return True
            is_glob = ("*" in word or "?" in word or "[" in word) and len(word) < 256
            if is_glob and self._glob_reaches(_absolute(word, base).lower()):
                return True
            if number and words[number - 1] in ("cd", "pushd"):
                base = disk.resolve(_absolute(word, base)[:LONGEST])
        return False

    def _glob_reaches(self, glob: str) -> bool:
        pieces = glob.split(os.sep)
        hidden = pieces[:-1] if pieces[-1] == ".*" else pieces  # listing dot files names none of them
        if any(piece.startswith(".") and fnmatchcase(_FOLDER, piece) for piece in hidden):
            return True
        return any(
            len(pieces) >= len(names)
            and all(
                name.startswith(".") <= piece.startswith(".") and (name == piece or fnmatchcase(name, piece))
                for name, piece in zip(names, pieces, strict=False)
            )
            for names in (path.split(os.sep) for path in self._paths)
        )

    def _leads_here(self, word: str, base: str, disk: Disk | None = None) -> bool:
        """Links are followed only if a disk is given."""
        try:
            path = _absolute(word, base)
            if self._covers(path) or (not POSIX and any(map(self._covers, HERE.readings(word, base)))):
                return True
            if disk is None or len(path) > LONGEST:
                return False
            ends = [os.path.join(base, _expand(word))] if ".." in word else []
            if disk.has_link(path, len(base) if inside(path, base) else 0):
                ends.append(path)
            for end in map(disk.resolve, ends):
                if self._covers(end) or (end != path and _FOLDER in end.lower().split(os.sep)):
                    return True
        except (OSError, ValueError, RecursionError):
            pass
        return False

    def _covers(self, path: str) -> bool:
        return (HERE.folded(path) + os.sep).startswith(self._folders)


def _holds_any(text: str, signs: tuple[str, ...]) -> bool:
    for sign in signs:  # noqa: SIM110 - every call comes here, and any() takes twice as long
        if sign in text:
            return True
    return False


def _gather(args: Mapping[str, Any]) -> tuple[list[str], list[str], list[str]]:
    """Every string and key; those that look like one path; and those that look like a shell command."""
    strings: list[str] = []
    paths: list[str] = []
    commands: list[str] = []
    seen: set[int] = set()
    stack: list[tuple[str, Any]] = [("", args)]
    while stack:
        role, value = stack.pop()
        if isinstance(value, str):
            strings.append(value)
            if role == "command":
                commands.append(value)
            elif (role or os.sep in value) and _could_be_path(value):
                paths.append(value)
        elif value is None or isinstance(value, (int, float)) or id(value) in seen:
            continue
        elif isinstance(value, (list, tuple, set, frozenset)):
            seen.add(id(value))
            stack += [(role, item) for item in value]
        elif isinstance(value, (dict, Mapping)):
            seen.add(id(value))
            for key, item in value.items():
                stack += (("", key), (_role(key[:64]) if isinstance(key, str) else "", item))
        elif isinstance(value, (bytes, os.PathLike)):
            stack.append((role, os.fsdecode(value)))
    return strings, paths, commands


def _could_be_path(text: str) -> bool:
    return 0 < len(text) <= LONGEST and "\n" not in text and not text.startswith(("http://", "https://"))


@lru_cache(maxsize=1024)
def _role(key: str) -> str:
    key = f'"{key.lower()}"'
    if any(word in key for word in _COMMAND_KEYS):
        return "command"
    return "path" if any(word in key for word in _PATH_KEYS) else ""


def _is_harmless_name(key: str) -> bool:
    """Neither this module nor the guess takes the argument for a path or for code."""
    from sayso.policy.touches.guess import suggests

    return not (_role(key) or suggests(key, "paths") or suggests(key, "code"))


def _readings(text: str) -> Iterator[str]:
    """The text as written, and as a shell, Windows and a URL parser would read it."""
    yield text
    if "\\" in text or '"' in text or "'" in text:
        yield _unquoted(text)
    if "\\" in text and os.sep == "/":
        yield text.replace("\\", "/")
    if "%" in text and "file:" in text.lower():
        yield _decoded("\n".join(url for url in re.findall(r"(?i)file:\S*", text) if "%" in url))


def _words(text: str) -> list[str]:
    for mark in ";|&<>(),=`" + ":" * POSIX:  # far quicker than translate() on text that is not ASCII
        text = text.replace(mark, " ")
    return text.split()


def _unquoted(text: str) -> str:
    text = text.replace('"', "").replace("'", "")
    return text.replace("\\\n", "").replace("\\", "") if os.sep == "/" else text


def _decoded(url: str) -> str:
    from urllib.parse import unquote

    return unquote(url)


def _expand(word: str) -> str:
    if ":" in word and word[:5].lower() == "file:":
        word = _decoded(re.sub(r"^//[^/]*", "", word[5:]))
    if word.startswith(("$", "%")):
        word = re.sub(
            r"^(?:\$HOME\b|\$\{HOME\}|%USERPROFILE%)", "~", re.sub(r"^\$(?:PWD\b|\{PWD\})", ".", word)
        )
    return os.path.expanduser(word) if word.startswith("~") and word.isprintable() else word


def _absolute(word: str, base: str) -> str:
    word = _expand(word)
    return HERE.canonical(word, base) or word


@lru_cache(maxsize=32)
def _real_workspace(workspace: str, disk: Disk) -> str:
    return disk.resolve(disk.absolute(workspace))
