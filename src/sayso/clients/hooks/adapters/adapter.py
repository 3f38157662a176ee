"""What sayso must know about a client's hooks. The defaults describe a `hooks` table in a JSON file."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from sayso.base.text import cut
from sayso.clients.client import Client, short
from sayso.clients.editing.document import SettingsFile
from sayso.clients.hooks import settings
from sayso.clients.hooks.event import BadPayload, HookEvent, Invocation, Reply, Stage
from sayso.clients.hooks.payloads import Payload, text

Open = Callable[[Path], SettingsFile]
Audience = Literal["person", "nobody", "unknown"]

TIMEOUT_SECONDS = 660  # a question lives for 600
REINSTALL = "Run: sayso setup --hooks"


class Fault(NamedTuple):
    """Something that keeps an installed hook from guarding."""

    message: str
    fix: str = REINSTALL


class Adapter(ABC):
    client: Client
    stages: Mapping[str, Stage]  # by the client's name for the event; each gets a handler
    default_timeout = 600.0
    heeds_allow = False  # whether an allow before a call spares its dialog
    dialog_races = False  # whether its dialog is open while the "dialog" hook runs, and not only after it
    passes_call_id = False  # whether an MCP server gets the call's id that a hook gets
    reports_every_result = False  # whether a call with no "result" is known not to have run
    windows_runs_powershell = True

    # Calls

    def stage(self, payload: Payload) -> Stage:
        """Raises BadPayload."""
        name = text(payload, "hook_event_name")
        if name not in self.stages and "tool_input" in payload:  # ignoring it could let a call run
            raise BadPayload(f"its event {cut(name, 80)!r} is not one that sayso knows")
        return self.stages.get(name, "other")

    @abstractmethod
    def read(self, payload: Payload, invocation: Invocation) -> HookEvent:
        """Raises BadPayload."""

    @abstractmethod
    def write(self, stage: Stage, reply: Reply) -> dict[str, Any]:
        """`reply` in the client's format. An allow that the client cannot express is no opinion."""

    def can_ask(self, event: HookEvent, invocation: Invocation) -> bool:
        """Whether the reply "ask" is sure to put a dialog before a person. It may block."""
        return False

    def audience(self, invocation: Invocation) -> Audience:
        """Who will see the dialog that the client says it is about to show. It may block."""
        return "person"

    def mcp_prefix(self, server: str) -> str:
        """What the client puts before the names of a server's tools."""
        return f"mcp__{plain(server)}__"

    def mcp_spellings(self, name: str) -> list[str]:
        """What a server may call the tool that the client calls `name`, the likeliest first."""
        return list(dict.fromkeys([name, name.replace("_", ".")]))

    @abstractmethod
    def shell_payload(self, command: str, session: str, cwd: str) -> dict[str, Any]:
        """What the client sends before it runs `command`."""

    # Settings

    @abstractmethod
    def file(self) -> Path:
        """Where the hooks are set."""

    def own_files(self) -> list[Path]:
        """The files that a hook's life depends on."""
        return [self.file()]

    def handler(self, stage: Stage, command: str) -> settings.Handler:
        handler: settings.Handler = {"type": "command", "command": command, "timeout": TIMEOUT_SECONDS}
        return handler | {"onFailure": "block"} if stage == "call" else handler

    def install(self, open: Open, words: Sequence[str]) -> list[str]:
        """Returns notes for the user."""
        command = settings.command_line(words, powershell=self.windows_runs_powershell)
        wanted = {event: self.handler(stage, command) for event, stage in self.stages.items()}
        settings.set_own_handlers(open(self.file()), wanted)
        return []

    def remove(self, open: Open) -> None:
        settings.set_own_handlers(open(self.file()), {})

    def installed_words(self, open: Open) -> list[str]:
        """The command that the client runs before a call, or for any event. Empty if there is none."""
        ours = settings.own_handlers(open(self.file()))
        ours.sort(key=lambda placed: self.stages.get(placed.event) != "call")
        return settings.own_words(ours[0].handler["command"]) if ours else []

    def faults(self, open: Open, folder: Path) -> Iterator[Fault]:
        """What turns the installed hooks off, or lets calls past them, in `folder`."""
        document = open(self.file())
        ours, place = settings.own_handlers(document), short(document.path)
        if missing := [event for event in self.stages if event not in {placed.event for placed in ours}]:
            yield Fault(f"{place} has no sayso hook for {', '.join(missing)}")
        for placed in ours:
            if self.stages.get(placed.event) != "call":
                continue
            handler = placed.handler
            if placed.matcher not in (None, "", "*", ".*") or handler.get("if"):
                yield Fault(f"{place} limits sayso's {placed.event} hook to some tools")
            if handler.get("async"):
                yield Fault(
                    f"{place} runs sayso's {placed.event} hook in the background, so it stops nothing"
                )
            if self._gives_up_early(handler):
                yield Fault(f"{place} has a time-out that lets a call run while sayso waits for an answer")

    def timeout_seconds(self, written: float) -> float:
        return written

    def _gives_up_early(self, handler: settings.Handler) -> bool:
        words, written = settings.own_words(handler["command"]), handler.get("timeout")
        told = re.search(r"--timeout[ =](\d+)", " ".join(words))
        real = self.timeout_seconds(written) if isinstance(written, int | float) else self.default_timeout
        return real < (float(told[1]) if told else self.default_timeout)


def plain(name: str) -> str:
    """A name as clients spell it for a model."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)
