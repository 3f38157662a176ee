"""The changes to files that a call's arguments spell out, whatever the tool is called."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from msgspec import Struct

from sayso.base.text import where_they_differ
from sayso.gate.patches import FilePatch, file_patches, is_patch

KeyPath = tuple[str | int, ...]  # the way to one value among nested arguments

_PATH = re.compile(
    r"(?:(?:target|absolute|relative|full)_?)?(?:file_?)?(?:path|file|filename|file_name)", re.I
)
_CONTENT = re.compile(r"(?:(?:new|file)_?)?(?:contents?|text)", re.I)
_OLD = re.compile(r"(?:old|search|find|original)_?(?:string|str|text|content)?", re.I)
_NEW = re.compile(r"(?:new|replace|replacement)_?(?:string|str|text|content)?", re.I)
_EVERYWHERE = re.compile(r"replace_?all|allow_?multiple", re.I)
_PATCH_NAME = re.compile(r"(?:unified_?)?(?:patch|diff)(?:_?(?:text|content))?|input", re.I)
_WRITES = re.compile(r"write|create|save|put|update|upload|push|edit", re.I)
# Such a call's text is not all that the file will hold, or is not the text itself.
_PARTIAL = re.compile(r"append|prepend|insert|line|offset|position|range|base64|hex|^a[bt+]?$", re.I)
# With such an option, the old text is not looked for as it stands, or not in all of the file.
_INEXACT = re.compile(
    r"regex|pattern|ignore_?case|case_?(?:in)?sensitive|whole_?word|line|offset|range", re.I
)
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
    patch: FilePatch | None = None
    inexact: bool = False  # the file cannot tell what its replacements would do


def edits_in(tool: str, args: Mapping[str, Any], *, builtin: bool) -> list[Edit]:
    if builtin and tool not in ("write", "edit"):  # the client would ignore such arguments
        return []
    writes = bool(_WRITES.search(tool)) and not _PARTIAL.search(tool)
    edits: list[Edit] = []
    for edit in _edits(args, (), None, writes):
        last = edits[-1] if edits else None
        if last and last.replacements and edit.replacements and last.path == edit.path:
            last.replacements += edit.replacements
            last.keys += edit.keys
            last.inexact |= edit.inexact
        else:
            edits.append(edit)
    return edits


def focused(args: Mapping[str, Any], context: int) -> dict[str, Any]:
    """For a short summary: each old and new text without what the two share."""
    kept = dict(args)
    old, new = (_only_text(args, pattern) for pattern in (_OLD, _NEW))
    if old and new:
        kept[old], kept[new] = where_they_differ(args[old], args[new], context)
    for name, value in args.items():
        if (
            isinstance(value, list)
            and value
            and isinstance(first := value[0], Mapping)
            and _only_text(first, _OLD)
        ):
            kept[name] = [focused(first, context), *value[1:]]
    return kept


def _only_text(table: Mapping[str, Any], pattern: re.Pattern[str]) -> str | None:
    """With two such names, there is no telling which one the tool reads."""
    names = [name for name, value in table.items() if isinstance(value, str) and pattern.fullmatch(name)]
    return names[0] if len(names) == 1 else None


def _edits(table: Mapping[str, Any], at: KeyPath, outer_path: str | None, writes: bool) -> Iterator[Edit]:
    path_key, old, new, content, patch = (
        _only_text(table, pattern) for pattern in (_PATH, _OLD, _NEW, _CONTENT, _PATCH_NAME)
    )
    path = table[path_key] if path_key else outer_path
    named = [(*at, path_key)] if path_key else []
    if sum(map(bool, (old and new, content != new and content, patch))) > 1:
        return  # a tool reads one of them, and a diff of another would mislead
    inexact = _has_option(table, _INEXACT, path_key, old, new)
    if old and new:
        everywhere = any(table[name] is True for name in table if _EVERYWHERE.fullmatch(name))
        replacement = Replacement(table[old], table[new], everywhere)
        yield Edit(path, [*named, (*at, old), (*at, new)], replacements=[replacement], inexact=inexact)
    elif patch and is_patch(table[patch]):
        files = file_patches(table[patch])
        for file in files:
            # The argument says best where the file is, unless the patch is about another.
            is_named = (
                path and len(files) == 1 and (file.path is None or f"/{path}".endswith(f"/{file.path}"))
            )
            yield Edit(path if is_named else file.path, [(*at, patch)], patch=file)
    elif path_key and content and writes and not _has_option(table, _PARTIAL, path_key, content):
        yield Edit(path, [*named, (*at, content)], content=table[content])
    for name, value in table.items() if len(at) < _DEEPEST else ():
        for number, item in enumerate(value) if isinstance(value, list) else ():
            if isinstance(item, Mapping):
                for edit in _edits(item, (*at, name, number), path, writes):
                    edit.keys += named if edit.path == path and edit.patch is None else ()
                    edit.inexact |= inexact
                    yield edit


def _has_option(table: Mapping[str, Any], kind: re.Pattern[str], *own: str | None) -> bool:
    """By its name, or by a value such as that of `mode = "append"`."""
    options = {name: value for name, value in table.items() if name not in own and value is not False}
    return any(
        kind.search(name) or (isinstance(value, str) and kind.match(value) and " " not in value)
        for name, value in options.items()
    )
