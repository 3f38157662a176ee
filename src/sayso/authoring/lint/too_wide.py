"""Allow rules that allow more than they seem to."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from sayso.authoring.lint.finding import Finding, KnownTools, about, some
from sayso.policy.match import YES, texts
from sayso.policy.names import literal_head
from sayso.policy.rule import PolicyRule
from sayso.policy.shell.words import SHELLS, WRAPPERS, Word

_INTERPRETERS = {"python", "python3", "node", "perl", "ruby", "php", "awk", "eval", "source", "find"}
_RUNS_ANYTHING = {*SHELLS, *WRAPPERS, *_INTERPRETERS}


def too_wide(rule: PolicyRule, known: KnownTools) -> Iterator[Finding]:
    if rule.decision == "allow":
        messages = [*_names(rule, known), *_touches(rule.raw)]
        messages += () if rule.is_narrow else _patterns(rule.raw)
        for name, spec in rule.raw.get("args", {}).items():
            messages += _argument(name, spec) if isinstance(spec, Mapping) else ()
        yield from (about(rule, "too-wide", message) for message in messages)


def _names(rule: PolicyRule, known: KnownTools) -> Iterator[str]:
    when = rule.conditions
    tools = ("*",) if when.tools is None else when.tools
    narrowed = when.on_hints or when.tests or when.modes or when.subagents or when.principals or when.projects
    if not narrowed and (when.servers is None or "*" in when.servers) and {"*", "mcp_*"} & set(tools):
        yield "This allows every tool of every server, those added later too. Add mcpName or effect."
    if when.claims and set(when.claims) == {"idempotentHint"}:
        yield 'An idempotent tool may still destroy things. Write effect = "read" instead.'
    for pattern in tools:
        matched = [tool for tool in known.tools() if tool.names.match(when.servers, (pattern,)) == YES]
        servers = sorted({tool.names.server or "" for tool in matched})
        if when.servers is None and len(servers) > 1 and literal_head(pattern) not in ("", "mcp_", "mcp__"):
            yield f"{pattern!r} fits the tools of {' and '.join(servers)}. Use mcpName to say which."
        if (
            when.on_hints
            or literal_head(pattern) == pattern
            or all(tool.names.covers_server((pattern,)) for tool in matched)
        ):
            continue
        changing = [tool for tool in matched if tool.hints.get("readOnlyHint") is not True]
        if 0 < len(changing) < len(matched):
            yield f'{pattern!r} also fits {some(changing)}, which can change things. Add effect = "read".'


def _touches(keys: Mapping[str, Any]) -> Iterator[str]:
    for key in ("reads", "writes"):
        spec = keys.get(key, ())
        # All the operators of a table must hold, so one narrow operator is enough.
        operators = list(spec.values()) if isinstance(spec, Mapping) else [spec]
        wide = [
            [each for each in texts(given, key, may_be_empty=True) if _is_everything(each)]
            for given in operators
        ]
        if all(wide):
            yield f"{key} = {wide[0][0]!r} takes in the whole home. Name a folder below it."
    yield from _hosts(texts(keys.get("hosts", ()), "hosts", may_be_empty=True))


def _is_everything(path: str) -> bool:
    return path.rstrip("/\\*") in ("", "~", "/home", "/Users", os.path.expanduser("~"))


def _hosts(hosts: Iterable[str]) -> Iterator[str]:
    for host in hosts:
        if re.fullmatch(r"\*\.(?:com|org|net|io|dev|app|\w\w)", host):
            yield f"Anyone can register a host that fits {host!r}. Name your own domain."


def _patterns(keys: Mapping[str, Any]) -> Iterator[str]:
    if "argsPattern" in keys and not re.match(r"\^.*\$$", keys["argsPattern"]):
        yield (
            "argsPattern may match anywhere in the arguments, in a nested or unused one too, and does not"
            " see through .. in a path. Use args.NAME."
        )
    if re.fullmatch(r"\^?[\w|()?:-]*(?:\w|\w\))", source := keys.get("commandRegex", "")):
        yield f"commandRegex {source!r} also fits longer program names. Use commandPrefix."
    for prefix in texts(keys.get("commandPrefix", []), "", may_be_empty=True):
        program, *rest = prefix.split()
        name = Word(program).program().text
        if name in _RUNS_ANYTHING - SHELLS and rest in ([], ["-c"], ["-e"]):
            yield f"{prefix!r} can run any other program. Make the prefix longer."
        elif name in SHELLS and not rest:
            yield f"{prefix!r} can run any script file. Make the prefix longer."


def _argument(name: str, spec: Mapping[str, Any]) -> Iterator[str]:
    given = {key: texts(spec[key], key) for key in ("glob", "regex", "under", "host") if key in spec}
    if name == "command" and ("glob" in given or "regex" in given):
        yield "args.command does not take a command apart, so `; rm -rf` can follow. Use commandPrefix."
        return
    for source in given.get("regex", ()):
        if not re.match(r"(?:\(\?\w+\))?(?:\^|\\A)", source) or "|" in _outside_groups(source):
            yield f"The regex {source!r} on args.{name} may match anywhere in the value. Write ^(?:...)$."
    for glob in given.get("glob", ()):
        if re.match(r"\w+://[^/]*\*", glob):
            yield f"The glob {glob!r} on args.{name} also fits other hosts. Use host."
        elif "under" not in given and re.match(r"[/~].*\*", glob):
            yield f"The glob {glob!r} on args.{name} does not see where links lead. Use under."
    for folder in given.get("under", ()):
        if folder.rstrip("/\\") in ("", "~"):
            yield f"under = {folder!r} takes in ~/.ssh and start-up files. Name a folder below it."
    yield from _hosts(given.get("host", ()))


def _outside_groups(source: str) -> str:
    """A pattern's top level, less alternatives that have an anchor of their own."""
    text, count = re.sub(r"\[[^\]]*\]", "", re.sub(r"\\.", "", source)), 1
    while count:
        text, count = re.subn(r"\([^()]*\)", "", text)
    return text.replace("|^", "")
