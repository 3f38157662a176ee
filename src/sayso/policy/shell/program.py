"""What one program does with its arguments."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence
from itertools import pairwise

from sayso.policy.shell import roles, special
from sayso.policy.shell.call import HOLE, Arg, Below, Call
from sayso.policy.shell.options import Parsed
from sayso.policy.shell.table import TableEntry, lookup
from sayso.policy.shell.words import SHELLS

_SYSTEM_FOLDERS = ("/bin", "/usr/bin", "/sbin", "/usr/sbin", "/usr/local/bin", "/opt/homebrew/bin")
_VERSIONED = re.compile(r"(python|pip|pypy|ruby|php|perl|lua|gcc|g\+\+|clang)-?[\d.]+")
_FILE_ROLES = ("read", "write", "edit", "modify", "delete", "list", "search")
_MOST_PROGRAMS = 16
_CODE_OPTIONS = ("-c", "-e", "--command", "--eval", "--exec")
_PROMPTS = ("shell", "dbshell", "console", "-")  # they make a script run its input
_REHEARSAL = re.compile(r"--dry-?run(?:=.*)?|--help|-h|--version")
_SUBCOMMAND = re.compile(r"[A-Za-z][\w:-]*")


def run_program(call: Call, args: Sequence[Arg]) -> None:
    if not args or len(call.programs) >= _MOST_PROGRAMS:
        call.give_up()
        return
    first, rest = args[0], args[1:]
    folder, name = posixpath.split(first.text)
    plain_name = name.lower().removesuffix(".exe")
    call.programs.append((Arg(plain_name).shown, *(arg.shown for arg in rest)))
    if not first.known or first.shuffled:
        call.add_traits(("runs",))
        call.give_up()
        call.guess(rest)
        return
    versioned = _VERSIONED.fullmatch(plain_name)
    entry = None if " " in name else lookup(versioned[1] if versioned else plain_name)
    if entry is None and len(call.programs) > 1 and name.endswith((".py", ".js", ".ts", ".sh")):
        folder = folder or "."  # as in `uv run check.py`
    if name == "-":
        call.inline_code(call.fed or "")
    is_usual = folder in ("", *_SYSTEM_FOLDERS) and name == plain_name
    if not is_usual and folder:
        roles.script(call, None, first)
    elif not is_usual or entry is None or "wrapper" not in entry.traits:
        call.pin(Arg(name))
    if entry is None:
        _unknown_program(call, rest, is_script=not is_usual and bool(folder))
        _pin_rehearsal(call, rest)
        return
    if not is_usual:  # the entry still tells its sub-commands and dangers
        call.add_traits(("runs",))
    if len(rest) == 1 and rest[0].text in entry.about:
        call.pin(rest[0])
    elif "raw" in entry.traits:
        special.load(entry.special or "")(call, Parsed(entry, ()), rest)
    else:
        _listed_program(call, entry, rest)
    _pin_rehearsal(call, rest)


def _pin_rehearsal(call: Call, args: Sequence[Arg]) -> None:
    """A grant for a command that only shows something must not cover the one that does it."""
    words = dict.fromkeys(arg.text for arg in args if _REHEARSAL.fullmatch(arg.text))
    call.scope += [word for word in words if word not in call.scope]


def _listed_program(call: Call, entry: TableEntry, args: Sequence[Arg]) -> None:
    parsed = Parsed(entry, [_as_operand(call, arg) for arg in args])
    traits = parsed.traits
    before = list(call.scope)
    call.scope += parsed.entry.name.split(" ")[1:]
    call.add_traits(traits)
    if parsed.uncertain:
        call.give_up()
    _apply_options(call, parsed)
    if "url" in parsed.entry.operands and not all(
        each.known for _, values in parsed.options for each in values
    ):
        call.add_traits(("sends", "unknown"))  # whatever the line has read could leave in a header
        call.scope.append("(any values)")
    if "here" in traits:
        call.touch("list", Arg("."))
    files = _apply_operands(call, parsed)
    if parsed.role(0) == "unknown":  # a sub-command that the table does not have
        call.add_traits(f"danger:{danger}" for arg in parsed.operands if (danger := roles.alarm_in(arg)))
    _apply_unknown_options(call, parsed, args, before)
    _note_output(call, parsed, files)
    for name in dict.fromkeys((entry.special, parsed.entry.special)):
        if name is not None:
            special.load(name)(call, parsed, args)
    _run_rest(call, parsed)


def _as_operand(call: Call, arg: Arg) -> Arg:
    """Names that are printed without their folder are safe unless one of them starts with a dash."""
    found = arg.below
    if found is None or found.typed or any(name[0] == "-" for name in call.disk.entries(found.root)):
        return arg
    return arg._replace(below=found._replace(typed="."))


def _apply_options(call: Call, parsed: Parsed) -> None:
    # A folder comes first, since the other paths start there.
    for option, values in sorted(parsed.options, key=lambda pair: pair[0].roles != ("folder",)):
        if "pin" in option.traits or "pin" in option.roles or "source" in option.roles:
            call.scope.append(option.names[0])
        for role, value in zip(option.roles, values, strict=False):
            roles.ROLES[role](call, parsed, value)
            if role in _FILE_ROLES and value.text.startswith("="):  # some programs read `-f=x` as `-f x`
                roles.ROLES[role](call, parsed, Arg(value.text[1:]))


def _apply_operands(call: Call, parsed: Parsed) -> list[Arg]:
    """Gives the operands that are files."""
    operands = [(parsed.role(at), arg) for at, arg in enumerate(parsed.operands)]
    last = parsed.last_role
    if last in _FILE_ROLES:
        late = (arg for arg in parsed.late_values if "/" in arg.text or call.disk.type_of(call.path(arg)))
        operands += [(last, arg) for arg in late]
    # `xargs` runs its command even if nothing was found, and a search then starts in the working folder.
    has_file = any(role == last and not (arg.below and last == "search") for role, arg in operands)
    traits = parsed.traits
    prefers_input = "prefers-input" in traits and call.piped and not parsed.has("-f")
    reads_input = last == "search" and ("recursive" not in traits or prefers_input)
    if "at-files" in traits and any(arg.text.startswith("@") for arg in parsed.operands):
        call.give_up()
    if parsed.entry.default and not has_file and not reads_input:
        operands.append((last, Arg(parsed.entry.default)))
    for role, arg in operands:
        roles.ROLES[role](call, parsed, arg)
    return [arg for role, arg in operands if role in (*_FILE_ROLES, "revision")]


def _apply_unknown_options(call: Call, parsed: Parsed, args: Sequence[Arg], program: list[str]) -> None:
    """`program` is the scope up to the program's name."""
    traits = parsed.traits
    own = args[: len(args) - len(parsed.rest)]
    if "exact" in traits or (parsed.unknown_options and "open" not in traits):
        # An unknown option may do anything, and may take the next word for its value.
        call.add_traits(("unknown",))
        call.scope = program
        call.pin(*own)
        if call.fed is not None and "exact" in traits:  # its input may tell it what to do
            call.give_up()
        if parsed.unknown_options:
            call.guess(own)
    elif parsed.unknown_options:
        call.add_traits(("unknown",))
        _free_arguments(call, parsed.unknown_options)
        call.pin(*filter(roles.may_be_code, parsed.unknown_options))


