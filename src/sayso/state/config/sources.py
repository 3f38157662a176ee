"""Which files make up the policy and the settings, and their bytes."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from msgspec import Struct

from sayso.base import files
from sayso.base.errors import FileError, PolicyError
from sayso.policy.call import Mode
from sayso.policy.loader import policy_paths
from sayso.policy.rule import Tier

_UNTRUSTED_BYTES = 4 << 20


class Options(Struct, frozen=True, kw_only=True):
    """What the command line says. None leaves a setting to the config files."""

    home: Path
    folder: Path  # the working folder, with links resolved
    config: Path | None = None
    policies: tuple[Path, ...] = ()
    admin_policies: tuple[Path, ...] = ()
    mode: Mode | None = None
    headless: bool | None = None
    wait: float | None = None


class SourceFile(Struct):
    path: Path
    tier: Tier
    data: bytes
    is_config: bool = False
    workspace: Path | None = None  # the folder whose .sayso holds it
    tighten_only: bool = False
    error: FileError | None = None  # it could not be read


def system_folder() -> Path:
    if sys.platform == "win32":
        return Path(os.environ.get("PROGRAMDATA", r"C:\ProgramData"), "sayso")
    return Path("/Library/Application Support/sayso" if sys.platform == "darwin" else "/etc/sayso")


def workspace_folders(options: Options) -> list[Path]:
    """The working folder and its parents, nearest first."""
    home = os.path.realpath(options.home)
    return [
        one for one in (options.folder, *options.folder.parents) if os.path.realpath(one / ".sayso") != home
    ]


def own_paths(options: Options) -> tuple[str, ...]:
    """What no tool may touch unasked."""
    given = (*options.policies, *options.admin_policies, *([options.config] if options.config else ()))
    return tuple(os.path.abspath(path) for path in (options.home, system_folder(), *given))


def watched(options: Options) -> list[Path]:
    """The places where a file may appear. The files themselves are watched too."""
    paths = [system_folder() / "policies", *options.policies, *options.admin_policies]
    paths += [options.home / name for name in ("config.toml", "policies", "trust.json")]
    for folder in workspace_folders(options):
        paths.append(folder / ".sayso")
        if os.path.isdir(paths[-1]):
            paths.append(folder / ".sayso/policies")
    return paths


def read_sources(options: Options) -> list[SourceFile]:
    """Settings in later files win."""
    sources = [one for folder in workspace_folders(options)[::-1] for one in read_workspace(folder)]
    sources += _read_folder(options.home, "user")
    if options.config:
        sources.append(_read(options.config, "user", is_config=True))
    sources += [one for path in options.policies for one in _read_policies(path, "user")]
    system = _read_system_policies()
    for path in options.admin_policies:
        for one in _read_policies(path, "admin"):
            one.tighten_only = bool(system)
            sources.append(one)
    return sources + system


def read_home_config(options: Options) -> list[SourceFile]:
    paths = [path for path in [options.home / "config.toml"] if os.path.lexists(path)]
    return [_read(path, "user", is_config=True) for path in (*paths, options.config) if path]


def read_workspace(folder: Path) -> list[SourceFile]:
    sources = _read_folder(folder / ".sayso", "workspace")
    for source in sources:
        source.workspace = folder
    return sources


def _read_system_policies() -> list[SourceFile]:
    sources = _read_policies(system_folder() / "policies", "admin", optional=True)
    if readable := [source.path for source in sources if not source.error]:
        from sayso.state.config.admin_folder import open_to_others

        # To carry on without them would drop their denies.
        if found := open_to_others(system_folder(), readable):
            return [SourceFile(readable[0], "admin", b"", error=PolicyError(found[1], found[0]))]
    return sources


def _read_folder(folder: Path, tier: Tier) -> list[SourceFile]:
    config = folder / "config.toml"
    sources = [_read(config, tier, is_config=True)] if os.path.lexists(config) else []
    return sources + _read_policies(folder / "policies", tier, optional=True)


def _read_policies(path: Path, tier: Tier, *, optional: bool = False) -> list[SourceFile]:
    try:
        if optional:
            os.lstat(path)
        return [
            _read(file, tier, is_config=file == path and file.name == "config.toml")
            for file in policy_paths(path)
        ]
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as problem:  # a folder that cannot be entered may hold a deny rule
        return [SourceFile(path, tier, b"", error=PolicyError(f"cannot be read: {problem.strerror}.", path))]
    except FileError as error:
        return [SourceFile(path, tier, b"", error=error)]


def _read(path: Path, tier: Tier, *, is_config: bool) -> SourceFile:
    source = SourceFile(path, tier, b"", is_config)
    try:
        # A cloned project may link its files to a device, or to something endless.
        if tier == "workspace" and not (path.is_file() and path.stat().st_size <= _UNTRUSTED_BYTES):
            raise OSError(0, "it is not an ordinary file of at most 4 MiB")
        source.data = files.read_bytes(path)
    except OSError as problem:
        source.error = FileError(f"cannot be read: {problem.strerror}.", path)
    return source
