"""The changes that `sayso setup` will make. Nothing is written until `apply`."""

from __future__ import annotations

import contextlib
from dataclasses import replace
from pathlib import Path

from sayso.base.errors import SaysoError
from sayso.clients.client import Client, ClientServer, Unsupported
from sayso.clients.editing.document import SettingsFile
from sayso.clients.prompt_setting import Switch
from sayso.clients.setup.discover import Survey
from sayso.clients.setup.record import Record, ServerRecord
from sayso.clients.setup.wrapping import repaired, rewrapped, wrapped


class Plan:
    """It starts with every server wrapped that can be. A file that fails is reported and left out."""

    def __init__(self, survey: Survey, home: Path) -> None:
        self.survey, self.home = survey, home
        self.record = Record.read(home)
        self.new: list[ClientServer] = []
        self.notes: list[str] = []
        self._owners: dict[SettingsFile, Client] = {}  # in the order of writing: a server before its prompt
        for document in dict.fromkeys(server.document for server in survey.servers):
            self._wrap_file(document)
        for known in self.record.servers:
            if known.switch and known.client in survey.clients:
                self._restore_stale_prompt(known, known.switch)

    @property
    def changes(self) -> list[SettingsFile]:
        return [document for document in self._owners if document.changed]

    def believe_hints(self, server: ClientServer) -> None:
        wrapper = server.wrapper
        if wrapper and wrapper.verb == "run" and not wrapper.has("--trust-annotations"):
            wrapper = replace(wrapper, options=(*wrapper.options, ("--trust-annotations", None)))
            self._claim(server.document, server.client)
            server.document.set(server.keys, rewrapped(server.client, server.entry, wrapper))

    def open_switch(self, server: ClientServer) -> Switch | None:
        """The client's prompt for a wrapped server, if it is on and can safely be turned off."""
        client = server.client
        if not server.wrapper or not (switch := client.switch(server)):
            return None
        try:
            if switch.is_off(document := self.survey.open(switch.file)):
                return None
            document.check_writable()
            if server.in_project and document is not server.document:
                raise Unsupported(
                    f"a checkout could unwrap {server.document.path.name} and leave the prompt off"
                )
            if client.name in self.survey.unreadable:
                raise Unsupported("one of its files cannot be read")
            if other := self.survey.unguarded_beside(server):
                raise Unsupported(
                    f"it also covers {other.name} in {other.document.path}, which is not wrapped"
                )
            client.check_switch(server, self.survey.files_of(client))
        except (Unsupported, SaysoError) as reason:
            self.notes.append(f"{client.title}'s own prompt stays on for {server.name}: {reason}")
            return None
        return switch

    def turn_off(self, server: ClientServer, switch: Switch) -> None:
        document = self.survey.open(switch.file)
        if not switch.is_off(document):
            self._claim(document, server.client)
            self.record.entry_for(server).switch = switch.turn_off(document)

    def apply(self) -> None:
        changes = self.changes
        for document in changes:
            document.refresh()
            self.record.note_write(self.home, self._owners[document].name, document)
        if changes:
            self.record.save(self.home)  # first, so that whatever gets written can be undone
        for document in changes:
            document.save()

    def _claim(self, document: SettingsFile, client: Client) -> None:
        document.check_writable()
        self._owners.setdefault(document, client)

    def _wrap_file(self, document: SettingsFile) -> None:
        befores: list[tuple[ClientServer, dict[str, object]]] = []
        try:
            for server in [server for server in self.survey.servers if server.document is document]:
                if wrapper := server.wrapper:
                    known = self.record.find(server)
                    if (entry := repaired(server, wrapper, known.before if known else None)) == server.entry:
                        continue
                elif server.unguarded and not server.obstacle:
                    befores.append((server, server.entry))
                    entry = wrapped(server, self.home)
                else:
                    continue
                self._claim(document, server.client)
                document.set(server.keys, entry)
            _ = document.content  # a layout that cannot be edited fails here
        except SaysoError as problem:
            document.restore(document.original)
            self.survey.report(problem)
            return
        for server, before in befores:
            self.new.append(server)
            known = self.record.entry_for(server)
            known.before = before
            if not known.switch and (switch := server.client.switch(server)):
                with contextlib.suppress(SaysoError):
                    known.prompt_was_off = switch.is_off(self.survey.open(switch.file))

    def _restore_stale_prompt(self, known: ServerRecord, switch: Switch) -> None:
        try:
            if why := stale_reason(self.survey, known, switch):
                client, document = self.survey.clients[known.client], self.survey.open(switch.file)
                self._claim(document, client)
                switch.turn_on(document)
                known.switch = None
                self.notes.append(f"{client.title}'s own prompt for {known.keys[-1]} goes back on: {why}")
        except SaysoError as problem:
            self.survey.report(problem)


def recorded_server(survey: Survey, known: ServerRecord) -> ClientServer:
    folder = Path(known.folder) if known.folder else None
    return ClientServer(survey.clients[known.client], survey.open(known.file), known.keys, folder)


def stale_reason(survey: Survey, known: ServerRecord, switch: Switch) -> str | None:
    """Why a prompt that setup turned off should now be on."""
    if not switch.is_off(survey.open(switch.file)):
        return None
    server = recorded_server(survey, known)
    if not server.wrapper:
        return "it is no longer wrapped"
    if other := survey.unguarded_beside(server):
        return f"it also covers {other.name} in {other.document.path}, which is not wrapped"
    return None