def _script_arguments(call: Call, args: Sequence[Arg]) -> None:
    """A bare word at their start is taken for a sub-command, as in `manage.py test`."""
    if (
        args and _SUBCOMMAND.fullmatch(args[0].text) and not roles.is_weighty(args[0])
    ):  # else it is pinned below
        call.pin(args[0])
    _free_arguments(call, args)


def _free_arguments(call: Call, args: Sequence[Arg]) -> None:
    """Arguments that a grant does not fix, unless they point out of the project or sound alarming."""
    outside = set(call.guess(args))
    for before, arg in pairwise([Arg(""), *args]):
        is_code = before.text in _CODE_OPTIONS and roles.may_be_code(arg)
        if arg in outside or is_code or roles.is_weighty(arg):
            call.pin(arg)
    if call.fed is not None and any(arg.text in _PROMPTS for arg in args):
        call.inline_code(call.fed)
    if any(arg.splits or (arg.text.startswith(HOLE) and arg.below is None) for arg in args):
        call.give_up()


def _run_rest(call: Call, parsed: Parsed) -> None:
    used = {role for option, values in parsed.options if values for role in option.roles}
    used |= {parsed.role(at) for at in range(len(parsed.operands))}
    if "module" in used:
        call.scope.append("-m")
        call.run([*parsed.values("-m"), *parsed.rest])
    elif used & {"script", "code"}:
        _script_arguments(call, parsed.rest)
    elif parsed.rest and "own-command" not in parsed.traits:
        call.elsewhere |= "elsewhere" in parsed.traits
        call.run(parsed.rest)
    elif "interpreter" in parsed.traits and "no-input" not in parsed.traits:
        call.inline_code(call.fed or "")
    elif "wrapper" in parsed.traits and not parsed.traits & {"own-command", "passive"}:
        call.give_up()


def _note_output(call: Call, parsed: Parsed, files: list[Arg]) -> None:
    """Whether it prints only file names, so that `xargs` can be followed."""
    traits, given, call.output = parsed.traits, call.input, None
    if not call.known or not all(option.names[0] in parsed.entry.plain for option, _ in parsed.options):
        return
    if "names" in traits and files and all(arg.known or arg.below for arg in files):
        call.output = [arg if arg.below else Arg(HOLE, below=_printed(call, parsed, arg)) for arg in files]
    elif "filter" in traits and "names" not in traits and not files and all(arg.below for arg in given or ()):
        call.output = given


def _printed(call: Call, parsed: Parsed, arg: Arg) -> Below:
    found = roles.names_below(call, parsed, arg)
    # Names in the working folder come without `./` if the command did not name it.
    return found._replace(typed="") if arg.text == "." and arg not in parsed.operands else found


def _unknown_program(call: Call, args: Sequence[Arg], *, is_script: bool) -> None:
    call.add_traits(("runs",))
    if is_script:
        _script_arguments(call, args)
        return
    outside = set(call.guess(args))
    operands = [arg for arg in args if not arg.text.startswith("-")]
    call.add_traits(f"danger:{danger}" for arg in operands if (danger := roles.alarm_in(arg)))
    if operands and operands[0] in outside and call.disk.is_temporary(call.path(operands[0])):
        call.add_traits(("danger:temporary",))  # the program may be an interpreter
    # Its input may be code, and it may run its arguments.
    if call.fed is not None or any(arg.text in ("rm", "sudo", *SHELLS) for arg in args):
        call.give_up()
    # Any word may be a sub-command, so only numbers and the project's files are left open.
    for arg in args:
        is_file = arg.known and re.fullmatch(r"\d+|[\w.@+-]*[/.][\w./@+-]*", arg.text) and arg not in outside
        if not is_file or arg.text.startswith("-") or arg is operands[0] or not _is_local(call, arg):
            call.pin(arg)


def _is_local(call: Call, arg: Arg) -> bool:
    """A word with a dot in it could also be a host."""
    return arg.text.isdigit() or "/" in arg.text or call.disk.type_of(call.path(arg)) is not None
