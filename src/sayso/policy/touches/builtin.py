"""What a client's own tools touch, by their arguments. The shell is in command.py."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from typing import Any

from msgspec.structs import replace

from sayso.policy.places import Places
from sayso.policy.touches.guess import guess, is_rooted
from sayso.policy.touches.model import FileUse, Kind, Touches, file_use, texts_in

_FILE_KEYS = ("file_path", "file_paths", "path")
_PATCHED_FILE = re.compile(r"^[^\S\n]*\*\*\* (Add File|Update File|Delete File|Move to):(.*)$", re.MULTILINE)
_PATCH_KINDS: dict[str, tuple[Kind, ...]] = {
    "Add File": ("write",),
    "Update File": ("read", "write"),
    "Delete File": ("delete",),
    "Move to": ("write",),
}
_WEB_URL = re.compile(r"https?://", re.IGNORECASE)
_WILDCARD = re.compile(r"[*?\[{]")


def builtin_touches(tool: str, args: Mapping[str, Any], places: Places) -> Touches:
    reader = _READERS.get(tool)
    if reader is None:
        return Touches()
    return reader(args, places) or replace(
        guess(args, places, may_write=tool in ("write", "edit")),
        danger="has arguments that sayso does not understand",
        network=tool == "fetch",
    )


def _given(args: Mapping[str, Any], *keys: str) -> list[str] | None:
    """The texts under these keys, or None if there is anything else."""
    values = [args[key] for key in keys if args.get(key) is not None]
    items = [item for value in values for item in (value if isinstance(value, list | tuple) else [value])]
    items = [os.fspath(item) if isinstance(item, os.PathLike) else item for item in items]
    return items if all(isinstance(item, str) for item in items) else None


def _of_files(files: list[FileUse]) -> Touches | None:
    if not files:
        return None
    complete = not any(use.guessed for use in files)
    return Touches(files=tuple(dict.fromkeys(files)), complete=complete, does_more=False)


def _read(args: Mapping[str, Any], places: Places) -> Touches | None:
    files = []
    for path in _given(args, *_FILE_KEYS) or ():
        files.append(file_use("read", path, places))
        if _WILDCARD.search(path) and not places.disk.exists(files[-1].path):
            # Gemini CLI's read_many_files takes globs.
            files.append(replace(_below_glob("search", path, places.cwd, places), patterns=(path,)))
    return _of_files(files)


def _write(args: Mapping[str, Any], places: Places) -> Touches | None:
    return _of_files([file_use("write", path, places) for path in _given(args, *_FILE_KEYS) or ()])


def _edit(args: Mapping[str, Any], places: Places) -> Touches | None:
    paths, patches = _given(args, *_FILE_KEYS), _given(args, "patch")
    if paths is None or patches is None:
        return None
    patched = [(what, path.strip()) for patch in patches for what, path in _PATCHED_FILE.findall(patch)]
    files = [file_use(kind, path, places) for what, path in patched for kind in _PATCH_KINDS[what]]
    in_patch = {use.path for use in files}
    # An edit's result shows the lines around the change, so it also reads the file.
    named = [file_use(kind, path, places) for path in paths for kind in _PATCH_KINDS["Update File"]]
    return _of_files(files + [use for use in named if use.path not in in_patch])


def _search(args: Mapping[str, Any], places: Places) -> Touches | None:
    folders, globs = _given(args, "path"), _given(args, "glob")
    if folders is None or globs is None:
        return None
    kind: Kind = "list" if args.get("pattern") is None else "search"
    # Every client searches with ripgrep, which skips what git ignores unless a glob or a switch asks for it.
    opens_ignored = bool(globs) or any("ignore" in str(key).lower() for key in args)
    narrowed = bool(globs) and not any(re.search(r"[!{, ]", glob) for glob in globs)
    files = []
    for folder in [each for each in folders if each] or [places.cwd]:
        use = file_use(kind, folder, places)
        beyond = [glob for glob in globs if is_rooted(glob) or ".." in glob]
        for each in (use, *(_below_glob(kind, glob, use.path, places) for glob in beyond)):
            files.append(replace(each, patterns=tuple(globs), narrowed=narrowed, ignored=opens_ignored))
    return _of_files(files)


def _below_glob(kind: Kind, glob: str, folder: str, places: Places) -> FileUse:
    """The folder that holds all that a glob can match."""
    wildcard = _WILDCARD.search(glob)
    start = os.path.dirname(glob[: wildcard.start()]) if wildcard else glob
    may_leave = bool(re.search(r"\.\.|[{,][/\\~]", glob[len(start) :]))
    return file_use(
        kind, start if start.startswith("~") else os.path.join(folder, start), places, guessed=may_leave
    )


def _fetch(args: Mapping[str, Any], places: Places) -> Touches | None:
    urls = _given(args, "url", "urls")
    if not urls or not all(map(_WEB_URL.match, urls)):
        return None
    return Touches(urls=tuple(urls), complete=True, does_more=False, network=True)


def _web_search(args: Mapping[str, Any], places: Places) -> Touches:
    domains = texts_in(args.get("allowed_domains"))
    return Touches(urls=tuple(f"https://{domain}" for domain in domains), network=True)


_READERS: dict[str, Callable[[Mapping[str, Any], Places], Touches | None]] = {
    "shell": lambda args, places: None,  # only a call whose command is not a text comes here
    "read": _read,
    "search": _search,
    "write": _write,
    "edit": _edit,
    "fetch": _fetch,
    "web_search": _web_search,
}
