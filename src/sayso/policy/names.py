"""Server and tool names. A call's two names are joined to compare them with a rule, and never split."""

from __future__ import annotations

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from sayso.policy.call import ToolCall
from sayso.policy.match import NO, UNKNOWN, YES

_WILD = re.compile(r"[*?[]")
_UNSAFE = re.compile(r"[^A-Za-z0-9_.:-]")
# How Gemini CLI, `sayso serve` and Claude Code put a server's name before a tool's.
_JOINS = (("mcp_", "_"), ("", "__"), ("mcp__", "__"))


def literal_head(pattern: str) -> str:
    """A glob up to its first wildcard."""
    wild = _WILD.search(pattern)
    return pattern[: wild.start()] if wild else pattern


def fits(pattern: str, name: str) -> bool:
    if pattern in (name, "*"):
        return True
    head = literal_head(pattern)
    if head == pattern or not name.startswith(head):
        return False
    return pattern == head + "*" or fnmatchcase(name, pattern)


class Names:
    """Every name that one tool goes by."""

    __slots__ = ("aliases", "display", "joined", "safe_tool", "server", "tool")

    def __init__(self, server: str | None, tool: str, display: str | None = None) -> None:
        self.server, self.tool = server, tool
        self.display = None if display == tool else display
        self.safe_tool = _UNSAFE.sub("_", tool)
        self.aliases: list[str] | None = None  # only a built-in tool has them
        self.joined: list[str] = []
        if server is not None:
            self.joined = [f"{start}{server}{middle}{tool}" for start, middle in _JOINS]
            gemini = _UNSAFE.sub("_", self.joined[0])
            self.joined.append(gemini if len(gemini) <= 63 else f"{gemini[:30]}...{gemini[-30:]}")
        if self.display:
            self.joined.append(self.display)

    @classmethod
    def of(cls, call: ToolCall) -> Names:
        names = cls(call.server, call.tool, call.display_name)
        if call.is_builtin:
            from sayso.policy.data import read_data

            lists = read_data("builtin_names.toml").get(call.tool, [[]])
            own = next((each for each in lists if call.display_name in each), lists[0])
            names.aliases = [call.tool, *names.joined, *own]
        return names

    def spellings(self) -> set[str]:
        return {self.tool, self.safe_tool, *self.joined, *(self.aliases or ())}

    def match(self, servers: tuple[str, ...] | None, tools: tuple[str, ...] | None) -> int:
        """How a rule's `mcpName` and `toolName` fit."""
        if servers is not None and (
            self.server is None or not any(fits(pattern, self.server) for pattern in servers)
        ):
            return NO
        if tools is None:
            return YES
        return max((self._match_tool(pattern, servers is not None) for pattern in tools), default=NO)

    def server_is_named(self, servers: tuple[str, ...] | None, tools: tuple[str, ...] | None) -> bool:
        """Whether a rule spells this server's name out, which shows that its writer had it in mind."""
        if self.server in (servers or ()):
            return True
        return any(
            pattern == self.display
            or any(fits(part, self.tool) for part in self._parts(pattern, self.server))
            for pattern in tools or ()
        )

    def covers_server(self, tools: tuple[str, ...] | None) -> bool:
        """Whether `toolName` takes in every tool of the server."""
        return tools is None or any(
            pattern in ("*", "mcp_*")
            or "*" in (*self._parts(pattern, self.server), *self._parts(pattern, "*"))
            for pattern in tools
        )

    def _match_tool(self, pattern: str, scoped: bool) -> int:
        if pattern in ("*", self.display):
            return YES
        if self.aliases is not None:
            return YES if any(fits(pattern, name) for name in self.aliases) else NO
        own = fits(pattern, self.tool)
        if self.server is None:
            if own and pattern.startswith("mcp_") and pattern != self.tool:
                return UNKNOWN
            return YES if own else NO
        if scoped and own:
            return YES
        if pattern == "mcp_*" and not scoped:
            return YES
        for server in (self.server, "*"):
            # Beside mcpName, `*__list` is a glob over the tool's own name.
            if not (scoped and server == "*") and any(
                fits(part, self.tool) for part in self._parts(pattern, server)
            ):
                return YES
        if own or fits(pattern, self.safe_tool):
            return UNKNOWN
        if scoped:
            return UNKNOWN if pattern in self.joined else NO
        # A plain glob such as `m*` or `*_git_*` is about tools, not about the `mcp_` that a client adds.
        joined = self.joined if pattern.startswith("mcp_") or "__" in pattern else [self.display or ""]
        return UNKNOWN if any(name and fits(pattern, name) for name in joined) else NO

    @staticmethod
    def _parts(pattern: str, server: str | None) -> Iterator[str]:
        """What is left of a joined name after this whole server name."""
        if server is not None:
            for start, middle in _JOINS:
                if pattern.startswith(head := f"{start}{server}{middle}"):
                    yield pattern[len(head) :]
