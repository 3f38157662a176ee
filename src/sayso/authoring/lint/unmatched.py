"""Rules that silently miss what their writer had in mind."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator

from sayso.authoring.lint.finding import Finding, KnownTools, about, some
from sayso.base.errors import nearest
from sayso.policy.data import read_data
from sayso.policy.hints import DEFAULTS
from sayso.policy.match import UNKNOWN, YES, texts
from sayso.policy.names import fits
from sayso.policy.rule import PolicyRule

# Clients' own tools that sayso has no name for. A rule rightly names them without a server.
_OTHER_BUILTIN_TOOLS = (
    *("save_memory", "write_todos", "apply_patch", "MultiEdit", "NotebookEdit"),
    *("Task", "Agent", "Skill", "TodoWrite", "ExitPlanMode"),
)
_INSTEAD = {
    "readOnlyHint": 'effect = ["write", "destructive"]',
    "destructiveHint": 'effect = "destructive"',
    "openWorldHint": "openWorld = true",
}


def unmatched(rule: PolicyRule, known: KnownTools, plain_tools: Collection[str]) -> Iterator[Finding]:
    """`plain_tools` are known not to be MCP tools."""
    yield from _impossible(rule)
    yield from _hints(rule, known)
    servers = rule.conditions.servers
    names = [*known.servers, *known.unwrapped]
    for pattern in servers if servers and known.servers else ():
        if not any(fits(pattern, name) for name in names):
            yield about(
                rule, "unknown-name", f"None of your servers is named {pattern!r}.{_meant(pattern, names)}"
            )
    for pattern in rule.conditions.tools or ():
        if problem := _tool_problem(rule, pattern, known, plain_tools):
            yield about(rule, "unknown-name", problem)
    yield from _arguments(rule, known)


def _meant(name: str, known: Iterable[str]) -> str:
    close = nearest(name, known)
    return f" Did you mean {close!r}?" if close else ""


def _builtin_names() -> set[str]:
    aliases = read_data("builtin_names.toml")
    return {
        *aliases,
        *(name for lists in aliases.values() for each in lists for name in each),
        *_OTHER_BUILTIN_TOOLS,
    }


def _tool_problem(
    rule: PolicyRule, pattern: str, known: KnownTools, plain_tools: Collection[str]
) -> str | None:
    servers, allows = rule.conditions.servers, rule.decision == "allow"
    scope = known.in_scope(rule)
    tools = [tool for name in scope for tool in known.servers[name] or ()]
    fit = [tool.names.match(servers, (pattern,)) for tool in tools]
    is_plain = servers is None and not pattern.startswith("mcp_") and "__" not in pattern
    if (
        pattern in ("*", "mcp_*")
        or YES in fit
        or (is_plain and any(fits(pattern, name) for name in plain_tools))
    ):
        return None
    is_builtin = is_plain and pattern in _builtin_names()
    # `write_file` is Gemini CLI's own tool, but also a likely slip for a server's.
    if is_builtin and (UNKNOWN not in fit or "_" not in pattern or rule.imported_from):
        return None
    if UNKNOWN in fit:
        names = tools[fit.index(UNKNOWN)].names
        name = pattern if fits(pattern, names.tool) else names.tool
        fix = f'Write mcpName = "{names.server}" and toolName = "{name}".'
        return (
            f"In an allow rule, {pattern!r} does not match {names.server}'s tool. {fix}" if allows else None
        )
    if is_plain and allows:
        return (
            f'Without mcpName, allowing {pattern!r} matches no MCP tool. Add mcpName = "SERVER";'
            " if it is not an MCP tool, a [[test]] that calls it says so."
        )
    unlisted = [name for name in scope if known.servers[name] is None]
    if not scope or any(is_plain or servers or name in pattern or "*_" in pattern for name in unlisted):
        return None
    spellings = [
        name for tool in tools for name in ([tool.names.tool] if servers or is_plain else tool.names.joined)
    ]
    return f"No known tool is named {pattern!r}.{_meant(pattern, spellings)}"


def _arguments(rule: PolicyRule, known: KnownTools) -> Iterator[Finding]:
    tools = known.named_by(rule)
    if not tools or known.has_unlisted(rule) or any(tool.arguments is None for tool in tools):
        return
    if rule.conditions.servers is None and _builtin_names() & set(rule.conditions.tools or ()):
        return
    if (
        rule.conditions.on_command
        and rule.conditions.servers is None
        and rule.conditions.tools in (None, ("*",))
    ):
        return
    taken = {name for tool in tools for name in tool.arguments or ()}
    for name in [*rule.raw.get("args", ()), *(["command"] if rule.conditions.on_command else [])]:
        if name not in taken and name.partition(".")[0] not in taken:
            message = f"No tool that this rule names ({some(tools)}) has an argument {name!r}."
            yield about(rule, "unknown-name", message + _meant(name, taken))


def _impossible(rule: PolicyRule) -> Iterator[Finding]:
    for key in ("toolName", "commandPrefix"):
        if rule.raw.get(key) in ([], ()):
            yield about(rule, "never-matches", f"{key} is an empty list. Fill it in, or remove the rule.")
    for prefix in texts(rule.raw.get("commandPrefix", []), "", may_be_empty=True):
        if rule.is_narrow:
            break  # its prefix is a command's scope, word for word
        if "*" in prefix and prefix.rstrip().endswith("*") and "/" not in prefix:
            fix = prefix.rstrip("*: ")
            yield about(rule, "never-matches", f"commandPrefix is not a glob. For {prefix!r}, write {fix!r}.")
        elif rule.decision == "allow" and re.search(r"[;&|]", re.sub(r"""'.*?'|".*?\"""", "", prefix)):
            message = f"Each part of a command is judged alone, so {prefix!r} allows none. List the parts."
            yield about(rule, "never-matches", message)


def _hints(rule: PolicyRule, known: KnownTools) -> Iterator[Finding]:
    for hint, value in (rule.conditions.claims or {}).items():
        close = None if hint in DEFAULTS else nearest(hint, DEFAULTS)
        if close and nearest(hint.removesuffix("Hint"), [close.removesuffix("Hint")]):
            yield about(
                rule, "unknown-name", f"{hint!r} is not one of the four hints. Did you mean {close!r}?"
            )
        elif rule.decision != "allow" and hint in _INSTEAD and value is DEFAULTS[hint]:
            silent = [
                tool
                for tool in known.named_by(rule)
                if hint not in tool.hints
                and (hint == "openWorldHint" or tool.hints.get("readOnlyHint") is not True)
            ]
            message = f"toolAnnotations misses tools that do not state {hint}"
            message += f", such as {some(silent)}" if silent else ""
            yield about(rule, "misses-unannotated", f"{message}. {_INSTEAD[hint]} covers them too.")
