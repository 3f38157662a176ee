"""The store, for commands that read or change it."""

from __future__ import annotations

from pathlib import Path

from sayso.base import log
from sayso.base.errors import FileError
from sayso.cli.options import options_for
from sayso.state.config.snapshot import Snapshot
from sayso.state.config.sources import read_home_config
from sayso.state.config.storage import open_store
from sayso.state.config.trust import Trust
from sayso.state.store import Store


def store_at(home: Path, config: Path | None = None) -> Store:
    """Only the files that say where the store is are read, so a broken policy cannot block an answer."""
    options = options_for(home, config=config)
    sources = read_home_config(options)
    try:
        snapshot = Snapshot(options, sources, Trust({}))
    except FileError as error:
        if any(source.error or b"databaseUrl" in source.data for source in sources):
            raise
        log.warn(str(error))
        snapshot = Snapshot(options, [], Trust({}))
    return open_store(snapshot, log.warn)


def this_user() -> str:
    """Who answers, when a command has direct access to the store."""
    import getpass

    try:
        return getpass.getuser()
    except (OSError, KeyError):
        return "user"
