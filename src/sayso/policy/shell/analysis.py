"""What a command line does. This is the way in: `analyze` gives the effects of each of its parts."""

from __future__ import annotations

import re
from contextlib import suppress

from sayso.policy.shell.call import Arg, Call
from sayso.policy.shell.disk import FileSystem, ShellDisk, TooMuchToFollow
from sayso.policy.shell.effects import Effects, Place
from sayso.policy.shell.flow import Walker
from sayso.policy.shell.line import read_line
from sayso.policy.shell.program import run_program
from sayso.policy.shell.words import SimpleCommand

_HOME = re.compile(r"^(?:~|\$HOME|\$\{HOME\}|\$env:USERPROFILE|%USERPROFILE%)(?=/|$)", re.I)
_MOST_WORDS = 400


def analyze(command: str, place: Place, files: FileSystem, *, bash: bool = True) -> tuple[Effects, ...]:
    """One for each item of `read_command(command)`: the whole line, then each of its simple commands."""
    line = read_line(command, bash=bash)
    disk = ShellDisk(files, place)
    walker = Walker(line, disk)
    followed = True
    try:
        walker.block(line.tree, {disk.start: {}})
    except (TooMuchToFollow, RecursionError):
        followed = False
    # Commands that run side by side could spring a trap that is laid later in the line.
    followed &= not (disk.has_traps and walker.is_concurrent)
    understood = line.understood and followed and bool(line.commands)
    parts = []
    for simple, part in line.commands.items():
        calls = walker.calls.get(simple, [])
        if not calls or not followed:
            calls = [*calls, _unfollowed(part, ShellDisk(files, place), bash=bash)]
        effects = _combine([call.finish() for call in calls])
        if not effects.known:
            effects = effects._replace(programs=tuple(dict.fromkeys((*effects.programs, *_wrapped(part)))))
        parts.append(effects if understood else effects._replace(known=False, scope=None))
    if line.is_simple and line.tree:
        return (parts[0],)
    whole = (
        Effects(known=True)
        if understood
        else _guess(line.text, ShellDisk(files, place), is_parsed=bool(line.tree))
    )
    return (_combine([parts[0], whole]),) if line.is_simple else (whole, *parts)


def _wrapped(part: SimpleCommand) -> list[tuple[str, ...]]:
    """What may run behind a wrapper that the table does not follow, such as `watch`."""
    words = part.words
    return [(words[at].program().text, *(word.text for word in words[at + 1 :])) for at in part.starts[1:]]


def _unfollowed(part: SimpleCommand, disk: ShellDisk, *, bash: bool) -> Call:
    """A command that the walk did not reach, such as one for another host. Its files are guesses."""
    call = Call(disk, disk.start)
    call.elsewhere = True
    call.run = lambda args: run_program(call, args)
    call.give_up()
    args = [Arg(_HOME.sub(lambda _: disk.home, word.text)) for word in part.words[:_MOST_WORDS]]
    with suppress(TooMuchToFollow):
        if bash:
            call.run(args)
        elif args:
            call.programs.append((part.words[0].program().text, *(arg.text for arg in args[1:])))
            call.guess(args[1:])
    return call


def _guess(text: str, disk: ShellDisk, *, is_parsed: bool) -> Effects:
    """For a line that could not be parsed, all its words that look like paths."""
    call = Call(disk, disk.start)
    call.give_up()
    if not is_parsed:
        words = re.findall(r"""[^\s'"`;&|<>(),\0]+""", text.replace("\\", "/"))
        paths = dict.fromkeys(word for word in words if "/" in word or "." in word)
        with suppress(TooMuchToFollow):
            call.guess(Arg(_HOME.sub(lambda _: disk.home, word)) for word in list(paths)[:_MOST_WORDS])
    return call.finish()


def _combine(runs: list[Effects]) -> Effects:
    """The effects of a command that is run more than once, as in a loop."""
    if len(runs) == 1:
        return runs[0]
    # A run that is known and local needs no grant, so it has no say in the scope.
    scopes = {run.scope for run in runs if not run.known or run.network} or {runs[-1].scope}
    danger = next((run.danger for run in runs if run.danger), None)
    return Effects(
        files=tuple(dict.fromkeys(access for run in runs for access in run.files)),
        urls=tuple(dict.fromkeys(url for run in runs for url in run.urls)),
        known=all(run.known for run in runs),
        runs_code=any(run.runs_code for run in runs),
        changes_git=any(run.changes_git for run in runs),
        network=any(run.network for run in runs),
        sends=any(run.sends for run in runs),
        dumps_environment=any(run.dumps_environment for run in runs),
        danger=danger,
        scope=scopes.pop() if len(scopes) == 1 and not danger else None,
        programs=tuple(dict.fromkeys(program for run in runs for program in run.programs)),
    )
