"""opencode's `permission`. The last pattern that matches wins, so later rules get higher priorities."""

from __future__ import annotations

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from sayso.clients.formats.opencode import client, tool_prefix
from sayso.clients.permissions.commands import command_keys
from sayso.clients.permissions.model import (
    ALLOW,
    ASK,
    DENY,
    LOOSE,
    STRICT,
    Keys,
    Permissions,
    PermissionSources,
    Untranslatable,
    rule_name,
    table,
)

_DECISIONS = {"allow": ALLOW, "ask": ASK, "deny": DENY}
_BUILT_IN = {  # its name there: the kind, and sayso's tools
    "bash": ("shell", ["shell"]),
    "read": ("read", ["read"]),
    "edit": ("write", ["edit", "write"]),
    "webfetch": ("fetch", ["fetch"]),
    "websearch": ("web_search", ["web_search"]),
}
_SPAN = (STRICT - LOOSE) // 2 - 1  # the priorities for the user's rules, and as many again for a project's


def read(sources: PermissionSources) -> Iterator[Permissions]:
    user_files = client.user_files()
    user = _read_files(sources, user_files, None)
    yield user
    files = [folder / name for folder in reversed(sources.folders) for name in client.project_files]
    files = [file for file in files if file not in user_files]
    if not any(sources.open(file).data.keys() & {"permission", "tools"} for file in files):
        yield Permissions(sources.folders[-1].resolve())
        return
    # A project's settings are merged into the user's, so its rules are the whole result, ranked higher.
    found = _read_files(sources, user_files + files, sources.folders[-1].resolve())
    kept = [(one.decision, one.keys) for one in found.carried]
    for one in user.carried:
        if one.decision == ALLOW and (ALLOW, one.keys) not in kept:
            found.add(ASK, one.kind, one.keys, f"{one.text}, which the project overrides", LOOSE + _SPAN + 1)
    found.left_out = [one for one in found.left_out if one not in user.left_out]
    if not sources.is_trusted(sources.folders[-1]):  # opencode has no dialog for that
        _only_tighten(found, user)
    yield found


def _only_tighten(project: Permissions, user: Permissions) -> None:
    """Leaves the user's rules in force, with the project's own denies and asks on top."""
    users = [(one.decision, one.keys) for one in user.carried]
    project.carried = [one for one in project.carried if (one.decision, one.keys) not in users]
    project.drop_untrusted_allows(None)
    for number, one in enumerate(project.carried):
        if one.decision == ASK:  # high enough to beat the user's allows, and not the denies after them
            allows = [rule for rule in user.carried if (rule.decision, rule.kind) == (ALLOW, one.kind)]
            priority = max((rule.priority for rule in allows), default=LOOSE)
            project.carried[number] = one._replace(priority=priority)


def _read_files(sources: PermissionSources, files: list[Path], project: Path | None) -> Permissions:
    found = Permissions(project)
    tools: dict[str, Any] = {}
    permission: dict[str, Any] = {}
    for file in files:
        settings = sources.open(file).data
        tools |= table(settings.get("tools"))
        given = settings.get("permission")
        for key, value in ({"*": given} if isinstance(given, str) else table(given)).items():
            both_tables = isinstance(value, dict) and isinstance(permission.get(key), dict)
            permission[key] = permission[key] | value if both_tables else value
        for name, agent in table(settings.get("agent")).items():
            if table(agent).keys() & {"permission", "tools"}:
                found.leave_out(f"agent.{name}", "it is for one of opencode's agents")
    off = {
        "edit" if name in ("write", "patch") else name: "deny" for name, on in tools.items() if on is False
    }
    for key, value in (off | permission).items():
        for pattern, action in (value if isinstance(value, dict) else {"*": value}).items():
            text = f"{key}: {action}" if pattern == "*" else f"{key} {pattern}: {action}"
            if isinstance(action, str) and action in _DECISIONS:
                _carry(found, key, pattern, _DECISIONS[action], text, sources)
            else:
                found.leave_out(text, "it is not allow, ask or deny")
    _rank(found, LOOSE + 1 + (_SPAN + 1 if project else 0))
    return found


