"""The changes to files that a call's arguments spell out, whatever the tool is called."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from msgspec import Struct

KeyPath = tuple[str | int, ...]  # the way to one value among nested arguments

_PATH = re.compile(
    r"(?:(?:target|absolute|relative|full)_?)?(?:file_?)?(?:path|file|filename|file_name)", re.I
)
_CONTENT = re.compile(r"(?:(?:new|file)_?)?(?:contents?|text)", re.I)
_OLD = re.compile(r"(?:old|search|find|original)_?(?:string|str|text|content)?", re.I)
_NEW = re.compile(r"(?:new|replace|replacement)_?(?:string|str|text|content)?", re.I)
_EVERYWHERE = re.compile(r"replace_?all|allow_?multiple", re.I)
_PATCH_NAME = re.compile(r"(?:unified_?)?(?:patch|diff)(?:_?text)?|input", re.I)
_PATCH_TEXT = re.compile(r"^(?:\*\*\* Begin Patch|@@ )", re.M)
_WRITES = re.compile(r"write|create|save|put|update|upload|push|edit", re.I)
# Such a call's text is not all that the file will hold, or is not the text itself.
_PARTIAL = re.compile(r"append|prepend|insert|line|offset|position|range|base64|hex", re.I)
_DEEPEST = 3


class Replacement(NamedTuple):
    old: str
    new: str
    everywhere: bool


class Edit(Struct):
    """It has `content`, `replacements` or a `patch`."""

    path: str | None  # as the call spells it
    keys: list[KeyPath]  # the arguments that it was made from
    content: str | None = None
    replacements: list[Replacement] = []
    patch: str | None = None


def edits_in(tool: str, args: Mapping[str, Any]) -> list[Edit]:
    writes = bool(_WRITES.search(tool)) and not _PARTIAL.search(tool)
    edits: list[Edit] = []
    for edit in _edits(args, (), None, writes):
        last = edits[-1] if edits else None
        if last and last.replacements and edit.replacements and last.path == edit.path:
            last.replacements += edit.replacements
            last.keys += edit.keys
        else:
            edits.append(edit)
    return edits


def _edits(table: Mapping[str, Any], at: KeyPath, outer_path: str | None, writes: bool) -> Iterator[Edit]:
    texts = {name: value for name, value in table.items() if isinstance(value, str)}

    def only(pattern: re.Pattern[str]) -> str | None:
        """With two such names, there is no telling which one the tool reads."""
        names = [name for name in texts if pattern.fullmatch(name)]
        return names[0] if len(names) == 1 else None

    path_key, old, new, content, patch = map(only, (_PATH, _OLD, _NEW, _CONTENT, _PATCH_NAME))
    path = texts[path_key] if path_key else outer_path
    named = [(*at, path_key)] if path_key else []
    if sum(map(bool, (old and new, content != new and content, patch))) > 1:
        return  # a tool reads one of them, and a diff of another would mislead
    if old and new:
        everywhere = any(table[name] is True for name in table if _EVERYWHERE.fullmatch(name))
        replacement = Replacement(texts[old], texts[new], everywhere)
        yield Edit(path, [*named, (*at, old), (*at, new)], replacements=[replacement])
    elif patch and _PATCH_TEXT.search(texts[patch]):
        yield Edit(path, [(*at, patch)], patch=texts[patch])
    elif path_key and content and writes and not _is_partial(table, path_key, content):
        yield Edit(path, [*named, (*at, content)], content=texts[content])
    for name, value in table.items() if len(at) < _DEEPEST else ():
        for number, item in enumerate(value) if isinstance(value, list) else ():
            if isinstance(item, Mapping):
                for edit in _edits(item, (*at, name, number), path, writes):
                    edit.keys += named if edit.path == path and edit.patch is None else ()
                    yield edit


def _is_partial(table: Mapping[str, Any], *own: str) -> bool:
    options = {name: value for name, value in table.items() if name not in own and value is not False}
    return any(
        _PARTIAL.search(name) or (isinstance(value, str) and _PARTIAL.match(value) and " " not in value)
        for name, value in options.items()
    )
