"""Real records of calls to known servers and built-in tools, with no server or client behind them."""

import asyncio
from contextlib import closing

from msgspec.structs import replace

from sayso.gate.bus import MessageBus
from sayso.gate.definitions import ToolList
from sayso.gate.gate import Gate
from sayso.gate.options import ApprovalOptions
from sayso.gate.request import Caller, Request, ToolContext
from sayso.policy.call import ToolCall
from sayso.policy.servers import known_server
from sayso.state.config.snapshot import Snapshot
from sayso.state.config.sources import Options
from sayso.state.config.storage import open_store


def make_calls(user, *calls, answer="once", folder=None):
    """Each call is (known server or None, tool, args). Returns the `similar` scope of each question."""
    snapshot, scopes = Snapshot.load(Options(home=user.home, folder=folder or user.project)), []

    async def person(question):
        scopes.append(question.scope)
        return answer

    async def admit(gate, server, name, args):
        known = server and known_server(server)
        listing = ToolList(server, server or "built-in", {name: {"name": name}}, {}, known)
        context = snapshot.context(trust_annotations=bool(server), known_server=known)
        request = ToolContext(snapshot.engine, context, listing, name).request(args, Caller("test", "test"))
        if not server:
            request = replace(request, call=ToolCall.builtin(name, args, cwd=snapshot.options.folder))

        async def refresh() -> Request:
            return request

        await gate.admit(request, ApprovalOptions(refresh=refresh, inbox=False))

    async def run(store):
        bus = MessageBus()
        bus.add_approver(person)
        gate = Gate(store, bus)
        for call in calls:
            await admit(gate, *call)
        await store.drain()

    with closing(open_store(snapshot, print)) as store:
        asyncio.run(run(store))
    return scopes
