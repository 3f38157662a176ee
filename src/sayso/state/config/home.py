"""The home: the one private folder that holds a user's settings and state."""

from __future__ import annotations

import os
from pathlib import Path

from sayso.base import files
from sayso.base.errors import SaysoError


def find_home(given: str | os.PathLike[str] | None = None) -> Path:
    """`--home`, else $SAYSO_HOME, else ~/.sayso. It need not exist yet."""
    return Path(os.path.abspath(os.path.expanduser(given or os.environ.get("SAYSO_HOME") or "~/.sayso")))


def make_private(folder: Path) -> Path:
    """Create `folder` if need be, for its owner only."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as problem:
        raise SaysoError(f"cannot create {folder}: {problem.strerror}") from None
    return folder


def write_private(path: Path, data: bytes) -> None:
    """Replace `path` in one step with a file that only its owner can read."""
    import tempfile

    handle, temporary = tempfile.mkstemp(dir=make_private(path.parent), prefix=f".{path.name}.")
    try:
        with open(handle, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(handle)
        files.replace(temporary, path)
    except BaseException:
        os.unlink(temporary)
        raise
