"""cp, mv and ln, whose last operand is a file or a folder, and mktemp and chmod."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Sequence

from sayso.policy.shell.call import Arg, Below, Call
from sayso.policy.shell.effects import Access
from sayso.policy.shell.options import Parsed


def _pairs(call: Call, parsed: Parsed) -> Iterator[tuple[Arg, str]]:
    """Each source, with each path that it may arrive at."""
    folders = parsed.values("-t")
    sources, last = (
        (parsed.operands, folders[-1:]) if folders else (parsed.operands[:-1], parsed.operands[-1:])
    )
    # To BSD's programs, an option after the operands is the target.
    is_clear = (
        sources
        and not last[0].shuffled
        and not parsed.late_values
        and not (call.disk.has_new_links and ".." in last[0].text)
    )
    if not is_clear or not all(arg.known and not arg.text.startswith("~") for arg in (*sources, *last)):
        call.give_up()
        for arg in parsed.operands:
            call.touch("read" if arg in sources else "write", arg)
        return
    target = call.path(last[0])
    is_folder = (
        folders or len(sources) > 1 or last[0].text.endswith("/") or call.disk.type_of(target) == "folder"
    )
    may_be_new = not folders and len(sources) == 1 and not call.disk.is_surely_folder(target)
    for source in sources:
        name = posixpath.basename(source.text.rstrip("/"))
        if is_folder and not parsed.has("-T"):
            yield source, posixpath.normpath(posixpath.join(target, name))
        # BSD's `cp -R a/ b` copies what is in `a`, and `ln -n` replaces a link to a folder.
        spills = parsed.entry.name == "cp" and source.text.endswith("/")
        if may_be_new or spills or parsed.has("-T") or (parsed.entry.name == "ln" and parsed.has("-n")):
            yield source, target


def _is_link(call: Call, path: str) -> bool:
    folder, name = posixpath.split(path)
    return call.disk.resolve(path) != posixpath.join(call.disk.resolve(folder), name)


def copy(call: Call, parsed: Parsed, args: Sequence[Arg]) -> None:
    """Also for mv, whose entry has the trait `moves`."""
    moves = "moves" in parsed.traits
    for source, target in list(_pairs(call, parsed)):
        path = call.path(source)
        is_tree = "recursive" in parsed.traits and call.disk.type_of(path) == "folder"
        below = call.disk.walk(path) if is_tree else []
        if is_tree:
            call.search(Below(path, links=not moves))
            call.write_tree(target, [name for name, _ in below])
        else:
            (call.touch if moves else call.stream)("read", source)
            call.add(Access("write", target))
        if moves and is_tree:
            call.write_tree(path, [name for name, _ in below])
        elif moves:
            call.add(Access("write", path))
        if moves:
            call.disk.note_removed(path)
        if "recursive" in parsed.traits:
            links = [posixpath.join(target, name) for name, entry in below if entry == "link"]
            for link in [target] if _is_link(call, path) else links:
                call.disk.note_link(link)


def link(call: Call, parsed: Parsed, args: Sequence[Arg]) -> None:
    """A link is a second way to its file, so making one counts as using that file."""
    pairs = list(_pairs(call, parsed))
    for source, target in pairs:
        call.add(Access("write", target))
        if parsed.has("-s"):
            call.add(Access("read", call.disk.absolute(source.text, posixpath.dirname(target))))
        else:
            call.touch("read", source)
            call.touch("write", source)
    for _, target in pairs:
        call.disk.note_link(target)


def mktemp(call: Call, parsed: Parsed, args: Sequence[Arg]) -> None:
    if not parsed.operands:
        call.touch("write", Arg("/tmp/tmp.XXXXXXXXXX"))


def chmod(call: Call, parsed: Parsed, args: Sequence[Arg]) -> None:
    """A set-user-ID or set-group-ID file runs with its owner's rights, whoever starts it."""
    for mode in parsed.operands[:1]:
        if not mode.known or re.fullmatch(
            r"[+=]?0*[2-7][0-7]{3}|[-+=,a-zX]*[+=][rwxXt]*s[-+=,a-zX]*", mode.text
        ):
            call.add_traits(("unknown", "danger:system"))
