"""find, fd and xargs: programs that find files, or run a command on them."""

from __future__ import annotations

import posixpath
from collections import deque
from collections.abc import Sequence
from itertools import pairwise

from sayso.policy.shell.call import HOLE, UNKNOWN, Arg, Below, Call
from sayso.policy.shell.effects import Access
from sayso.policy.shell.expansion import split_names
from sayso.policy.shell.options import Parsed

_LEADING = ("-H", "-L", "-P", "-E", "-X", "-s", "-x", "-d")
_OR = ("-o", "-or", ",")
_NOT = ("!", "-not")


class _Expression:
    def __init__(self, call: Call, parsed: Parsed, pending: deque[Arg]) -> None:
        self.traits: set[str] = set()
        self.commands: list[list[Arg]] = []
        self.tests: list[tuple[str, Arg | None]] = []  # all that comes before the first action
        acted = False
        while pending:
            word = pending.popleft()
            option = parsed.entry.options.get(word.text)
            if word.text in ("(", ")", "!", ","):
                self.tests.append((word.text, None))
                continue
            if option is None:
                call.guess([word])
                call.give_up()
                continue
            self.traits |= option.traits
            acted |= "action" in option.traits
            if option.roles == ("command",):
                self.commands.append(_until_end(call, pending))
                continue
            values = [pending.popleft() for _ in option.roles if pending]
            if any(value.splits or value.below or value.shuffled for value in values):
                call.give_up()
            if option.roles[:1] in (("write",), ("list",)) and values:
                call.stream("write" if option.roles[0] == "write" else "list", values[0])
            if not acted or word.text in _OR:
                self.tests.append((word.text if not acted else ",", values[0] if values else None))

    def found(self, call: Call, root: Arg) -> Below:
        names = [name for name, _ in self.tests]
        plain = [
            (name, value.shown)
            for at, (name, value) in enumerate(self.tests)
            if value is not None
            and not any(each in _NOT for each in names[max(at - 1, 0) : at])
            and "-prune" not in names[at + 1 : at + 2]
        ]
        patterns = tuple(value for name, value in plain if name in ("-name", "-iname", "-path", "-ipath"))
        # Only where all tests must hold does one of them tell what is found.
        is_conjunction = not any(name in (*_OR, "(") for name in names) and not any(
            first in _NOT and second in _NOT for first, second in pairwise(names)
        )
        narrowing = [
            value for name, value in plain if name in ("-name", "-iname") and not set(value) & set("[\\")
        ]
        files_only = is_conjunction and ("-type", "f") in plain and "follows" not in self.traits
        return Below(
            call.path(root), patterns, is_conjunction and bool(narrowing), not files_only, root.text, call.cwd
        )


def _until_end(call: Call, pending: deque[Arg]) -> list[Arg]:
    command: list[Arg] = []
    while pending:
        arg = pending.popleft()
        if arg.text == ";" or (arg.text == "+" and command[-1:] == [Arg("{}")]):
            return [*command, Arg("{}")] if arg.text == "+" else command
        if not arg.known:  # it could be the `;`
            call.give_up()
        command.append(arg)
    call.give_up()
    return command


def find(call: Call, parsed: Parsed, args: Sequence[Arg]) -> None:
    pending = deque(args)
    leading = set()
    while pending and pending[0].text in _LEADING:
        leading.add(pending.popleft().text)
    roots = []
    while pending and not pending[0].text.startswith("-") and pending[0].text not in ("(", "!"):
        roots.append(pending.popleft())
    expression = _Expression(call, parsed, pending)
    if "-L" in leading:
        expression.traits.add("follows")
    traits = expression.traits
    names = []
    for root in roots or [Arg(".")]:
        if not root.known or (".." in root.text and call.disk.has_new_links):
            call.touch("list", root, recursive=True)
            call.give_up()
            continue
        found = expression.found(call, root)
        call.add(
            Access("delete" if "deletes" in traits else "list", found.root, True, patterns=found.patterns)
        )
        for link in call.links_below(found.root) if "follows" in traits else ():
            call.add(Access("list", link, recursive=True))
        names.append(Arg(HOLE, below=found))
    if "unknown" in traits or ("follows" in traits and expression.commands):
        call.give_up()
    for command in expression.commands:
        _run_on(call, command, "{}", names or [UNKNOWN])
    call.output = None if traits & {"formats", "follows", "deletes"} or expression.commands else names


def _run_on(call: Call, command: Sequence[Arg], placeholder: str, names: list[Arg]) -> None:
    args: list[Arg] = []
    for arg in command:
        if arg.text == placeholder:
            args += names
        else:
            args.append(arg._replace(text=arg.text.replace(placeholder, HOLE)))
    call.input, call.fed, call.piped = None, None, False
    call.run(args)


def xargs(call: Call, parsed: Parsed, args: Sequence[Arg]) -> None:
    names = (
        [UNKNOWN]
        if call.input is None or parsed.has("-a", "-d")
        else split_names(call, call.input, protected=parsed.has("-0"))
    )
    placeholders = [*parsed.values("-I"), *parsed.values("-i"), *parsed.values("-J")]
    placeholder = placeholders[-1].text if placeholders else "{}" if parsed.has("-i") else None
    command = parsed.rest
    if not command or placeholder == "" or not all(each.known for each in placeholders):
        call.give_up()
    elif placeholder is None:
        call.input, call.fed, call.piped = None, None, False
        call.run([*command, *names])
    else:
        # A later -n or -L cancels -I, and the names then go at the end.
        at_end = [Arg(placeholder)] if parsed.has("-n", "-L", "-l", "-J") else []
        _run_on(call, [*command, *at_end], placeholder, names)


def fd(call: Call, parsed: Parsed, args: Sequence[Arg]) -> None:
    """Its command may have placeholders of several kinds, so it is not followed."""
    if parsed.has("-x", "-X"):
        call.guess(args)
        call.give_up()
    call.output = None


def pwd(call: Call, parsed: Parsed, args: Sequence[Arg]) -> None:
    call.output = None if args else [Arg(posixpath.normpath(call.cwd))]
