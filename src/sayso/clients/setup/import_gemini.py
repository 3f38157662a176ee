"""Gemini CLI's policies and trusted folders, copied into the home. What is already there always wins."""

from __future__ import annotations

import os
from pathlib import Path

from sayso.base.errors import FileError, SaysoError, suggestion
from sayso.base.jsonfile import read_json
from sayso.clients.client import folder_from
from sayso.clients.formats.gemini import gemini_folder
from sayso.policy.loader import policy_paths, read_path
from sayso.state.config.home import make_private, write_private
from sayso.state.config.trust import Trust, TrustEntry, key, save_trust

_LEVELS = ("TRUST_FOLDER", "TRUST_PARENT", "DO_NOT_TRUST")


def uncopied_policies(home: Path) -> dict[Path, Path]:
    """Each source, and where its copy belongs."""
    folder = gemini_folder() / "policies"
    return {
        source: copy
        for source in (policy_paths(folder) if folder.is_dir() else ())
        if not (copy := home / "policies" / f"gemini-{source.name}").exists()
    }


def new_policies(home: Path) -> dict[Path, Path]:
    """One bad file fails them all, since it may hold the deny that limits another's allow."""
    copies = uncopied_policies(home)
    for source in copies:
        read_path(source, "user")
    return copies


def new_folders(home: Path) -> dict[Path, bool]:
    """Each folder that the user has not decided on in sayso, and whether Gemini CLI trusts it."""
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
    trust = Trust.read(home)
    return {
        folder: trusted
        for folder, trusted in folders.items()
        if str(folder) not in trust.entries and trust.state(folder) != "distrusted"
    }


def carry_over(home: Path, policies: dict[Path, Path], folders: dict[Path, bool]) -> None:
    for source, copy in policies.items():
        make_private(home)
        try:
            write_private(copy, source.read_bytes())
        except OSError as problem:
            raise SaysoError(f"cannot copy {source} to {copy}: {problem.strerror}") from None
    # No entry vouches for a folder's own sayso files: the user has not seen those. Distrust is saved first.
    for folder in sorted(folders, key=folders.__getitem__):
        save_trust(home, folder, TrustEntry(folders[folder]))
