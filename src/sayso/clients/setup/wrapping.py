"""One entry, wrapped and unwrapped."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from sayso.clients.client import Client, ClientServer, Entry
from sayso.clients.launch import HEADER_VARIABLE, Launch, Wrapper, own_program


def wrapped(server: ClientServer, home: Path) -> Entry:
    client, entry, env = server.client, server.entry, server.env
    launch = client.read(entry)
    options: list[tuple[str, str | None]] = [("--name", server.name)]
    # Some clients pass a server little more than HOME, and an entry can change even that.
    if home != Path.home() / ".sayso" or env.keys() & {"HOME", "USERPROFILE", "SAYSO_HOME"}:
        options.append(("--home", str(home)))
    if launch.url:
        options.append(("--url", launch.url))
    if launch.sse:
        options.append(("--sse", None))
    for header, value in launch.headers.items():
        reference = value if client.passes_variable(value) else _moved_into(env, header, value)
        options.append(("--header", f"{header}: {reference}"))
    entry = rewrapped(client, entry, Wrapper(own_program(), tuple(options), launch.command))
    if env == server.env:
        return entry
    if client.env_key not in entry:  # a new table goes beside the command
        beside = {key: value for key, value in entry.items() if key in client.launch_keys}
        entry = client.respell(entry, beside | {client.env_key: env})
    return entry | {client.env_key: env}


def _moved_into(env: dict[str, Any], header: str, value: str) -> str:
    """Every user of the machine can read a command line, so a header's value goes in the environment."""
    variable = HEADER_VARIABLE + re.sub(r"[^A-Z0-9]", "_", header.upper())
    while variable in env:
        variable += "_"
    env[variable] = value
    return f"${{{variable}}}"


def rewrapped(client: Client, entry: Entry, wrapper: Wrapper) -> Entry:
    return client.write(entry, Launch(wrapper.words))


def unwrapped(server: ClientServer, wrapper: Wrapper, before: Entry | None) -> Entry:
    """Edits made since are kept. `before` gives back the entry's old spelling, if it is the same server."""
    client, entry = server.client, server.entry
    launch = wrapper.inner(server.env)
    env = {name: value for name, value in server.env.items() if not name.startswith(HEADER_VARIABLE)}
    if env != server.env:
        entry[client.env_key] = env
        if not env and client.env_key not in (before or {}):
            del entry[client.env_key]
    entry = client.write(entry, launch)
    if before and client.read(before) == launch and not _edited_inside(entry, before):
        return client.respell(entry, {key: before[key] for key in before if key in client.launch_keys})
    return entry


def _edited_inside(entry: Entry, before: Entry) -> bool:
    """Whether a nested command table has other settings, such as `env`, that have changed."""

    def others(command: Any) -> Any:
        return isinstance(command, dict) and command | {"path": None, "args": None}

    return bool(others(entry.get("command")) != others(before.get("command")))
