"""The secrets in a client's settings, which must reach neither a terminal nor a command line."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

from sayso.state.audit.secrets import is_secret_name, secret_spans

HIDDEN = "[hidden]"

_SECRET_NAME = re.compile(r"token|secret|key|passw|auth|credential|cookie", re.IGNORECASE)
_PRIVATE_TABLES = ("env", "environment", "headers", "http_headers")
_NAMES_A_VARIABLE = ("env_vars", "env_http_headers", "bearer_token_env_var")
_VARIABLE = re.compile(r"([\w-]+:? )*(\$[A-Z_]\w*|\$\{[\w:]+(:-)?\}|\{(env|file):[^}]*\})")
_PATH = re.compile(r"(?:[~.]{1,2}[/\\]|[A-Za-z]:[/\\]|/[\w.-]{1,20}/)\S*")
_URL = re.compile(r"\w+://(?:([^\s/]*)@)?([^\s/?#]*)([^\s?#]*)([?#]\S*)?")
_OPAQUE = re.compile(r"(?<![\w=+-])(?=[\w=+-]*\d)[\w=+-]{16,}")  # a long run with a digit, as keys are
_PLAIN_NAME = re.compile(r"\.?[a-z]{0,15}\d{0,4}(?:[._-][a-z]{0,15}\d{0,2}){0,3}")  # as in /v1/github-mcp


def url_secrets(text: str) -> Iterator[str]:
    """What may be a key in each URL in `text`: the user, long runs, query values and unusual path names."""
    for url in _URL.finditer(text):
        user, host, path, query = url.groups("")
        values = [item.partition("=")[2] or item for item in re.split(r"[?#&]", query)]
        names = [name for name in path.split("/") if not _PLAIN_NAME.fullmatch(name)]
        yield from filter(None, [user, *_OPAQUE.findall(f"{host} {path}"), *names, *values])


def secrets_in(node: Any, name: str = "", private: bool = False) -> Iterator[str]:
    """Any value of a variable or a header may be a secret, whatever it is called."""
    if name in _NAMES_A_VARIABLE:
        return
    if isinstance(node, dict):
        for key, value in node.items():
            yield from secrets_in(value, key, name in _PRIVATE_TABLES)
    elif isinstance(node, list):
        for before, item in pairwise(["", *node]):
            flag = before if isinstance(before, str) and re.fullmatch(r"--?[\w-]+", before) else ""
            yield from secrets_in(item, flag.lstrip("-"))
    elif isinstance(node, str) and not _VARIABLE.fullmatch(node):
        found = [node[start:end] for start, end in secret_spans(node)]
        found += [part for part in url_secrets(node) if len(part) >= 6]
        if name in ("header", "headers", "H") and (header := re.fullmatch(r"[\w-]+: ?(.{6,})", node)):
            found.append(header[1])
        if len(node) >= 4 and is_secret_name(name):
            found.append(node)
        elif len(node) >= 8 and (_SECRET_NAME.search(name) or private):
            found += [] if _PATH.fullmatch(node) or _URL.fullmatch(node) else [node]
        elif assigned := re.fullmatch(r"(?:--?)?([\w-]+)[=:] ?(.{8,})", node, re.DOTALL):
            found += [assigned[2]] if _SECRET_NAME.search(assigned[1]) else []
        yield from (secret for secret in found if not _VARIABLE.fullmatch(secret))


def without_secrets(lines: Iterable[str], settings: Any) -> list[str]:
    """`lines`, less the secrets of `settings` in each way that a file may spell them, and any in comments."""
    spellings = {
        spelling
        for secret in secrets_in(settings)
        for piece in (secret, *secret.splitlines())
        for spelling in (piece, json.dumps(piece)[1:-1], json.dumps(piece, ensure_ascii=False)[1:-1])
        if len(spelling) >= 4
    }
    spellings |= {spelling.replace("/", "\\/") for spelling in spellings}
    ordered = sorted(spellings, key=len, reverse=True)
    return [_hidden(_hidden(line, ordered), _secrets_in_comment(line)) for line in lines]


def _secrets_in_comment(line: str) -> list[str]:
    text = comment[0] if (comment := re.search(r"(?:^.?|\s)(?:#|//|/\*).*", line)) else ""
    return [*(text[start:end] for start, end in secret_spans(text)), *_OPAQUE.findall(text)]


def _hidden(line: str, secrets: list[str]) -> str:
    for secret in secrets:
        line = line.replace(secret, HIDDEN)
    return line
