"""Codex. It expands no variables, and passes a server only those that `env_vars` names."""

from __future__ import annotations

import re
from pathlib import Path

from sayso.clients.client import Client, ClientServer, Entry, Unsupported, folder_from, is_text_table
from sayso.clients.launch import HEADER_VARIABLE, Launch, Wrapper
from sayso.clients.prompt_setting import Switch

_VARIABLE = re.compile(rf"(Bearer )?\$\{{(?!{HEADER_VARIABLE})(\w+)\}}")


class Codex(Client):
    name = "codex"
    title = "Codex"
    project_files = (".codex/config.toml",)
    has_variables = False
    sections = (("mcp_servers",),)
    remote_keys = (
        "http_headers",
        "env_http_headers",
        "bearer_token_env_var",
        "oauth",
        "oauth_resource",
        "auth",
    )

    def user_files(self) -> list[Path]:
        return [folder_from("CODEX_HOME", Path.home() / ".codex") / "config.toml"]

    def obstacle(self, entry: Entry) -> str | None:
        if entry.get("environment_id", entry.get("experimental_environment", "local")) != "local":
            return "it runs on another machine"
        if entry.get("http_headers_helper") or entry.get("auth") == "chatgpt":
            return "Codex itself supplies its credentials"
        return None if isinstance(entry.get("env_vars", []), list) else "its env_vars should be a list"

    def read(self, entry: Entry) -> Launch:
        if not entry.get("url"):
            return super().read(entry)
        fixed, named = entry.get("http_headers", {}), entry.get("env_http_headers", {})
        if not is_text_table(fixed) or not is_text_table(named):
            raise Unsupported("its headers should be text")
        headers = fixed | {header: f"${{{variable}}}" for header, variable in named.items()}
        if token := entry.get("bearer_token_env_var"):
            headers["Authorization"] = f"Bearer ${{{token}}}"
        return super().read({"url": entry["url"], "headers": headers})

    def write(self, entry: Entry, launch: Launch) -> Entry:
        if launch.url:
            # Codex refuses to start if a URL has the settings of a command beside it.
            kept = {key: value for key, value in entry.items() if key not in ("env", "env_vars", "cwd")}
            return self.respell(kept, {"url": launch.url, **_header_settings(launch.headers)})
        entry = super().write(entry, launch)
        wrapper = Wrapper.parse(launch.command)
        for value in wrapper.inner({}).headers.values() if wrapper else ():
            if (match := _VARIABLE.fullmatch(value)) and match[2] not in entry.get("env_vars", []):
                entry["env_vars"] = [*entry.get("env_vars", []), match[2]]
        return entry

    def passes_variable(self, header_value: str) -> bool:
        return bool(_VARIABLE.fullmatch(header_value))

    def switch(self, server: ClientServer) -> Switch:
        return Switch(str(server.document.path), (*server.keys, "default_tools_approval_mode"), "approve")


def _header_settings(headers: dict[str, str]) -> Entry:
    settings: Entry = {}
    for header, value in headers.items():
        if not (match := _VARIABLE.fullmatch(value)):
            settings.setdefault("http_headers", {})[header] = value
        elif match[1]:
            settings["bearer_token_env_var"] = match[2]
        else:
            settings.setdefault("env_http_headers", {})[header] = match[2]
    return settings


client = Codex()
