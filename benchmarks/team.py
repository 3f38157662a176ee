"""Two replicas on PostgreSQL, with 1,000 open questions and 200 callers. Run: python benchmarks/team.py

Everything shares this machine: the callers, the replicas, their servers and PostgreSQL, with fsync on.
Exits 1 if a call fails, or if the log lacks one.
"""

import asyncio
import json
import os
import re
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import rig  # noqa: F401  (puts tests/support on the path)
import uvloop
from support.gateway import User, rule
from support.network import leave_only_loopback
from support.postgres import Postgres
from support.wire import MODERN, PREFIX, ran

from sayso.state.audit.search import Filter, scan
from sayso.state.audit.verify import verify
from sayso.state.db.postgres.store import postgres_store

CALLERS, QUESTIONS, SECONDS = 200, 1000, 10
META = {f"{PREFIX}protocolVersion": MODERN, f"{PREFIX}clientCapabilities": {}}
# A modern server, so that the callers share one process of it on each replica.
SERVER = """
import json, sys
RESULTS = {
    "server/discover": {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}},
    "tools/list": {"tools": [{"name": one, "inputSchema": {"type": "object"}} for one in ("read", "write")]},
    "tools/call": {"content": [{"type": "text", "text": "done"}]},
}
for message in map(json.loads, sys.stdin):
    if "id" in message:
        result = {"resultType": "complete", **RESULTS[message["method"]]}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
"""


class Connection:
    """Kept alive, with one request at a time."""

    def __init__(self, replica, token):
        self._port, self._token, self._streams = replica.port, token, None

    async def post(self, path, message, headers=""):
        reader, writer = self._streams = self._streams or await asyncio.open_connection(
            "127.0.0.1", self._port
        )
        body = json.dumps(message)
        writer.write(
            f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {self._token}\r\n{headers}"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        if length := re.search(rb"content-length: (\d+)", await reader.readuntil(b"\r\n\r\n")):
            return json.loads(await reader.readexactly(int(length[1])))
        return json.loads(re.findall(rb"data: ?(.*)", await reader.readuntil(b"\r\n0\r\n\r\n"))[-1])

    async def runs(self, tool, **args):
        params = {"name": tool, "arguments": args, "_meta": META}
        headers = f"MCP-Protocol-Version: {MODERN}\r\nMcp-Method: tools/call\r\nMcp-Name: {tool}\r\n"
        reply = await self.post(
            "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}, headers
        )
        return ran(reply.get("result", {}))


async def keep_calling(connection, seconds):
    times, end = [], time.perf_counter() + seconds
    while (start := time.perf_counter()) < end:
        assert await connection.runs("read"), "an allowed call did not run"
        times.append(time.perf_counter() - start)
    return times


async def load(name, connections, seconds):
    start = time.perf_counter()
    times = [
        one for each in await asyncio.gather(*(keep_calling(c, seconds) for c in connections)) for one in each
    ]
    rate, cuts = len(times) / (time.perf_counter() - start), statistics.quantiles(times, n=100)
    print(f"{name}: {rate:,.0f} calls/s, median {cuts[49] * 1000:.1f} ms, p99 {cuts[98] * 1000:.1f} ms")
    return len(times)


async def revocation(store, replicas):
    """The number of calls that the token made before both replicas refused it."""
    token, secret = await asyncio.to_thread(store.tokens.create, "doomed", "caller")
    await asyncio.sleep(SECONDS / 2)

    async def until_refused(replica):
        connection, calls = Connection(replica, secret), 0
        while await connection.runs("read"):
            calls += 1
        return calls

    await asyncio.to_thread(store.tokens.revoke, token.id)
    start = time.perf_counter()
    calls = sum(await asyncio.gather(*map(until_refused, replicas)))
    print(f"a token revoked under that load: refused by both after {time.perf_counter() - start:.2f} s")
    return calls


def memory(replicas, field):
    statuses = (Path(f"/proc/{one.process.pid}/status").read_text() for one in replicas)
    return max(int(re.search(rf"{field}:\s*(\d+)", status)[1]) for status in statuses) / 1024


def cpu_seconds(replicas):
    stats = (Path(f"/proc/{one.process.pid}/stat").read_text().rpartition(")")[2].split() for one in replicas)
    return sum(int(stat[11]) + int(stat[12]) for stat in stats) / os.sysconf("SC_CLK_TCK")


async def measure(store, replicas):
    tokens = [store.tokens.create(f"caller-{n}", "caller")[1] for n in range(CALLERS)]
    callers = [Connection(replicas[n % 2], token) for n, token in enumerate(tokens)]
    assert all([await caller.runs("read") for caller in callers])
    print(f"memory of a replica at rest: {memory(replicas, 'VmRSS'):.0f} MiB")

    start = time.perf_counter()
    held = [
        asyncio.create_task(Connection(replicas[n % 2], tokens[n % CALLERS]).runs("write", n=n))
        for n in range(QUESTIONS)
    ]
    while len(ids := await asyncio.to_thread(store.questions.open_ids)) < QUESTIONS:
        assert not any(call.done() for call in held), "a call was not held"
        await asyncio.sleep(0.1)
    print(f"{QUESTIONS:,} questions, each with a held call: open after {time.perf_counter() - start:.1f} s")

    calls = CALLERS + await load("1 caller", callers[:1], 2)
    used = cpu_seconds(replicas)
    loaded = sum(
        await asyncio.gather(load(f"{CALLERS} callers", callers, SECONDS), revocation(store, replicas))
    )

    calls += loaded
    print(f"processor time of a replica: {(cpu_seconds(replicas) - used) / loaded * 1000:.2f} ms a call")

    start, approver = time.perf_counter(), Connection(replicas[0], store.tokens.create("boss", "approver")[1])
    for id in ids:
        assert "message" in await approver.post(f"/inbox/api/questions/{id}", {"answer": "once"})
    assert all(await asyncio.gather(*held)), "an approved call did not run"
    print(f"all answered one by one through one inbox, and run: {time.perf_counter() - start:.1f} s")
    print(f"memory of a replica at its peak: {memory(replicas, 'VmHWM'):.0f} MiB")

    logged = sum(1 for _ in scan(store.audit.log(), Filter(outcome="allowed")))
    assert logged >= calls + QUESTIONS and not verify(store.audit.log()).fault, "the log lacks a call"
    print(f"{logged:,} allowed calls are in the log, and its chain is intact")


def main():
    leave_only_loopback()
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Postgres(durable=True)) as postgres,
        closing(User(Path(folder))) as user,
        postgres_store(postgres.url, None, print) as store,
    ):
        user.env["SAYSO_DATABASE_URL"] = postgres.url
        user.config("[inbox]\nnotify = false\n")
        user.policy(rule("allow", mcpName="bench", toolName="read"))
        options = ["--name", "bench", "--wait", 300, "--", sys.executable, "-c", SERVER]
        uvloop.run(measure(store, [user.http("run", *options) for _ in range(2)]))


if __name__ == "__main__":
    main()
