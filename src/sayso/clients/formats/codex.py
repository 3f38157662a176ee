"""Codex. It expands no variables, and passes a server only those that `env_vars` names."""

from __future__ import annotations

import re
from pathlib import Path

from sayso.clients.client import (
    Client,
    ClientServer,
    Entry,
    Unsupported,
    folder_from,
    is_text_table,
    seconds_of,
    words_of,
)
from sayso.clients.editing.document import SettingsFile
from sayso.clients.launch import Launch, Wrapper
from sayso.clients.prompt_setting import Switch
from sayso.net.variables import NETWORK_VARIABLES

_VARIABLE = re.compile(r"(Bearer )?\$\{(?!SAYSO_HEADER_)(\w+)\}")
# For a URL, sayso needs what Codex itself had: the way to the network, and on Linux the way to the keyring.
_FOR_A_URL = (*NETWORK_VARIABLES, "DBUS_SESSION_BUS_ADDRESS")


def codex_folder() -> Path:
    return folder_from("CODEX_HOME", Path.home() / ".codex")


class Codex(Client):
    name = "codex"
    title = "Codex"
    project_files = (".codex/config.toml",)
    has_variables = False
    honours_cwd = merges_entries = True
    sections = (("mcp_servers",),)
    remote_keys = (
        "http_headers",
        "env_http_headers",
        "bearer_token_env_var",
        "oauth",
        "oauth_resource",
        "auth",
        "scopes",
    )

    def user_files(self) -> list[Path]:
        return [codex_folder() / "config.toml"]

    def obstacle(self, entry: Entry) -> str | None:
        if entry.get("environment_id", entry.get("experimental_environment", "local")) != "local":
            return "it runs on another machine"
        if entry.get("http_headers_helper") or entry.get("auth") == "chatgpt":
            return "Codex itself supplies its credentials"
        if entry.get("oauth_resource", entry.get("url")) != entry.get("url"):
            return "it has OAuth settings that only Codex can use"
        return None if isinstance(entry.get("env_vars", []), list) else "its env_vars should be a list"

    def start_timeout(self, entry: Entry) -> float | None:
        return seconds_of(entry.get("startup_timeout_sec")) or seconds_of(
            entry.get("startup_timeout_ms"), 1000
        )

    def passed_on(self, entry: Entry) -> list[str]:
        names = entry.get("env_vars")
        named = names if isinstance(names, list) else []
        return [str(one.get("name") if isinstance(one, dict) else one) for one in named]

    def read(self, entry: Entry) -> Launch:
        if not entry.get("url"):
            return super().read(entry)
        fixed, named = entry.get("http_headers", {}), entry.get("env_http_headers", {})
        if not isinstance(entry["url"], str) or not is_text_table(fixed) or not is_text_table(named):
            raise Unsupported("its URL and its headers should be text")
        variable = {header: f"${{{name}}}" for header, name in named.items()}
        if token := entry.get("bearer_token_env_var"):
            variable["Authorization"] = f"Bearer ${{{token}}}"
        if not all(map(_VARIABLE.fullmatch, variable.values())):
            raise Unsupported("a header comes from a variable with an unusual name")
        scopes = words_of(entry.get("scopes"))
        return Launch(url=entry["url"], headers=fixed, scopes=scopes, variable_headers=variable)

    def write(self, entry: Entry, launch: Launch) -> Entry:
        if launch.url:
            # Codex refuses to start if a URL has the settings of a command beside it.
            kept = {key: value for key, value in entry.items() if key not in ("env", "env_vars", "cwd")}
            return self.respell(kept, {"url": launch.url, **_url_settings(launch)})
        entry = super().write(entry, launch)
        if (wrapper := Wrapper.parse(launch.command)) and wrapper.has("--url"):
            matches = map(_VARIABLE.fullmatch, wrapper.inner({}).variable_headers.values())
            needed = dict.fromkeys([*(match[2] for match in matches if match), *_FOR_A_URL])
            missing = [name for name in needed if name not in self.passed_on(entry)]
            entry["env_vars"] = [*entry.get("env_vars", []), *missing]
        return entry

    def switch(self, server: ClientServer) -> Switch:
        return Switch(str(server.document.path), (*server.keys, "default_tools_approval_mode"), "approve")

    def tool_switches(self, server: ClientServer, document: SettingsFile) -> list[Switch]:
        tools = server.entry.get("tools")
        names = tools if isinstance(tools, dict) else ()
        places = [(*server.keys, "tools", tool, "approval_mode") for tool in names]
        asking = [keys for keys in places if document.get(keys) not in (None, "approve")]
        return [Switch(str(document.path), keys, "approve") for keys in asking]


def _url_settings(launch: Launch) -> Entry:
    settings: Entry = {"http_headers": dict(launch.headers)} if launch.headers else {}
    for header, value in launch.variable_headers.items():
        if not (match := _VARIABLE.fullmatch(value)):
            settings.setdefault("http_headers", {})[header] = value
        elif match[1]:
            settings["bearer_token_env_var"] = match[2]
        else:
            settings.setdefault("env_http_headers", {})[header] = match[2]
    return settings | ({"scopes": list(launch.scopes)} if launch.scopes else {})


client = Codex()
