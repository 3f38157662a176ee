"""Claude Code's `permissions`. A deny wins over an ask, and an ask over an allow, in whichever file."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from sayso.clients.formats.claude_code import claude_folder, client, plain_name
from sayso.clients.permissions.commands import NOT_PROTECTED, command_keys
from sayso.clients.permissions.gitignore import except_for, path_condition
from sayso.clients.permissions.model import (
    ALLOW,
    ASK,
    DENY,
    Keys,
    Permissions,
    PermissionSources,
    Untranslatable,
    rule_name,
    table,
    texts,
)
from sayso.clients.setup.discover import project_folders

_RULE = re.compile(r"([^()]+?)(?:\((.*)\))?", re.DOTALL)
_KINDS = {
    "Bash": "shell",
    **dict.fromkeys(("Read", "Grep", "Glob", "LS"), "read"),
    **dict.fromkeys(("Edit", "Write", "MultiEdit", "NotebookEdit"), "write"),
    "WebFetch": "fetch",
    "WebSearch": "web_search",
}
_TOOLS = {
    "Read": ["read", "search"],
    "Edit": ["edit", "write"],
    "Write": ["write"],
    **{name: [name] for name in ("Grep", "Glob", "LS", "MultiEdit", "NotebookEdit")},
}
_DOMAIN = re.compile(r"domain:((?:\*\.)?[\w-]+(?:\.[\w-]+)*)\.?")


def read(sources: PermissionSources) -> Iterator[Permissions]:
    user_file = claude_folder() / "settings.json"
    yield _read_files(sources, [user_file], None)
    known = table(sources.open(client.user_files()[0]).get(("projects",)))
    trusted = {
        os.path.realpath(name): table(state).get("hasTrustDialogAccepted") for name, state in known.items()
    }
    here = [os.path.realpath(folder) for folder in sources.folders]
    for folder in dict.fromkeys([*here, *trusted]):
        files = [Path(folder, ".claude", name) for name in ("settings.json", "settings.local.json")]
        files = [file for file in files if file.resolve() != user_file.resolve()]
        found = _read_files(sources, files, Path(folder))
        # Trust in a folder above a repository does not cover a clone's allows.
        accepted = any(trusted.get(str(one)) is True for one in project_folders(Path(folder)))
        if not (accepted or sources.is_trusted(Path(folder))):
            found.drop_untrusted_allows(client.title)
        yield found


def _read_files(sources: PermissionSources, files: list[Path], project: Path | None) -> Permissions:
    found, limited = Permissions(project), set()
    for file in files:
        settings = table(sources.open(file).get(("permissions",)))
        limited |= carry(found, settings, project or file.parent, sources)
    for kind in sorted(limited):
        found.drop_allows("a deny or an ask that could limit it is not carried", kind)
    return found


def carry(
    found: Permissions, settings: dict[str, object], source: Path, sources: PermissionSources
) -> set[str]:
    """Adds one `permissions` table to `found`. Returns the kinds that have a deny or an ask left out."""
    limited = set()
    extra = [_folder(name, found.project) for name in texts(settings.get("additionalDirectories"))]
    folders = ["${workspace}", *filter(None, extra)]
    for folder in folders[1:]:
        keys = {"toolName": _TOOLS["Read"], "reads": {"under": [folder]}}
        found.add(ALLOW, "read", keys, f"additionalDirectories: {folder}")
    for key, decision in (("deny", DENY), ("ask", ASK), ("allow", ALLOW)):
        entries = list(dict.fromkeys(texts(settings.get(key))))
        for number, text in enumerate(entries):
            tool, content = _split(text)
            kind = "mcp" if tool.startswith("mcp__") else _KINDS.get(tool)
            try:
                if kind in ("read", "write") and content.startswith("!") and decision != ALLOW:
                    continue  # it is part of the patterns before it
                if kind == "mcp":
                    keys = _mcp_keys(tool, content, decision, sources)
                elif kind == "shell":
                    if decision == ALLOW and re.search(r"\s:\*$", content):
                        raise Untranslatable(
                            "it allows nothing in Claude Code, because of the space before :*"
                        )
                    keys = command_keys(re.sub(r":\*$", " *", content), decision, folders)
                elif kind in ("read", "write"):
                    later = [one for name, one in map(_split, entries[number:]) if name == tool]
                    exceptions = [one[1:] for one in later if one.startswith("!")]
                    keys = _file_keys(tool, content, decision, source, found.project, exceptions)
                elif kind:
                    keys = _web_keys(kind, content)
                else:
                    raise Untranslatable("sayso has no such tool")
                found.add(decision, kind, keys, text)
            except Untranslatable as reason:
                found.leave_out(text, str(reason))
                if decision != ALLOW and (kind or "*" in tool):
                    limited |= {kind} if kind else {"mcp", *_KINDS.values()}
    return limited


def _split(text: str) -> tuple[str, str]:
    match = _RULE.fullmatch(text.strip())
    if not match:
        return text.partition("(")[0] + "(", ""
    content = re.sub(r"\\([()\\])", r"\1", match[2] or "")
    return match[1], "" if content == "*" and match[1] not in _TOOLS else content


def _folder(name: str, project: Path | None) -> str | None:
    if "*" in name or "${" in name:
        return None
    if os.path.isabs(os.path.expanduser(name)):
        return name
    return os.path.normpath(project / name) if project else None


def _mcp_keys(name: str, content: str, decision: str, sources: PermissionSources) -> Keys:
    server, _, tool = name.removeprefix("mcp__").partition("__")
    if content or not server:
        raise Untranslatable("Claude Code does not apply a rule of this form")
    if decision == ALLOW and "*" in server:
        raise Untranslatable("Claude Code allows nothing by a wildcard in a server's name")
    names = [rule_name(one) for one in sources.servers if plain_name(one.name) == server]
    keys: Keys = {"mcpName": list(dict.fromkeys(names)) or [server]}
    return keys if tool in ("", "*") else keys | {"toolName": [tool]}


def _file_keys(
    tool: str, pattern: str, decision: str, source: Path, project: Path | None, exceptions: list[str]
) -> Keys:
    key, allows = "reads" if _KINDS[tool] == "read" else "writes", decision == ALLOW
    if not pattern and not allows:
        return {"toolName": _TOOLS[tool]}
    if allows and pattern and tool not in ("Read", "Edit"):
        raise Untranslatable("it allows nothing in Claude Code, which looks only at Read and Edit for paths")
    if allows and exceptions:
        raise Untranslatable("it goes with a pattern that starts with !")
    # With no pattern it is for any file. The rule keeps to the project, since it applies in every client.
    condition = path_condition(pattern or "./**", source, project, broad=not allows)
    if not allows:
        # A deny for Read or Edit also stops commands such as cat, and here MCP tools as well.
        keys: Keys = {} if tool in ("Read", "Edit") else {"toolName": _TOOLS[tool]}
        return keys | {key: except_for(condition, exceptions)}
    if key == "writes":
        flags, regex = re.split(r"(?<=^\(\?i\))|^(?!\(\?i\))", condition.get("regex", ""), maxsplit=1)
        condition["regex"] = flags + NOT_PROTECTED + (regex and f"(?=.*?{regex})")
    return {"toolName": _TOOLS[tool], key: condition}


def _web_keys(tool: str, content: str) -> Keys:
    if content in ("", "domain:*"):
        return {"toolName": [tool]}
    if tool == "fetch" and (domain := _DOMAIN.fullmatch(content)):
        return {"toolName": [tool], "hosts": [domain[1].lower()]}
    raise Untranslatable("it names no host that a rule can")
