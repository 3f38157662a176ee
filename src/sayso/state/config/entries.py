"""A server's table in a config file: checked when read, and expanded only when the server is needed."""

from __future__ import annotations

import copy
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sayso.base.errors import FileError, suggestion
from sayso.policy.hints import DEFAULTS
from sayso.state.config.servers import ServerConfig

Problem = Callable[..., FileError]  # (message, *path within the entry)

_KINDS: dict[str, tuple[type, str]] = {
    "command": (str, 'text, such as "npx"'),
    "args": (list, 'a list of text, such as ["-y", "package"]'),
    "env": (dict, 'a table of text, such as { TOKEN = "${TOKEN}" }'),
    "cwd": (str, "text"),
    "url": (str, 'text, such as "https://example.com/mcp"'),
    "headers": (dict, 'a table of text, such as { Authorization = "Bearer ${TOKEN}" }'),
    "type": (str, '"stdio", "http" or "sse"'),
    "disabled": (bool, "true or false"),
    "trustAnnotations": (bool, "true or false"),
    "trust": (bool, "true or false"),
    "annotations": (dict, "a table for each tool"),
}
_VARIABLE = re.compile(r"\$\{(?:env:)?([^}:]+(?::(?!-)[^}]*)?)(?::-([^}]*))?\}")


class ServerEntry:
    """Relative paths start from `folder`. `lenient` is for clients' files, which have keys of their own."""

    def __init__(self, name: str, table: Any, problem: Problem, folder: Path, *, lenient: bool) -> None:
        self.name, self._problem, self._folder = name, problem, folder
        if not name or not name.isprintable():
            raise problem("a server's name must be printable text.")
        if not isinstance(table, dict):
            raise problem(f"server {name!r} must be a table with a command or a url.")
        self.table: dict[str, Any] = _from_client(table) if lenient else table
        for key, value in self.table.items():
            self._check(key, value)
        if "command" in self.table and "url" in self.table:
            raise problem(f"server {name!r} has both a command and a url. Keep one.", "url")
        if not self.startable and self.table.keys() & {"args", "env", "cwd", "headers", "type"}:
            raise problem(f"server {name!r} needs a command or a url.")

    @property
    def startable(self) -> bool:
        """An entry with neither command nor URL holds settings for `sayso run --name`."""
        return "command" in self.table or "url" in self.table

    def over(self, earlier: ServerEntry | None) -> ServerEntry:
        """This entry on top of an earlier one of the same name. The user's hints are never lost."""
        if earlier is None:
            return self
        merged = copy.copy(self if self.startable else earlier)
        # Trust that was given to one command does not pass to another.
        inherited = {} if self.startable and earlier.startable else earlier.table
        old, new = earlier.table.get("annotations", {}), self.table.get("annotations", {})
        hints = {tool: old.get(tool, {}) | new.get(tool, {}) for tool in old | new}
        merged.table = {**inherited, **self.table, "annotations": hints}
        return merged

    def only_hints(self) -> ServerEntry:
        kept = {"annotations": self.table.get("annotations", {})} if self.startable else self.table
        return ServerEntry(self.name, kept, self._problem, self._folder, lenient=False)

    def policy(self) -> dict[str, Any]:
        """The fields of ServerConfig that bear on decisions."""
        return {
            "trust_annotations": self.table.get("trustAnnotations", False),
            "trust": self.table.get("trust", False),
            "annotations": self.table.get("annotations", {}),
        }

    def expand(self) -> ServerConfig:
        def text(key: str, value: str) -> str:
            try:
                return expand_variables(value, self._folder)
            except LookupError as problem:
                raise self._problem(f"server {self.name!r}: {problem.args[0]}", key) from None

        table = self.table
        one = {key: text(key, table[key]) for key in ("command", "cwd", "url") if key in table}
        if "url" in one and (fault := url_fault(one["url"])):
            raise self._problem(fault, "url")
        return ServerConfig(
            name=self.name,
            command=os.path.expanduser(one["command"]) if "command" in one else None,
            args=tuple(text("args", arg) for arg in table.get("args", ())),
            env={name: text("env", value) for name, value in table.get("env", {}).items()},
            cwd=str(self._folder / os.path.expanduser(one["cwd"])) if "cwd" in one else None,
            url=one.get("url"),
            headers={name: text("headers", value) for name, value in table.get("headers", {}).items()},
            sse=table.get("type") == "sse",
            **self.policy(),
        )

    def _check(self, key: str, value: Any) -> None:
        if key not in _KINDS:
            raise self._problem(
                f"unknown key {key!r} in server {self.name!r}. {suggestion(key, _KINDS)}", key
            )
        kind, wanted = _KINDS[key]
        fits = isinstance(value, kind) and value != ""
        if fits and key in ("args", "env", "headers"):
            fits = all(isinstance(item, str) for item in (value if kind is list else value.values()))
        if not fits or (key == "type" and value not in ("stdio", "http", "sse")):
            raise self._problem(f"{key} of server {self.name!r} must be {wanted}.", key)
        if key == "annotations":
            for tool, hints in value.items():
                self._check_hints(tool, hints)

    def _check_hints(self, tool: str, hints: Any) -> None:
        at = "annotations", tool
        if not isinstance(hints, dict):
            raise self._problem(f"name the tool first: [mcpServers.{self.name}.annotations.TOOL].", *at)
        for hint, value in hints.items():
            if isinstance(value, dict):
                raise self._problem(f'put a tool name with a dot in quotes: "{tool}.{hint}".', *at, hint)
            if hint not in DEFAULTS and hint != "title":
                raise self._problem(f"unknown hint {hint!r}. {suggestion(hint, DEFAULTS)}", *at, hint)
            if not isinstance(value, str if hint == "title" else bool):
                wanted = "text" if hint == "title" else "true or false, without quotes"
                raise self._problem(f"{hint} must be {wanted}.", *at, hint)


def expand_variables(text: str, workspace: Path) -> str:
    """${NAME}, ${NAME:-default} and ${workspace}. Raises LookupError with a message."""
    known = {
        "workspace": str(workspace),
        "workspaceFolder": str(workspace),
        "userHome": os.path.expanduser("~"),
    }

    def value(match: re.Match[str]) -> str:
        found = known.get(match[1]) or os.environ.get(match[1])
        if not found and match[2] is not None:
            return match[2]
        if found is None:
            raise LookupError(
                f"the variable {match[1]} is not set. Set it, or give a default: ${{{match[1]}:-value}}."
            )
        return found

    return _VARIABLE.sub(value, text)


def url_fault(url: str) -> str | None:
    if re.fullmatch(r"(?i)https?://[^\s/?#]+(?:[/?#]\S*)?", url):
        from urllib.parse import urlsplit

        try:
            if (parts := urlsplit(url)).hostname and parts.port != 0:
                return None
        except ValueError:
            pass
    return "the url must look like https://example.com/mcp."


def _from_client(table: dict[str, Any]) -> dict[str, Any]:
    """The same server in sayso's words."""
    ours = {key: value for key, value in table.items() if key in _KINDS and value not in (None, "")}
    for alias in ("httpUrl", "serverUrl"):
        if table.get(alias):
            ours["url"] = table[alias]
    if ours.get("type") != "sse":
        ours.pop("type", None)
    if table.get("enabled") is False:
        ours["disabled"] = True
    if isinstance(ours.get("env"), dict):
        ours["env"] = {
            name: str(value).lower() if isinstance(value, int | float) else value
            for name, value in ours["env"].items()
            if value is not None
        }
    return ours
