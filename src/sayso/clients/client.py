"""What sayso must know about a client. The defaults describe the common `mcpServers` format."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sayso.clients.editing.document import Keys, SettingsFile
from sayso.clients.launch import Launch, Wrapper
from sayso.clients.prompt_setting import Switch
from sayso.state.config.entries import expand_variables

Entry = dict[str, Any]


class Unsupported(Exception):
    """Something is left as it is. The message says why, as a clause."""


class Client:
    name: str
    title: str
    project_files: tuple[str, ...] = ()
    sections: tuple[Keys, ...] = (("mcpServers",),)  # "*" stands for each project folder
    env_key = "env"
    url_keys: tuple[str, ...] = ("url",)
    remote_keys: tuple[str, ...] = ("headers", "oauth")  # these go when the entry becomes a command
    has_variables = True
    local_type = "stdio"
    remote_type: str | None = None  # the `type` that a URL needs, if any
    type_key = "type"
    honours_cwd = False  # it is known to start a server in the entry's `cwd`
    merges_entries = False  # a project's entry is laid over the user's of the same name, key by key

    def user_files(self) -> list[Path]:
        raise NotImplementedError

    def other_folders(self, project: Path) -> list[Path]:
        """Where it keeps settings, beside the folders of its user files."""
        return []

    def other_projects(self, servers: SettingsFile) -> list[Path]:
        """Project folders that one of the user's files mentions."""
        return []

    def obstacle(self, entry: Entry) -> str | None:
        """Why wrapping this entry would break it."""
        return None

    def environment(self, entry: Entry) -> Any:
        return entry.get(self.env_key)

    def url_of(self, entry: Entry) -> Any:
        """An entry that has a command too is a command, unless its type says otherwise."""
        if entry.get("command") and entry.get(self.type_key) in (None, "stdio", "local"):
            return None
        return next((entry[key] for key in self.url_keys if entry.get(key)), None)

    def scopes(self, entry: Entry) -> tuple[str, ...]:
        """The OAuth scopes that the entry asks for."""
        oauth = entry.get("oauth")
        return words_of(oauth.get("scopes") or oauth.get("scope")) if isinstance(oauth, dict) else ()

    def scope_settings(self, scopes: tuple[str, ...]) -> Entry:
        return {"oauth": {"scopes": list(scopes)}}

    def start_timeout(self, entry: Entry) -> float | None:
        """The seconds that the entry gives its server to start."""
        return None

    def passed_on(self, entry: Entry) -> list[str]:
        """The variables that the entry names for the client to pass on, beside those that it sets."""
        return []

    def drops(self, variable: str) -> bool:
        """Whether the client refuses to let an entry set this variable."""
        return False

    def network_environment(self, url: str) -> dict[str, str]:
        """What an entry must set so that a command reaches `url` as the client itself did."""
        return {}

    def read(self, entry: Entry) -> Launch:
        if url := self.url_of(entry):
            headers = entry.get("headers") or {}
            if not isinstance(url, str) or not is_text_table(headers):
                raise Unsupported("its URL and its headers should be text")
            return Launch(
                url=url, headers=headers, sse=entry.get(self.type_key) == "sse", scopes=self.scopes(entry)
            )
        command, args = entry.get("command"), entry.get("args") or []
        if not command:
            raise Unsupported("it has no command or URL here")
        if not isinstance(command, str) or not isinstance(args, list):
            raise Unsupported("its command should be text, and its args a list")
        return Launch((command, *args))

    def write(self, entry: Entry, launch: Launch) -> Entry:
        """`entry`, changed to reach `launch`."""
        spelling: Entry = {}
        if launch.url:
            if launch.sse or self.remote_type:
                spelling[self.type_key] = "sse" if launch.sse else self.remote_type
            spelling[self.url_keys[-1]] = launch.url
            if headers := launch.headers | launch.variable_headers:
                spelling["headers"] = headers
            if launch.scopes:
                spelling |= self.scope_settings(launch.scopes)
        else:
            if self.type_key == "type" and "type" in entry:
                spelling["type"] = self.local_type
            spelling |= {"command": launch.command[0], "args": list(launch.command[1:])}
        return self.respell(entry, spelling)

    def respell(self, entry: Entry, spelling: Entry) -> Entry:
        """`entry`, with its `launch_keys` replaced by `spelling`, in the same place."""
        result: Entry = {}
        for key, value in entry.items():
            result |= spelling if key in self.launch_keys else {key: value}
        return result | spelling

    @property
    def launch_keys(self) -> tuple[str, ...]:
        return (self.type_key, "command", "args", *self.url_keys, *self.remote_keys)

    def expand(self, text: str, folder: Path) -> str:
        """`text` as the client would pass it on. Raises LookupError if only the client can tell."""
        return expand_variables(text, folder) if self.has_variables else text

    def switch(self, server: ClientServer) -> Switch | None:
        """The setting that stops the client asking about this server, if a file holds one."""
        return None

    def tool_switches(self, server: ClientServer, document: SettingsFile) -> list[Switch]:
        """The settings in `document` that make the client ask about some of the server's tools."""
        return []

    def asks_too(self, server: ClientServer, open: Callable[[Path], SettingsFile], folder: Path) -> bool:
        """Whether its files show that the client, run in `folder`, prompts for some call to this server."""
        if not (switch := self.switch(server)):
            return False
        document = open(Path(switch.file))
        return not switch.is_off(document) or bool(self.tool_switches(server, document))

    def shares_switch(self, name: str, other: str) -> bool:
        """Whether the switch for the server `name` can also silence a server called `other`."""
        return name == other

    def check_switch(self, server: ClientServer, documents: Sequence[SettingsFile]) -> None:
        """Raise Unsupported if the switch would do more than stop a question."""


