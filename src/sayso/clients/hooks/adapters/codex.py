"""Codex. Before a call it takes only a denial, and it skips a hook whose hash the user has not trusted."""

from __future__ import annotations

import hashlib
import json
import mmap
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sayso.clients.client import short
from sayso.clients.formats.codex import client
from sayso.clients.hooks import processes, settings
from sayso.clients.hooks.adapters.adapter import Adapter, Audience, Fault, Open
from sayso.clients.hooks.adapters.claude_code import common_shell_payload, read_common, write_common
from sayso.clients.hooks.event import HookEvent, HookTool, Invocation, Reply, Stage
from sayso.clients.hooks.payloads import Payload, builtin, system_shell, table, text
from sayso.clients.setup.discover import project_folders
from sayso.policy.call import Mode

_STAGES: Mapping[str, Stage] = {
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "call",
    "PermissionRequest": "dialog",
    "PostToolUse": "result",
    "Stop": "idle",
}
_MODES: Mapping[str, Mode] = {"acceptEdits": "autoEdit", "bypassPermissions": "yolo", "plan": "plan"}
_STATE = ("hooks", "state")
_REQUIREMENTS = Path("/etc/codex/requirements.toml")


class CodexAdapter(Adapter):
    client = client
    stages = _STAGES
    passes_call_id = True

    def read(self, payload: Payload, invocation: Invocation) -> HookEvent:
        stage = self.stage(payload)
        if stage == "other":
            return HookEvent(stage=stage, client=client.name)
        event = read_common(stage, client.name, payload)
        event.mode = _MODES.get(str(payload.get("permission_mode")), "default")
        if event.mode == "yolo" and _may_be_sandboxed(payload.get("transcript_path")):
            event.mode = "default"
        if stage in ("call", "dialog", "result"):
            event.tool = _tool(text(payload, "tool_name"), payload)
            # Codex asks about a command or a patch only when it would leave the sandbox.
            event.client_decides = stage == "dialog" and not event.tool.is_mcp
            event.failed = isinstance(event.result, dict) and event.result.get("isError") is True
        return event

    def write(self, stage: Stage, reply: Reply) -> dict[str, Any]:
        return {} if stage == "call" and reply.decision != "deny" else write_common(stage, reply)

    def audience(self, invocation: Invocation) -> Audience:
        """`codex exec` turns down whatever it would have asked."""
        program, *arguments = processes.arguments(processes.client_of(invocation.parent)) or [""]
        if os.path.basename(program).startswith("codex"):
            return "nobody" if {"exec", "e"} & set(arguments) else "person"
        return "person" if sys.platform == "win32" else "unknown"  # there sayso cannot look

    def mcp_spellings(self, name: str) -> list[str]:
        return list(dict.fromkeys([name, name.replace("_", "-"), name.replace("_", ".")]))

    def mcp_prefix(self, server: str) -> str:
        return f"mcp__{re.sub(r'[^A-Za-z0-9_]', '_', server)}__"

    def shell_payload(self, command: str, session: str, cwd: str) -> dict[str, Any]:
        return common_shell_payload(command, session, cwd)

    def file(self) -> Path:
        return _config().with_name("hooks.json")

    def own_files(self) -> list[Path]:
        return [self.file(), _config()]

    def install(self, open: Open, words: Sequence[str]) -> list[str]:
        with self._keeping_trust(open):
            super().install(open, words)
        return []

    def remove(self, open: Open) -> None:
        with self._keeping_trust(open):
            super().remove(open)

    def faults(self, open: Open, folder: Path) -> Iterator[Fault]:
        yield from super().faults(open, folder)
        config, hooks = open(_config()), open(self.file())
        states = [(one, config.get((*_STATE, self._key(one)))) for one in settings.own_handlers(hooks)]
        if untrusted := [one.event for one, state in states if not _runs(one, state)]:
            yield Fault(f"Codex skips the hooks for {', '.join(untrusted)}: they are not trusted, or are off")
        if any(placed.handler.get("type") == "http" for placed in settings.handlers(hooks)):
            message = f"Codex ignores all of {short(hooks.path)}, because it holds a hook of the type http"
            yield Fault(message, "Remove that hook.")
        projects = [one / ".codex/config.toml" for one in project_folders(folder)]
        for path in dict.fromkeys([config.path, *projects, _REQUIREMENTS]):
            for name in ("hooks", "codex_hooks"):
                if open(path).get(("features", name)) is False:
                    yield Fault(
                        f"features.{name} = false in {short(path)} turns them off", "Remove that setting."
                    )
        if open(_REQUIREMENTS).get(("allow_managed_hooks_only",)):
            fix = "Ask an administrator to put sayso's hooks in that file."
            yield Fault(f"allow_managed_hooks_only in {_REQUIREMENTS} turns them off", fix)

    @contextmanager
    def _keeping_trust(self, open: Open) -> Iterator[None]:
        """Trust sayso's hooks. Trust is stored by position, so that of the user's own must move with them."""
        config, hooks = open(_config()), open(self.file())
        before = list(settings.handlers(hooks))
        yield
        after = list(settings.handlers(hooks))
        states = {self._key(placed): None for placed in before if placed.is_ours}
        theirs = zip(*([one for one in side if not one.is_ours] for side in (before, after)), strict=True)
        moved = [(self._key(old), self._key(new)) for old, new in theirs]
        states |= {old: None for old, _ in moved}
        wanted: dict[str, Any] = states | {new: config.get((*_STATE, old)) for old, new in moved}
        wanted |= {self._key(placed): {"trusted_hash": _hash(placed)} for placed in after if placed.is_ours}
        for key, state in wanted.items():
            config.set((*_STATE, key), state)
        for keys in (_STATE, _STATE[:1]) if wanted else ():
            if config.get(keys) == {}:
                config.set(keys, None)

    def _key(self, placed: settings.Placed) -> str:
        file = self.file()
        if os.environ.get("CODEX_HOME"):  # Codex follows the links in that, and not those in its default
            file = file.parent.resolve() / file.name
        return f"{file}:{_snake_case(placed.event)}:{placed.group}:{placed.position}"


