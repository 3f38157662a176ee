"""The changes that `sayso setup` will make. Nothing is written until `apply`."""

from __future__ import annotations

import contextlib
import copy
import subprocess
from collections.abc import Collection
from pathlib import Path

from sayso.base.errors import FileError, SaysoError
from sayso.clients.client import Client, ClientServer, Unsupported, short
from sayso.clients.editing.document import SettingsFile
from sayso.clients.hooks import install as hooks
from sayso.clients.launch import own_program
from sayso.clients.setup import import_gemini
from sayso.clients.setup.carry_over import READERS, CarriedFile, carried_files, read_if_there
from sayso.clients.setup.choices import Choices
from sayso.clients.setup.discover import Survey
from sayso.clients.setup.prompts import check_safe, stale_reason
from sayso.clients.setup.record import PolicyRecord, Record, ServerRecord, digest, write_policy
from sayso.clients.setup.wrapping import repaired, rewrapped, unwrapped, wrapped
from sayso.state.config.trust import Trust, TrustEntry, save_trust


class Plan:
    """A file that fails is reported and left out. Clients in `named` get hooks even if they have no files."""

    def __init__(self, survey: Survey, home: Path, choices: Choices, named: Collection[str] = ()) -> None:
        self.survey, self.home, self.choices = survey, home, choices
        self.record = Record.read(home)
        self.notes: list[str] = []
        self.new: list[ClientServer] = []
        self.mended: list[ClientServer] = []
        self.believed: list[ClientServer] = []
        self.quieted: list[ClientServer] = []  # those whose client stops asking
        self.hooked: list[Client] = []
        self.carried: list[CarriedFile] = []  # those that change
        self.policies: dict[Path, tuple[str, bytes]] = {}  # each file's client, and its new content
        self.folders: dict[Path, bool] = {}  # to trust or distrust
        self._owners: dict[SettingsFile, Client] = {}
        self._with_hooks: set[str] = set()
        self._holds_asks: set[str] = set()  # the clients whose ask rules sayso will have

        for client in survey.clients.values() if choices.hooks else ():
            if client.name in hooks.SUPPORTED and (client.name in named or survey.is_in_use(client)):
                self._install_hooks(client)
        if choices.wrap:
            self._wrap()
        if choices.gemini_files and "gemini" in survey.clients:
            self._copy_gemini_files()
        for client in survey.clients.values() if choices.permissions else ():
            if client.name in READERS:
                self._carry_over(client)
        for server in survey.servers:
            if server.wrapper and server.name not in choices.left_alone:
                self._believe(server)
                self._quiet(server)

    @property
    def changes(self) -> list[SettingsFile]:
        """A server is wrapped before its prompt goes off, in case a write fails in between."""
        with_servers = {server.document for server in self.survey.servers}
        changed = [document for document in self._owners if document.changed]
        return sorted(changed, key=lambda document: document not in with_servers)

    @property
    def is_empty(self) -> bool:
        return not (self.changes or self.policies or self.folders)

    def left_to_hooks(self, server: ClientServer) -> bool:
        """A file that a team shares must not get this machine's path to sayso, where a hook can guard it."""
        if not server.in_project or server.client.name not in self._with_hooks:
            return False
        return self._keeps_its_prompt(server) or _is_committed(server.document.path)

    def apply(self) -> None:
        changes, record = self.changes, self.record
        for document in changes:
            document.refresh()
            record.note_write(self.home, self._owners[document].name, document)
        for path, (client, content) in self.policies.items():
            record.policies[path.name] = PolicyRecord(client, digest(content))
        record.folders |= {str(folder): trusted for folder, trusted in self.folders.items()}
        record.save(self.home)  # first, so that whatever gets written can be undone
        for path, (_, content) in self.policies.items():  # and the rules before any prompt goes off
            write_policy(self.home, path, content)
        # No entry vouches for a folder's own sayso files: the user has not seen those. Distrust goes first.
        for folder in sorted(self.folders, key=self.folders.__getitem__):
            save_trust(self.home, folder, TrustEntry(self.folders[folder]))
        for document in changes:
            document.save()

    def _keeps_its_prompt(self, server: ClientServer) -> bool:
        """Whether it is a project's server with its prompt setting in another file. Setup leaves that."""
        switch = server.client.switch(server) if server.in_project else None
        return switch is not None and self.survey.open(switch.file) is not server.document

    def _is_better_unwrapped(self, server: ClientServer) -> bool:
        """An earlier run wrapped it, and so each call is asked about twice. Through the hook it is once."""
        client, wrapper = server.client, server.wrapper
        has_hook = self.choices.one_prompt and client.name in self._with_hooks
        if not (has_hook and wrapper and wrapper.like_setup and self._keeps_its_prompt(server)):
            return False
        return client.asks_too(server, self.survey.open, self.survey.folder)

    def _claim(self, document: SettingsFile, client: Client) -> None:
        document.check_writable()
        self._owners.setdefault(document, client)

    def _install_hooks(self, client: Client) -> None:
        """This comes before any other edit, so a failure can take its files back to the start."""
        opened: dict[SettingsFile, None] = {}

        def open_file(path: Path) -> SettingsFile:
            opened[document := self.survey.open(path)] = None
            return document

        try:
            notes = hooks.install(client.name, open_file, own_program(), self.home)
            changed = [document for document in opened if document.changed]
            for document in changed:
                self._claim(document, client)
        except SaysoError as problem:
            for document in opened:
                document.restore(document.original)
            self.survey.report(problem)
            return
        self._with_hooks.add(client.name)
        if changed:
            self.hooked.append(client)
            self.notes += notes

    def _wrap(self) -> None:
        for document in dict.fromkeys(server.document for server in self.survey.servers):
            self._wrap_file(document)
        for known in self.record.servers:
            if known.client in self.survey.clients:
                self._restore_stale_prompt(known)

    def _wrap_file(self, document: SettingsFile) -> None:
        befores: list[tuple[ClientServer, dict[str, object]]] = []
        mended, start = [], copy.deepcopy(document)
        try:
            for server in [server for server in self.survey.servers if server.document is document]:
                if server.name in self.choices.left_alone:
                    continue
                if wrapper := server.wrapper:
                    earlier = known.before if (known := self.record.find(server)) else None
                    mend = unwrapped if self._is_better_unwrapped(server) else repaired
                    if (entry := mend(server, wrapper, earlier)) == server.entry:
                        continue
                    mended.append(server)
                elif server.unguarded and not server.obstacle and not self.left_to_hooks(server):
                    befores.append((server, server.entry))
                    entry = wrapped(server, self.home)
                else:
                    continue
                self._claim(document, server.client)
                document.set(server.keys, entry)
            _ = document.content  # a layout that cannot be edited fails here
        except SaysoError as problem:
            document.go_back_to(start)
            self.survey.report(problem)
            return
        self.mended += mended
        for server, before in befores:
            self.new.append(server)
            known = self.record.entry_for(server)
            known.before = before
            if not known.switch and (switch := server.client.switch(server)):
                with contextlib.suppress(SaysoError):
                    known.prompt_was_off = switch.is_off(self.survey.open(switch.file))

    def _restore_stale_prompt(self, known: ServerRecord) -> None:
        try:
            if why := stale_reason(self.survey, known):
                client = self.survey.clients[known.client]
                for switch in known.switches:
                    self._claim(document := self.survey.open(switch.file), client)
                    switch.turn_on(document)
                known.switch, known.tool_switches = None, []
                self.notes.append(f"{client.title}'s own prompt for {known.keys[-1]} goes back on: {why}")
        except SaysoError as problem:
            self.survey.report(problem)

    def _carry_over(self, client: Client) -> None:
        try:
            trust = Trust.read(self.home)
            trust.entries |= {str(folder): TrustEntry(trusted) for folder, trusted in self.folders.items()}
            files = carried_files(client, self.survey, self.record, self.home, trust, self.new)
            present = [read_if_there(file.path) for file in files]
        except SaysoError as problem:
            self.notes.append(f"{client.title}'s permissions are not carried over.")
            self.survey.report(problem)
            return
        self._holds_asks.add(client.name)
        for file, content in zip(files, present, strict=True):
            known = self.record.policies.get(file.path.name)
            if content and content != file.content and not (known and known.written == digest(content)):
                self.notes.append(f"{short(file.path)} has your edits, so it is not written anew.")
                self._holds_asks.discard(client.name)
            elif content != file.content:
                self.policies[file.path] = client.name, file.content
                self.carried.append(file)
            elif not content and file.permissions.left_out:
                self.carried.append(file)

    def _copy_gemini_files(self) -> None:
        try:
            copies = import_gemini.new_policies(self.home)
            self.policies |= {path: ("gemini", content) for path, content in copies.items()}
        except FileError as problem:
            self.notes.append("Gemini CLI's policies are not carried over.")
            self.survey.report(problem)
        try:
            self.folders = import_gemini.new_folders(self.home)
        except FileError as problem:
            self.notes.append("Gemini CLI's trusted folders are not carried over.")
            self.survey.report(problem)

    def _believe(self, server: ClientServer) -> None:
        wrapper = server.wrapper
        if not wrapper or wrapper.verb != "run" or wrapper.has("--trust-annotations"):
            return
        # Whoever wrapped a server by hand left the option out on purpose, unless they now name the server.
        if server.name in self.choices.believed or (
            self.choices.believes(server.name) and wrapper.like_setup
        ):
            try:
                self._claim(server.document, server.client)
            except SaysoError as problem:
                self.survey.report(problem)
                return
            believing = wrapper.with_option("--trust-annotations")
            server.document.set(server.keys, rewrapped(server.client, server.entry, believing))
            self.believed.append(server)

    def _quiet(self, server: ClientServer) -> None:
        client = server.client
        if not self.choices.one_prompt:
            return
        if not (switch := client.switch(server)):
            if server in self.new or not self.choices.believe_all:
                self.notes.append(
                    f"{client.title} keeps asking too, until you allow these tools in its own dialog."
                )
            return
        try:
            document = self.survey.open(switch.file)
            for_tools = client.tool_switches(server, document) if client.name in self._holds_asks else []
            if switch.is_off(document) and not for_tools:
                return
            if self._keeps_its_prompt(server) and not client.asks_too(
                server, self.survey.open, self.survey.folder
            ):
                return
            check_safe(self.survey, server, switch)
            self._claim(document, client)
            known = self.record.entry_for(server)
            if not switch.is_off(document):
                known.switch = switch.turn_off(document)
            known.tool_switches += [one.turn_off(document) for one in for_tools]
        except (Unsupported, SaysoError) as reason:
            self.notes.append(f"{client.title}'s own prompt stays on for {server.name}: {reason}")
            return
        self.quieted.append(server)
        if client.name == "gemini" and set(import_gemini.uncopied_policies(self.home).values()) - set(
            self.policies
        ):
            self.notes.append(
                "Gemini CLI ranks `trust` above its own rules below priority 200, denies included."
                " To have sayso enforce them: sayso setup gemini --carry-over"
            )


def _is_committed(path: Path) -> bool:
    # A repository's own settings must not get to run a program here.
    command = ["git", "-c", "core.fsmonitor=false", "ls-files", "--error-unmatch", "--", path.name]
    try:
        return subprocess.run(command, cwd=path.parent, capture_output=True, timeout=10).returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False
