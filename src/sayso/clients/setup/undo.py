"""The changes that `sayso setup --undo` will make. A client is undone whole, or not at all."""

from __future__ import annotations

import contextlib
from pathlib import Path

from sayso.base.errors import SaysoError
from sayso.clients.client import Client, ClientServer
from sayso.clients.editing.document import SettingsFile
from sayso.clients.hooks import install as hooks
from sayso.clients.launch import Wrapper
from sayso.clients.setup.carry_over import read_if_there
from sayso.clients.setup.discover import Survey
from sayso.clients.setup.record import FileRecord, Record, back_up, backups, digest, write_policy
from sayso.clients.setup.wrapping import unwrapped
from sayso.state.config.trust import Trust, TrustEntry, save_trust


class Undo:
    def __init__(self, survey: Survey, home: Path) -> None:
        self.survey, self.home = survey, home
        self.record = Record.read(home)
        self.notes: list[str] = []
        self.policies: list[Path] = []  # carried-over files, to remove
        self.folders: list[Path] = []  # carried-over decisions on trust, to forget
        self._done: set[str] = set()
        self._with_servers: set[SettingsFile] = set()
        for client in survey.clients.values():
            earlier = self.changes
            try:
                self._undo(client)
                for document in self.changes:
                    document.check_writable()
                self._find_carried(client)
                self._done.add(client.name)
            except SaysoError as problem:
                survey.report(problem)
                self.notes.append(f"{client.title} is left as it is.")
                for document in survey.documents.values():
                    if document not in earlier:
                        document.restore(document.original)

    @property
    def changes(self) -> list[SettingsFile]:
        """Prompts come back on before servers are unwrapped, in case a write fails in between."""
        changed = [document for document in self.survey.documents.values() if document.changed]
        return sorted(changed, key=lambda document: document in self._with_servers)

    def apply(self) -> None:
        changes, record = self.changes, self.record
        for document in changes:
            document.refresh()
            back_up(self.home, document)
        for document in changes:
            document.save()
        for path in self.policies:
            write_policy(self.home, path, b"")
        for folder in self.folders:
            save_trust(self.home, folder, None)
        rest = Record(
            files={path: file for path, file in record.files.items() if file.client not in self._done},
            servers=[known for known in record.servers if known.client not in self._done],
            policies={name: one for name, one in record.policies.items() if one.client not in self._done},
            folders={} if "gemini" in self._done else record.folders,
        )
        if rest != record:
            rest.save(self.home)

    def _undo(self, client: Client) -> None:
        files = {path: file for path, file in self.record.files.items() if file.client == client.name}
        wrapped = [(server, wrapper) for server in self._servers(client) if (wrapper := server.wrapper)]
        self._with_servers.update(server.document for server, _ in wrapped)
        if client.name in hooks.SUPPORTED:
            # Before any file is restored, since Codex's trust in a hook is found through the hook's file.
            hooks.remove(client.name, self.survey.open)
        restored = [self.survey.open(path) for path, file in files.items() if self._restore(path, file)]
        for known in reversed(self.record.servers):
            for switch in known.switches if known.client == client.name else ():
                if (document := self.survey.open(switch.file)) not in restored:
                    switch.turn_on(document)
        if client.name in hooks.SUPPORTED:
            hooks.remove(client.name, self.survey.open)  # a backup may have hooks from before a lost record
        for server, wrapper in wrapped:
            if server.document not in restored:
                self._unwrap(server, wrapper)
            if not server.wrapper:
                self._turn_prompt_on(server)

    def _find_carried(self, client: Client) -> None:
        """A file that the user has edited is theirs now, and so is a decision that they have made since."""
        folder = self.home / "policies"
        written = {
            name: one.written for name, one in self.record.policies.items() if one.client == client.name
        }
        names = {*written, *(path.name for path in folder.glob(f"from-{client.name}*.toml"))}
        found = {
            folder / name: content for name in sorted(names) if (content := read_if_there(folder / name))
        }
        entries = Trust.read(self.home).entries if client.name == "gemini" and self.record.folders else {}
        for path, content in found.items():
            if digest(content) == written.get(path.name):
                self.policies.append(path)
            else:
                self.notes.append(
                    f"{path} may hold your edits, so it stays. Delete it to be rid of its rules."
                )
        carried = self.record.folders.items()
        self.folders += [Path(name) for name, trusted in carried if entries.get(name) == TrustEntry(trusted)]

    def _servers(self, client: Client) -> list[ClientServer]:
        """Those in reach from here, and those in other projects that setup has changed."""
        servers = [server for server in self.survey.servers if server.client is client]
        for known in self.record.servers:
            if known.client == client.name:
                servers += self.survey.servers_in(
                    client, known.file, Path(known.folder) if known.folder else None
                )
        return list({(server.document, server.keys): server for server in reversed(servers)}.values())

    def _restore(self, path: str, file: FileRecord) -> bool:
        document = self.survey.open(path)
        if file.written == digest(document.original):
            with contextlib.suppress(OSError):  # without its backup, a file is unwrapped instead
                document.restore((backups(self.home) / file.backup).read_bytes() if file.backup else None)
                return True
        return False

    def _unwrap(self, server: ClientServer, wrapper: Wrapper) -> None:
        known = self.record.find(server)
        before = known.before if known else None
        if (before or wrapper.like_setup) and (wrapper.command or wrapper.has("--url")):
            server.document.set(server.keys, unwrapped(server, wrapper, before))
        else:
            self.notes.append(f"{server.name} in {server.document.path} was wrapped by hand, and stays so.")

    def _turn_prompt_on(self, server: ClientServer) -> None:
        """Whoever turned it off while sayso was there to ask, it must not stay off without sayso."""
        known = self.record.find(server)
        if not (known and known.prompt_was_off) and (switch := server.client.switch(server)):
            switch.turn_on(self.survey.open(switch.file))
