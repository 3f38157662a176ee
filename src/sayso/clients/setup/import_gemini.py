"""Gemini CLI's policies and trusted folders, copied into the home. What is already there always wins."""

from __future__ import annotations

import os
from pathlib import Path

import tomlkit

from sayso.base.errors import FileError, suggestion
from sayso.base.jsonfile import read_json
from sayso.base.tomlfile import read_text
from sayso.clients.client import folder_from
from sayso.clients.formats.gemini import gemini_folder
from sayso.policy.loader import policy_paths, read_path
from sayso.state.config.trust import Trust, key

_LEVELS = ("TRUST_FOLDER", "TRUST_PARENT", "DO_NOT_TRUST")


def uncopied_policies(home: Path) -> dict[Path, Path]:
    """Each source, and where its copy belongs."""
    folder = gemini_folder() / "policies"
    return {
        source: copy
        for source in (policy_paths(folder) if folder.is_dir() else ())
        if not (copy := home / "policies" / f"gemini-{source.name}").exists()
    }


def new_policies(home: Path) -> dict[Path, bytes]:
    """Each copy's content. One bad file fails them all: it may hold the deny that limits another's allow."""
    copies = uncopied_policies(home)
    for source in copies:
        read_path(source, "user")
    return {copy: _marked(source) for source, copy in copies.items()}


def _marked(source: Path) -> bytes:
    """An allow that was written for another program must not lift sayso's guards."""
    policy = tomlkit.parse(read_text(source))
    allows = [rule for rule in policy.get("rule", ()) if rule.get("decision") == "allow"]
    for rule in allows:
        rule["importedFrom"] = "Gemini CLI"
    return tomlkit.dumps(policy).encode()


def new_folders(home: Path) -> dict[Path, bool]:
    """Each folder that the user has not decided on in sayso, and whether Gemini CLI trusts it."""
    trust = Trust.read(home)
    return {
        folder: trusted
        for folder, trusted in gemini_folders().items()
        if str(folder) not in trust.entries and trust.state(folder) != "distrusted"
    }


def gemini_trusts(folder: Path) -> bool | None:
    """None if the user has not decided."""
    decided, real = gemini_folders(), Path(key(folder))
    return next((decided[one] for one in (real, *real.parents) if one in decided), None)


def gemini_folders() -> dict[Path, bool]:
    path = folder_from("GEMINI_CLI_TRUSTED_FOLDERS_PATH", gemini_folder() / "trustedFolders.json")
    levels = read_json(path) if path.exists() else {}
    if not isinstance(levels, dict):
        raise FileError("this should hold one JSON object, from folders to trust levels.", path, 1)
    folders: dict[Path, bool] = {}
    for written, level in levels.items():
        if level not in _LEVELS:
            raise FileError(f"{written} has an unknown trust level. {suggestion(str(level), _LEVELS)}", path)
        if os.path.isabs(written):
            folder = Path(key(Path(written).parent if level == "TRUST_PARENT" else Path(written)))
            folders[folder] = folders.get(folder, True) and level != "DO_NOT_TRUST"
    return folders