@dataclass(frozen=True)
class ClientServer:
    """One entry in one file."""

    client: Client
    document: SettingsFile
    keys: Keys
    folder: Path | None = None  # the project that it is for
    in_project: bool = False  # its file came with the project
    merged_with: Path | None = None  # another file that holds part of this entry

    @property
    def name(self) -> str:
        return self.keys[-1]

    @property
    def place(self) -> str:
        """Its file, and its project if the file is for several."""
        return short(self.document.path) + (
            f" ({short(self.folder)})" if self.folder and not self.in_project else ""
        )

    @property
    def launch(self) -> Launch | None:
        """How the server itself is reached, whether or not it is wrapped."""
        try:
            return self.wrapper.inner(self.env) if self.wrapper else self.client.read(self.entry)
        except Unsupported:
            return None

    @property
    def enabled(self) -> bool:
        return not self.entry.get("disabled") and self.entry.get("enabled") is not False

    @property
    def entry(self) -> Entry:
        entry = self.document.get(self.keys)
        return entry if isinstance(entry, dict) else {}

    @property
    def env(self) -> dict[str, Any]:
        env = self.client.environment(self.entry)
        return env if isinstance(env, dict) else {}

    @property
    def wrapper(self) -> Wrapper | None:
        try:
            return Wrapper.parse(self.client.read(self.entry).command)
        except Unsupported:
            return None

    @property
    def unguarded(self) -> bool:
        """An entry that only adjusts one in another file, such as {"enabled": false}, starts nothing."""
        if re.search(r"sayso\b.*\bassistant\W+serve\b", str(list(self.entry.values()))):
            return False  # it has its own gate
        return not self.wrapper and bool(self.entry.keys() - {"enabled", "disabled"})

    @property
    def obstacle(self) -> str | None:
        entry = self.entry
        if reason := self.client.obstacle(entry):
            return reason
        if self.merged_with:
            return f"{self.client.title} merges it with the entry in {short(self.merged_with)}"
        try:
            launch = self.client.read(entry)
        except Unsupported as reason:
            return str(reason)
        url = launch.url
        for header in launch.headers | launch.variable_headers:
            if not re.fullmatch(r"[\w-]+", header):
                return f"sayso run cannot be given a header named {header!r}"
        if not isinstance(entry.get(self.client.env_key) or {}, dict):
            return f"its {self.client.env_key} should be a table"
        if url and not url.lower().startswith(("http://", "https://", "$", "{")):
            return "sayso reaches only http and https URLs"
        for sign_in in (entry.get("oauth"), entry.get("auth")):
            names = {key.lower().replace("_", "") for key in sign_in} if isinstance(sign_in, dict) else ()
            if url and "clientid" in names:
                return f"it signs in with an OAuth client that is registered for {self.client.title}"
            if url and {"audiences", "authorizationurl", "authservermetadataurl"} & set(names):
                return f"it has OAuth settings that only {self.client.title} can use"
        return None


def short(path: Path) -> str:
    return str("~" / path.relative_to(Path.home()) if path.is_relative_to(Path.home()) else path)


def is_text_table(value: Any) -> bool:
    return isinstance(value, dict) and all(isinstance(item, str) for item in value.values())


def words_of(value: Any) -> tuple[str, ...]:
    """A list of text, or one text with spaces between its words."""
    if isinstance(value, list):
        return tuple(item for item in value if isinstance(item, str))
    return tuple(value.split()) if isinstance(value, str) else ()


def seconds_of(value: Any, per_second: int = 1) -> float | None:
    return value / per_second if isinstance(value, int | float) else None


def folder_from(variable: str, default: Path) -> Path:
    return Path(os.path.abspath(os.path.expanduser(os.environ.get(variable) or default)))


def xdg_config() -> Path:
    return folder_from("XDG_CONFIG_HOME", Path.home() / ".config")


def application_data() -> Path:
    """Where desktop applications keep their settings."""
    places = {
        "darwin": Path.home() / "Library/Application Support",
        "win32": folder_from("APPDATA", Path.home() / "AppData/Roaming"),
    }
    return places.get(sys.platform) or xdg_config()
