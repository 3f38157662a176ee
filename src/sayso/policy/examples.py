"""`[[test]]` tables: a call, and the decision that a policy should give it."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from sayso.base.errors import suggestion
from sayso.policy.call import FOLDERS, MODES, Context, ToolCall
from sayso.policy.conditions.compiled import choice, flag
from sayso.policy.match import Invalid
from sayso.policy.rule import DECISIONS, Decision

_ALIASES = {
    "mcpName": "server",
    "mcpServerName": "server",
    "toolName": "tool",
    "mcpToolName": "tool",
    "toolAnnotations": "annotations",
    "decision": "expect",
    "expected": "expect",
}
_TEXTS = ("name", "server", "tool", "subagent", "principal")
_TABLES = ("args", "annotations")
_KEYS = (*_TEXTS, *_TABLES, "expect", "mode", "interactive", "folder", "trust", "trustAnnotations")


class Example(NamedTuple):
    name: str
    call: ToolCall
    context: Context
    expect: Decision
    file: str
    line: int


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
    if "tool" not in keys or "expect" not in keys:
        raise Invalid('a test needs tool = "NAME", and expect = "allow", "deny" or "ask_user".')
    call = ToolCall(
        keys.get("server"),
        keys["tool"],
        _with_workspace(keys.get("args", {})),
        keys.get("annotations"),
        keys.get("subagent"),
        keys.get("principal"),
    )
    context = Context(
        mode=choice(keys.get("mode", "default"), "mode", MODES),
        interactive=flag(keys, "interactive") is not False,
        trust_annotations=flag(keys, "trustAnnotations") is not False,
        folder=choice(keys.get("folder", "trusted"), "folder", FOLDERS),
        trust=flag(keys, "trust") is True,
    )
    name = keys.get("name") or "/".join(filter(None, (call.server, call.tool)))
    return Example(name, call, context, choice(keys["expect"], "expect", DECISIONS), file, line)


def _with_workspace(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_workspace(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_workspace(item) for item in value]
    if isinstance(value, str) and value.startswith("${workspace}"):
        return value.replace("${workspace}", os.getcwd(), 1)
    return value
