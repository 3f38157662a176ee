"""A plan in a few lines, as the user sees it before the one question."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from sayso.base.text import cut
from sayso.clients.client import ClientServer, short
from sayso.clients.launch import own_program
from sayso.clients.permissions.model import ALLOW, ASK, DENY
from sayso.clients.secrets import without_secrets
from sayso.clients.setup.carry_over import CarriedFile
from sayso.clients.setup.plan import Plan

_MOST_PROJECTS = 4  # to list one by one


def state_of(server: ClientServer, plan: Plan) -> str:
    if server in plan.new:
        return "to wrap"
    if server.wrapper:
        return "to bring up to date" if server in plan.mended else "already wrapped"
    if not plan.choices.wrap or server.name in plan.choices.left_alone:
        return "left as it is"
    if plan.left_to_hooks(server):
        return "guarded by the hook, since its file is shared"
    return f"not wrapped: {server.obstacle or 'see below'}"


def steps(plan: Plan) -> Iterator[str]:
    """A line that starts with a space belongs to the step above it."""
    if plan.new:
        yield f"Wrap {_names(plan.new)} in `sayso run`, so that sayso judges each call."
    if mended := [server for server in plan.mended if server.wrapper]:
        yield f"Bring the wrapped entries of {_names(mended)} up to date."
    if unwrapped := [server for server in plan.mended if not server.wrapper]:
        yield f"Unwrap {_names(unwrapped)}, for the hook to guard, so that you are asked only once."
    if plan.believed:
        names = _names(plan.believed)
        yield f"Take these servers' word for which tools only read, and run those unasked: {names}."
    if plan.quieted:
        titles = _listed(server.client.title for server in plan.quieted)
        yield f"Turn off the prompt of {titles} for wrapped servers, so that you are asked only once."
    if plan.hooked:
        titles = _listed(client.title for client in plan.hooked)
        yield f"Add hooks to {titles}, so that your rules also hold for the built-in shell, editor and fetch."
    carried = [file for file in plan.carried if file.path in plan.policies]
    copied = [path for path in plan.policies if path not in {file.path for file in carried}]
    if carried or copied:
        yield "Carry over your permissions. They apply in every client; a project's stay with that project."
        here = plan.survey.folder.resolve()
        elsewhere = [file for file in carried if not here.is_relative_to(file.permissions.project or here)]
        folded = elsewhere if len(elsewhere) > _MOST_PROJECTS else []
        yield from (f" {_origin(file)}: {_counts([file])}" for file in carried if file not in folded)
        if folded:
            yield f" {len(folded)} other projects: {_counts(folded)}"
        yield from (f" Gemini CLI's policy file, as {short(path)}" for path in copied)
    for trusted, verb in ((True, "Trust"), (False, "Distrust")):
        if folders := [short(folder) for folder, state in plan.folders.items() if state is trusted]:
            yield f"{verb} as Gemini CLI does: {', '.join(folders)}."


def left_out(plan: Plan) -> Iterator[str]:
    """Each permission that is not carried over, under its reason."""
    for file in plan.carried:
        reasons: dict[str, list[str]] = {}
        for text, reason in file.permissions.left_out:
            reasons.setdefault(reason, []).append(text)
        for reason, texts in reasons.items():
            yield f"{_origin(file)}: {reason}"
            yield from (f"  {cut(text, 100)}" for text in without_secrets(texts, texts))


def cautions(plan: Plan) -> Iterator[str]:
    for server in plan.new:
        if login := _login(server, plan.home):
            yield f"If you sign in to {server.name} with OAuth, sign in once more, for sayso: {login}"
        if server.in_project:
            yield f"{server.document.path} will hold this machine's path to sayso: do not commit that."
    if (plan.new or plan.hooked) and {"archive-v0", ".cache", "Caches"} & set(Path(own_program()[0]).parts):
        yield "This sayso runs from a cache. Install it with uv tool or pipx, and run setup again."


def _login(server: ClientServer, home: Path) -> str | None:
    if not (wrapper := server.wrapper):
        return None
    launch = wrapper.inner(server.env)
    if not launch.url or "authorization" in map(str.lower, launch.headers | launch.variable_headers):
        return None
    scopes = [word for scope in launch.scopes for word in ("--scope", scope)]
    may_be_shown = launch.url == wrapper.value("--url")
    words = [launch.url, *scopes, *["--only-scopes"] * bool(scopes)] if may_be_shown else [server.name]
    return shlex.join(["sayso", "login", *words, *(["--home", str(home)] if wrapper.has("--home") else [])])


def _origin(file: CarriedFile) -> str:
    project = file.permissions.project
    return f"{file.client.title} in {short(project)}" if project else file.client.title


def _counts(files: list[CarriedFile]) -> str:
    entries = {(one.decision, one.text, file.path) for file in files for one in file.permissions.carried}
    found = Counter(decision for decision, _, _ in entries)
    words = {ALLOW: "allow", ASK: "ask", DENY: "deny"}
    return ", ".join(f"{found[key]} {word}" for key, word in words.items() if found[key]) or "none any more"


def _names(servers: list[ClientServer]) -> str:
    return _listed(server.name for server in servers)


def _listed(names: Iterable[str]) -> str:
    *first, last = dict.fromkeys(names)
    return f"{', '.join(first)} and {last}" if first else last
