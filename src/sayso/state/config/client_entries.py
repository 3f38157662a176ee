"""A server's entry in a client's JSON file, put into sayso's words."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import Any

from sayso.state.config.variables import BARE

_FILTERS = ("excludeTools", "includeTools", "disabledTools")
_CREDENTIAL_HELPERS = ("headersHelper", "authProviderType")


def from_client(table: dict[str, Any], known_keys: Collection[str]) -> dict[str, Any]:
    ours = {key: value for key, value in table.items() if key in known_keys and value not in (None, "")}
    for alias in ("httpUrl", "serverUrl"):
        if table.get(alias):
            ours["url"] = table[alias]
    if ours.get("type") != "sse":
        ours.pop("type", None)
    if table.get("enabled") is False:
        ours["disabled"] = True
    for key in ("env", "headers"):
        if isinstance(ours.get(key), dict):
            ours[key] = {name: _as_text(value) for name, value in ours[key].items() if value is not None}
    if isinstance(ours.get("args"), list):
        ours["args"] = [_as_text(arg) for arg in ours["args"]]
    if isinstance(oauth := ours.pop("oauth", table.get("auth")), dict) and "url" in ours:
        ours["oauth"] = _oauth(oauth)
    return ours


def notices(name: str, table: dict[str, Any], *, bare_variables: bool) -> Iterator[str]:
    """What the client may do with this entry, and sayso does not."""
    for key in _FILTERS:
        if table.get(key):
            yield f"{key} of {name} is not applied. Write a deny rule instead."
    for key in _CREDENTIAL_HELPERS:
        if table.get(key) not in (None, "", "dynamic_discovery"):
            yield f"{key} of {name} is not applied. Put the token in headers, or run `sayso login {name}`."
    if not bare_variables:
        for variable in dict.fromkeys(_bare_names(table)):
            yield f"${variable} in {name} is passed on as written. To fill it in, write ${{{variable}}}."


def _bare_names(table: dict[str, Any]) -> Iterator[str]:
    """Only what starts a word and is in capitals, since a password may hold a dollar sign too."""
    for key in ("command", "args", "env", "cwd", "url", "httpUrl", "serverUrl", "headers"):
        value = table.get(key)
        texts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]
        for text in texts:
            is_script = key == "args" and " " in str(text)  # as in sh -c, where the shell fills it in
            if isinstance(text, str) and not is_script:
                yield from filter(str.isupper, re.findall(rf"(?<![\w$]){BARE}", text))


def _oauth(table: dict[str, Any]) -> dict[str, Any]:
    """Gemini CLI, Claude Code and Cursor each have names of their own."""
    scopes, port = table.get("scopes", table.get("scope")), table.get("callbackPort")
    ours = {
        "scopes": scopes.split() if isinstance(scopes, str) else scopes,
        "clientId": table.get("clientId", table.get("CLIENT_ID")),
        "clientSecret": table.get("clientSecret", table.get("CLIENT_SECRET")),
        "redirectUri": table.get("redirectUri", port and f"http://localhost:{port}/callback"),
    }
    return {key: value for key, value in ours.items() if value}


def _as_text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, int | float) else value
