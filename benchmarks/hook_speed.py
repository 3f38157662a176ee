"""The time of one hook call, from the start of its process to the end, beside a bare Python and nah.

python benchmarks/hook_speed.py [--rounds 200] [--no-peer]

Each hook is given a command that it allows, and another one each round. The programs take turns, so that a
change in the machine's load falls on all of them. It fails if sayso takes over twice a bare Python's time.
"""

import argparse
import statistics
import subprocess
import sys
import time

from rig import installs, report
from rig.hooked import SAYSO, HookedUser

BARE, HOOK = "python -c pass", "sayso hook"


def milliseconds(command, payload, user, **env):
    started = time.perf_counter()
    done = subprocess.run(command, input=payload, capture_output=True, cwd=user.project, env=user.env | env)
    taken = (time.perf_counter() - started) * 1000
    if done.returncode or (command[1] != "-c" and b'"allow"' not in done.stdout):
        sys.exit(f"{command} did not allow the call: {done.stdout + done.stderr}")
    return taken


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--no-peer", action="store_true", help="leave out nah, which is installed from PyPI")
    options = parser.parse_args()
    hook = [SAYSO, "hook", "claude-code"]
    programs = {  # the command, its variables, and in one of how many rounds it runs
        BARE: ([sys.executable, "-c", "pass"], {}, 1),
        HOOK: (hook, {}, 1),
        f"{HOOK}, with no resident process": (hook, {"SAYSO_HOOK_RESIDENT": "0"}, 10),
    }
    if not options.no_peer:
        installs.install("nah")
        programs[installs.PINS["nah"][0]] = ([installs.folder_of("nah") / "bin/nah", "_claude-hook"], {}, 10)
    print(report.machine(), end="\n\n")
    times = {name: [] for name in programs}
    with HookedUser() as user:
        user.start_resident()
        for number in range(-1, options.rounds):
            call = {"command": f"git status --short && grep -rn item_{number} src | head -20"}
            payload = user.payload("PreToolUse", tool_name="Bash", tool_input=call, tool_use_id=str(number))
            for name, (command, env, every) in programs.items():
                if number < 0:  # to warm the caches
                    milliseconds(command, payload, user, **env)
                elif number % every == 0:
                    times[name].append(milliseconds(command, payload, user, **env))
    medians = {name: statistics.median(taken) for name, taken in times.items()}
    rows = [
        (name, medians[name], sorted(taken)[len(taken) * 9 // 10], f"{medians[name] / medians[BARE]:.2f}")
        for name, taken in times.items()
    ]
    report.table(["Program", "Median ms", "90th percentile ms", "Times a bare Python"], rows)
    return report.verdict([f"{HOOK} takes over twice as long"] if medians[HOOK] > 2 * medians[BARE] else [])


if __name__ == "__main__":
    report.run(main)
