"""The two inputs of a decision: the call, and the circumstances in which it is made."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, Literal, get_args

from msgspec import Struct, field

from sayso.policy.servers.server import KnownServer

Mode = Literal["default", "autoEdit", "auto", "plan", "yolo"]
Folder = Literal["trusted", "undecided", "distrusted"]
MODES: tuple[Mode, ...] = get_args(Mode)
FOLDERS: tuple[Folder, ...] = get_args(Folder)
BUILTIN_TOOLS = ("shell", "read", "search", "write", "edit", "fetch", "web_search")


class ToolCall(Struct, frozen=True):
    """One call of one tool. `server` is None for a tool that is not an MCP tool."""

    server: str | None
    tool: str
    args: Mapping[str, Any] = field(default_factory=dict)
    annotations: Mapping[str, Any] | None = None  # the server's claims
    subagent: str | None = None
    principal: str | None = None
    overrides: Mapping[str, Any] | None = None  # the user's own hints, which are always believed
    display_name: str | None = None  # the name that the client sees, where it differs
    is_builtin: bool = False  # one of a client's own tools
    cwd: str | None = None  # where its relative paths start

    @classmethod
    def builtin(
        cls,
        name: str,
        args: Mapping[str, Any],
        *,
        cwd: str | os.PathLike[str] | None = None,
        client_tool: str | None = None,
        subagent: str | None = None,
    ) -> ToolCall:
        """A call of a client's own `shell`, `read`, `search`, `write`, `edit`, `fetch` or `web_search`.

        `client_tool` is the client's name for it. A tool with any other `name` is never allowed.
        """
        folder = None if cwd is None else os.path.abspath(cwd)
        return cls(None, name, args, None, subagent, None, None, client_tool, True, folder)

    @property
    def is_unnamed_builtin(self) -> bool:
        return self.is_builtin and self.tool not in BUILTIN_TOOLS

    @property
    def has_command(self) -> bool:
        """Whether its `command` is read as a shell's."""
        return isinstance((self.args or {}).get("command"), str) and (
            self.tool == "shell" or not self.is_builtin
        )

    @property
    def is_bash(self) -> bool:
        """PowerShell and cmd quote in their own ways, so their lines are not read as Bash."""
        shell = self.args.get("shell")
        name = shell.replace("\\", "/").rpartition("/")[2].lower() if isinstance(shell, str) else ""
        return name.removesuffix(".exe") not in ("powershell", "pwsh", "cmd")


class Context(Struct, frozen=True, kw_only=True):
    """Everything but the call and the rules that bears on a decision."""

    mode: Mode = "default"
    interactive: bool = True
    trust_annotations: bool = False
    folder: Folder = "undecided"
    trust: bool = False  # the server's `trust` flag
    workspace: str | None = None  # what ${workspace} stands for; None is the working folder
    protected: tuple[str, ...] = ()  # sayso's own files and folders, as absolute paths
    project: str | None = None  # what ${project} stands for; None finds it from the workspace
    known_server: KnownServer | None = None  # the data file for the call's server

    @property
    def effective_mode(self) -> Mode:
        return "default" if self.folder == "distrusted" and self.mode != "plan" else self.mode

    def __post_init__(self) -> None:
        if self.mode not in MODES:
            raise ValueError(f"mode must be one of {', '.join(MODES)}, not {self.mode!r}")
        if self.folder not in FOLDERS:
            raise ValueError(f"folder must be one of {', '.join(FOLDERS)}, not {self.folder!r}")
