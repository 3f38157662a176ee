import asyncio
import itertools
import json
import threading

import pytest
from support.wire import PATIENCE

from sayso.clients.hooks.event import Invocation
from sayso.clients.hooks.exchange import Exchange
from sayso.clients.hooks.service import Service


class Hooks:
    """Payloads in, replies out, as in the resident process but without the processes."""

    def __init__(self, user):
        self.user, self.env, self.timeout = user, {}, None
        self._service, self._loop, self._ids = Service(user.home), asyncio.new_event_loop(), itertools.count()
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()

    def start(self, client, payload):
        """Returns a future of the reply."""

        async def answer():
            data = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
            exchange = Exchange(Invocation(client, str(self.user.home), data, self.timeout, self.env))
            output = await exchange.answer(self._service.handle)
            await self._service.flush()
            return json.loads(output)

        return asyncio.run_coroutine_threadsafe(answer(), self._loop)

    def send(self, client, payload):
        return self.start(client, payload).result(PATIENCE)

    def event(self, name, **fields):
        return {"hook_event_name": name, "session_id": "s", "cwd": str(self.user.project)} | fields

    def call(self, tool, args, client="claude-code", **fields):
        """One call, as Claude Code and Codex describe it."""
        fields = {"permission_mode": "default", "tool_name": tool, "tool_input": args} | fields
        return Call(self, client, fields, f"call_{next(self._ids)}")

    def shell(self, command, client="claude-code", **fields):
        return self.call("Bash", {"command": command}, client, **fields)

    def close(self):
        async def wind_up():
            others = asyncio.all_tasks() - {asyncio.current_task()}
            for task in others:
                task.cancel()
            await asyncio.gather(*others, return_exceptions=True)
            await self._service.flush()
            self._service.close()

        asyncio.run_coroutine_threadsafe(wind_up(), self._loop).result(PATIENCE)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


class Call:
    def __init__(self, hooks, client, fields, id):
        self._hooks, self._client, self._fields, self.id = hooks, client, fields, id

    def _start(self, event, **more):
        return self._hooks.start(self._client, self._hooks.event(event, **self._fields, **more))

    def start(self):
        return self._start("PreToolUse", tool_use_id=self.id)

    def decision(self, started=None):
        output = (started or self.start()).result(PATIENCE).get("hookSpecificOutput", {})
        self.reason = output.get("permissionDecisionReason")
        return output.get("permissionDecision")

    def start_dialog(self):
        return self._start("PermissionRequest")

    def behavior(self, started=None):
        output = (started or self.start_dialog()).result(PATIENCE).get("hookSpecificOutput", {})
        self.reason = output.get("decision", {}).get("message")
        return output.get("decision", {}).get("behavior")

    def finish(self, result="done"):
        assert self._start("PostToolUse", tool_use_id=self.id, tool_response=result).result(PATIENCE) == {}


@pytest.fixture
def hooks(user):
    (user.project / ".git").mkdir()
    hooks = Hooks(user)
    yield hooks
    hooks.close()
