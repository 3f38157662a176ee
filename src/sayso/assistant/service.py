"""The assistant, whatever carries its messages: its tools, its gate and what they hold open."""

from __future__ import annotations

from contextlib import suppress

from sayso.assistant.gating import CallableTool, CallOrigin
from sayso.assistant.memory.database import Memory
from sayso.assistant.memory.recall import Recall
from sayso.assistant.own import OwnTools
from sayso.assistant.servers import SubagentServers
from sayso.assistant.settings import read_settings
from sayso.assistant.tools.agents import AgentTools
from sayso.assistant.tools.memory import MemoryTools
from sayso.assistant.tools.searxng import Searxng
from sayso.base import log
from sayso.base.errors import FileError
from sayso.base.jsontext import Json
from sayso.gate.bus import MessageBus
from sayso.gate.gate import Gate
from sayso.gateway.methods import server_messages
from sayso.policy.hints import with_overrides
from sayso.state.catalogs import CachedToolList
from sayso.state.config.live import LiveConfig
from sayso.state.config.snapshot import Snapshot
from sayso.state.config.sources import Options
from sayso.state.config.storage import open_store
from sayso.state.db.database import StoreError


class Assistant:
    def __init__(self, options: Options, *, shared: bool) -> None:
        """Raises FileError: at start, nothing is served on a bad file."""
        self.config = LiveConfig(options, log.warn)
        snapshot = self.config.current()
        self._settings = read_settings(snapshot.assistant)
        self._memory = Memory(options.home)
        self._recall = Recall(self._memory, self._settings.embedding_model)
        self.store = open_store(snapshot, log.warn)
        self.gate = Gate(self.store, MessageBus())
        self.servers = SubagentServers(
            self.config, self.gate, None, server_messages.on_message, shared=shared
        )
        self._own = self._build(snapshot)

    def own(self) -> OwnTools:
        snapshot = self.config.current()
        if snapshot is not self._own.snapshot:
            try:
                old, self._settings = self._settings, read_settings(snapshot.assistant)
                if self._settings.embedding_model != old.embedding_model:
                    self._recall = Recall(self._memory, self._settings.embedding_model)
            except FileError as error:
                log.warn(f"{error} The last good [assistant] settings stay in force.")
            self._own = self._build(snapshot)
        return self._own

    async def definitions(self, origin: CallOrigin) -> list[Json]:
        """What this caller's tools/list shows."""
        own, shown = self.own(), []
        for name, target in own.targets.items():
            if target.is_offered_to(origin):
                hints = with_overrides(target.definition["annotations"], own.overrides.get(name, {}))
                shown.append({**target.definition, "annotations": hints})
        return shown

    async def close(self) -> None:
        await self.servers.close()
        self.store.close()
        self._memory.close()

    def _build(self, snapshot: Snapshot) -> OwnTools:
        tools = MemoryTools(self._memory, self._recall).tools
        tools += AgentTools(self._settings, self._catalog).tools
        if self._settings.searxng_url:
            tools.append(Searxng(self._settings.searxng_url).tool)
        own = OwnTools(self.gate, tools, snapshot, self.own)
        self.store.run(self._remember, own.catalog)
        return own

    def _remember(self, catalog: CachedToolList) -> None:
        """So that `sayso check`, the lint and the inbox know these tools."""
        with suppress(StoreError):
            self.store.catalogs.remember(catalog)

    async def _catalog(self, origin: CallOrigin) -> tuple[list[CallableTool], list[str]]:
        others, problems = await self.servers.targets(origin)
        return [*self.own().targets.values(), *others], problems
