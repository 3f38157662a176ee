"""The audit log at a million records. Run: python benchmarks/history.py [RECORDS]

Queries are the best of 3, in this process. Commands run once, whole, as a user runs them. Not for Windows.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from sayso.state.audit import chain
from sayso.state.audit.redact import redact
from sayso.state.audit.search import Filter, search
from sayso.state.db import schema
from sayso.state.db.sqlite import SqliteDatabase

START = 1.7e9
DRAFT = '[[rule]]\nmcpName = "server1"\nargs.path = { under = "/srv/app/src/7" }\ndecision = "deny"\n'


def records(count, folder):
    """One a second, over 5 servers of 20 tools. Of each 1,000, 10 are denied and 10 approved by a person."""
    pick = random.Random(1).randrange
    facts = f'{{"mode":"default","interactive":true,"folder":"undecided","workspace":"{folder}"}}'
    for number in range(count):
        entry = chain.Entry(f"5f1c9a27be04-{number:07x}", START + number, caller="client 1.0", facts=facts)
        entry.server, entry.tool = f"server{pick(5)}", f"tool{pick(20)}"
        entry.args = f'{{"path":"/srv/app/src/{number % 97}/file{number}.py","limit":{pick(100)}}}'
        entry.outcome, entry.decision, entry.rule = "allowed", "allow", "built-in:closed-world-reads"
        if number % 100 == 1:
            entry.outcome, entry.decision, entry.rule = "denied", "deny", "rules.toml:1"
        elif number % 100 == 2:
            entry.decision, entry.rule, entry.answer, entry.channel = "ask_user", None, "once", "cli"
        if entry.outcome == "allowed":
            entry.status, entry.micros = "ok", 900
        if number == 0:  # the worst case for a search: its only match is the oldest
            entry.server = entry.tool = entry.principal = "rare"
        yield entry


def fill(database, count, folder):
    batch, spent = [], 0.0
    for number, entry in enumerate(records(count, folder), 1):
        batch.append(entry)
        if len(batch) == 2000 or number == count:
            start = time.process_time()
            with database.transaction() as db:
                chain.append(db, batch)
            spent += time.process_time() - start
            batch.clear()
    return spent


def best(work, times=1):
    def once():
        start = time.perf_counter()
        for _ in range(times):
            work()
        return (time.perf_counter() - start) / times

    return min(once() for _ in range(3))


def run(home, *args):
    start = time.perf_counter()
    argv = [sys.executable, "-m", "sayso", "--home", home, *args]
    process = subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, cwd=home, text=True)
    said = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    if status:
        sys.exit(f"sayso {' '.join(args)} failed with wait status {status}. {said}")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    spent = f"{time.perf_counter() - start:.2f} s, {usage.ru_utime + usage.ru_stime:.2f} s CPU"
    show(f"sayso {' '.join(args)}", f"{spent}, {megabytes:.0f} MB")


def show(what, figure):
    print(f"{what:<42}{figure}", flush=True)


def main(count):
    for what, args in (
        ("ordinary arguments", {"path": "/srv/app/src/main.py", "limit": 5}),
        ("with a secret", {"url": "https://example.com/", "token": "abc"}),
        ("10 kB of text", {"content": "def total(items): return sum(items)\n" * 280}),
    ):
        show(f"redact {what}", f"{best(lambda args=args: redact(args), 200) * 1e6:.1f} µs")
    with tempfile.TemporaryDirectory() as home:
        database = SqliteDatabase(Path(home, "audit.db"), schema.AUDIT)
        spent = fill(database, count, home)
        size = Path(home, "audit.db").stat().st_size
        show(f"append {count:,}", f"{spent / count * 1e6:.1f} µs CPU and {size / count:.0f} bytes each")
        for what, wanted, before in (
            ("latest", Filter(), None),
            ("half-way back", Filter(), f"{START + count // 2}_0"),
            ("server and tool", Filter(server="server1", tool="tool1"), None),
            ("rare server", Filter(server="rare"), None),
            ("rare tool", Filter(tool="rare"), None),
            ("rare principal", Filter(principal="rare"), None),
            ("denied", Filter(outcome="denied"), None),
            ("pending (none)", Filter(outcome="pending"), None),
            ("events (none)", Filter(events=True), None),
            ("common word", Filter(text="src/7/"), None),
            ("rare word", Filter(text="rare"), None),
        ):
            seconds = best(lambda wanted=wanted, before=before: search(database, wanted, 50, before))
            show(f"page of 50: {what}", f"{seconds * 1e3:.1f} ms")
        database.close()
        Path(home, "draft.toml").write_text(DRAFT)
        for args in ("log", "log --json", "log --verify", "replay --policy draft.toml", "suggest"):
            run(home, *args.split())


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
