"""Every check, in order."""

from __future__ import annotations

from typing import get_args

from sayso.base.jsontext import Json
from sayso.clients.doctor.clients import check_clients
from sayso.clients.doctor.files import check_policy, check_store, check_trust, load
from sayso.clients.doctor.finding import Area, CheckResult
from sayso.clients.doctor.servers import check_servers
from sayso.clients.formats import all_clients
from sayso.clients.setup.discover import Survey
from sayso.state.config.sources import Options


def examine(options: Options, *, offline: bool, timeout: float) -> list[CheckResult]:
    snapshot, findings = load(options)
    survey = Survey(all_clients().values(), options.folder)
    wrapped = [wrapper.value("--name") for server in survey.servers if (wrapper := server.wrapper)]
    # The tools of each server, as far as they are known, against which the rules are checked.
    seen: dict[str, list[Json] | None] = {name: None for name in (*snapshot.servers, *wrapped) if name}
    findings += check_trust(snapshot)
    if not offline:
        findings += check_servers(snapshot, survey, seen, timeout)
    findings += check_store(snapshot, seen)
    findings += check_policy(snapshot, survey, seen)
    findings += check_clients(survey, options.home, offline=offline)
    failed = {finding.area for finding in findings if finding.level == "error"} & {"policy", "trust"}
    findings = [finding for finding in findings if finding.level != "ok" or finding.area not in failed]
    return sorted(findings, key=lambda finding: get_args(Area).index(finding.area))
