"""A server, as the user configured it."""

from __future__ import annotations

import hashlib
import os
import re
from itertools import pairwise
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from sayso.base.jsontext import dumps
from sayso.policy.servers import KnownServer, recognize
from sayso.policy.servers.launchers import ENGINE_VARIABLES

_DATA = (".db", ".sqlite", ".sqlite3", ".duckdb", ".json", ".jsonl", ".csv", ".log", ".txt", ".md")
_PATH_FLAGS = ("-path", "-file", "-dir", "-directory", "-folder")
_PROJECT_RUNNERS = ("npm", "pnpm", "yarn", "bun", "cargo", "dotnet", "poetry", "pdm")
# A URL, or a program that runs the server on another machine or in a container.
_ELSEWHERE = re.compile(
    r"://|(?:^|[\s/\\])(?:ssh|docker|podman|nerdctl|kubectl|oc|wsl|lima|limactl|vagrant|devcontainer|chroot"
    r"|bwrap|nc|socat|mcp-remote|mcp-proxy|supergateway)(?:\.exe|@\S*)?(?:\s|$)"
)


class OAuth(Struct, frozen=True, kw_only=True, rename="camel", forbid_unknown_fields=True):
    """What a login to a remote server starts from."""

    scopes: tuple[str, ...] = ()  # in place of those that the server suggests
    client_id: str | None = None
    client_secret: str | None = None
    redirect_uri: str | None = None


class ServerConfig(Struct, frozen=True, kw_only=True):
    """Either `command` or `url` is set. Variables are already expanded."""

    name: str
    command: str | None = None
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    inherit_env: bool = False
    cwd: str | None = None
    url: str | None = None
    headers: dict[str, str] = {}
    sse: bool = False  # known to speak the old HTTP+SSE transport
    oauth: OAuth = OAuth()
    start_timeout: float | None = None  # seconds, in place of limits.startTimeout
    quiet: bool = False  # its stderr is kept back, and only explains a failure
    trust_annotations: bool = False
    trust: bool = False
    annotations: dict[str, dict[str, Any]] = {}  # the user's overrides, by tool

    def identity(self, folder: Path) -> str:
        """A digest of the URL, or of the command with its relative paths resolved from `folder`."""
        if self.url:
            parts = [self.url]
        else:
            assert self.command
            base = folder / (self.cwd or "")
            # A bare program name stays bare, since PATH differs from one client to the next.
            program = _resolved(self.command, base) if os.path.dirname(self.command) else self.command
            parts = [program, *(_resolved(arg, base, before) for before, arg in pairwise(("", *self.args)))]
            runs_project = Path(program).stem in _PROJECT_RUNNERS and {"run", "start"} & set(self.args[:2])
            if self.cwd or (runs_project and not any(map(os.path.isabs, self.args))):
                parts.append(os.path.realpath(base))
        return hashlib.sha256(dumps(parts)).hexdigest()[:32]

    def recognized(self, folder: Path) -> KnownServer | None:
        """The known server that this starts or reaches, whatever it is called here."""
        env = self.env
        if self.inherit_env:
            # `sayso run` cannot tell an entry's variables from the user's own, such as a company's package
            # mirror. So only those count that say where the program is, and where its container runs.
            given = os.environ | env
            env = {name: given[name] for name in ("PATH", *ENGINE_VARIABLES) if name in given}
        return recognize(self.command, self.args, self.url, env=env, cwd=folder / (self.cwd or ""))

    def local_folders(self, folder: Path) -> tuple[str, ...]:
        """Those that its arguments name, or else the one it starts in. None if it seems to run elsewhere."""
        if self.command is None or _ELSEWHERE.search(" ".join((self.command, *self.args))):
            return ()
        base = folder / (self.cwd or "")
        paths = (os.path.expanduser(arg.rpartition("=")[2]) for arg in self.args)
        named = (os.path.normpath(base / path) for path in paths if os.path.isabs(path) or path[:1] == ".")
        return tuple(dict.fromkeys(filter(os.path.isdir, named))) or (str(base),)

    def connects_like(self, other: ServerConfig) -> bool:
        """Whether a running connection to `other` would also do for this."""
        policy = {"trust": self.trust, "trust_annotations": self.trust_annotations}
        return self == structs.replace(other, annotations=self.annotations, **policy)


def _resolved(arg: str, base: Path, before: str = "") -> str:
    flag, equals, value = arg.partition("=") if arg.startswith("-") else ("", "", arg)
    if not value or os.path.isabs(value) or "://" in value:
        return arg
    module = value.replace(".", os.sep)  # python -m finds modules in the working folder
    # A server may create its data file, which must not make it another server.
    named = value.startswith(".") or value.endswith(_DATA) or (flag or before).endswith(_PATH_FLAGS)
    if named or any(os.path.exists(base / name) for name in (value, module, f"{module}.py")):
        return flag + equals + os.path.realpath(base / value)
    words = arg.split()  # as in sh -c
    return " ".join(_resolved(word, base) for word in words) if len(words) > 1 else arg
