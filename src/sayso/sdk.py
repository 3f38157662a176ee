"""A gate around the official MCP SDK's clients and servers."""

from sayso.api.sdk.client import GuardedClient
from sayso.api.sdk.server import guard_server

__all__ = ["GuardedClient", "guard_server"]
