"""The policy and the settings at one moment. A call is judged on one snapshot from start to end."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import structs

from sayso.base.errors import FileError, PolicyError, SaysoError, suggestion
from sayso.base.tomlfile import TomlFile, decode_text
from sayso.policy.call import Context, Mode
from sayso.policy.engine import PolicyEngine
from sayso.policy.loader import read_policy
from sayso.policy.project import find_project
from sayso.policy.servers import KnownServer
from sayso.state.config.entries import ServerEntry
from sayso.state.config.limits import Limits
from sayso.state.config.own_command import sayso_arguments
from sayso.state.config.servers import ServerConfig
from sayso.state.config.settings import Audit, ConfigFile, Inbox, read_config
from sayso.state.config.sources import Options, SourceFile, own_paths, read_sources
from sayso.state.config.team import Team
from sayso.state.config.trust import Trust

DEFAULT_WAIT = 50.0


class UnknownServer(SaysoError):
    exit_status = 2


class Snapshot:
    """`fallback` has earlier bytes for files of an untrusted folder that are broken now."""

    def __init__(
        self,
        options: Options,
        sources: Sequence[SourceFile],
        trust: Trust,
        fallback: Mapping[Path, SourceFile] = {},
    ) -> None:
        self.options, self.trust = options, trust
        self.folder = trust.state(options.folder)
        self.project = find_project(options.folder)
        self.notices: list[str] = []
        self.sources: list[SourceFile] = []  # those in use
        self.files: list[ConfigFile] = []
        self.servers: dict[str, ServerEntry] = {}
        self._settings: dict[str, Any] = {}
        self._ignored: dict[Path, None] = {}
        folders = {source.workspace for source in sources if source.workspace}
        vouched = {folder for folder in folders if self._vouched(folder, sources)}
        for source in sources:
            self._add(source, not source.workspace or source.workspace in vouched, fallback)
        self.notices += [self._why_ignored(folder) for folder in self._ignored]

        # A file that is a link into a dotfiles folder can be rewritten at its other end.
        ours = [
            options.home / "policies",
            *(one.path for one in self.sources if one.workspace in (None, *vouched)),
        ]
        self._protected = (
            *own_paths(options),
            *(os.path.realpath(path) for path in ours if path.is_symlink()),
        )
        self.engine = PolicyEngine(rule for file in self.files for rule in file.policy.rules)
        self.mode: Mode = options.mode or self._settings.get("mode", "default")
        self.mode_is_set = bool(options.mode or "mode" in self._settings)  # else a client's own may count
        self.headless: bool = options.headless or self._settings.get("headless", False)
        self.wait: float = self._settings.get("wait", DEFAULT_WAIT) if options.wait is None else options.wait
        self.limits: Limits = self._settings.get("limits", Limits())
        self.audit: Audit = self._settings.get("audit", Audit())
        self.inbox: Inbox = self._settings.get("inbox", Inbox())
        self.team: Team = self._settings.get("team", Team())
        self.assistant: TomlFile | None = self._settings.get(
            "assistant"
        )  # the file with an [assistant] table
        if self.folder == "distrusted" and self.mode in ("autoEdit", "auto", "yolo"):
            self.notices.append(f"mode {self.mode} is off, because this folder is distrusted.")
        if notice := self.engine.notice(self.context()):
            self.notices.append(notice)

    @classmethod
    def load(cls, options: Options) -> Snapshot:
        """Raises FileError."""
        return cls(options, read_sources(options), Trust.read(options.home))

    def context(
        self, *, trust_annotations: bool = False, trust: bool = False, known_server: KnownServer | None = None
    ) -> Context:
        return Context(
            mode=self.mode,
            interactive=not self.headless,
            trust_annotations=trust_annotations,
            folder=self.folder,
            trust=trust,
            workspace=str(self.options.folder),
            protected=self._protected,
            project=self.project,
            known_server=known_server,
        )

    def server_names(self) -> list[str]:
        """The servers that `sayso serve` guards."""
        return [name for name, entry in self.servers.items() if entry.startable and _is_wanted(entry)]

    def server(self, name: str) -> ServerConfig:
        """A configured server, ready to start. Raises SaysoError."""
        known = [one for one, entry in self.servers.items() if entry.startable]
        if name not in known:
            fix = suggestion(name, known) if known else f"Add it to {self.options.home / 'config.toml'}."
            raise UnknownServer(f"no server named {name!r} is configured. {fix}")
        return self.servers[name].expand()

    def with_settings(self, server: ServerConfig) -> ServerConfig:
        """A server from the command line, with what the config says of a server of that name."""
        if server.name not in self.servers:
            return server
        policy = self.servers[server.name].policy()
        policy["trust"] |= server.trust
        policy["trust_annotations"] |= server.trust_annotations
        return structs.replace(server, **policy)

    def _vouched(self, folder: Path, sources: Sequence[SourceFile]) -> bool:
        files = {source.path: source.data for source in sources if source.workspace == folder}
        return self.folder == "trusted" and self.trust.vouches_for(folder, files)

    def _add(self, source: SourceFile, in_force: bool, fallback: Mapping[Path, SourceFile]) -> None:
        try:
            file = parse(source, self.options.folder, tighten_only=source.tighten_only or not in_force)
        except FileError as error:
            if not source.workspace or self.trust.state(source.workspace) == self.folder == "trusted":
                raise
            self.notices.append(
                f"{error} This folder is not trusted, so sayso carries on without the change."
            )
            if source.path in fallback:
                self._add(fallback[source.path], False, {})
            return
        self.sources.append(source)
        self.files.append(file)
        self.notices += file.notices
        if in_force:
            if source.path == self.options.config:
                self.servers = {name: entry.only_hints() for name, entry in self.servers.items()}
            self.servers |= {name: one.over(self.servers.get(name)) for name, one in file.servers.items()}
            self._settings |= file.settings
        elif source.workspace and (
            file.servers or file.settings or any(rule.decision == "allow" for rule in file.policy.rules)
        ):
            self._ignored[source.workspace] = None

    def _why_ignored(self, folder: Path) -> str:
        state = self.trust.state(folder) if self.folder == "trusted" else self.folder
        why = {
            "trusted": "its files are not as they were when you trusted it",
            "undecided": "the folder is not trusted",
            "distrusted": "the folder is distrusted",
        }[state]
        ignored = f"ignoring the servers, settings and allow rules in {folder / '.sayso'}: {why}."
        return f"{ignored} To use them, run: sayso trust {folder}"


def parse(source: SourceFile, folder: Path, *, tighten_only: bool = False) -> ConfigFile:
    if source.error:
        raise source.error
    if source.is_config:
        return read_config(source.path, source.data, source.tier, folder, tighten_only=tighten_only)
    file = TomlFile(decode_text(source.data, str(source.path), PolicyError), str(source.path), PolicyError)
    return ConfigFile(source.path, read_policy(file, source.tier, tighten_only=tighten_only))


def _is_wanted(entry: ServerEntry) -> bool:
    """A client's file may list `sayso serve` itself, which must not start itself without end."""
    given = sayso_arguments(entry.table.get("command", ""), entry.table.get("args", ())) or ()
    return not entry.table.get("disabled") and list(given[:1]) != ["serve"]
