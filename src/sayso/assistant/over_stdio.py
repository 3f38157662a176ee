"""Serving one client on stdin and stdout."""

from __future__ import annotations

import asyncio
import os
from contextlib import suppress

from mcp.server.stdio import stdio_server

from sayso.assistant.server import AssistantServer, SdkRequest, caller_of
from sayso.assistant.service import Assistant
from sayso.base.wire.revisions import table
from sayso.gate.request import Caller
from sayso.inbox import webhook
from sayso.state.config.parent_gateway import PRINCIPAL_KEY, ParentGateway


async def serve_stdio(assistant: Assistant, stop: asyncio.Event) -> None:
    session = assistant.store.liveness.new_session()
    place = str(assistant.config.current().options.folder)
    guarded = ParentGateway.of_this_process()

    def identify(request: SdkRequest) -> Caller:
        principal = table(request.params, "_meta").get(PRINCIPAL_KEY) if guarded else None
        return caller_of(request, None if principal else session, place, principal)

    server = AssistantServer(assistant, identify, behind_gateway=guarded is not None)
    async with stdio_server() as (reader, writer):
        serving = asyncio.create_task(server.run(reader, writer, server.create_initialization_options()))
        serving.add_done_callback(lambda _: stop.set())
        await stop.wait()
        signalled = serving.cancel()
        with suppress(asyncio.CancelledError):
            await serving
        assistant.gate.end_session(session)
        if signalled:
            await assistant.close()
            webhook.flush(assistant.config.current().team)
            os._exit(0)  # the SDK's thread is still reading stdin, and nothing else can stop it
