"""opencode. It has plugins in place of hooks, so sayso's plugin, opencode.js, runs `sayso hook opencode`.

A payload is the `input` and `output` of one plugin hook, with the `event`'s name and what the plugin knows.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from sayso.base.errors import FileError
from sayso.clients.client import Unsupported, short, xdg_config
from sayso.clients.formats.opencode import client
from sayso.clients.hooks.adapters.adapter import Adapter, Fault, Open, plain
from sayso.clients.hooks.event import BadPayload, HookEvent, HookTool, Invocation, Reply, Stage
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
from sayso.clients.launch import Launch

_STAGES: Mapping[str, Stage] = {
    "chat.message": "prompt",
    "tool.execute.before": "call",
    "permission.asked": "dialog",
    "tool.execute.after": "result",
    "session.idle": "idle",
}
_OWN_LIMITS = ("external_directory", "doom_loop")  # prompts that are not about the tool itself
_COMMAND = re.compile(rb"^const COMMAND = (\[.*\]);\r?$", re.MULTILINE)


class OpencodeAdapter(Adapter):
    client = client
    stages = _STAGES
    dialog_races = True

    def stage(self, payload: Payload) -> Stage:
        if isinstance(payload.get("event"), dict):  # one of opencode's own notices, as it passes them
            return "other"
        if "event" in payload:
            if text(payload, "event") not in self.stages:  # the plugin sends no other
                raise BadPayload("its 'event' is not one that sayso knows")
            return self.stages[payload["event"]]
        given = table(payload, "input")  # as opencode passes it, without what the plugin adds
        if "tool" in given:
            return "result" if "args" in given else "call"
        if "args" in optional_table(payload, "output"):
            raise BadPayload("its 'tool' is missing")
        return "other"  # a prompt too, which may be a sub-agent's for all that this says

    def read(self, payload: Payload, invocation: Invocation) -> HookEvent:
        stage = self.stage(payload)
        if stage == "other":
            return HookEvent(stage=stage, client=client.name)
        given, output = table(payload, "input"), optional_table(payload, "output")
        directory, own = (
            folder({"directory": invocation.cwd, **payload}, "directory"),
            text(given, "sessionID"),
        )
        root, agent = optional_text(payload, "root") or own, optional_text(payload, "agent")
        event = HookEvent(stage=stage, client=client.name, session=root, cwd=directory, folder=directory)
        event.mode = "plan" if payload.get("planning") else "default"
        if root != own:
            event.subagent, event.subagent_id = agent or "subagent", own
        elif stage == "prompt":
            event.prompt = _typed_words(output.get("parts"))
        if stage in ("call", "dialog", "result"):
            args = table(given if stage == "result" else output, "args")
            event.tool = _tool(text(given, "tool"), args, payload.get("mcp"))
            event.call_id = optional_text(given, "callID")
            event.client_decides = payload.get("permission") in _OWN_LIMITS
            if event.tool.builtin == "shell" and (inside := optional_text(args, "workdir")):
                event.cwd = os.path.join(directory, inside)
        if stage == "result":
            event.result = output if "content" in output else output.get("output")
            event.failed = output.get("isError") is True or bool(
                optional_table(output, "metadata").get("exit")
            )
        return event

    def write(self, stage: Stage, reply: Reply) -> dict[str, Any]:
        return {"decision": reply.decision, "reason": reply.reason} if reply.decision else {}

    def mcp_prefix(self, server: str) -> str:
        return f"{plain(server)}_"

    def shell_payload(self, command: str, session: str, cwd: str) -> dict[str, Any]:
        call = {"input": {"tool": "bash", "sessionID": session}, "output": {"args": {"command": command}}}
        return {"event": "tool.execute.before", "directory": cwd, **call}

    def file(self) -> Path:
        return xdg_config() / "opencode/plugins/sayso.js"

    def install(self, open: Open, words: Sequence[str]) -> list[str]:
        document = open(self.file())
        if document.content and not self.installed_words(open):
            raise FileError("sayso did not write this plugin. Give it another name.", document.path)
        document.restore(_plugin(words))
        return []

    def remove(self, open: Open) -> None:
        if self.installed_words(open):
            open(self.file()).restore(None)

    def installed_words(self, open: Open) -> list[str]:
        if found := _COMMAND.search(open(self.file()).content or b""):
            with suppress(ValueError):
                return [str(word) for word in json.loads(found[1])]
        return []

    def faults(self, open: Open, folder: Path) -> Iterator[Fault]:
        content = (open(self.file()).content or b"").replace(b"\r\n", b"\n")
        if content != _plugin(self.installed_words(open)):
            yield Fault(f"{short(self.file())} was edited, or is from another version of sayso")
        if os.environ.get("OPENCODE_PURE", "").lower() in ("1", "true"):
            yield Fault("the variable OPENCODE_PURE turns plugins off", "Unset it.")


def _plugin(words: Sequence[str]) -> bytes:
    template = Path(__file__).with_suffix(".js").read_text("utf-8").encode()
    return _COMMAND.sub(lambda _: f"const COMMAND = {json.dumps(list(words))};".encode(), template)


def _tool(name: str, given: Payload, servers: Any) -> HookTool:
    match name:
        case "bash":
            return builtin("shell", name, given, command=text(given, "command"), shell=system_shell())
        case "read" | "write" | "edit":
            names = {"filePath": "file_path", "oldString": "old_string", "newString": "new_string"}
            renamed = {names.get(key, key): value for key, value in given.items()}
            return builtin(name, name, renamed, file_path=text(given, "filePath"))
        case "apply_patch":
            rest = {key: value for key, value in given.items() if key != "patchText"}
            return builtin("edit", name, rest, patch=text(given, "patchText"))
        case "glob":
            return listing(name, given, optional_text(given, "path"), text(given, "pattern"))
        case "grep":
            path, glob = optional_text(given, "path"), optional_text(given, "include")
            return builtin("search", name, given, path=path, pattern=given.get("pattern") or ".", glob=glob)
        case "webfetch":
            return builtin("fetch", name, given, url=text(given, "url"))
        case "websearch":
            return builtin("web_search", name, given, query=text(given, "query"))
    launches = (
        {server: _launch(entry) for server, entry in servers.items()} if isinstance(servers, dict) else None
    )
    return HookTool(name, dict(given), is_mcp="_" in name, launches=launches)


def _launch(entry: Any) -> Launch:
    try:
        return client.read(entry) if isinstance(entry, dict) else Launch()
    except Unsupported:
        return Launch()


def _typed_words(parts: Any) -> str | None:
    """opencode marks as synthetic what it adds itself, such as the text of a file that is named with @."""
    typed = [part for part in parts or () if isinstance(part, dict) and not part.get("synthetic")]
    return "\n".join(part["text"] for part in typed if isinstance(part.get("text"), str)) or None


adapter = OpencodeAdapter()
