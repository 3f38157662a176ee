"""What a client's permissions come to, and where a reader finds them."""

from __future__ import annotations

import glob
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from sayso.clients.client import ClientServer
from sayso.clients.editing.document import SettingsFile

Keys = dict[str, Any]  # of a rule, less its decision

ALLOW, ASK, DENY = "allow", "ask_user", "deny"
# All lie below the 100 that a user's own rules have. Between the two is room for rules whose order matters.
LOOSE, STRICT = 0, 90


class Permission(NamedTuple):
    decision: str
    kind: str  # what it is about: "shell", "read", "write", "fetch", "web_search" or "mcp"
    keys: Keys
    priority: int
    text: str  # as the client has it


class LeftOut(NamedTuple):
    text: str
    reason: str


@dataclass
class Permissions:
    """Those of one client, for the user or for one project."""

    project: Path | None = None
    carried: list[Permission] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)

    def add(self, decision: str, kind: str, keys: Keys, text: str, priority: int | None = None) -> None:
        usual = LOOSE if decision == ALLOW else STRICT
        self.carried.append(Permission(decision, kind, keys, usual if priority is None else priority, text))

    def drop_untrusted_allows(self, client_title: str | None) -> None:
        """A project's files came with it, so they allow nothing until the user has trusted it."""
        in_client = f"trust it in {client_title} or " if client_title else ""
        self.drop_allows(
            f"you have not trusted this project; {in_client}run `sayso trust` in it, then set up again"
        )

    def leave_out(self, text: str, reason: str) -> None:
        self.left_out.append(LeftOut(text, reason))

    def drop_allows(self, reason: str, kind: str | None = None) -> None:
        """An allow must not outlive a deny or an ask that limits it."""
        dropped = [one for one in self.carried if one.decision == ALLOW and kind in (None, one.kind)]
        self.carried = [one for one in self.carried if one not in dropped]
        self.left_out += [LeftOut(text, reason) for text in dict.fromkeys(one.text for one in dropped)]


class PermissionSources(NamedTuple):
    open: Callable[[Path], SettingsFile]  # a file as the user wrote it, without what setup put in
    servers: list[ClientServer]  # this client's
    folders: list[Path]  # the working folder, and its parents up to the root of its repository
    is_trusted: Callable[[Path], bool] = lambda project: False  # by the user, in sayso


class Untranslatable(Exception):
    """No rule says the same. The message says why, as a clause."""


def rule_name(server: ClientServer) -> str:
    """What a rule calls this server."""
    return glob.escape((server.wrapper and server.wrapper.value("--name")) or server.name)


def texts(value: Any) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []


def table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
