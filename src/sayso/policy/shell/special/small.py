"""Programs that need only a few lines of code."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import takewhile

from sayso.policy.shell import roles, variables
from sayso.policy.shell.call import HOLE, Arg, Call
from sayso.policy.shell.options import Parsed

_FILE_TESTS = re.compile(r"-[abcdefghkprsuwxGLNOS]")
_COMPARES_FILES = ("-nt", "-ot", "-ef")
_COMPARISONS = ("=", "==", "!=", "=~", "<", ">", "-eq", "-ne", "-lt", "-le", "-gt", "-ge", "]", "-a", "-o")


def echo(call: Call, parsed: Parsed, args: Sequence[Arg]) -> None:
    """It prints any arguments, and no option makes it do more."""


def printf(call: Call, parsed: Parsed, args: Sequence[Arg]) -> None:
    # `-v` and `%n` assign to a variable, and zsh evaluates the argument of a number as arithmetic.
    template = next((arg for arg in args if arg.text != "--"), Arg(""))
    counts = re.search(r"%[^a-zA-Z%]*[hlLjzt]*[ndiouxXeEfgG]|%[^a-zA-Z%]*\*", template.text)
    evaluates = counts and any(re.search(r"[=\[\0]", arg.text) for arg in args if arg is not template)
    if (
        not template.known
        or template.shuffled
        or template.text.startswith("-v")
        or re.search(r"%[^a-zA-Z%]*[hlLjzt]*n", template.text)
        or evaluates
    ):
        call.give_up()


def test(call: Call, parsed: Parsed, args: Sequence[Arg]) -> None:
    for at, arg in enumerate(args):
        following = args[at + 1] if at + 1 < len(args) else None
        if (
            following
            and _FILE_TESTS.fullmatch(arg.text)
            and not (arg.text == "-a" and at and args[at - 1].text != "!")
        ):
            call.touch("list", following)
        elif following and at and arg.text in _COMPARES_FILES:
            call.touch("list", args[at - 1])
            call.touch("list", following)
        # An unknown word could be `-v`, which evaluates the next one.
        could_be_test = arg.text.startswith(HOLE) and following and following.text not in _COMPARISONS
        if arg.text in ("-v", "-R", "-t") or (parsed.entry.name != "[[" and (arg.splits or could_be_test)):
            call.give_up()


def env(call: Call, parsed: Parsed, args: Sequence[Arg]) -> None:
    assignments = list(takewhile(lambda arg: "=" in arg.text, parsed.rest))
    for each in assignments:
        name, _, value = each.text.partition("=")
        if each.splits or not name.isidentifier():
            call.give_up()
        variables.note_set(call, name, Arg(value), exported=True)
    command = parsed.rest[len(assignments) :]
    if command:
        call.run(command)
    else:
        call.scope.append("env")
        call.traits.add("environment")


def printenv(call: Call, parsed: Parsed, args: Sequence[Arg]) -> None:
    if not parsed.operands or not all(arg.known for arg in parsed.operands):
        call.traits.add("environment")


def shell(call: Call, parsed: Parsed, args: Sequence[Arg]) -> None:
    if any(value.text not in ("pipefail", "errexit", "nounset", "xtrace") for value in parsed.values("-o")):
        call.give_up()
    if any(arg.text.startswith("+") or arg.shuffled for arg in parsed.operands[:1]):  # `+n` undoes `-n`
        call.give_up()
    if parsed.has("-s") or not parsed.operands:
        call.inline_code(call.fed or "")
    elif parsed.has("-c"):
        call.run_script(parsed.operands[0].text)
        if len(parsed.operands) > 1:  # its arguments are not followed into it
            call.guess(parsed.operands[1:])
    elif parsed.has("-n"):
        call.stream("read", parsed.operands[0])


def yq(call: Call, parsed: Parsed, args: Sequence[Arg]) -> None:
    """Its first operand is a filter, unless a file has that name."""
    for first in parsed.operands[:1]:
        if "/" in first.text or call.disk.type_of(call.path(first)) == "file":
            roles.ROLES["edit" if parsed.has("-i") else "read"](call, parsed, first)


def ps(call: Call, parsed: Parsed, args: Sequence[Arg]) -> None:
    """In BSD's style, `e` adds each process's environment. Linux falls back on that style for `-axe`."""
    styled = [arg.text for arg in parsed.operands] + [
        arg.text for arg in args if re.fullmatch(r"-\w*x\w*", arg.text)
    ]
    if any("e" in text.lower() for text in styled) or any("env" in arg.text for arg in args):
        call.traits.add("environment")


def date(call: Call, parsed: Parsed, args: Sequence[Arg]) -> None:
    if not all(arg.text.startswith("+") for arg in parsed.operands) and not parsed.has("-j"):
        call.add_traits(("unknown", "danger:system"))  # it sets the clock


def kill(call: Call, parsed: Parsed, args: Sequence[Arg]) -> None:
    """0 stands for the whole process group, the client included, and 1 is the system's first process."""
    if any(arg.text.lstrip("0") in ("", "1") for arg in parsed.operands):
        call.add_traits(("danger:system",))


def curl(call: Call, parsed: Parsed, args: Sequence[Arg]) -> None:
    # `%output{f}` in a format writes a file, and `#1` in a file's name is filled in from the URL.
    formats, outputs = parsed.values("-w"), parsed.values("-o")
    if any(not each.known or "%output" in each.text or each.text[:1] == "@" for each in formats):
        call.give_up()
    if any("#" in each.text for each in outputs) or any(
        re.search(r"[{\[]", each.text) for each in parsed.values("-T")
    ):
        call.give_up()
    if any(re.match(r"(?i)\s*(?:host|x-(?:http-)?method)", each.text) for each in parsed.values("-H")):
        call.add_traits(("sends", "unknown"))
        call.pin(*parsed.values("-H"))


def remote_copy(call: Call, parsed: Parsed, args: Sequence[Arg]) -> None:
    """scp and rsync: the last operand is the target, and any may be on another host."""
    for at, arg in enumerate(parsed.operands, 1):
        is_target = at == len(parsed.operands)
        if re.match(r"[^/]*:", arg.text):
            roles.ROLES["remote"](call, parsed, arg)
            call.add_traits(("sends",) if is_target else ())
        else:
            call.touch(
                "write" if is_target else "search", arg, recursive=call.disk.type_of(call.path(arg)) != "file"
            )
