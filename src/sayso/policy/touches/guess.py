"""The guess about a tool that sayso does not know: each argument that looks like a path or a URL."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from typing import Any

from msgspec.structs import replace

from sayso.base.text import split_name
from sayso.policy.data import read_data
from sayso.policy.disk import LONGEST
from sayso.policy.places import Places
from sayso.policy.touches.model import FileUse, Kind, Touches, file_use

_MOST_PATHS = 5000
_LONGEST_CODE = LONGEST * 16
_SCHEME = re.compile(r"\s*([a-zA-Z][a-zA-Z0-9+.-]+):[/\\]{2}|\s*(https?):(?=\S)", re.IGNORECASE)
_SCP = re.compile(r"[\w.-]+@([\w.-]+):(?!//)")
_ROOTED = re.compile(
    r"[/\\]|~[\w-]*(?:[/\\]|$)|\.\.?(?:[/\\]|$)|[A-Za-z]:[/\\]|(?i:file:)|[$%]\{?\w+[}%]?[/\\]"
)
_FILE_NAME = re.compile(r"[^\s]*(?:[/\\]|\.[A-Za-z])[^\s]*")
_MAIL_ADDRESS = re.compile(r"[\w.+-]{1,64}@[\w.-]{1,253}")
_URL_IN_TEXT = re.compile(r"""\b[a-zA-Z][a-zA-Z0-9+]{1,15}://[^\s"'`,;|<>()]+""")
_HOST_NAME = re.compile(r"(?://)?((?:[\w-]{1,63}\.){1,10}[a-zA-Z]{2,24}(?::\d{1,5})?(?:/\S*)?)")
_NO_HOST = re.compile(r"[a-zA-Z][a-zA-Z-]*:(?![\d/\\])[^@]*")  # about:blank, data:text/plain
# What may stand before a path: `--key=`, `@`, or a scheme that wraps a local file.
_BEFORE_PATH = re.compile(r"[\w.-]{1,64}=@?|@|view-source:|[a-z][a-z0-9+]{1,31}:///(?<!file:///)")
_LINE_NUMBER = re.compile(r"(?::\d+){1,2}$|#L\d[\dL-]*$")
_NETWORK_SCHEMES = ("http", "https", "ws", "wss", "ftp", "sftp", "ssh", "git")


def vocabulary() -> dict[str, Any]:
    return read_data("touches/guess.toml")


@lru_cache(maxsize=4096)
def words_of(name: str) -> tuple[str, ...]:
    """`filePaths` is ("file", "path")."""
    return tuple(word[:-1] if re.fullmatch(r"..+[^s]s", word) else word for word in split_name(name))


def suggests(name: str, role: str) -> bool:
    """Whether an argument's own name, without its parents', holds a word of that list in guess.toml."""
    return role in _roles(name[-64:])


@cache
def _roles_by_word() -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for role, words in vocabulary()["roles"].items():
        for word in words:
            found.setdefault(word, []).append(role)
    return found


@lru_cache(maxsize=4096)
def _roles(name: str) -> frozenset[str]:
    words, lists = words_of(name.rpartition(".")[2]), vocabulary()
    roles = {role for word in words for role in _roles_by_word().get(word, ())}
    if set(words) & set(lists["not_code"]):
        roles.discard("code")
    if words[-1:] == ("id",) and "hosts" in roles:
        roles = roles - {"hosts"} | {"aims"}
    return frozenset({"content"} if words and words[-1] in lists["content"] else roles)


def leaves(args: Mapping[str, Any], *, with_keys: bool = False) -> Iterator[tuple[str, Any]]:
    """Each plain value, under the dotted name by which `args.NAME` reaches it. Inner keys have no name."""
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
            stack += [("", key) for key in value if with_keys and isinstance(key, str)]
        elif isinstance(value, list | tuple | set | frozenset):
            seen.add(id(value))
            stack += [(name, item) for item in reversed(list(value))]
        else:
            yield name, value


def unpacked(name: str, text: str) -> dict[str, Any] | None:
    """The arguments in a JSON text. Many servers read a list or an object out of one."""
    if not text.lstrip().startswith(("[", "{")) or suggests(name, "content"):
        return None
    try:
        return {name: json.loads(text)}
    except (ValueError, RecursionError):
        return None


