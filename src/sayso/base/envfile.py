"""A `.env` file, as a server's `envFile` names one."""

from __future__ import annotations

import os
import re

from sayso.base.tomlfile import read_text

_ASSIGNMENT = r"""(?mx)
    ^[ \t]* (?:export[ \t]+)? ([\w.-]+) [ \t]* (?: = | :[ \t] ) [ \t]*
    (?: "((?:\\.|[^"\\])*)" | '([^']*)' | `([^`]*)` | (.*?) )
    [ \t]* (?: (?<=[ \t"'`])\#.* )? $
"""
_ESCAPES = {"n": "\n", "r": "\r", '"': '"'}


def read_env_file(path: str | os.PathLike[str]) -> dict[str, str]:
    """Variables inside a value stay as they are written. Raises FileError."""
    values = {}
    for name, double_quoted, *others in re.findall(_ASSIGNMENT, read_text(path).replace("\r\n", "\n")):
        values[name] = re.sub(r'\\([nr"])', lambda match: _ESCAPES[match[1]], double_quoted) + "".join(others)
    return values
