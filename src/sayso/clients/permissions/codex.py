"""Codex's approval modes for MCP tools, and its `prefix_rule`s for commands, of which the strictest wins."""

from __future__ import annotations

import ast
import glob
import itertools
import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sayso.base.tomlfile import read_text
from sayso.clients.client import short
from sayso.clients.formats.codex import codex_folder
from sayso.clients.permissions.model import (
    ALLOW,
    ASK,
    DENY,
    LOOSE,
    Permissions,
    PermissionSources,
    rule_name,
    table,
    texts,
)

_DECISIONS = {"allow": ALLOW, "prompt": ASK, "forbidden": DENY}
_MOST_PREFIXES = 500


def read(sources: PermissionSources) -> Iterator[Permissions]:
    yield _read_folder(sources, codex_folder(), None)
    projects = table(sources.open(codex_folder() / "config.toml").get(("projects",)))
    levels = {os.path.realpath(name): table(state).get("trust_level") for name, state in projects.items()}
    decisions = [levels.get(os.path.realpath(one)) for one in sources.folders]
    for depth, folder in enumerate(sources.folders):
        if (folder / ".codex").resolve() != codex_folder().resolve():
            found = _read_folder(sources, folder / ".codex", folder.resolve())
            if "untrusted" in decisions:
                found.drop_allows("you distrust this project in Codex")
            elif "trusted" not in decisions[depth:] and not sources.is_trusted(folder):
                found.drop_untrusted_allows("Codex")
            yield found


def _read_folder(sources: PermissionSources, folder: Path, project: Path | None) -> Permissions:
    found = Permissions(project)
    config = sources.open(folder / "config.toml")
    for name, entry in table(config.get(("mcp_servers",))).items():
        known = (rule_name(one) for one in sources.servers if one.name == name)
        _carry_server(found, name, next(known, glob.escape(name)), table(entry))
    understood = [_carry_rules(found, file) for file in sorted((folder / "rules").glob("*.rules"))]
    if not all(understood):
        found.drop_allows("a rule that could limit it is not carried", "shell")
    return found


def _carry_server(found: Permissions, name: str, mcp_name: str, entry: dict[str, Any]) -> None:
    def add(decision: str, tools: list[str] | None, text: str, priority: int | None = None) -> None:
        keys = {"mcpName": [mcp_name]} | ({"toolName": list(map(glob.escape, tools))} if tools else {})
        found.add(decision, "mcp", keys, f"{name}: {text}", priority)

    usual = entry.get("default_tools_approval_mode")
    modes = {
        tool: table(settings).get("approval_mode") for tool, settings in table(entry.get("tools")).items()
    }
    listed = texts(entry["enabled_tools"]) if "enabled_tools" in entry else None
    if listed is not None:
        found.leave_out(f"{name}: enabled_tools", "it says which tools Codex shows, which Codex still does")
    if usual == "approve" and listed != []:
        add(ALLOW, listed, 'default_tools_approval_mode = "approve"')
    elif usual == "prompt":
        add(
            ASK,
            None,
            'default_tools_approval_mode = "prompt"',
            LOOSE if "approve" in modes.values() else None,
        )
    for tool, mode in modes.items():
        text = f'tools.{tool}.approval_mode = "{mode}"'
        if mode == "approve" and (listed is None or tool in listed):
            add(ALLOW, [tool], text, LOOSE + 1 if usual == "prompt" else None)
        elif mode == "prompt" or (mode and mode != "approve" and usual == "approve"):
            add(ASK, [tool], text)
    if hidden := texts(entry.get("disabled_tools")):
        add(DENY, hidden, "disabled_tools")


def _carry_rules(found: Permissions, file: Path) -> bool:
    """The file is Starlark. Its plain calls read as Python, and nothing in it is run."""
    try:
        statements = ast.parse(read_text(file)).body
    except (SyntaxError, ValueError, RecursionError):
        found.leave_out(short(file), "sayso cannot read it")
        return False
    understood = True
    for statement in statements:
        call = statement.value if isinstance(statement, ast.Expr) else None
        name = call.func.id if isinstance(call, ast.Call) and isinstance(call.func, ast.Name) else None
        place = f"{short(file)}:{statement.lineno}"
        if name in ("host_executable", "network_rule"):
            found.leave_out(f"{place}: {name}", "it is about Codex's sandbox")
        elif not isinstance(call, ast.Constant):
            try:
                if not isinstance(call, ast.Call) or name != "prefix_rule":
                    raise ValueError(name)
                _carry_prefix(found, call)
            except (ValueError, TypeError, LookupError):
                found.leave_out(place, "sayso reads only a prefix_rule whose values are written out")
                understood = False
    return understood


def _carry_prefix(found: Permissions, call: ast.Call) -> None:
    given = dict(zip(("pattern", "decision"), map(ast.literal_eval, call.args), strict=False))
    given |= {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}
    if not isinstance(given["pattern"], list) or "None" in given:
        raise ValueError(given)
    choices = [word if isinstance(word, list) else [word] for word in given["pattern"]]
    prefixes = [shlex.join(words) for words in itertools.islice(itertools.product(*choices), _MOST_PREFIXES)]
    if not choices or not 0 < len(prefixes) < _MOST_PREFIXES:
        raise ValueError(given)
    decision = _DECISIONS[given.get("decision", "allow")]
    keys = {"toolName": "shell", "commandPrefix": prefixes}
    if decision == DENY and isinstance(reason := given.get("justification"), str) and reason:
        keys["denyMessage"] = reason
    found.add(decision, "shell", keys, f"prefix_rule: {prefixes[0]}")