def url_in(name: str, text: str) -> str | None:
    """The text as a URL whose host `hosts` can judge, if it looks like one."""
    is_host = suggests(name, "hosts")
    if is_host:
        text = re.sub(r"[\t\r\n]", "", text).strip()  # as a browser does
    if scheme := _SCHEME.match(text):
        kind = (scheme[1] or scheme[2]).lower()
        if kind == "file" or (kind not in _NETWORK_SCHEMES and text.startswith("/", scheme.end())):
            return None
        url = text if kind in _NETWORK_SCHEMES else f"https://{text[scheme.end() :]}"
        return url.split(maxsplit=1)[0] if suggests(name, "content") else url
    if len(text) > LONGEST or " " in (text.partition("/")[0] if is_host else text):
        return None
    if "@" in text and (scp := _SCP.match(text)):
        return f"ssh://{scp[1]}"
    if not is_host or not text or _NO_HOST.fullmatch(text):
        return None
    return f"https:{text}" if text.startswith("//") else None if is_rooted(text) else f"https://{text}"


def urls_within(name: str, text: str) -> list[str]:
    """The URLs in code, in a list, or after an option. One in prose is only mentioned."""
    if "://" not in text:
        may_be_host = suggests(name, "places") or (text.startswith("www.") and not suggests(name, "content"))
        host = _HOST_NAME.fullmatch(text) if may_be_host else None
        return [f"https://{host[1]}"] if host else []
    is_prose = suggests(name, "content") or any(space in text for space in " \n")
    if is_prose and not (suggests(name, "hosts") or suggests(name, "code")):
        return []
    return list(filter(None, (url_in("", each) for each in _URL_IN_TEXT.findall(text[:_LONGEST_CODE]))))


def is_rooted(text: str) -> bool:
    """Whether the text starts as only a path does."""
    return bool(_ROOTED.match(text))


def spellings(path: str) -> list[str]:
    """The text, and the paths that a tool may read out of it: from a list, or without a line number."""
    if not any(mark in path for mark in ",\n=@:#[") or len(path) > _LONGEST_CODE:
        return [path]
    found = [] if "\n" in path else [path]
    listed = unpacked("", path)
    items = [item for _, item in leaves(listed)] if listed else re.split(r"[,\n]", path)
    for item in (each.strip() for each in items if isinstance(each, str)):
        before = _BEFORE_PATH.match(item)
        bare = _LINE_NUMBER.sub("", item[before.end() :] if before else item)
        if bare and (is_rooted(bare) or _FILE_NAME.fullmatch(bare)):
            found.append(bare)
    return list(dict.fromkeys(found))


def _paths_in(name: str, text: str) -> list[str]:
    if suggests(name, "code"):
        words = re.findall(r"""[^\s"'`,;|&<>()\[\]=]+""", text[:_LONGEST_CODE])
        return [word for word in words if is_rooted(word) or _FILE_NAME.fullmatch(word)]
    if suggests(name, "paths"):
        return spellings(text) if text else []
    if len(text) > LONGEST or "\n" in text or (suggests(name, "aims") and _MAIL_ADDRESS.fullmatch(text)):
        return []
    if suggests(name, "content"):
        return [text] if is_rooted(text) or _FILE_NAME.fullmatch(text) else []
    # A path may hold spaces, as in "My keys/old key.pem".
    ends_as_path = "/" in text and os.path.splitext(text)[1][1:].isalnum()
    return spellings(text) if ends_as_path or is_rooted(text) or _FILE_NAME.fullmatch(text) else []


def _texts(args: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for name, value in leaves(args, with_keys=True):
        if isinstance(value, str):
            inner = unpacked(name, value)
            if inner is None:
                yield name, value
            else:
                yield from (each for each in leaves(inner, with_keys=True) if isinstance(each[1], str))


def guessed_use(kind: Kind, text: str, places: Places) -> FileUse:
    """Only the tool knows from which folder a relative path starts."""
    use = file_use(kind, text, places, guessed=True)
    return use if text.startswith(("/", "~")) or os.path.isabs(text) else replace(use, relative=text)


def guess(args: Mapping[str, Any], places: Places, *, may_write: bool) -> Touches:
    paths: dict[str, None] = {}
    urls: dict[str, None] = {}
    for name, text in _texts(args):
        if text.isalnum() and not _roles(name[-64:]):
            continue  # most values are one plain word
        if url := url_in(name, text):
            urls[url] = None
        else:
            paths.update(dict.fromkeys(_paths_in(name, text)))
        urls.update(dict.fromkeys(urls_within(name, text)))
    kinds: tuple[Kind, ...] = ("read", "write") if may_write else ("read",)
    files = [guessed_use(kind, path, places) for path in list(paths)[:_MOST_PATHS] for kind in kinds]
    return Touches(
        files=tuple(files), urls=tuple(urls), network=bool(urls), truncated=len(paths) > _MOST_PATHS
    )
