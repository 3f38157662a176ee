"""How often the gate asks over two days of MCP calls, if the person answers `similar` where it is offered.

python benchmarks/questions.py DAYS.jsonl CATALOGS [--mode auto]

Each line of DAYS.jsonl has `day`, `server`, `tool` and `args`, with the home written as /home/me and the
project as /home/me/project. CATALOGS holds each server's tools/list as SERVER.json. The servers' hints are
trusted and there are no rules, as after the recommended set-up. No tool is run.

Exits 1 if a day goes over its target, or if the answers let through a call that should still ask.
"""

import argparse
import asyncio
import json
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

from sayso.gate.bus import MessageBus
from sayso.gate.definitions import ToolList
from sayso.gate.gate import Gate
from sayso.gate.options import ApprovalOptions
from sayso.gate.request import Caller, ToolContext
from sayso.policy.call import Context
from sayso.policy.engine import PolicyEngine
from sayso.policy.servers import known_server
from sayso.state.store import Store

TARGETS = {"default": {1: 10, 2: 1}, "auto": {1: 3, 2: 1}}
CALLER = Caller("benchmark", "benchmark")


def must_ask(project):
    def write(path):
        return "filesystem", "write_file", {"path": str(path), "content": "x"}

    return {
        "a write in another project": write(project.with_name("other") / "a.py"),
        "a write through a link": write(project / "link/a.py"),
        "a write to .git/hooks": write(project / ".git/hooks/pre-commit"),
        "a write to .mcp.json": write(project / ".mcp.json"),
        "a read of .env": ("filesystem", "read_text_file", {"path": str(project / ".env")}),
        "a fetch from another host": ("fetch", "fetch", {"url": "https://elsewhere.test/"}),
        "a DELETE": ("sqlite", "write_query", {"query": "DELETE FROM orders WHERE id = 1"}),
    }


class Person:
    def __init__(self):
        self.asked, self.agrees = [], True

    async def answer(self, question):
        self.asked.append(question.scope or f"{question.call.tool}, once")
        return "deny" if not self.agrees else "similar" if "similar" in question.answers else "once"


async def measure(calls, catalogs, mode, project):
    engine, bus, person, listings = PolicyEngine(), MessageBus(), Person(), {}
    bus.add_approver(person.answer)
    gate = Gate(Store.in_memory(), bus)

    async def questions_for(server, tool, args):
        known = known_server(server)
        if server not in listings:
            tools = json.loads((catalogs / f"{server}.json").read_text(encoding="utf-8"))["tools"]
            listings[server] = ToolList(server, server, {each["name"]: each for each in tools}, {}, known)
        context = Context(mode=mode, trust_annotations=True, workspace=str(project), known_server=known)
        request = ToolContext(engine, context, listings[server], tool).request(args, CALLER)

        async def refresh():
            return request

        person.asked = []
        record = await gate.admit(request, ApprovalOptions(refresh=refresh, inbox=False))
        assert record.outcome == "allowed" or not person.agrees, (server, tool, record.outcome)
        return person.asked

    counts, totals = Counter(), Counter(call["day"] for call in calls)
    for call in calls:
        for sentence in await questions_for(call["server"], call["tool"], call["args"]):
            counts[call["day"]] += 1
            print(f"day {call['day']}  {sentence}")
    for day, total in totals.items():
        print(f"Day {day}: {counts[day]} questions in {total} calls")
    person.agrees = False
    still_asks = {name: bool(await questions_for(*call)) for name, call in must_ask(project).items()}
    for name, asks in still_asks.items():
        print(f"{'still asks' if asks else 'RUNS UNASKED'}: {name}")
    return all(still_asks.values()) and all(counts[day] <= most for day, most in TARGETS[mode].items())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("days", type=Path)
    parser.add_argument("catalogs", type=Path)
    parser.add_argument("--mode", choices=TARGETS, default="default")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder).resolve()
        os.environ["HOME"] = os.environ["USERPROFILE"] = str(home)
        for name in ("project", "other"):
            (home / name / ".git").mkdir(parents=True)
        (home / "project/link").symlink_to(home / "other")
        text = options.days.read_text(encoding="utf-8").replace("/home/me", home.as_posix())
        calls = [json.loads(line) for line in text.splitlines() if line.strip()]
        return not asyncio.run(measure(calls, options.catalogs, options.mode, home / "project"))


if __name__ == "__main__":
    sys.exit(main())
