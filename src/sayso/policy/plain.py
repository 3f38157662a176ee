"""The quick test that spares most calls the guards and the search for sayso's own files."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

_SCALARS = (int, float, bool, type(None))
_LONGEST_TEXT, _MOST_KEYS = 256, 1024
# Short of a file's bare name, a path needs a separator, a home, a quote, an escape, a list or a URL.
_SIGNS = ("/", "\\", "~", "%", "'", '"', "[", "file:")


class PlainArguments:
    """Arguments are plain if they are numbers and short texts that cannot be paths, under harmless names."""

    def __init__(self, words: Iterable[str], is_harmless_name: Callable[[str], bool]) -> None:
        """A text that holds one of `words`, which are in lower case, is not plain."""
        self._is_suspect = re.compile("|".join(map(re.escape, (*_SIGNS, *words)))).search
        self._is_harmless_name = is_harmless_name
        self._names: set[str] = set()

    def describes(self, args: Mapping[str, Any]) -> bool:
        for name, value in args.items():
            if name not in self._names and not self._learn(name):
                return False
            if type(value) is str:
                may_be_file_name = "." in value and " " not in value
                if may_be_file_name or len(value) > _LONGEST_TEXT or self._is_suspect(value.lower()):
                    return False
            elif type(value) not in _SCALARS:
                return False
        return True

    def _learn(self, name: object) -> bool:
        if type(name) is not str or len(name) > _LONGEST_TEXT or self._is_suspect(name.lower()):
            return False
        if not self._is_harmless_name(name):
            return False
        if len(self._names) < _MOST_KEYS:
            self._names.add(name)
        return True
