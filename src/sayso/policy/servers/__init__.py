"""Known servers: one data file each, saying what the tools do and what each argument is."""

from sayso.policy.servers.calls import KnownCall
from sayso.policy.servers.recognition import known_server, recognize
from sayso.policy.servers.server import KnownServer
from sayso.policy.servers.sql import Sql, parse_sql

__all__ = ["KnownCall", "KnownServer", "Sql", "known_server", "parse_sql", "recognize"]
