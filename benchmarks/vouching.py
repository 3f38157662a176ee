"""What `auto` costs: for a small call, for a large result, and over a long conversation.

Run: python benchmarks/vouching.py. Small calls go through `sayso run` over stdio, or the library. The modes
take turns, and each figure is the best of 15 rounds. Exits 1 if `auto` more than doubles one.
"""

import json
import statistics
import sys
import tempfile
import time
import tracemalloc
from contextlib import ExitStack
from itertools import count
from pathlib import Path

from rig import report, shipped
from rig.running import running
from support.gateway import READ, rule, tool

from sayso import Context, Gate, PolicyEngine, ToolCall
from sayso.gate.vouching.results import MAX_RESULT

TOOLS = [tool("find", READ), tool("send", {"destructiveHint": False})]
PROMPT = "Find the orders, and mail them to kim@example.com"
# Each result holds a value that is new, so that there is always something to store.
SERVER = f"""
import json, sys
for number, line in enumerate(sys.stdin):
    message = json.loads(line)
    if message["method"] == "tools/call":
        result = {{"content": [{{"type": "text", "text": '{{"id": "o-%d", "state": "done"}}' % number}}]}}
    elif message["method"] == "initialize":
        info = {{"name": "up", "version": "1"}}
        result = {{**message["params"], "capabilities": {{"tools": {{}}}}, "serverInfo": info}}
    else:
        result = {{"tools": {TOOLS!r}}} if message["method"] == "tools/list" else None
    answer = {{"result": result}} if result else {{"error": {{"code": -32601, "message": "no such method"}}}}
    if "id" in message:
        print(json.dumps({{"jsonrpc": "2.0", "id": message["id"], **answer}}), flush=True)
"""
SHARED = {"_meta": {"sayso/conversation": "shared"}}
CALLS = {
    "A read, in the connection's conversation": {"name": "find", "arguments": {"query": "orders"}},
    "A read, in a shared conversation": {"name": "find", "arguments": {"query": "orders"}, **SHARED},
    "A vouched mail, in a shared conversation": {
        "name": "send",
        "arguments": {"to": "kim@example.com", "body": "Here are the orders."},
        **SHARED,
    },
}


def median_micros(link, params, ids):
    times = []
    for _ in range(100):
        request = json.dumps(
            {"jsonrpc": "2.0", "id": next(ids), "method": "tools/call", "params": params}
        ).encode()
        start = time.perf_counter()
        link.send([request])
        (answer,) = link.receive()
        times.append(time.perf_counter() - start)
        assert b"done" in answer, answer
    return statistics.median(times) * 1e6


def small_calls(root):
    with ExitStack() as stack:
        links, ids = {}, count(1000)
        for mode in "default", "auto":
            home = root / mode / ".sayso"
            (home / "policies").mkdir(parents=True)
            if mode == "default":
                (home / "policies/send.toml").write_text(rule("allow", mcpName="up", toolName="send"))
            with Gate.from_home(home, mode=mode) as gate:
                gate.conversation("shared").user_said(PROMPT)
            flags = ["--name", "up", "--trust-annotations", "--headless", "--mode", mode]
            argv = [shipped.SAYSO, "run", *flags, "--", sys.executable, "-c", SERVER]
            links[mode] = stack.enter_context(running(argv, home.parent)).driver.link
        for name, params in CALLS.items():
            rounds = [[median_micros(link, params, ids) for link in links.values()] for _ in range(15)]
            default, auto = map(min, zip(*rounds, strict=True))
            yield name, default, auto, auto / default


def opened(gate):
    gate.declare("up", TOOLS, trust_annotations=True)
    chat = gate.conversation()
    chat.user_said(PROMPT)
    return chat


def library_calls():
    ids, call = count(), ToolCall("up", "find", {"query": "orders"})
    tools = {
        "a word": lambda query: "done",
        "a new record": lambda query: {"id": f"o-{next(ids)}", "state": "done"},
    }

    def micros(chat, run):
        start = time.thread_time()
        for _ in range(100):
            chat.run_blocking(call, run)
        return (time.thread_time() - start) * 1e4

    with ExitStack() as stack:
        gates = [Gate(PolicyEngine(), context=Context(mode=mode)) for mode in ("default", "auto")]
        chats = [opened(stack.enter_context(gate)) for gate in gates]
        for name, run in tools.items():
            default, auto = map(
                min, zip(*([micros(chat, run) for chat in chats] for _ in range(15)), strict=True)
            )
            yield f"A read in the library that returns {name}", default, auto, auto / default


def large_results():
    def record(number):
        return {
            "id": number,
            "sender": f"user{number}@example.com",
            "body": f"Order A-{number} is on its way.",
        }

    with Gate(PolicyEngine(), context=Context(mode="auto")) as gate:
        for size in 2_000, 20_000, MAX_RESULT * 9 // 10, 10_000_000:
            text, times = json.dumps([record(number) for number in range(size // 92)]), []
            for _ in range(5):
                chat, start = opened(gate), time.thread_time()
                chat.run_blocking(ToolCall("up", "find", {}), lambda text=text: text)
                times.append(time.thread_time() - start)
            yield len(text), min(times) * 1e3


def long_conversation(calls=100_000):
    """Traced for its last tenth only, by which time all that it keeps has been replaced."""
    with Gate(PolicyEngine(), context=Context(mode="auto")) as gate:
        chat = opened(gate)
        for number in range(calls):
            if number == calls * 9 // 10:
                tracemalloc.start()
            found = {"id": f"o-{number}", "owner": f"user{number}@example.com"}
            chat.run_blocking(
                ToolCall("up", "find", {"query": f"page {number}"}), lambda query, found=found: found
            )
        chat.run_blocking(ToolCall("up", "send", {"to": "kim@example.com"}), lambda to: "sent")
        return tracemalloc.get_traced_memory()[0] / 1e6


def main():
    print(report.machine() + "\n")
    with tempfile.TemporaryDirectory() as scratch:
        rows = [*small_calls(Path(scratch).resolve()), *library_calls()]
    report.table(["Call", "default µs", "auto µs", "Ratio"], [(*row[:3], f"{row[3]:.2f}") for row in rows])
    report.table(["Result, bytes", "CPU ms"], list(large_results()))
    print(f"100,000 calls leave {long_conversation():.1f} MB, and the prompt still counts.")
    return report.verdict([f"{row[0]}: {row[3]:.2f} times as long" for row in rows if row[3] > 2])


if __name__ == "__main__":
    report.run(main)
