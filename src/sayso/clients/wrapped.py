"""The servers that clients start through `sayso run`, for commands that are given only a name."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from msgspec import structs

from sayso.clients.client import ClientServer
from sayso.clients.formats import all_clients
from sayso.clients.launch import Wrapper
from sayso.clients.setup.discover import Survey
from sayso.clients.variables import SERVER_PREFIX
from sayso.state.config.entries import expand_variables
from sayso.state.config.naming import name_of_command, name_of_url
from sayso.state.config.servers import OAuth, ServerConfig
from sayso.state.config.snapshot import Snapshot


@dataclass(frozen=True)
class WrappedServer:
    name: str
    entry: ClientServer
    home: Path  # where its grants and its login are kept
    trust_annotations: bool
    trust: bool
    config: ServerConfig | None  # as the gateway would have it. None if only the client can fill it in
    why_not: str | None  # why it must not or cannot be started from here

    @property
    def may_start(self) -> bool:
        return self.why_not is None


def find_wrapped(name: str, snapshot: Snapshot) -> WrappedServer | None:
    """The entry that a client in the working folder would use. A project's entry comes before the user's."""
    here = snapshot.options.folder
    found = [
        server
        for server in all_wrapped(snapshot)
        if server.name == name and here.is_relative_to(os.path.realpath(server.entry.folder or here))
    ]

    def rank(server: WrappedServer) -> tuple[bool, bool, bool]:
        other_home = server.home.resolve() != snapshot.options.home.resolve()
        return other_home, server.entry.folder is None, not server.may_start

    return min(found, key=rank, default=None)


def all_wrapped(snapshot: Snapshot, survey: Survey | None = None) -> Iterator[WrappedServer]:
    for entry in (survey or Survey(all_clients().values(), snapshot.options.folder)).servers:
        wrapper = entry.wrapper
        if not wrapper or wrapper.verb != "run" or not entry.enabled:
            continue
        folder = entry.folder or snapshot.options.folder
        name, config, why_not = _name_of(entry, wrapper), None, None
        believed, trusted = wrapper.has("--trust-annotations"), wrapper.has("--trust")
        try:
            config = _as_client_starts(name, entry, wrapper, folder)
            config = structs.replace(config, trust_annotations=believed, trust=trusted)
        except LookupError as reason:
            why_not = reason.args[0]
        if entry.in_project and snapshot.trust.state(folder) != "trusted":
            why_not = f"it comes with a project that is not trusted. To check it, run: sayso trust {folder}"
        yield WrappedServer(name, entry, home_of(wrapper), believed, trusted, config, why_not)


def unwrapped_names(survey: Survey) -> list[str]:
    return [entry.name for entry in survey.servers if not entry.wrapper]


def home_of(wrapper: Wrapper) -> Path:
    return Path(os.path.expanduser(wrapper.value("--home") or "~/.sayso"))


def _name_of(entry: ClientServer, wrapper: Wrapper) -> str:
    if name := wrapper.value("--name"):
        return name
    try:
        url = wrapper.inner(entry.env).url
        return name_of_url(url) if url else name_of_command([str(word) for word in wrapper.command])
    except ValueError:
        return entry.name


def _as_client_starts(name: str, entry: ClientServer, wrapper: Wrapper, folder: Path) -> ServerConfig:
    """Raises LookupError with the reason why only the client can start it."""
    if not folder.is_dir():
        raise LookupError(f"its project, {folder}, is not there.")
    if entry.entry.get("envFile"):
        raise LookupError("the client reads its envFile.")
    if not wrapper.command and not wrapper.has("--url"):
        raise LookupError("it names no command.")
    try:
        return _filled_in(name, entry, wrapper, folder)
    except LookupError:
        raise LookupError(f"it uses a variable that is not set here, in {entry.place}.") from None


def _filled_in(name: str, entry: ClientServer, wrapper: Wrapper, folder: Path) -> ServerConfig:
    def text(value: object) -> str:
        return entry.client.expand(str(value), folder)

    launch = wrapper.inner(entry.env)
    if launch.url:
        headers = {header: text(value) for header, value in launch.headers.items()}
        optional = {option.partition(":")[0] for option in wrapper.values("--optional-header")}
        for header, value in launch.variable_headers.items():
            try:
                headers[header] = expand_variables(text(value), folder)
            except LookupError:
                if header not in optional:
                    raise
        # sayso run fills in a URL that is on its command line, and takes one from SAYSO_URL as it is.
        on_command_line = launch.url == wrapper.value("--url")
        url = expand_variables(text(launch.url), folder) if on_command_line else text(launch.url)
        client_id, redirect_uri = wrapper.value("--client-id"), wrapper.value("--redirect-uri")
        secret = entry.env.get("SAYSO_CLIENT_SECRET") if client_id else None
        oauth = OAuth(
            scopes=launch.scopes,
            client_id=client_id and text(client_id),
            client_secret=text(secret) if secret else None,
            redirect_uri=redirect_uri,
        )
        return ServerConfig(name=name, url=url, headers=headers, sse=launch.sse, oauth=oauth)
    command, *args = map(text, launch.command)
    client_cwd = entry.entry.get("cwd") if entry.client.honours_cwd else None
    cwd = folder
    for step in filter(None, (client_cwd, wrapper.value("--cwd"))):
        cwd = cwd / os.path.expanduser(text(step))
    env = {
        name.removeprefix(SERVER_PREFIX): text(value)
        for name, value in entry.env.items()
        if value is not None
    }
    # A folder that the entry does not name is left out if possible: it is part of the server's identity.
    in_place = not wrapper.has("--cwd") and cwd.resolve() == Path.cwd().resolve()
    return ServerConfig(
        name=name,
        command=os.path.expanduser(command),
        args=tuple(args),
        env=env,
        inherit_env=True,
        cwd=None if in_place else str(cwd),
    )