def _carry(
    found: Permissions, key: str, pattern: str, decision: str, text: str, sources: PermissionSources
) -> None:
    if not key.strip("*") and not pattern.strip("*"):
        found.carried.clear()  # it overrides all before it
        if decision != ASK:  # which is what sayso does anyway
            found.leave_out(text, "it would decide every call in every client")
        return
    built_in = [name for name in _BUILT_IN if fnmatchcase(name, _glob(key))]
    for name in built_in:
        kind, tools = _BUILT_IN[name]
        if not pattern.strip("*"):
            found.carried[:] = [one for one in found.carried if one.kind != kind]
            if decision == ASK:
                continue
        try:
            found.add(decision, kind, _built_in_keys(kind, tools, pattern, decision), text)
        except Untranslatable as reason:
            _leave_out(found, text, str(reason), decision, kind)
    if key in _BUILT_IN:
        return
    try:
        keys = _mcp_keys(key, decision, sources) if not pattern.strip("*") else []
        for one in keys:
            found.add(decision, "mcp", one, text)
        if not keys and not built_in:
            found.leave_out(text, "it names no tool or server that sayso knows")
    except Untranslatable as reason:
        _leave_out(found, text, str(reason), decision, "mcp")


def _leave_out(found: Permissions, text: str, reason: str, decision: str, kind: str) -> None:
    found.leave_out(text, reason)
    if decision != ALLOW:
        found.drop_allows("a deny or an ask that could limit it is not carried", kind)


def _built_in_keys(kind: str, tools: list[str], pattern: str, decision: str) -> Keys:
    if kind == "shell":
        return command_keys(pattern, decision, ["${project}"], wildcards="*?")
    whole = not pattern.strip("*")
    if kind not in ("read", "write"):
        if not whole:
            raise Untranslatable("a rule names hosts, and not patterns for a URL or a query")
        return {"toolName": tools}
    key, glob = f"{kind}s", _glob(re.sub(r"^\$HOME(?=/)", "~", pattern))
    in_project = glob if glob.startswith(("/", "~")) else f"${{project}}/{glob}"
    if decision == ALLOW:  # outside the project, opencode asks about the folder
        return {"toolName": tools, key: {"under": ["${project}"]} | ({} if whole else {"glob": [in_project]})}
    globs = [in_project, glob] if glob.startswith("*") else [in_project]
    return {"toolName": tools} | ({} if whole else {key: {"glob": globs}})


def _mcp_keys(key: str, decision: str, sources: PermissionSources) -> list[Keys]:
    """opencode joins a server's name and a tool's with `_`, and matches the whole."""
    start = re.split(r"[*?]", key)[0]
    found: list[Keys] = []
    for prefix, name in dict.fromkeys((tool_prefix(one.name), rule_name(one)) for one in sources.servers):
        if start.startswith(prefix):
            tool = _glob(key.removeprefix(prefix))
            found.append({"mcpName": [name]} | ({"toolName": [tool]} if tool.strip("*") else {}))
        elif key != start and prefix.startswith(start):
            if key.rstrip("*") == start:
                found.append({"mcpName": [name]})
            elif decision != ALLOW and re.fullmatch(r"\*_[^_*?][^_]*", key.removeprefix(start)):
                end = _glob(key.removeprefix(start)[2:])
                found.append({"mcpName": [name], "toolName": [end, f"*_{end}"]})
            else:
                raise Untranslatable("sayso cannot tell where the server's name ends in it")
    return found


def _glob(pattern: str) -> str:
    return pattern.replace("[", "[[]")


def _rank(found: Permissions, lowest: int) -> None:
    """At one priority the strictest rule wins, so only a looser rule needs a higher one."""
    strictness = {ALLOW: 0, ASK: 1, DENY: 2}
    last: dict[str, tuple[int, int]] = {}
    ranked = []
    for one in found.carried:
        priority, before = last.get(one.kind, (lowest, 0))
        priority += strictness[one.decision] < before
        if priority < lowest + _SPAN or one.decision != ALLOW:
            priority = min(priority, lowest + _SPAN - 1)
            last[one.kind] = priority, strictness[one.decision]
            ranked.append(one._replace(priority=priority))
        else:
            found.leave_out(one.text, "it comes after too many changes between allow and deny")
    found.carried = ranked
