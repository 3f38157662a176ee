"""Protocol revisions, and the names that tell the two eras apart."""

from __future__ import annotations

from typing import Any

from sayso._version import __version__
from sayso.base.jsontext import Json

MODERN = "2026-07-28"  # no handshake: every request carries its version and capabilities
LEGACY = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")  # newest first

PREFIX = "io.modelcontextprotocol/"
VERSION_KEY = PREFIX + "protocolVersion"
CAPABILITIES_KEY = PREFIX + "clientCapabilities"
CLIENT_KEY = PREFIX + "clientInfo"
SERVER_KEY = PREFIX + "serverInfo"
LOG_LEVEL_KEY = PREFIX + "logLevel"
SUBSCRIPTION_KEY = PREFIX + "subscriptionId"

SAYSO: Json = {"name": "sayso", "version": __version__}


def table(parent: Any, key: str) -> Json:
    """`parent[key]` if a peer sent an object there, and otherwise an empty one."""
    value = parent.get(key) if isinstance(parent, dict) else None
    return value if isinstance(value, dict) else {}


def modern_version(params: Json | None) -> Any:
    """The revision that a request's `_meta` names. A legacy request names none."""
    return table(params, "_meta").get(VERSION_KEY)
