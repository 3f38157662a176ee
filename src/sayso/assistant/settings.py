"""The `[assistant]` table of config.toml."""

from __future__ import annotations

import os
import re
import tomllib
from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from importlib import resources
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from msgspec import Struct

from sayso.base.errors import suggestion
from sayso.base.tomlfile import TomlFile
from sayso.state.config.snapshot import Snapshot
from sayso.state.config.sources import Options

DEFAULT_EMBEDDING_MODEL = "Xenova/all-MiniLM-L6-v2"


class Agent(Struct, frozen=True, kw_only=True):
    id: str
    prompt: str
    description: str = ""
    tools: tuple[str, ...] = ("*", "!core.*")
    base_url: str = "http://127.0.0.1:11434/v1"  # Ollama
    model: str | None = None
    api_key: str | None = None
    max_steps: int = 12
    max_seconds: float = 300

    def offers(self, *names: str) -> bool:
        """Whether the model is shown the tool that has these names. The last pattern to match decides."""
        for pattern in reversed(self.tools):
            if any(fnmatchcase(name, pattern.removeprefix("!")) for name in names):
                return not pattern.startswith("!")
        return False


class AssistantSettings(Struct, frozen=True, kw_only=True):
    searxng_url: str | None
    embedding_model: str | Path | None  # a name on the hub, or a folder
    max_depth: int
    agents: dict[str, Agent]


def _is_url(value: Any) -> bool:
    try:
        url = urlsplit(value) if isinstance(value, str) else None
        return bool(url and url.scheme in ("http", "https") and url.hostname and url.port != 0)
    except ValueError:
        return False


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and bool(value.strip())


Check = tuple[Callable[[Any], bool], str]
_TEXT: Check = _is_text, "text in quotes"
_URL: Check = _is_url, "a URL that begins with http:// or https://"
_COUNT: Check = lambda value: type(value) is int and value >= 1, "a whole number, 1 or more"
_SHARED: dict[str, Check] = {
    "baseUrl": _URL,
    "model": _TEXT,
    "apiKey": _TEXT,
    "maxSteps": _COUNT,
    "maxSeconds": (lambda value: type(value) in (int, float) and 0 < value < 1e6, "a number of seconds"),
}
_AGENT: dict[str, Check] = {
    **_SHARED,
    "prompt": _TEXT,
    "description": _TEXT,
    "tools": (lambda value: isinstance(value, list) and all(map(_is_text, value)), "a list of tool names"),
}
_TOP: dict[str, Check] = {
    **_SHARED,
    "searxngUrl": _URL,
    "embeddingModel": (lambda value: value is False or _is_text(value), "a folder, a hub name or false"),
    "maxDepth": _COUNT,
    "agents": (lambda value: isinstance(value, dict), "tables such as [assistant.agents.NAME]"),
}


def load_settings(home: Path) -> AssistantSettings:
    """For commands that serve nothing."""
    return read_settings(Snapshot.load(Options(home=home, folder=Path.cwd().resolve())).assistant)


def read_settings(file: TomlFile | None) -> AssistantSettings:
    """`file` is the one with the `[assistant]` table. Raises FileError."""
    top: dict[str, Any] = {}
    agents = tomllib.loads(resources.files(__package__).joinpath("agents.toml").read_text("utf-8"))
    if file:
        top = _checked(file, file.data["assistant"], _TOP, "assistant")
        if model := top.get("embeddingModel"):
            top["embeddingModel"] = _folder_or_name(model, Path(file.file).parent)
        for id, given in top.get("agents", {}).items():
            where = ("assistant", "agents", id)
            if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", id):
                raise file.problem("a sub-agent's name may have letters, digits, - and _.", *where)
            agents[id] = agents.get(id, {}) | _checked(file, given, _AGENT, *where)
            if "prompt" not in agents[id]:
                raise file.problem(f"the sub-agent {id!r} needs a prompt.", *where)
    shared = {key: value for key, value in top.items() if key in _SHARED}
    return AssistantSettings(
        searxng_url=top.get("searxngUrl"),
        embedding_model=top.get("embeddingModel", DEFAULT_EMBEDDING_MODEL) or None,
        max_depth=top.get("maxDepth", 2),
        agents={id: _agent(id, _merged(shared, table)) for id, table in agents.items()},
    )


def _checked(file: TomlFile, table: Any, checks: Mapping[str, Check], *where: str) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise file.problem(f"write {where[-1]} as a table, [{'.'.join(where)}].", *where)
    for key, value in table.items():
        if key not in checks:
            problem = f"unknown key {key!r} in [{'.'.join(where)}]. {suggestion(key, checks)}"
            raise file.problem(problem, *where, key)
        if not checks[key][0](value):
            raise file.problem(f"{key} must be {checks[key][1]}.", *where, key)
    return dict(table)


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    # A key is for the endpoint that it was written beside, and is never sent to another.
    moved = "baseUrl" in changes and changes["baseUrl"] != base.get("baseUrl")
    return {key: value for key, value in base.items() if not (moved and key == "apiKey")} | changes


def _folder_or_name(model: str, beside: Path) -> str | Path:
    folder = beside / os.path.expanduser(model)
    return model if re.fullmatch(r"\w[\w.-]*/[\w.-]+", model) and not folder.is_dir() else folder


def _agent(id: str, table: dict[str, Any]) -> Agent:
    fields = {re.sub("([A-Z])", r"_\1", key).lower(): value for key, value in table.items()}
    if "tools" in fields:
        fields["tools"] = tuple(fields["tools"])
    return Agent(id=id, **fields)
