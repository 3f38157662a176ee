"""One entry, wrapped and unwrapped. The server must get what it got before, and sayso none of it."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from sayso.clients.client import Client, ClientServer, Entry
from sayso.clients.launch import Launch, Wrapper, isolated_program, own_program
from sayso.clients.secrets import url_secrets
from sayso.clients.variables import HEADER_PREFIX, SERVER_PREFIX, URL_VARIABLE
from sayso.state.config.limits import MAX_TIMEOUT, Limits

# What would change how sayso's own Python runs. It is started so that it ignores these.
_FOR_PYTHON = re.compile(r"PYTHON(?!UNBUFFERED|DONTWRITEBYTECODE|UTF8|IOENCODING)[A-Z]\w*", re.IGNORECASE)
# What no option makes it ignore, so these travel under another name. The guards depend on the real home.
_FOR_THE_SERVER = re.compile(r"HOME|USERPROFILE|SAYSO_HOME|(?:DY)?LD_\w+")
_CHOSEN = ("--name", "--home", "--trust-annotations")  # the options that do not follow from the entry


def wrapped(server: ClientServer, home: Path) -> Entry:
    options: list[tuple[str, str | None]] = [("--name", server.name)]
    # Some clients pass a server little more than HOME, and an entry can change even that.
    if home != Path.home() / ".sayso" or server.env.keys() & {"HOME", "USERPROFILE", "SAYSO_HOME"}:
        options.append(("--home", str(home)))
    return _wrapped(server.client, server.entry, Wrapper(own_program(), tuple(options)))


def repaired(server: ClientServer, wrapper: Wrapper, before: Entry | None) -> Entry:
    """A wrapped entry, after sayso has moved, the user has added to it, or an earlier release wrote it."""
    client, entry = server.client, server.entry
    # Another installation may be an older one, which knows neither the options nor the rules written now.
    if wrapper.moved or (wrapper.like_setup and not wrapper.is_this_sayso):
        program = isolated_program() if "-E" in wrapper.program else own_program()
        wrapper = replace(wrapper, program=program)
        entry = rewrapped(client, entry, wrapper)
    if not wrapper.like_setup:
        return entry
    if before and wrapper.has("--url") and _same_server(server, wrapper, before):
        kept = [option for option in wrapper.options if option[0] in _CHOSEN]
        fresh = _wrapped(client, unwrapped(server, wrapper, before), Wrapper(wrapper.program, tuple(kept)))
        if _settings(client, fresh) - _settings(client, entry):
            # Wrapping anew would lose the variables that the user has since told the client to pass on.
            added = [name for name in client.passed_on(entry) if name not in client.passed_on(fresh)]
            return fresh | {"env_vars": [*fresh["env_vars"], *added]} if added else fresh
    return _kept_apart(client, entry, wrapper)


def rewrapped(client: Client, entry: Entry, wrapper: Wrapper) -> Entry:
    return client.write(entry, Launch(wrapper.words))


def unwrapped(server: ClientServer, wrapper: Wrapper, before: Entry | None) -> Entry:
    """Edits made since are kept. `before` gives back the entry's old spelling, if it is the same server."""
    client, entry = server.client, server.entry
    launch = wrapper.inner(server.env)
    env = {
        name.removeprefix(SERVER_PREFIX): value
        for name, value in server.env.items()
        if not name.startswith(HEADER_PREFIX) and not (launch.url and _added_for_url(name, value))
    }
    if env != server.env:
        entry = _with_environment(client, entry, env)
        if not env and client.env_key not in (before or {}):
            entry = _without(entry, client.env_key)
    if cwd := wrapper.value("--cwd"):
        entry["cwd"] = cwd
    entry = client.write(entry, launch)
    if before and _same_server(server, wrapper, before) and not _edited_inside(entry, before):
        return client.respell(entry, {key: before[key] for key in before if key in client.launch_keys})
    return entry


def misread_by_sayso(server: ClientServer, wrapper: Wrapper) -> list[str]:
    """The settings of a wrapped entry that act on sayso, though they were meant for the server."""
    names = _variables(server.client, server.entry)
    found = [name for name in sorted(names) if _FOR_PYTHON.fullmatch(name) and "-E" not in wrapper.program]
    return found + (["cwd"] if _moves_sayso(server.client, server.entry, wrapper) else [])


