"""A client's pattern for shell commands, as the keys of a rule."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from sayso.clients.permissions.model import ALLOW, Keys, Untranslatable

# Claude Code asks before a write to these, whatever is allowed.
NOT_PROTECTED = r"^(?!.*[/\\]\.(?:git|claude|vscode|idea|husky|devcontainer)(?:[/\\]|$))"

_QUOTED = re.compile(r"""\\.|'[^']*(?:'|$)|"(?:\\.|[^"\\])*(?:"|$)""", re.DOTALL)
_OPERATOR = re.compile(r"&&|[|;\n]")
_ASSIGNMENTS = re.compile(r"(?:\w+=\S*\s+)*")


@cache
def programs() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("programs.toml").read_text(encoding="utf-8"))


def command_keys(pattern: str, decision: str, folders: Sequence[str], wildcards: str = "*") -> Keys:
    """`*` is any text, and a last ` *` may be nothing at all. The client works in `folders`."""
    pattern = pattern.strip()
    if not pattern.strip("* "):
        if decision == ALLOW:
            raise Untranslatable("it would allow every command in every client")
        return {"toolName": "shell"}
    stem = pattern.removesuffix(" *").rstrip()
    program = _program(pattern) if decision == ALLOW else ""
    excluded = programs()["never_with"].get(program)
    if stem != pattern and not excluded and not re.search(rf"[{wildcards}\\'\"]", stem):
        keys: Keys = {"toolName": "shell", "commandPrefix": [stem]}
    else:
        # With a wildcard in the middle, Claude Code wants something after the last one.
        may_end = stem != pattern and (decision != ALLOW or "*" not in stem)
        regex = _regex(stem, wildcards) + "( .*)?" if may_end else _regex(pattern, wildcards)
        keys = {
            "toolName": "shell",
            "commandRegex": [f"(?!.*\\s(?:{excluded})){regex}" if excluded else regex],
        }
    if program in programs()["kept_in_folder"]:
        writes = {"under": list(folders), "regex": NOT_PROTECTED}
        keys |= {"reads": {"under": list(folders)}, "writes": writes}
    return keys


def _program(pattern: str) -> str:
    """The program that an allow is for. Raises Untranslatable if that is not one program."""
    if pattern.startswith("#") or _OPERATOR.search(_QUOTED.sub("", pattern)):
        raise Untranslatable("it is a whole line, and sayso judges each command in a line")
    assignments = _ASSIGNMENTS.match(pattern)
    assert assignments
    words = pattern[assignments.end() :].split() or ["*"]
    while words and words[0] in programs()["launchers"]:
        words.pop(0)
        while words and re.fullmatch(r"-[^*]*|[\d.]+[smhd]?|\w+=[^*]*|\{\}", words[0]):
            words.pop(0)
    if not words:
        return ""
    if "*" in words[0].rpartition("/")[2].removesuffix("*") or not words[0].strip("*?"):
        raise Untranslatable("it would allow any program in every client")
    if words[0].endswith("*"):  # `ls*` is also lsof, so only the narrower reading of a known program is safe
        fitting = (name for name in programs()["kept_in_folder"] if name.startswith(words[0][:-1]))
        return next(fitting, "")
    if words[0] in programs()["never_allowed"]:
        raise Untranslatable(f"{words[0]} runs other commands, so clients ask about it anyway")
    return words[0]


def _regex(pattern: str, wildcards: str) -> str:
    meanings = {mark: meaning for mark, meaning in (("*", ".*"), ("?", ".")) if mark in wildcards}
    pieces = re.findall(r"\\\*|\*+|.", pattern, re.DOTALL)
    return "".join(meanings.get(piece[0]) or literal(piece[-1]) for piece in pieces)


def literal(text: str) -> str:
    """`text` as a regular expression of JavaScript's dialect."""
    return re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", text).replace("\n", r"\n")
