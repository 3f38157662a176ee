"""Installing, removing and checking a client's hooks. Edits stay in memory, for `sayso setup` to save."""

from __future__ import annotations

import json
import os
import re
import subprocess
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from sayso.base.errors import SaysoError
from sayso.base.text import cut
from sayso.clients.doctor.finding import CheckResult, from_error
from sayso.clients.hooks import CLIENTS
from sayso.clients.hooks.adapters import adapter_for
from sayso.clients.hooks.adapters.adapter import REINSTALL, TIMEOUT_SECONDS, Adapter, Fault, Open
from sayso.clients.hooks.event import PROBE_REPLY, PROBE_SESSION

SUPPORTED = CLIENTS
_PROBE_SECONDS = 60


def install(client: str, open: Open, program: tuple[str, ...], home: Path) -> list[str]:
    """Put sayso's hooks beside the user's own, or bring them up to date. Returns notes for the user."""
    # The home is always named, because a project's settings can give hooks another $SAYSO_HOME.
    words = (*program, "hook", client, "--home", str(home), "--timeout", str(TIMEOUT_SECONDS))
    return adapter_for(client).install(open, words)


def remove(client: str, open: Open) -> None:
    adapter_for(client).remove(open)


def installed(client: str, open: Open) -> bool:
    return bool(adapter_for(client).installed_words(open))


def check(
    client: str, open: Open, home: Path, folder: Path, *, offline: bool = False
) -> Iterator[CheckResult]:
    """Run an installed hook as the client would, unless `offline`, and look for what turns it off."""
    adapter = adapter_for(client)
    title = f"{adapter.client.title}'s hooks"
    try:
        words = adapter.installed_words(open)
        faults = list(adapter.faults(open, folder))
    except SaysoError as problem:
        yield from_error("hook", problem)
        return
    if os.path.isabs(words[0]) and not os.path.exists(words[0]):
        faults.append(Fault(f"they run {words[0]}, which is not there"))
    elif not offline and (fault := _probe(adapter, words, folder)):
        faults.append(fault)
    for fault in faults:
        yield CheckResult("error", "hook", f"{title}: {fault.message}.", fault.fix)
    used = dict(pairwise(words)).get("--home")
    if used and os.path.realpath(used) != os.path.realpath(home):
        yield CheckResult("warning", "hook", f"{title} use the home {used}, and not {home}.", REINSTALL)
    elif not faults:
        yield CheckResult("ok", "hook", f"{title} are installed." if offline else f"{title} are live.")


def _probe(adapter: Adapter, words: list[str], folder: Path) -> Fault | None:
    payload = json.dumps(adapter.shell_payload("true", PROBE_SESSION, str(folder)))
    env = {**os.environ, "SAYSO_HOOK_RESIDENT": "0"}
    env.pop("CLAUDE_PROJECT_DIR", None)
    try:
        done = subprocess.run(
            words, input=payload.encode(), capture_output=True, env=env, timeout=_PROBE_SECONDS
        )
    except OSError as problem:
        return Fault(f"{words[0]} cannot be run ({problem.strerror})")
    except subprocess.TimeoutExpired:
        return Fault(f"a test call got no answer in {_PROBE_SECONDS} seconds")
    if done.returncode == 0 and PROBE_REPLY.encode() in done.stdout:
        return None
    said = (done.stderr or done.stdout).decode(errors="replace").strip().rpartition("\n")[2]
    if cause := re.search(r"The cause: (.*)\. Tell the user", said):
        said = json.loads(f'"{cause[1]}"')
    fix = "Correct that. If sayso has moved, run: sayso setup --hooks"
    return Fault(f"a test call was not judged ({cut(said, 600) or 'the hook said nothing'})", fix)
