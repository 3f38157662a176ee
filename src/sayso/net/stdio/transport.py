"""The transport to a server that runs as a child process."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from pathlib import Path

from sayso.base import log
from sayso.base.jsontext import Json
from sayso.base.text import cut
from sayso.base.wire import jsonrpc
from sayso.base.wire.framing import Oversized
from sayso.base.wire.jsonrpc import BadMessage, Message, RequestId
from sayso.net.stdio.child import Child
from sayso.net.stdio.pipes import LineReader, LineWriter
from sayso.net.transport import TransportEvents
from sayso.state.config.limits import Limits
from sayso.state.config.servers import ServerConfig

_LAST_WORDS_SECONDS = 0.2
_MOST_NOISE = 20


def read_line(line: bytes, limits: Limits) -> Message:
    if type(line) is Oversized:
        raise jsonrpc.too_large(line, limits.max_message_bytes)
    return jsonrpc.decode(line, limits.max_depth, limits.max_values)


class StdioTransport:
    def __init__(self, config: ServerConfig, events: TransportEvents, limits: Limits, folder: Path) -> None:
        self._config, self._events, self._limits, self._folder = config, events, limits, folder
        self._child: Child | None = None
        self._over = self._output_ended = self._paused = self._has_spoken = False
        self._noise = 0

    async def open(self) -> None:
        child = self._child = Child(self._config, self._folder)
        self._writer = LineWriter(child.stdin, self._events.congested, self._going)
        self._reader = LineReader(child.stdout, self._limits.max_message_bytes, self._on_line, self._on_end)
        child.exited.add_done_callback(lambda _: self._going())

    def send(self, message: Json, headers: Mapping[str, str] | None = None) -> None:
        self._writer.write(message)

    def abandon(self, id: RequestId, reason: str | None = None) -> None:
        self.send(
            jsonrpc.notification(
                "notifications/cancelled", {"requestId": id, **({"reason": reason} if reason else {})}
            )
        )

    def pause(self, paused: bool) -> None:
        self._paused = paused
        if self._child:
            self._reader.pause(paused)

    async def close(self) -> None:
        self._over = True
        if child := self._child:
            self._child = None
            self._writer.close()
            self._reader.pause(False)  # a server that is stuck on a full pipe cannot end
            try:
                await child.end(self._limits.stop_timeout)
            finally:
                self._reader.close()

    def _on_line(self, line: bytes) -> None:
        if self._over:
            return
        try:
            message = read_line(line, self._limits)
        except BadMessage as bad:
            self._on_bad(bad, line)
        else:
            self._has_spoken = True
            self._events.received(message, None)

    def _on_bad(self, bad: BadMessage, line: bytes) -> None:
        if bad.id is not None and (bad.is_response or (b'"jsonrpc"' in line and b'"method"' not in line)):
            self._events.failed(bad.id, f"its answer is unusable: {bad.message}", unsent=False)
        elif bad.id is not None and b'"method"' in line:
            self.send(jsonrpc.failure(bad.id, bad))
        elif not self._config.quiet and (noise := self._noise + 1) <= _MOST_NOISE:
            self._noise = noise
            text = cut(line[:1000].decode(errors="replace"), 200)
            last = " (more such lines are skipped silently)" if noise == _MOST_NOISE else ""
            log.warn(f"{self._config.name} printed a line that is no message: {text}{last}")

    def _on_end(self) -> None:
        self._output_ended = True
        self._going()

    def _going(self) -> None:
        """The process or one of its pipes ended. Wait a moment for the rest, which a grandchild may hold."""
        if self._child and self._child.exited.done() and self._output_ended:
            self._gone()
        else:
            asyncio.get_running_loop().call_later(_LAST_WORDS_SECONDS, self._gone)

    def _gone(self) -> None:
        if self._over or not self._child:
            return
        if self._paused and not self._output_ended:
            self._going()  # its last answers may still be in the pipe
            return
        self._over, exited = True, self._child.exited
        how = "closed its pipes"
        if exited.done():
            how = (
                f"exited with status {exited.result()}"
                if exited.result() >= 0
                else f"was killed by signal {-exited.result()}"
            )
        self._events.closed(f"{self._config.command!r} {how}{self._explanation(self._child)}")

    def _explanation(self, child: Child) -> str:
        if said := child.last_error_line():
            return f": {said}"
        if self._has_spoken:
            return ""
        where = "run its command by hand to see why" if self._config.quiet else "its own stderr may say why"
        return f" before it answered; {where}. If it serves HTTP, give sayso its URL instead"
