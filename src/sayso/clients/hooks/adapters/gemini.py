"""Gemini CLI. A hook cannot spare its prompt, and is told neither its mode nor whether a person is there."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from sayso.clients.client import folder_from, short
from sayso.clients.formats.gemini import client, gemini_folder
from sayso.clients.hooks import processes, settings
from sayso.clients.hooks.adapters.adapter import TIMEOUT_SECONDS, Adapter, Fault, Open, plain
from sayso.clients.hooks.adapters.claude_code import read_common
from sayso.clients.hooks.event import BadPayload, HookEvent, HookTool, Invocation, Reply, Stage
from sayso.clients.hooks.payloads import (
    Payload,
    builtin,
    listing,
    optional_table,
    optional_text,
    system_shell,
    table,
    text,
)
from sayso.clients.launch import Launch

_STAGES: Mapping[str, Stage] = {
    "SessionStart": "start",
    "BeforeAgent": "prompt",
    "BeforeTool": "call",
    "AfterTool": "result",
    "AfterAgent": "idle",
}
_NAME = "sayso"
# What Gemini CLI adds to the person's words: the files that they name with @, and other hooks' text.
_ADDED = re.compile(r"--- Content from referenced files ---|<hook_context>")
_SYSTEM = {"darwin": "/Library/Application Support/GeminiCli", "win32": r"C:\ProgramData\gemini-cli"}
# The options that leave a run interactive. Any other word may be a prompt, which makes it headless.
_FLAGS = {"-y", "--yolo", "-d", "--debug", "--skip-trust", "--screen-reader"}
_OPTIONS = {"-m", "--model", "-i", "--prompt-interactive", "-r", "--resume", "--approval-mode"}
_OPTIONS |= {"--include-directories", "-e", "--extensions", "--policy", "--allowed-mcp-server-names"}


class GeminiAdapter(Adapter):
    client = client
    stages = _STAGES
    reports_every_result = True
    default_timeout = 60.0

    def read(self, payload: Payload, invocation: Invocation) -> HookEvent:
        stage = self.stage(payload)
        if stage == "other":
            return HookEvent(stage=stage, client=client.name)
        event = read_common(stage, client.name, payload)
        event.folder = event.cwd
        if event.prompt:
            event.prompt = _ADDED.split(event.prompt)[0]
        if stage in ("call", "result"):
            given = table(payload, "tool_input")
            event.tool = _tool(text(payload, "tool_name"), given, optional_table(payload, "mcp_context"))
            if event.tool.builtin == "shell" and (inside := optional_text(given, "dir_path")):
                event.cwd = os.path.join(event.cwd, inside)
        if isinstance(response := event.result, dict):
            event.result, event.failed = response.get("llmContent"), bool(response.get("error"))
        return event

    def write(self, stage: Stage, reply: Reply) -> dict[str, Any]:
        if stage != "call" or reply.decision in (None, "allow"):
            return {}
        shown = {"systemMessage": reply.reason} if reply.decision == "ask" else {}
        return {"decision": reply.decision, "reason": reply.reason, **shown}

    def can_ask(self, event: HookEvent, invocation: Invocation) -> bool:
        """Headless, Gemini CLI waits for ever on "ask". So all that it goes by must say that it is not."""
        if "true" in (invocation.env.get("CI"), invocation.env.get("GITHUB_ACTIONS")):
            return False
        words = processes.arguments(pid := processes.client_of(invocation.parent))
        script = next((at for at, word in enumerate(words) if re.search(r"gemini(\.m?js)?$", word)), None)
        return script is not None and _is_interactive(words[script + 1 :]) and processes.has_terminal(pid)

    def mcp_prefix(self, server: str) -> str:
        return f"mcp_{plain(server)}_"

    def shell_payload(self, command: str, session: str, cwd: str) -> dict[str, Any]:
        call = {"tool_name": "run_shell_command", "tool_input": {"command": command}}
        return {"hook_event_name": "BeforeTool", "session_id": session, "cwd": cwd, **call}

    def file(self) -> Path:
        return gemini_folder() / "settings.json"

    def own_files(self) -> list[Path]:
        return [self.file(), _trust_file()]

    def handler(self, stage: Stage, command: str) -> settings.Handler:
        return {"name": _NAME, "type": "command", "command": command, "timeout": TIMEOUT_SECONDS * 1000}

    def timeout_seconds(self, written: float) -> float:
        return written / 1000 if written < 2**31 else 0  # a larger one overflows

    def install(self, open: Open, words: Sequence[str]) -> list[str]:
        super().install(open, words)
        return ["Gemini CLI runs hooks only in folders that you have told it to trust."]

    def faults(self, open: Open, folder: Path) -> Iterator[Fault]:
        yield from super().faults(open, folder)
        default = Path(_SYSTEM.get(sys.platform, "/etc/gemini-cli"), "settings.json")
        system = folder_from("GEMINI_CLI_SYSTEM_SETTINGS_PATH", default)
        ours = settings.own_handlers(open(self.file()))
        names = [placed.handler.get("name") or placed.handler["command"] for placed in ours]
        for path in dict.fromkeys([self.file(), folder / ".gemini/settings.json", system]):
            if open(path).get(("hooksConfig", "enabled")) is False:
                yield Fault(
                    f"hooksConfig.enabled = false in {short(path)} turns them off", "Remove that setting."
                )
            disabled = open(path).get(("hooksConfig", "disabled"))
            if isinstance(disabled, list) and any(name in disabled for name in names):
                yield Fault(
                    f"hooksConfig.disabled in {short(path)} names them", "Remove sayso from that list."
                )
        checks_trust = open(self.file()).get(("security", "folderTrust", "enabled")) is not False
        if checks_trust and not _is_trusted(open(_trust_file()).data, folder):
            fix = "Trust the folder with /permissions in Gemini CLI."
            yield Fault(f"Gemini CLI runs no hooks in {short(folder)}, because it does not trust it", fix)


def _tool(name: str, given: Payload, mcp: Payload) -> HookTool:
    if mcp:
        server, command = text(mcp, "server_name"), optional_text(mcp, "command")
        launch = Launch((command, *(mcp.get("args") or ())) if command else (), optional_text(mcp, "url"))
        return HookTool(
            name, dict(given), None, True, server, text(mcp, "tool_name"), launches={server: launch}
        )
    match name:
        case "run_shell_command":
            return builtin("shell", name, given, command=text(given, "command"), shell=system_shell())
        case "read_file" | "write_file" | "replace":
            kind = "edit" if name == "replace" else name.removesuffix("_file")
            return builtin(kind, name, given, file_path=text(given, "file_path"))
        case "read_many_files":
            return _many_files(name, given)
        case "list_directory":
            return builtin("search", name, given, path=text(given, "dir_path"))
        case "glob":
            return listing(name, given, optional_text(given, "dir_path"), text(given, "pattern"))
        case "grep_search" | "search_file_content":
            path = optional_text(given, "dir_path")
            glob = optional_text(given, "include_pattern") or optional_text(given, "include")
            return builtin("search", name, given, path=path, pattern=given.get("pattern") or ".", glob=glob)
        case "web_fetch":
            words = f"{optional_text(given, 'url') or ''} {optional_text(given, 'prompt') or ''}".split()
            urls = [word for word in words if "://" in word or word == given.get("url")]
            return builtin("fetch", name, given, url=urls[0] if len(urls) == 1 else urls)
        case "google_web_search":
            return builtin("web_search", name, given, query=text(given, "query"))
    return HookTool(name, dict(given), is_mcp=name.startswith("mcp_"))


def _many_files(name: str, given: Payload) -> HookTool:
    """It opens all that its patterns match, as a search of contents does."""
    patterns = given.get("include")
    if not isinstance(patterns, list) or not all(isinstance(pattern, str) for pattern in patterns):
        raise BadPayload("its 'include' is missing, or is not a list of text")
    searches = [listing(name, {}, ".", pattern).args for pattern in patterns]
    paths, globs = [one["path"] for one in searches], [one.get("glob", "*") for one in searches]
    return builtin("search", name, given, path=paths, glob=globs, pattern=".")


def _is_interactive(arguments: Sequence[str]) -> bool:
    takes_value = False
    for word in arguments:
        if word.partition("=")[0] not in _FLAGS | _OPTIONS and (word.startswith("-") or not takes_value):
            return False
        takes_value = word in _OPTIONS
    return True


def _trust_file() -> Path:
    return folder_from("GEMINI_CLI_TRUSTED_FOLDERS_PATH", gemini_folder() / "trustedFolders.json")


def _is_trusted(rules: Mapping[str, Any], folder: Path) -> bool:
    """The rule with the longest path decides."""
    if os.environ.get("GEMINI_CLI_TRUST_WORKSPACE") == "true":
        return True
    for path in sorted(rules, key=len, reverse=True):
        covered = Path(path).parent if rules[path] == "TRUST_PARENT" else Path(path)
        if folder.is_relative_to(os.path.realpath(covered)):
            return bool(rules[path] != "DO_NOT_TRUST")
    return False


adapter = GeminiAdapter()
