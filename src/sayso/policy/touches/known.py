"""What a tool of a known server touches, by that server's data file."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

from sayso.policy.places import Places
from sayso.policy.touches.danger import guessed_danger
from sayso.policy.touches.guess import guess, guessed_use, spellings, urls_within
from sayso.policy.touches.model import FileUse, Kind, Touches, file_use

if TYPE_CHECKING:
    from sayso.policy.servers import KnownCall


def known_touches(known: KnownCall, places: Places) -> Touches:
    files = [*_files(known, places)]
    for kind, text in known.unresolved:
        files += [guessed_use(cast(Kind, kind), path, places) for path in spellings(text) or [text]]
    urls_in_code = [url for code in known.commands for url in urls_within("code", code)]
    guessed = guess(known.unknown, places, may_write=known.effect != "read")
    paths = {*known.reads, *known.searches, *known.lists, *known.writes, *known.deletes}
    aims_elsewhere = any(not isinstance(aim, str) or aim not in paths for aim in known.aims.values())
    only_reads = known.effect == "read" and bool(files or known.urls)
    deletes_folder = any(use.kind == "delete" and use.recursive for use in files)
    return Touches(
        files=(*files, *guessed.files),
        urls=(*known.urls, *guessed.urls, *urls_in_code),
        complete=known.complete and not known.commands and not any(use.guessed for use in files),
        does_more=not (known.edit or only_reads) or aims_elsewhere or bool(known.sql),
        truncated=guessed.truncated,
        network=bool(known.urls or guessed.urls),
        sends=bool(known.urls) and known.effect != "read",
        shows_secrets=known.secret,
        adds_locally=known.local,
        danger=known.dangerous
        or ("deletes recursively" if deletes_folder else guessed_danger("", known.unknown)),
    )


def _files(known: KnownCall, places: Places) -> list[FileUse]:
    def is_folder(path: str) -> bool:
        return places.disk.is_folder(path)

    moved = [path for path in known.deletes if path in known.reads]
    moves_folder = any(map(is_folder, moved))
    return [
        *(
            file_use("search" if path in moved and moves_folder else "read", path, places)
            for path in known.reads
        ),
        *(file_use("search", path, places) for path in known.searches),
        *(file_use("list", path, places) for path in known.lists),
        *(file_use("write", path, places, recursive=moves_folder) for path in (*known.writes, *moved)),
        *(
            file_use("delete", path, places, recursive=is_folder(path))
            for path in known.deletes
            if path not in moved
        ),
    ]
