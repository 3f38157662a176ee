"""Whether only administrators can change the admin tier's rules, which outrank all others."""

from __future__ import annotations

import os
import re
import shlex
import stat
import sys
from collections.abc import Collection, Iterable
from pathlib import Path

# In the notation of Windows security descriptors: SYSTEM, the administrators, and TrustedInstaller.
_ADMINISTRATORS = ("SY", "BA", "LA", "DA", "EA")
_INSTALLER = "S-1-5-80-956008885-3418522649-1831038044-1853292631-2271478464"
_OWNER = ("CO", "OW")
_WRITE_RIGHTS = {"GA", "GW", "FA", "FW", "DC", "LC", "DT", "SD", "WD", "WO"}
_WRITE_BITS = 0x500D0046  # the same rights, where they are given as a number


def open_to_others(folder: Path, files: Iterable[Path]) -> tuple[Path, str] | None:
    """The first place on the way to `files` that another user can change, with the reason and a fix."""
    for path in dict.fromkeys(_places(folder, files)):
        try:
            if fault := _fault(path, is_ours=path.is_relative_to(folder)):
                return path, f"{fault[0]}, so its admin rules cannot be trusted. {fault[1]}"
        except OSError as problem:
            return path, f"cannot tell who can change it: {problem.strerror}."
    return None


def windows_writers(descriptor: str, trusted: Collection[str] = ()) -> list[str]:
    """Who but an administrator owns or can change a file, by the text of its security descriptor."""
    owner = re.match(r"O:(S-[\d-]+|[A-Z]{2})", descriptor)
    writers = [owner[1]] if owner else []
    if "D:" not in descriptor or "NO_ACCESS_CONTROL" in descriptor:
        writers.append("WD")  # everyone
    for flags, rights, who in re.findall(r"\(X?A;(\w*);(\w*);[^;]*;[^;]*;([\w-]+)", descriptor):
        if rights.startswith("0x"):
            can_write = bool(int(rights, 16) & _WRITE_BITS)
        else:
            can_write = not _WRITE_RIGHTS.isdisjoint(re.findall("..", rights))
        if can_write and "IO" not in re.findall("..", flags):  # IO is only for what is made inside it
            writers.append(who)
    return [who for who in writers if who not in (*_ADMINISTRATORS, _INSTALLER, *_OWNER, *trusted)]


def _places(folder: Path, files: Iterable[Path]) -> Iterable[Path]:
    for file in files:
        yield from (path for path in (*file.parents[::-1], file) if path.is_relative_to(folder))
        if sys.platform != "win32":  # whoever can change a folder above it can put another in its place
            yield from (*folder.parents, *file.resolve().parents)


if sys.platform == "win32":

    def _fault(path: Path, *, is_ours: bool) -> tuple[str, str] | None:
        from sayso.base.windows_security import descriptor_of, own_user

        if not windows_writers(descriptor_of(path), [own_user()]):
            return None
        grants = '"*S-1-5-32-544:(OI)(CI)F" "*S-1-5-18:(OI)(CI)F" "*S-1-5-32-545:(OI)(CI)RX"'
        commands = [f'icacls "{path}" /setowner *S-1-5-32-544 /t', f'icacls "{path}" /reset /t']
        if path.is_dir():
            commands.append(f'icacls "{path}" /inheritance:r /grant:r {grants}')
        return "other users can change it", f"Check it, then run as an administrator: {' & '.join(commands)}"

else:

    def _fault(path: Path, *, is_ours: bool) -> tuple[str, str] | None:
        status, name = path.stat(), shlex.quote(str(path))
        if status.st_uid not in (0, os.geteuid()):
            return "another user owns it", f"Check it, then run: sudo chown root {name}"
        # In a sticky folder, such as /tmp, others can add files but cannot replace one.
        if status.st_mode & 0o022 and (is_ours or not status.st_mode & stat.S_ISVTX):
            return "other users can write to it", f"Check it, then run: sudo chmod go-w {name}"
        return None
