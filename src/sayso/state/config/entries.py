"""A server's table in a config file: checked when read, and expanded only when the server is needed."""

from __future__ import annotations

import copy
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from sayso.base.errors import FileError, suggestion
from sayso.policy.hints import DEFAULTS
from sayso.state.config.client_entries import from_client
from sayso.state.config.limits import MAX_TIMEOUT
from sayso.state.config.servers import OAuth, ServerConfig
from sayso.state.config.variables import expand_variables as expand_variables

Problem = Callable[..., FileError]  # (message, *path within the entry)

_KINDS: dict[str, tuple[Any, str]] = {
    "command": (str, 'text, such as "npx"'),
    "args": (list, 'a list of text, such as ["-y", "package"]'),
    "env": (dict, 'a table of text, such as { TOKEN = "${TOKEN}" }'),
    "envFile": (str, 'text, such as ".env"'),
    "cwd": (str, "text"),
    "url": (str, 'text, such as "https://example.com/mcp"'),
    "headers": (dict, 'a table of text, such as { Authorization = "Bearer ${TOKEN}" }'),
    "type": (str, '"stdio", "http" or "sse"'),
    "oauth": (dict, "a table of scopes (a list of text), clientId, clientSecret and redirectUri"),
    "startTimeout": (int | float, f"a number of seconds, above 0 and at most {MAX_TIMEOUT}"),
    "disabled": (bool, "true or false"),
    "trustAnnotations": (bool, "true or false"),
    "trust": (bool, "true or false"),
    "annotations": (dict, "a table for each tool"),
}


class ServerEntry:
    """Relative paths start from `folder`. `lenient` is for clients' files, which have keys of their own.

    `bare_variables` and `inputs` say how such a file's variables are filled in; see `expand_variables`.
    """

    def __init__(
        self,
        name: str,
        table: Any,
        problem: Problem,
        folder: Path,
        *,
        lenient: bool,
        bare_variables: bool = False,
        inputs: Mapping[str, str] = {},
    ) -> None:
        self.name, self._problem, self._folder = name, problem, folder
        self._bare_variables, self._inputs = bare_variables, inputs
        if not name or not name.isprintable():
            raise problem("a server's name must be printable text.")
        if not isinstance(table, dict):
            raise problem(f"server {name!r} must be a table with a command or a url.")
        self.table: dict[str, Any] = from_client(table, _KINDS) if lenient else table
        for key, value in self.table.items():
            self._check(key, value)
        if "command" in self.table and "url" in self.table:
            raise problem(f"server {name!r} has both a command and a url. Keep one.", "url")
        if not self.startable and self.table.keys() & {"args", "env", "envFile", "cwd", "headers", "type"}:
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
                return expand_variables(value, self._folder, bare=self._bare_variables, inputs=self._inputs)
            except LookupError as problem:
                raise self._problem(f"server {self.name!r}: {problem.args[0]}", key) from None

        table = self.table
        one = {key: text(key, table[key]) for key in ("command", "cwd", "url", "envFile") if key in table}
        if "url" in one and (fault := url_fault(one["url"])):
            raise self._problem(fault, "url")
        oauth = {
            key: [text("oauth", scope) for scope in value] if key == "scopes" else text("oauth", value)
            for key, value in table.get("oauth", {}).items()
        }
        from_file = self._read_env_file(one["envFile"]) if "envFile" in one else {}
        return ServerConfig(
            name=self.name,
            command=os.path.expanduser(one["command"]) if "command" in one else None,
            args=tuple(text("args", arg) for arg in table.get("args", ())),
            env=from_file | {name: text("env", value) for name, value in table.get("env", {}).items()},
            cwd=str(self._folder / os.path.expanduser(one["cwd"])) if "cwd" in one else None,
            url=one.get("url"),
            headers={name: text("headers", value) for name, value in table.get("headers", {}).items()},
            sse=table.get("type") == "sse",
            oauth=msgspec.convert(oauth, OAuth),
            start_timeout=table.get("startTimeout"),
            **self.policy(),
        )

    def _read_env_file(self, name: str) -> dict[str, str]:
        from sayso.base.envfile import read_env_file

        try:
            return read_env_file(self._folder / os.path.expanduser(name))
        except FileError as error:
            message = f"the envFile of server {self.name!r}: {error} Correct it, or remove envFile."
            raise self._problem(message, "envFile") from None

    def _check(self, key: str, value: Any) -> None:
        if key not in _KINDS:
            raise self._problem(
                f"unknown key {key!r} in server {self.name!r}. {suggestion(key, _KINDS)}", key
            )
        kind, wanted = _KINDS[key]
        fits = isinstance(value, kind) and value != ""
        if fits and key in ("args", "env", "headers"):
            fits = all(isinstance(item, str) for item in (value if kind is list else value.values()))
        elif fits and key == "startTimeout":
            fits = value is not True and 0 < value <= MAX_TIMEOUT
        elif fits and key == "oauth":
            fits = _is_oauth(value)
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


def url_fault(url: str) -> str | None:
    if re.fullmatch(r"(?i)https?://[^\s/?#]+(?:[/?#]\S*)?", url):
        from urllib.parse import urlsplit

        try:
            if (parts := urlsplit(url)).hostname and parts.port != 0:
                return None
        except ValueError:
            pass
    return "the url must look like https://example.com/mcp."


def _is_oauth(table: dict[str, Any]) -> bool:
    try:
        msgspec.convert(table, OAuth)
    except msgspec.ValidationError:
        return False
    return True
