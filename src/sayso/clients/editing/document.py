"""One settings file: read as it was saved, edited in memory, and written back in the same manner."""

from __future__ import annotations

import codecs
import contextlib
import copy
import difflib
import os
import re
import stat
import tempfile
from pathlib import Path
from typing import Any

from sayso.base import files
from sayso.base.errors import FileError, SaysoError
from sayso.base.tomlfile import decode_text
from sayso.clients.editing.editor import Editor
from sayso.clients.editing.json_editor import JsonEditor
from sayso.clients.editing.toml_editor import TomlEditor

Keys = tuple[str, ...]

_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_LINE_END = re.compile(r"\r\n|\r|\n")


class SettingsFile:
    """`original` is what the disk holds, and None if there is no such file. None is also an absent value."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.target = Path(os.path.realpath(path))  # a link stays a link
        self._format: type[Editor] = TomlEditor if path.suffix == ".toml" else JsonEditor
        self.original = self._read()
        self.restore(self.original)

    def restore(self, content: bytes | None) -> None:
        """Start again from `content`."""
        self._base = content
        # A plugin's code has no settings to read. It is only ever replaced whole.
        self._text = "" if self.path.suffix == ".js" else decode_text(content or b"", str(self.path))
        self._parsed = self._format.parse(self._text, str(self.path))
        if not isinstance(self._parsed, dict):
            raise FileError("this should hold one JSON object, in {braces}.", self.path, 1)
        self.data: dict[str, Any] = copy.deepcopy(self._parsed)
        self._edits: list[tuple[Keys, Any, Any]] = []
        self._content: tuple[bytes | None] | None = (content,)

    def unedited(self) -> SettingsFile:
        """A copy that holds what the disk does."""
        twin = copy.copy(self)
        twin.restore(self.original)
        return twin

    def go_back_to(self, earlier: SettingsFile) -> None:
        """Drop the edits made since `earlier` was copied from this."""
        vars(self).update(vars(earlier))

    def get(self, keys: Keys) -> Any:
        node: Any = self.data
        for key in keys:
            node = node.get(key) if isinstance(node, dict) else None
        return copy.deepcopy(node)

    def set(self, keys: Keys, value: Any) -> None:
        if (old := self.get(keys)) == value:
            return
        node = self.data
        for key in keys[:-1]:
            if node.get(key) is None:
                node[key] = {}
            if not isinstance(node := node[key], dict):
                raise FileError(f"{key!r} should be a table of settings.", self.path)
        if value is None:
            del node[keys[-1]]
        else:
            node[keys[-1]] = copy.deepcopy(value)
        self._edits.append((keys, old, value))
        self._content = None

    @property
    def content(self) -> bytes | None:
        if self._content is None:
            self._content = (self._base if self.data == self._parsed else self._render(),)
        return self._content[0]

    @property
    def changed(self) -> bool:
        return self.content != self.original

    def check_writable(self) -> None:
        folder = next(parent for parent in self.target.parents if parent.exists())
        # Replacing a file ignores its own permissions, but whoever made it read-only meant it.
        if self.original is not None and not (
            self.target.stat().st_mode & stat.S_IWUSR and os.access(self.target, os.W_OK)
        ):
            raise SaysoError(f"{self.path} is read-only. Make it writable and run this again.")
        if not os.access(folder, os.W_OK):
            raise SaysoError(f"{folder} is read-only. Make it writable and run this again.")

    def refresh(self) -> None:
        """Take in what a running client has saved since, unless it touches the same values."""
        if (current := self._read()) == self.original:
            return
        conflict = SaysoError(f"{self.path} has just changed. Nothing was written; run this again.")
        if self._base != self.original:
            raise conflict
        edits, self.original = self._edits, current
        self.restore(current)
        for keys, old, new in edits:
            if self.get(keys) != old:
                raise conflict
            self.set(keys, new)

    def save(self) -> None:
        try:
            if self.content is None:
                self.target.unlink(missing_ok=True)
            else:
                _replace(self.target, self.content)
        except OSError as problem:
            raise SaysoError(f"cannot write {self.path}: {problem.strerror}") from None

    def _read(self) -> bytes | None:
        try:
            return files.read_bytes(self.target)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as problem:
            raise FileError(f"cannot be read: {problem.strerror}.", self.path) from None

    def _render(self) -> bytes:
        editor = self._format(self._text)
        try:
            editor.change((), self._parsed, self.data)
            faithful = _comparable(self._format.parse(editor.text, "")) == _comparable(self.data)
        except (FileError, ValueError, LookupError):
            faithful = False
        if not faithful:
            raise FileError("sayso cannot edit this layout safely, and has left it as it is.", self.path)
        base = self._base or b""
        mark = next((mark for mark in _MARKS if base.startswith(mark)), b"")
        encoding = _MARKS.get(mark, "utf-8")
        return mark + _with_line_ends(editor.text, base[len(mark) :].decode(encoding)).encode(encoding)


def _comparable(value: Any) -> Any:
    """Python holds that 1 equals true, and that NaN equals nothing."""
    if isinstance(value, dict):
        return {key: _comparable(item) for key, item in value.items()}
    return [_comparable(item) for item in value] if isinstance(value, list) else repr(value)


def _with_line_ends(text: str, original: str) -> str:
    """Each line keeps the end that it had, and a new one gets the commonest."""
    ends = _LINE_END.findall(original)
    usual = max(("\n", "\r\n", "\r"), key=ends.count)
    if len(set(ends)) <= 1:
        return text.replace("\n", usual)
    *lines, last = text.split("\n")
    chosen = [usual] * len(lines)
    matcher = difflib.SequenceMatcher(None, _LINE_END.split(original)[:-1], lines)
    for old, new, size in matcher.get_matching_blocks():
        chosen[new : new + size] = ends[old : old + size]
    return "".join(line + end for line, end in zip(lines, chosen, strict=True)) + last


def _replace(path: Path, content: bytes) -> None:
    """In one step, with the owner and permissions that the file had."""
    path.parent.mkdir(parents=True, exist_ok=True)
    handle, temporary = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with open(handle, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(handle)
        if path.exists():
            before = path.stat()
            with contextlib.suppress(AttributeError, PermissionError):
                os.chown(temporary, before.st_uid, before.st_gid)
            os.chmod(temporary, stat.S_IMODE(before.st_mode))
        files.replace(temporary, path)
    except BaseException:
        os.unlink(temporary)
        raise
