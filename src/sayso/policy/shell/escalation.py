"""What makes a reading program do more, such as `git log --output=f` and `find -delete`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile

from sayso.policy.shell.call import HOLE, Arg, Call
from sayso.policy.shell.disk import EMPTY, ShellDisk, TooMuchToFollow
from sayso.policy.shell.effects import Place
from sayso.policy.shell.options import Parsed
from sayso.policy.shell.program import run_program
from sayso.policy.shell.table import lookup
from sayso.policy.shell.words import Word

_NOWHERE = Place("/folder", "/home")
_MOST_WORDS = 500


def _call(words: Sequence[Word]) -> Call:
    call = Call(ShellDisk(EMPTY, _NOWHERE), _NOWHERE.cwd)
    call.run = lambda args: run_program(call, args)
    call.run_script = lambda _: None  # its commands are parts of their own
    try:
        call.run([Arg(word.text.replace("*", HOLE) if word.dynamic else word.text) for word in words])
    except TooMuchToFollow:
        call.add_traits(("runs",))
    return call


def _does_more(call: Call) -> bool:
    return "runs" in call.traits or any(
        access.kind in ("write", "delete") and not access.guessed for access in call.files
    )


@lru_cache(maxsize=256)
def _is_reader(name: str) -> bool:
    """Whether this program or sub-command only reads, when it is given nothing but an operand."""
    entry = lookup(name)
    if entry is None or "wrapper" in entry.traits or entry.special == "small.shell":
        return False
    call = _call([*map(Word, name.split(" ")), Word("p")])
    return call.known and not _does_more(call) and "network" not in call.traits


def _has_powerful_option(name: str) -> bool:
    entry = lookup(name)
    options = entry.options.values() if entry else ()
    return any({"write", "code", "source", "command"} & set(option.roles) for option in options)


def command_name(words: Sequence[Word]) -> str:
    """The program with its sub-commands, as far as the table has them."""
    entry = lookup(words[0].text) if words else None
    if entry is None:
        return ""
    return (
        entry.name
        if "raw" in entry.traits
        else Parsed(entry, [Arg(word.text) for word in words[1:]]).entry.name
    )


def escalates(words: Sequence[Word], *, doubt_variables: bool) -> bool:
    """Whether a program that is known for reading is made to write, delete or run something."""
    name = command_name(words)
    if not _is_reader(name):
        return False
    # A variable or a substitution could hold such an option.
    before_dashes = takewhile(lambda word: word.text != "--", words)
    may_hide_option = doubt_variables and any(word.dynamic and word.text == "*" for word in before_dashes)
    return (
        len(words) > _MOST_WORDS
        or (may_hide_option and _has_powerful_option(name))
        or _does_more(_call(words))
    )


def promises_reading(prefix: Sequence[Word]) -> bool:
    """Whether a rule for these words is about reading. One for `sed -i` or for all of `git` is not."""
    # An option at the end shows what it does only once it has its values.
    values = [Word("p"), Word("p")] if prefix and prefix[-1].text[:1] in ("-", "") else []
    return _is_reader(command_name(prefix)) and not _does_more(_call([*prefix, *values]))