def _tool(name: str, payload: Payload) -> HookTool:
    if name in ("Bash", "apply_patch", "view_image") or name.startswith("mcp__"):
        given = table(payload, "tool_input")
    else:  # some of its own tools take plain text
        given = table(payload, "tool_input") if isinstance(payload.get("tool_input"), dict) else {}
    match name:
        case "Bash":
            return builtin("shell", name, given, command=text(given, "command"), shell=system_shell())
        case "apply_patch":
            return builtin("edit", name, given, patch=text(given, "command"))
        case "view_image":
            return builtin("read", name, given, file_path=text(given, "path"))
    return HookTool(name, given, is_mcp=name.startswith("mcp__"))


def _may_be_sandboxed(transcript: object) -> bool:
    """Codex says that it bypasses permissions whenever it never asks, even in its sandbox. Its log tells."""
    if not isinstance(transcript, str):  # as with `--ephemeral`
        return True
    try:
        with Path(transcript).open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as log:
            log.seek(log.rfind(b'"type":"turn_context"'))
            return b'"file_system":{"type":"restricted"' in log.readline()
    except (OSError, ValueError):
        return True


def _config() -> Path:
    return client.user_files()[0]


def _snake_case(event: str) -> str:
    return re.sub(r"(?<=.)(?=[A-Z])", "_", event).lower()


def _hash(placed: settings.Placed) -> str:
    """As Codex works it out: over the event and the handler, with its defaults filled in."""
    identity = {
        "event_name": _snake_case(placed.event),
        "hooks": [{"async": False, "timeout": 600} | placed.handler],
    }
    if placed.matcher is not None:
        identity["matcher"] = placed.matcher
    canonical = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return "sha256:" + hashlib.sha256(canonical.encode()).hexdigest()


def _runs(placed: settings.Placed, state: Any) -> bool:
    trusted = isinstance(state, dict) and state.get("trusted_hash") == _hash(placed)
    return trusted and state.get("enabled") is not False


adapter = CodexAdapter()
