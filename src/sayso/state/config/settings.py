"""One config file: its servers, its settings and its rules."""

from __future__ import annotations

import re
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from sayso.base.errors import FileError, PolicyError, suggestion
from sayso.base.tomlfile import TomlFile, decode_text
from sayso.policy.call import MODES
from sayso.policy.loader import CONFIG_KEYS, PolicyFile, read_policy
from sayso.policy.rule import Tier
from sayso.state.config.client_entries import notices
from sayso.state.config.entries import ServerEntry
from sayso.state.config.limits import Limits
from sayso.state.config.team import Team, check_team

S = TypeVar("S", bound=Struct)
MAX_WAIT = 86_400


class Audit(Struct, frozen=True, rename="camel"):
    retention_days: Annotated[float, Meta(gt=0)] | None = None


class Inbox(Struct, frozen=True, rename="camel"):
    notify: bool = True


_TABLES: dict[str, type[Struct]] = {"limits": Limits, "audit": Audit, "inbox": Inbox, "team": Team}
_HOME_ONLY = ("audit", "inbox", "team")  # a project must not be able to move or shorten the record
_GEMINI_FOLDERS = (".gemini", "gemini-cli", "GeminiCli")


class ConfigFile(Struct):
    path: Path
    policy: PolicyFile
    servers: dict[str, ServerEntry] = {}
    settings: dict[str, Any] = {}  # by top-level key; `assistant` is its TomlFile, for the assistant to read
    notices: list[str] = []


def read_config(path: Path, data: bytes, tier: Tier, folder: Path, *, tighten_only: bool) -> ConfigFile:
    text = decode_text(data, str(path))
    if path.suffix.lower() in (".json", ".jsonc") or text.lstrip().startswith(("{", "//", "/*")):
        return _read_client_file(path, text, folder)
    file = TomlFile(text, str(path), PolicyError)
    config = ConfigFile(path, read_policy(file, tier, tighten_only=tighten_only, other_keys=CONFIG_KEYS))
    for key, value in file.data.items():
        if key in _HOME_ONLY and tier == "workspace":
            raise file.problem(f"[{key}] cannot be set by a project. Move it to the home's config.toml.", key)
        if key in ("mcpServers", "servers"):
            if not isinstance(value, dict):
                raise file.problem(f"give each server a table of its own: [{key}.NAME].", key)
            for name, table in value.items():
                problem = partial(_within, file, key, name)
                config.servers[name] = ServerEntry(name, table, problem, folder, lenient=False)
        elif key in _TABLES:
            config.settings[key] = read_table(file, key, _TABLES[key])
            if key == "team":
                check_team(file)
        elif key == "assistant":
            config.settings[key] = file
        elif key in ("mode", "wait", "headless"):
            config.settings[key] = _scalar(file, key, value)
    return config


def read_table(file: TomlFile, key: str, kind: type[S]) -> S:
    """A top-level table as a Struct, strictly."""
    table = file.data[key]
    if not isinstance(table, dict):
        raise file.problem(f"{key} must be a table: write [{key}] above its keys.", key)
    for name in table:
        if name not in kind.__struct_encode_fields__:
            fix = suggestion(name, kind.__struct_encode_fields__)
            raise file.problem(f"unknown key {name!r} in [{key}]. {fix}", key, name)
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as problem:
        message, _, where = str(problem).replace("`", "").partition(" - at $.")
        name = re.split(r"[.\[]", where)[0]
        raise file.problem(f"bad value for {key}.{where}: {message}.", key, name) from None


def _within(file: TomlFile, key: str, name: str, message: str, *path: str) -> FileError:
    return file.problem(message, key, name, *path)


def _scalar(file: TomlFile, key: str, value: Any) -> Any:
    if key == "mode" and value not in MODES:
        raise file.problem(f"unknown mode {value!r}. {suggestion(str(value), MODES)}", key)
    if key == "wait" and not (type(value) in (int, float) and 0 <= value <= MAX_WAIT):
        raise file.problem(f"wait must be a number of seconds, from 0 to {MAX_WAIT}.", key)
    if key == "headless" and not isinstance(value, bool):
        raise file.problem("headless must be true or false, without quotes.", key)
    return value


def _read_client_file(path: Path, text: str, folder: Path) -> ConfigFile:
    from sayso.base.jsonfile import parse_json

    def problem(name: str, message: str, *keys: str) -> FileError:
        position = 0
        for key in (name, *keys):
            position = max(position, text.find(f'"{key}"', position))
        return FileError(message, path, text.count("\n", 0, position) + 1)

    data = parse_json(text, str(path))
    servers = data.get("mcpServers", data.get("servers")) if isinstance(data, dict) else None
    if not isinstance(servers, dict):
        raise FileError('expected an object named "mcpServers" or "servers".', path, 1)
    config = ConfigFile(path, PolicyFile((), ()))
    bare = path.absolute().parent.name in _GEMINI_FOLDERS  # of the clients, only it fills in $NAME
    inputs = _input_defaults(data.get("inputs"))
    for name, table in servers.items():
        config.servers[name] = ServerEntry(
            name, table, partial(problem, name), folder, lenient=True, bare_variables=bare, inputs=inputs
        )
        config.notices += (f"{path}: {text}" for text in notices(name, table, bare_variables=bare))
    return config


def _input_defaults(inputs: Any) -> dict[str, str]:
    """Of the values that VS Code asks its user for."""
    tables = [one for one in inputs if isinstance(one, dict)] if isinstance(inputs, list) else []
    return {str(one.get("id")): one["default"] for one in tables if isinstance(one.get("default"), str)}
