"""Different servers of one name. A rule goes by name, so an allow for one would reach the other."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from sayso.clients.client import Client, ClientServer
from sayso.clients.permissions.model import rule_name
from sayso.clients.variables import SERVER_PREFIX


def namesake(
    name: str, client: Client, project: Path | None, servers: Iterable[ClientServer]
) -> ClientServer | None:
    """A server that a rule for `name` reaches, and that the client's own allow did not."""

    def was_covered(server: ClientServer) -> bool:
        return server.client is client and (
            client.shares_switch(name, name) or not server.folder or bool(project)
        )

    def is_reached(server: ClientServer) -> bool:
        return not (project and server.folder) or server.folder.resolve().is_relative_to(project)

    named = [one for one in servers if rule_name(one) == name and one.launch and is_reached(one)]
    covered = [_identity(one) for one in named if was_covered(one)]
    return next((one for one in named if _identity(one) not in covered), None)


def _identity(server: ClientServer) -> object:
    """What tells a test database from a live one. It is the same before and after wrapping."""
    launch, wrapper = server.launch, server.wrapper
    assert launch
    if launch.url:
        return launch.url, _written_out({name.lower(): value for name, value in launch.headers.items()})
    words = [str(word).removesuffix("@latest") for word in launch.command]
    if words[:1] == ["npx"] and words[1:2] in (["-y"], ["--yes"]):
        del words[1]
    env = {name.removeprefix(SERVER_PREFIX): value for name, value in server.env.items()}
    return words, _written_out(env), (wrapper and wrapper.value("--cwd")) or server.entry.get("cwd")


def _written_out(values: Mapping[str, Any]) -> dict[str, str]:
    """Each client has its own way to pass a variable on, so those values cannot be compared."""
    return {
        name: str(value) for name, value in values.items() if not re.search(r"\$\{|^\$|\{env:", str(value))
    }
