"""`[[test]]` tables: a call, and the decision that a policy should give it."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from sayso.base.errors import suggestion
from sayso.policy.call import BUILTIN_TOOLS, FOLDERS, MODES, Context, ToolCall
from sayso.policy.conditions.compiled import choice, flag
from sayso.policy.facts import NO_FACTS, Facts
from sayso.policy.match import Invalid
from sayso.policy.places import PROJECT, split_variable
from sayso.policy.project import find_project
from sayso.policy.rule import DECISIONS, Decision

if TYPE_CHECKING:
    from sayso.policy.servers import KnownServer

_ALIASES = {
    "mcpName": "server",
    "mcpServerName": "server",
    "toolName": "tool",
    "mcpToolName": "tool",
    "toolAnnotations": "annotations",
    "decision": "expect",
    "expected": "expect",
}
_TEXTS = ("name", "server", "tool", "subagent", "principal", "builtin", "shell", "knownServer")
_TABLES = ("args", "annotations")
_KEYS = (*_TEXTS, *_TABLES, "expect", "mode", "interactive", "folder", "trust", "trustAnnotations", "vouched")


class Example(NamedTuple):
    name: str
    call: ToolCall
    context: Context
    expect: Decision
    file: str
    line: int
    facts: Facts = NO_FACTS


def read_example(table: Mapping[str, Any], file: str, line: int) -> Example:
    keys: dict[str, Any] = {}
    for written, value in table.items():
        key = _ALIASES.get(written, written)
        if key not in _KEYS:
            raise Invalid(f"unknown key {written!r} in a test. {suggestion(written, _KEYS)}", written)
        if key in keys:
            raise Invalid(f"{key} is given twice, under two spellings. Keep one.", written)
        if key in _TEXTS and not isinstance(value, str):
            raise Invalid(f'{written} must be "text", not {value!r}.', written)
        if key in _TABLES and not isinstance(value, dict):
            raise Invalid(f"{written} must be a table, such as {{ name = 1 }}.", written)
        keys[key] = value
    if sum(key in keys for key in ("tool", "builtin", "shell")) != 1 or "expect" not in keys:
        raise Invalid(
            'a test needs tool = "NAME", and expect = "allow", "deny" or "ask_user".'
            ' For a built-in tool, write builtin = "NAME" or shell = "COMMAND" in place of tool.'
        )
    call = _call(keys)
    context = Context(
        mode=choice(keys.get("mode", "default"), "mode", MODES),
        interactive=flag(keys, "interactive") is not False,
        trust_annotations=flag(keys, "trustAnnotations") is not False,
        folder=choice(keys.get("folder", "trusted"), "folder", FOLDERS),
        trust=flag(keys, "trust") is True,
        known_server=_known_server(keys["knownServer"]) if "knownServer" in keys else None,
    )
    name = keys.get("name") or "/".join(filter(None, (call.server, call.tool)))
    expect = choice(keys["expect"], "expect", DECISIONS)
    return Example(name, call, context, expect, file, line, Facts(vouched=flag(keys, "vouched")))


def _call(keys: Mapping[str, Any]) -> ToolCall:
    args, subagent = _with_folders(keys.get("args", {})), keys.get("subagent")
    if "shell" in keys:
        return ToolCall.builtin("shell", {**args, "command": keys["shell"]}, subagent=subagent)
    if "builtin" in keys:
        return ToolCall.builtin(choice(keys["builtin"], "builtin", BUILTIN_TOOLS), args, subagent=subagent)
    return ToolCall(
        keys.get("server"), keys["tool"], args, keys.get("annotations"), subagent, keys.get("principal")
    )


def _known_server(name: str) -> KnownServer:
    from sayso.policy.servers import known_server

    server = known_server(name)
    if server is None:
        raise Invalid(f"sayso knows no server called {name!r}. docs/servers.md lists them.", "knownServer")
    return server


def _with_folders(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_folders(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_folders(item) for item in value]
    variable, rest = split_variable(value) if isinstance(value, str) else ("", "")
    if not variable:
        return value
    project = find_project(os.getcwd()) if variable == PROJECT else None
    return (project or os.getcwd()) + rest