def _wrapped(client: Client, entry: Entry, wrapper: Wrapper) -> Entry:
    launch, env = client.read(entry), _environment(client, entry)
    options = list(wrapper.options)
    if url := launch.url:
        env = client.network_environment(url) | env
        # The client would fill in a variable on the command line, and that may be a key too.
        if any(url_secrets(url)) or re.search(r"[${]|%\w{3,}%", url):
            env[URL_VARIABLE], url = url, f"${{{URL_VARIABLE}}}"
        options.append(("--url", url))
    if launch.sse:
        options.append(("--sse", None))
    for header, value in launch.headers.items():
        options.append(("--header", f"{header}: {_moved_into(env, header, value)}"))
    for header, value in launch.variable_headers.items():
        # Codex leaves out a header whose variable is not set, and refuses to go on without a bearer token.
        options.append(("--optional-header" if value.startswith("$") else "--header", f"{header}: {value}"))
    options += [("--scope", scope) for scope in launch.scopes]
    if (seconds := client.start_timeout(entry)) and seconds > Limits().start_timeout:
        options.append(("--start-timeout", f"{min(seconds, MAX_TIMEOUT):g}"))
    wrapper = replace(wrapper, options=tuple(options), command=launch.command)
    entry = _with_environment(client, rewrapped(client, entry, wrapper), env)
    return _kept_apart(client, entry, wrapper)


def _kept_apart(client: Client, entry: Entry, wrapper: Wrapper) -> Entry:
    """`entry`, with its folder and its variables meant for the server alone."""
    given = wrapper
    if entry.get("envFile") or any(map(_FOR_PYTHON.fullmatch, _variables(client, entry))):
        wrapper = wrapper if "-E" in wrapper.program else replace(wrapper, program=isolated_program())
    if _moves_sayso(client, entry, wrapper):
        wrapper, entry = wrapper.with_option("--cwd", entry["cwd"]), _without(entry, "cwd")
    renamed = {
        SERVER_PREFIX + name if _is_for_the_server(client, name, wrapper) else name: value
        for name, value in _environment(client, entry).items()
    }
    entry = _with_environment(client, entry, renamed)
    return entry if wrapper == given else rewrapped(client, entry, wrapper)


def _is_for_the_server(client: Client, name: str, wrapper: Wrapper) -> bool:
    if name == "SAYSO_HOME" and not wrapper.has("--home"):
        return False  # it was added after wrapping, for sayso
    return bool(wrapper.command and _FOR_THE_SERVER.fullmatch(name)) and not client.drops(name)


def _moves_sayso(client: Client, entry: Entry, wrapper: Wrapper) -> bool:
    """sayso finds the project, and so its rules, from the folder that it is started in."""
    has_cwd = client.honours_cwd and isinstance(entry.get("cwd"), str) and bool(entry["cwd"])
    return has_cwd and bool(wrapper.command) and not wrapper.has("--cwd")


def _moved_into(env: dict[str, Any], header: str, value: str) -> str:
    variable = HEADER_PREFIX + re.sub(r"[^A-Z0-9]", "_", header.upper())
    while variable in env:
        variable += "_"
    env[variable] = value
    return f"${{{variable}}}"


def _added_for_url(name: str, value: Any) -> bool:
    return name == URL_VARIABLE or value == f"${{{name}:-}}"


def _environment(client: Client, entry: Entry) -> dict[str, Any]:
    env = client.environment(entry)
    return dict(env) if isinstance(env, dict) else {}


def _variables(client: Client, entry: Entry) -> set[str]:
    return {*_environment(client, entry), *client.passed_on(entry)}


def _settings(client: Client, entry: Entry) -> set[str]:
    """The names of a wrapped entry's options and variables."""
    wrapper = Wrapper.parse(client.read(entry).command)
    return _variables(client, entry) | {name for name, _ in (wrapper.options if wrapper else ())}


def _with_environment(client: Client, entry: Entry, env: dict[str, Any]) -> Entry:
    if env == _environment(client, entry):
        return entry
    if isinstance(nested := entry.get("command"), dict):
        return entry | {"command": nested | {client.env_key: env}}
    if client.env_key not in entry:  # a new table goes beside the command
        beside = {key: value for key, value in entry.items() if key in client.launch_keys}
        entry = client.respell(entry, beside | {client.env_key: env})
    return entry | {client.env_key: env}


def _without(entry: Entry, key: str) -> Entry:
    return {name: value for name, value in entry.items() if name != key}


def _same_server(server: ClientServer, wrapper: Wrapper, before: Entry) -> bool:
    client = server.client
    now, then = client.read(client.write(server.entry, wrapper.inner(server.env))), client.read(before)
    return replace(now, scopes=now.scopes or then.scopes) == then  # the first release left scopes out


def _edited_inside(entry: Entry, before: Entry) -> bool:
    """Whether a nested command table has other settings, such as `env`, that have changed."""

    def others(command: Any) -> Any:
        return isinstance(command, dict) and command | {"path": None, "args": None}

    return bool(others(entry.get("command")) != others(before.get("command")))
