"""The guess about a tool that sayso does not know: each argument that looks like a path or a URL."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from sayso.policy.data import read_data
from sayso.policy.disk import LONGEST
from sayso.policy.places import Places
from sayso.policy.touches.model import FileUse, Kind, Touches, file_use

_MOST_PATHS = 5000
_SCHEME = re.compile(r"\s*([a-zA-Z][a-zA-Z0-9+.-]+):[/\\]{2}|\s*(https?):", re.IGNORECASE)
_SCP = re.compile(r"[\w.-]+@([\w.-]+):(?!//)")
_ROOTED = re.compile(
    r"[/\\]|~[\w-]*(?:[/\\]|$)|\.\.?(?:[/\\]|$)|[A-Za-z]:[/\\]|(?i:file:)|[$%]\{?\w+[}%]?[/\\]"
)
_FILE_NAME = re.compile(r"[^\s]*(?:[/\\]|\.[A-Za-z])[^\s]*")
_MAIL_ADDRESS = re.compile(r"[\w.+-]{1,64}@[\w.-]{1,253}")
_NETWORK_SCHEMES = ("http", "https", "ws", "wss", "ftp", "sftp", "ssh", "git")


def vocabulary() -> dict[str, Any]:
    return read_data("touches/guess.toml")


@lru_cache(maxsize=4096)
def words_of(name: str) -> tuple[str, ...]:
    """`filePaths` is ("file", "path")."""
    words = (word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name))
    return tuple(word[:-1] if re.fullmatch(r"..+[^s]s", word) else word for word in words)


def suggests(name: str, role: str) -> bool:
    """Whether an argument's own name, without its parents', holds a word of that list in guess.toml."""
    return role in _roles(name[-64:])


@lru_cache(maxsize=4096)
def _roles(name: str) -> frozenset[str]:
    words, lists = words_of(name.rpartition(".")[2]), vocabulary()
    roles = {role for role in ("paths", "hosts", "aims", "sql", "code") if set(words) & set(lists[role])}
    if set(words) & set(lists["not_code"]):
        roles.discard("code")
    return frozenset({"content"} if words and words[-1] in lists["content"] else roles)


def leaves(args: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each plain value, under the dotted name by which `args.NAME` reaches it."""
    seen: set[int] = set()  # a host's own objects can hold themselves
    stack: list[tuple[str, Any]] = [(str(key), value) for key, value in reversed(list(args.items()))]
    while stack:
        name, value = stack.pop()
        if isinstance(value, str | int | float | None):
            yield name, value
        elif isinstance(value, bytes | os.PathLike):
            yield name, os.fsdecode(value)
        elif id(value) in seen:
            continue
        elif isinstance(value, Mapping):
            seen.add(id(value))
            stack += [(f"{name[-256:]}.{key}", item) for key, item in reversed(list(value.items()))]
        elif isinstance(value, list | tuple | set | frozenset):
            seen.add(id(value))
            stack += [(name, item) for item in reversed(list(value))]
        else:
            yield name, value


def url_in(name: str, text: str) -> str | None:
    """The text as a URL whose host `hosts` can judge, if it looks like one."""
    if scheme := _SCHEME.match(text):
        kind = (scheme[1] or scheme[2]).lower()
        if kind == "file":
            return None
        return text if kind in _NETWORK_SCHEMES else f"https://{text[scheme.end() :]}"
    if len(text) > LONGEST or " " in text:
        return None
    if scp := _SCP.match(text):
        return f"ssh://{scp[1]}"
    return f"https://{text}" if text and suggests(name, "hosts") and not is_rooted(text) else None


def is_rooted(text: str) -> bool:
    """Whether the text starts as only a path does."""
    return bool(_ROOTED.match(text))


def _paths_in(name: str, text: str) -> Iterator[str]:
    if text.lstrip().startswith('["') or suggests(name, "code"):
        # Code, or a list that the server will read out of the text.
        words = re.findall(r"""[^\s"'`,;|&<>()\[\]=]+""", text[: LONGEST * 16])
        yield from (word for word in words if is_rooted(word) or _FILE_NAME.fullmatch(word))
    elif suggests(name, "paths"):
        if text and "\n" not in text:
            yield text
    elif suggests(name, "aims") and _MAIL_ADDRESS.fullmatch(text):
        return
    elif len(text) <= LONGEST and "\n" not in text and (is_rooted(text) or _FILE_NAME.fullmatch(text)):
        yield text


def guess(args: Mapping[str, Any], places: Places, *, may_write: bool) -> Touches:
    paths: dict[str, None] = {}
    urls: dict[str, None] = {}
    for name, value in leaves(args):
        if isinstance(value, str):
            if url := url_in(name, value):
                urls[url] = None
            else:
                paths.update(dict.fromkeys(_paths_in(name, value)))
    kinds: tuple[Kind, ...] = ("read", "write") if may_write else ("read",)
    files: list[FileUse] = [
        file_use(kind, path, places, guessed=True) for path in list(paths)[:_MOST_PATHS] for kind in kinds
    ]
    return Touches(
        files=tuple(files), urls=tuple(urls), network=bool(urls), truncated=len(paths) > _MOST_PATHS
    )
