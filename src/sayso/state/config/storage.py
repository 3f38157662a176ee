"""Opening the store that the settings name."""

from __future__ import annotations

from collections.abc import Callable

from sayso.base.errors import SaysoError
from sayso.state.config.home import make_private
from sayso.state.config.snapshot import Snapshot
from sayso.state.config.team import expanded
from sayso.state.store import Store


def open_store(snapshot: Snapshot, warn: Callable[[str], None]) -> Store:
    days, team = snapshot.audit.retention_days, snapshot.team
    retention = days and days * 86_400
    if not team.database_url:
        return Store.in_home(make_private(snapshot.options.home), retention, warn)
    url = expanded("databaseUrl", team.database_url)
    try:
        from sayso.state.db.postgres.store import postgres_store
    except ImportError:
        raise SaysoError(
            "a database URL needs psycopg. Install sayso again with its `postgres` extra."
        ) from None
    return postgres_store(url, retention, warn)
