"""Claude Code. Cursor, VS Code and Copilot CLI can load its hooks too, and send payloads of their own."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from sayso.clients.client import folder_from, short
from sayso.clients.formats.claude_code import client
from sayso.clients.hooks.adapters.adapter import Adapter, Audience, Fault, Open
from sayso.clients.hooks.event import HookEvent, HookTool, Invocation, Reply, Stage
from sayso.clients.hooks.payloads import (
    Payload,
    builtin,
    folder,
    listing,
    optional_table,
    optional_text,
    system_shell,
    table,
    text,
)
from sayso.clients.setup.discover import project_folders
from sayso.policy.call import Mode

_STAGES: Mapping[str, Stage] = {
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "call",
    "PermissionRequest": "dialog",
    "PostToolUse": "result",
    "PostToolUseFailure": "result",
    "Stop": "idle",
}
_MODES: Mapping[str, Mode] = {"acceptEdits": "autoEdit", "bypassPermissions": "yolo", "plan": "plan"}
_SCHEDULERS = {"CronCreate": "prompt", "ScheduleWakeup": "prompt", "SendMessage": "message"}
_GUEST_SHELLS = ("Shell", "Bash", "bash", "run_in_terminal", "runTerminalCommand")
_MANAGED = {
    "darwin": "/Library/Application Support/ClaudeCode",
    "win32": r"C:\Program Files\ClaudeCode",
}


class ClaudeCodeAdapter(Adapter):
    client = client
    stages = _STAGES
    heeds_allow = dialog_races = passes_call_id = reports_every_result = True
    windows_runs_powershell = False

    def stage(self, payload: Payload) -> Stage:
        if _guest(payload):
            name = str(payload.get("hook_event_name") or payload.get("hookEventName"))
            stages: dict[str, Stage] = {"pretooluse": "call", "posttooluse": "result"}
            return stages.get(name.lower(), "other") if payload.get("tool_name") in _GUEST_SHELLS else "other"
        return super().stage(payload)

    def read(self, payload: Payload, invocation: Invocation) -> HookEvent:
        stage = self.stage(payload)
        if stage == "other":
            return HookEvent(stage=stage, client=client.name)
        if guest := _guest(payload):
            return _guest_event(stage, guest, payload, invocation)
        event = read_common(stage, client.name, payload)
        event.folder = invocation.env.get("CLAUDE_PROJECT_DIR")
        event.mode = _MODES.get(optional_text(payload, "permission_mode") or "", "default")
        if event.prompt and not _is_typed(event.prompt, payload):
            event.prompt = None
        if stage in ("call", "dialog", "result"):
            given = table(payload, "tool_input")
            event.tool = _tool(text(payload, "tool_name"), given, optional_table(payload, "mcp_server"))
            if isinstance(later := given.get(_SCHEDULERS.get(event.tool.client_name, "")), str):
                event.scheduled = later
            # A WebSocket that Monitor is given beside a command is not judged.
            opens_socket = event.tool.client_name == "Monitor" and given.get("ws")
            event.client_decides = bool(given.get("dangerouslyDisableSandbox") or opens_socket)
        if payload["hook_event_name"] == "PostToolUseFailure":
            event.result, event.failed = payload.get("error"), True
        return event

    def write(self, stage: Stage, reply: Reply) -> dict[str, Any]:
        return write_common(stage, reply)

    def can_ask(self, event: HookEvent, invocation: Invocation) -> bool:
        # Cursor takes "ask" for "allow".
        return event.client != "cursor" and self.audience(invocation) == "person"

    def audience(self, invocation: Invocation) -> Audience:
        if invocation.env.get("CLAUDE_CODE_SESSION_ATTENDED") != "0":
            return "person"
        # A program that embeds Claude Code may have a dialog of its own. `claude --print` has none.
        return "nobody" if invocation.env.get("CLAUDE_CODE_ENTRYPOINT", "sdk-cli") == "sdk-cli" else "unknown"

    def shell_payload(self, command: str, session: str, cwd: str) -> dict[str, Any]:
        return common_shell_payload(command, session, cwd)

    def file(self) -> Path:
        return folder_from("CLAUDE_CONFIG_DIR", Path.home() / ".claude") / "settings.json"

    def faults(self, open: Open, folder: Path) -> Iterator[Fault]:
        yield from super().faults(open, folder)
        managed = Path(_MANAGED.get(sys.platform, "/etc/claude-code"), "managed-settings.json")
        names = ("settings.json", "settings.local.json")
        projects = [one / ".claude" / name for one in project_folders(folder) for name in names]
        for path in dict.fromkeys([self.file(), *projects, managed]):
            if open(path).get(("disableAllHooks",)):
                yield Fault(f"disableAllHooks in {short(path)} turns them off", "Remove that setting.")
        if open(managed).get(("allowManagedHooksOnly",)):
            fix = "Ask an administrator to put sayso's hooks in that file."
            yield Fault(f"allowManagedHooksOnly in {managed} turns them off", fix)
        if os.environ.get("CLAUDE_CODE_SIMPLE", "0") not in ("", "0"):
            yield Fault("the variable CLAUDE_CODE_SIMPLE turns them off", "Unset it.")


def read_common(stage: Stage, name: str, payload: Payload) -> HookEvent:
    """The fields that Codex and Gemini CLI have taken over from Claude Code."""
    event = HookEvent(
        stage=stage,
        client=name,
        session=optional_text(payload, "session_id") or "",
        cwd=folder(payload, "cwd"),
        subagent_id=optional_text(payload, "agent_id"),
        call_id=optional_text(payload, "tool_use_id"),
        result=payload.get("tool_response"),
        cleared=stage == "start" and payload.get("source") == "clear",
        compacted=stage == "start" and payload.get("source") == "compact",
    )
    if event.subagent_id:
        event.subagent = optional_text(payload, "agent_type") or "subagent"
    elif stage == "prompt":
        event.prompt = optional_text(payload, "prompt")
    return event


def write_common(stage: Stage, reply: Reply) -> dict[str, Any]:
    if stage == "call" and reply.decision:
        output = {"permissionDecision": reply.decision, "permissionDecisionReason": reply.reason}
        return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **output}}
    if stage == "dialog" and reply.decision in ("allow", "deny"):
        decision = {"behavior": reply.decision} | (
            {"message": reply.reason} if reply.decision == "deny" else {}
        )
        return {"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": decision}}
    return {}


def common_shell_payload(command: str, session: str, cwd: str) -> dict[str, Any]:
    call = {"tool_name": "Bash", "tool_input": {"command": command}}
    return {"hook_event_name": "PreToolUse", "session_id": session, "cwd": cwd, **call}


def _tool(name: str, given: Payload, server: Payload) -> HookTool:
    match name:
        case "Bash" | "PowerShell":
            shell = "powershell" if name == "PowerShell" else None
            return builtin("shell", name, given, command=text(given, "command"), shell=shell)
        case "Monitor" if given.get("command"):
            return builtin("shell", name, given, command=text(given, "command"))
        case "Read" | "Write" | "Edit" | "MultiEdit":
            return builtin(
                name.removeprefix("Multi").lower(), name, given, file_path=text(given, "file_path")
            )
        case "NotebookEdit":
            return builtin("edit", name, given, file_path=text(given, "notebook_path"))
        case "Glob":
            return listing(name, given, optional_text(given, "path"), text(given, "pattern"))
        case "Grep":
            path, glob = optional_text(given, "path"), optional_text(given, "glob")
            return builtin("search", name, given, path=path, pattern=given.get("pattern") or ".", glob=glob)
        case "WebFetch":
            return builtin("fetch", name, given, url=text(given, "url"))
        case "WebSearch":
            return builtin("web_search", name, given, query=text(given, "query"))
    return HookTool(
        name,
        dict(given),
        is_mcp=name.startswith("mcp__"),
        server=optional_text(server, "name"),
        in_settings=server.get("source", "user") in ("user", "local", "project"),
    )


def _is_typed(prompt: str, payload: Payload) -> bool:
    """Claude Code also submits prompts of its own, such as a task's report or a model's reminder."""
    from_person = payload.get("source") in (None, "user", "sdk")
    return from_person and not re.match(r"\s*<[a-z]+[-_][a-z_-]+[ >]", prompt)


def _guest(payload: Payload) -> str | None:
    """Which other program has loaded Claude Code's hooks, if one has."""
    if "cursor_version" in payload or "conversation_id" in payload:
        return "cursor"
    is_copilot = "permission_mode" not in payload and payload.keys() & {
        "timestamp",
        "hookEventName",
        "sessionId",
    }
    return "copilot" if is_copilot else None


def _guest_event(stage: Stage, guest: str, payload: Payload, invocation: Invocation) -> HookEvent:
    """Only a guest's commands are judged. Its modes and sandbox are unknown, so nothing is allowed for it."""
    given, roots = table(payload, "tool_input"), payload.get("workspace_roots")
    root = roots[0] if isinstance(roots, list) and roots else None
    places = (given.get("working_directory"), given.get("cwd"), payload.get("cwd"), root, invocation.cwd)
    absolute = (place for place in places if isinstance(place, str) and os.path.isabs(place))
    return HookEvent(
        stage=stage,
        client=guest,
        session=str(payload.get("conversation_id") or payload.get("session_id") or payload.get("sessionId")),
        cwd=next(absolute, str(Path.home())),
        folder=root if isinstance(root, str) and os.path.isabs(root) else None,
        tool=builtin(
            "shell", payload["tool_name"], given, command=text(given, "command"), shell=system_shell()
        ),
        call_id=optional_text(payload, "tool_use_id"),
        client_decides=True,
    )


adapter = ClaudeCodeAdapter()
