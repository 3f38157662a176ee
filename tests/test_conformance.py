"""The official conformance suite, through sayso."""

import json
import re
import subprocess
import sys

import pytest
from support import peers
from support.remote import SERVERS, serving

pytestmark = [pytest.mark.slow, pytest.mark.fresh_process, pytest.mark.timeout(300)]
NOT_SERVED = ("tasks-", "server-sse-polling")  # neither revision requires these, and the upstream lacks them


def run_suite(origin, revision, folder):
    """The suite's exit status, and its checks as {(scenario, check): (status, why)}."""
    command = [peers.node_program("conformance", 22), "server", "--url", f"{origin}/mcp"]
    command += ["--requirements", revision, "--output-dir", str(folder)]
    # Its own output holds stack traces of minified code, so only its result files are read.
    status = subprocess.run(command, env=peers.bare_env(folder.parent), capture_output=True).returncode
    checks = {}
    for path in folder.glob("*/checks.json"):
        scenario = re.fullmatch(r"server-(.*)-\d{4}-\d\d-\d\dT.*", path.parent.name)[1]
        if scenario.startswith(NOT_SERVED):
            continue
        for check in json.loads(path.read_text()):
            if checks.get((scenario, check["id"]), ["SUCCESS"])[0] == "SUCCESS":
                checks[scenario, check["id"]] = check["status"], check.get("errorMessage", "")[:300]
    return status, checks


@pytest.mark.parametrize("revision", ["2025-11-25", "2026-07-28"])
def test_every_check_that_the_upstream_passes_also_passes_through_sayso(revision, tmp_path):
    with serving([sys.executable, SERVERS / "conformance.py", "{port}"], tmp_path) as upstream:
        direct_status, direct = run_suite(upstream, revision, tmp_path / "direct")
        gateway = [sys.executable, "-m", "sayso", "run", "--http", "127.0.0.1:{port}", "--no-auth"]
        with serving([*gateway, "--mode", "yolo", "--url", f"{upstream}/mcp"], tmp_path) as origin:
            status, through = run_suite(origin, revision, tmp_path / "through")
    passed = [key for key, (outcome, _) in direct.items() if outcome == "SUCCESS"]
    assert direct_status == 0 and len(passed) > 60
    # The exit status alone would let a SHOULD, or a capability that sayso failed to pass on, slip by.
    # INFO marks a free choice, such as answering in JSON where the upstream opened a stream.
    lost = [key for key in passed if through.get(key, [""])[0] not in ("SUCCESS", "INFO")]
    assert not lost, "\n".join(f"{key}: {through.get(key)}" for key in lost)
    assert status == 0
