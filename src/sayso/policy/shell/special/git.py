"""git: what depends on the repository, or on more than one argument."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence

from sayso.policy.shell import roles
from sayso.policy.shell.call import HOLE, Arg, Below, Call
from sayso.policy.shell.options import Parsed

_HARMLESS_SETTING = re.compile(
    r"(?:color\.[\w.]+|advice\.\w+|core\.quotepath|user\.name|user\.email|commit\.gpgsign|diff\.renames)=[^\0]*"
    r"|(?:core\.pager|pager\.\w+)=(?:cat|false)?|core\.editor=(?:true|:)",
    re.I,
)


def git(call: Call, parsed: Parsed, args: Sequence[Arg]) -> None:
    """For every sub-command."""
    for option, values in parsed.options:
        if "setting" in option.traits and not all(
            _HARMLESS_SETTING.fullmatch(value.text) for value in values
        ):
            call.add_traits(("runs", "danger:inline"))  # many settings name a command
    if _is_in_bare_repository(call):
        call.add_traits(("runs",))
        call.give_up()
    # Checking a signature starts gpg.
    if any("%G" in arg.text or "%(signature" in arg.text for arg in args):
        call.add_traits(("runs",))


def _is_in_bare_repository(call: Call) -> bool:
    """Such a folder can be committed or written like any other, and its `config` can name commands."""
    folder = call.disk.resolve(call.cwd)
    while call.disk.type_of(posixpath.join(folder, ".git", "HEAD")) is None:
        if (
            call.disk.type_of(posixpath.join(folder, "HEAD")) == "file"
            and posixpath.basename(folder) != ".git"
        ):
            return True
        if folder == posixpath.dirname(folder):
            break
        folder = posixpath.dirname(folder)
    return False


def checkout(call: Call, parsed: Parsed, args: Sequence[Arg]) -> None:
    """With paths it throws away their changes. With a branch it does not."""
    if parsed.has("-b", "-B", "--orphan") and parsed.separator is None:
        return
    names = parsed.operands
    is_path = any(
        re.search(r"[*?\[:\\]|^\.|/$|\.[A-Za-z]\w*$", name.text) or call.disk.type_of(call.path(name))
        for name in names
    )
    if parsed.separator is not None or len(names) > 1 or is_path:
        call.add_traits(("danger:discard",))
        call.guess(names, ("write",))


def restore(call: Call, parsed: Parsed, args: Sequence[Arg]) -> None:
    if parsed.has("--worktree") or not parsed.has("--staged"):
        call.add_traits(("danger:discard",))
        call.guess(parsed.operands, ("write",))


def grep(call: Call, parsed: Parsed, args: Sequence[Arg]) -> None:
    """After the pattern come commits and paths, and a path may be a glob."""
    if any(arg.shuffled for arg in parsed.operands[:1]):
        call.give_up()
    names = parsed.operands[0 if parsed.has("-e") else 1 :]
    paths = [name for name in names if name.known and call.disk.type_of(call.path(name))]
    for path in paths:
        call.search(Below(call.path(path), links=False))
    if not paths or paths != names:
        call.search(
            Below(
                call.cwd,
                tuple(name.shown for name in names if name.text[:2] not in (":!", ":^")),
                links=False,
            )
        )
    for name in names:
        roles.ROLES["revision"](call, parsed, name)
        if name.text.startswith((":/", ":(top")) or ".." in name.text:
            call.give_up()


def config(call: Call, parsed: Parsed, args: Sequence[Arg]) -> None:
    is_query = parsed.has("--get", "--list") or (len(parsed.operands) == 1 and "." in parsed.operands[0].text)
    if "git" in parsed.traits or not is_query:
        call.add_traits(("git",))
        call.pin(*(Arg(option.names[0]) for option, _ in parsed.options), *parsed.operands)
        local = posixpath.join(call.disk.project or call.cwd, ".git/config")
        call.touch("write", Arg(f"{call.disk.home}/.gitconfig" if parsed.has("--global") else local))
    elif not all(
        re.fullmatch(r"(?:user|core|init|branch|pull|push|remote)\.[\w./-]+", key.text)
        for key in parsed.operands
    ):
        call.add_traits(("unknown",))  # other settings can hold tokens
        call.pin(*parsed.operands)


def ls_files(call: Call, parsed: Parsed, args: Sequence[Arg]) -> None:
    is_plain = all(option.names[0] in parsed.entry.plain for option, _ in parsed.options)
    stays_here = all(arg.known and not re.search(r"^[:/]|\.\.", arg.text) for arg in parsed.operands)
    if is_plain and stays_here and call.known and call.cwd == call.shell_cwd:
        patterns = tuple(arg.text for arg in parsed.operands)
        call.output = [Arg(HOLE, below=Below(call.cwd, patterns, cwd=call.cwd))]
