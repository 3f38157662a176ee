"""A million calls through one gateway. Run: python benchmarks/soak.py [--http]

Of each 1,000 calls, two are denied by a rule, one is approved and one declined in a form, one is cancelled
while it is asked and one while it runs. Exits 1 if memory, descriptors or threads are higher in the last
quarter than in the second, or if the audit log lacks a call. Much shorter runs may still be warming up.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from rig import report, shipped
from rig.links import Http
from rig.running import running
from support.wire import FORMS, ran

BATCH, ODD, REFUSED, SAMPLES = 1000, 6, 4, 40
PAUSE = 3
# A leak of one small object a call would be 16 MB, and one of a descriptor a question 1,500.
SLACK = {"megabytes": 2, "descriptors": 2, "threads": 1}


def batch(driver, number):
    args = {"text": f"hello {number}"}
    for text in ("bye", f"bye {number}"):
        assert not ran(driver.call("echo", {"text": text}))
    assert ran(driver.call_answering("once", "tool_2", args))
    assert not ran(driver.call_answering("deny", "tool_2", args))
    running_call = driver.start_call("echo", {**args, "hang": True})
    asked_call = driver.start_call("tool_2", args)
    driver.asked(asked_call)
    driver.load(calls=BATCH - ODD)
    for id in (running_call, asked_call):
        driver.notify("notifications/cancelled", {"requestId": id})
    if isinstance(driver.link, Http):
        driver.link.settle()  # the two streams end
    else:
        driver.take("notifications/cancelled")  # the form is withdrawn
    assert not driver.inbox, driver.inbox


def soak(home, batches, http):
    """Yields the calls so far, the recent rate and the usage of the gateway."""
    marks = {batches * (sample + 1) // SAMPLES for sample in range(SAMPLES)}
    with running([*shipped.command(http=http), "3"], home, capabilities=FORMS, **shipped.ENV) as proxy:
        since, done = time.monotonic(), 0
        for number in range(1, batches + 1):
            batch(proxy.driver, number)
            if number in marks:
                yield number * BATCH, (number - done) * BATCH / (time.monotonic() - since), proxy.usage()
                if not done:
                    # The log is first indexed in a pause, or after 30 s. On a fast machine, the memory
                    # that this takes once would come so late that it looked like a leak.
                    time.sleep(PAUSE)
                since, done = time.monotonic(), number


def rises(usages):
    quarter = len(usages) // 4
    for what, slack in SLACK.items():
        values = [getattr(usage, what) for usage in usages]
        early, late = map(statistics.median, (values[quarter : 2 * quarter], values[-quarter:]))
        if late > early + slack:
            yield f"{what} rose from {early:.1f} to {late:.1f}."


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=1_000_000, help="default: a million")
    parser.add_argument("--http", action="store_true", help="serve HTTP instead of stdio")
    options = parser.parse_args()
    batches = options.calls // BATCH
    if batches < SAMPLES:
        parser.error(f"--calls must be {SAMPLES * BATCH} or more")
    print(f"Over {'HTTP' if options.http else 'stdio'}. {report.machine()}\n")
    rows, usages = [], []
    with tempfile.TemporaryDirectory(prefix="sayso-soak-") as root:
        home = Path(root)
        shipped.write_rules(home)
        for calls, rate, usage in soak(home, batches, options.http):
            usages.append(usage)
            if len(usages) % (SAMPLES // 10) == 0:
                rows.append((calls, rate, usage.megabytes, usage.descriptors, usage.threads))
                report.progress(f"{calls:,} calls")
        report.table(["Calls", "Calls/s", "MB", "Descriptors", "Threads"], rows)
        failures, logged = list(rises(usages)), shipped.outcomes(home)
    if logged != (sent := {"allowed": batches * (BATCH - REFUSED), "denied": batches * REFUSED}):
        failures.append(f"the calls were {sent}, and the log holds {dict(logged)}.")
    if not failures:
        print(f"Flat, and the log holds all {logged.total():,} calls.")
    return report.verdict(failures)


if __name__ == "__main__":
    report.run(main)
