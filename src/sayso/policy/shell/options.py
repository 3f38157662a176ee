"""Sorting a program's arguments into sub-commands, options and operands, by its entry in the table."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Sequence
from functools import cached_property

from sayso.policy.shell.call import HOLE, Arg
from sayso.policy.shell.table import Option, TableEntry, lookup

# What follows an argument with one of these roles belongs to another program.
_LAST_ROLES = ("command", "script", "module", "code")
_MOST_OPTIONS = 300


class Parsed:
    def __init__(self, entry: TableEntry, args: Sequence[Arg]) -> None:
        self.entry = entry
        self.options: list[tuple[Option, list[Arg]]] = []
        self.operands: list[Arg] = []
        self.rest: list[Arg] = []  # the arguments of a script or of another command
        self.unknown_options: list[Arg] = []  # options that the table does not have
        self.outputs: list[Arg] = []  # words after such an option, if its name suggests a file to write
        self.late_values: list[Arg] = []  # BSD programs take these for operands
        self.separator: int | None = None  # how many operands came before `--`
        self.uncertain = False  # an argument cannot be known, and could be any option
        self._roles: tuple[str, ...] | None = None
        self._pending = deque(_unbundled(entry, args) if "bundled" in entry.traits else args)
        while self._pending:
            self._next(self._pending.popleft())

    @cached_property
    def traits(self) -> set[str]:
        """An option that makes the program `passive` cancels what the program does by itself."""
        added = {trait for option, _ in self.options for trait in option.traits}
        own = self.entry.traits
        if "passive" in added and not self.unknown_options:
            own = frozenset(
                trait for trait in own if trait not in ("git", "runs", "unknown") and ":" not in trait
            )
        return added | own

    def role(self, position: int) -> str:
        roles = self._roles or self.entry.operands
        return roles[min(position, len(roles) - 1)]

    @property
    def last_role(self) -> str:
        return (self._roles or self.entry.operands)[-1]

    def has(self, *names: str) -> bool:
        return any(name in option.names for option, _ in self.options for name in names)

    def values(self, name: str) -> list[Arg]:
        return [value for option, values in self.options if name in option.names for value in values]

    def _next(self, arg: Arg) -> None:
        reads_options = self.separator is None
        could_be_option = arg.text.startswith(HOLE) and (arg.below is None or arg.below.typed[:1] in "-")
        self.uncertain |= arg.splits or (reads_options and could_be_option)
        if reads_options and arg.text == "--":
            self.separator = len(self.operands)
        elif reads_options and len(arg.text) > 1 and (arg.text[0] == "-" or arg.text in self.entry.options):
            self._option(arg)
        elif not self.operands and reads_options and (inner := lookup(f"{self.entry.name} {arg.text}")):
            # In `git stash -u list`, the option may have settled the sub-command already.
            self.uncertain |= arg.shuffled
            inherited = self.entry.traits & {"git"} if self.options else set()
            self.entry = inner._replace(traits=inner.traits | inherited)
        elif self.role(len(self.operands)) == "command":
            self._pending.appendleft(arg)
            self._stop()
        else:
            self.uncertain |= arg.shuffled and self.role(len(self.operands)) != self.last_role
            self.operands.append(arg)
            if self.role(len(self.operands) - 1) in _LAST_ROLES:
                self._stop()
            elif "in-order" in self.entry.traits or self.role(len(self.operands)) == "command":
                self.separator = self.separator or 0  # no option follows an operand

    def _stop(self) -> None:
        self.rest += self._pending
        self._pending.clear()

    def _option(self, arg: Arg) -> None:
        options, traits = self.entry.options, self.entry.traits
        name, equals, value = arg.text.partition("=")
        if arg.text.startswith("--") or "long" in traits or (len(name) > 2 and name in options):
            option = options.get(name) or (options.get(name[1:]) if {"long", "open"} <= traits else None)
            if option is None or (equals and not option.roles and option.traits):
                self._note_unknown(arg)
                # GNU programs and git accept any clear abbreviation, so its dangers still count.
                fitting = {each for key, each in options.items() if len(name) > 3 and key.startswith(name)}
                option = fitting.pop() if len(fitting) == 1 and "open" not in traits else None
            if option is not None:
                self._add(option, Arg(value) if equals else None)
        elif arg.text in options or not ("numbers" in traits and re.fullmatch(r"-\d+", arg.text)):
            self._letters(arg)

    def _letters(self, arg: Arg) -> None:
        for at, letter in enumerate(arg.text[1 : _MOST_OPTIONS + 2], 2):
            option = self.entry.options.get(arg.text[0] + letter)
            if option is None:
                self._note_unknown(arg)
                if "open" in self.entry.traits:
                    return
            elif option.roles:
                if "separate-values" in self.entry.traits and arg.text[at:].strip("0123456789"):
                    self._note_unknown(arg)
                self._add(option, Arg(arg.text[at:]) if arg.text[at:] else None)
                return
            else:
                self._add(option, None)

    def _note_unknown(self, arg: Arg) -> None:
        if arg not in self.unknown_options[-1:]:
            self.unknown_options.append(arg)
        if self._pending and re.fullmatch(r"-o|-[\w-]*(?:out|file|log|report|xml|dir)[\w-]*", arg.text, re.I):
            self.outputs.append(self._pending[0])
        self.uncertain |= HOLE in arg.text.partition("=")[0]

    def _add(self, option: Option, attached: Arg | None) -> None:
        values = [attached] if attached is not None and option.roles else []
        while option.takes_value and len(values) < len(option.roles) and self._pending:
            values.append(self._pending.popleft())
            self.uncertain |= values[-1].splits or values[-1].shuffled or values[-1].below is not None
            if self.operands and "mixes" not in self.entry.traits:
                self.late_values.append(values[-1])
        if "needs-equals" in option.traits and not values:
            self._note_unknown(Arg(option.names[0]))
        self.options.append((option, values))
        if len(self.options) > _MOST_OPTIONS:
            self.uncertain = True
            self._stop()
        self._roles = option.operands or self._roles
        if values and option.roles[0] in _LAST_ROLES:
            self._stop()


def _unbundled(entry: TableEntry, args: Sequence[Arg]) -> list[Arg]:
    """`tar cfz a.tgz x` means `tar -c -f a.tgz -z x`."""
    if not args or not args[0].text.isalpha():
        return list(args)
    rest, spread = deque(args[1:]), []
    for letter in args[0].text:
        spread.append(Arg(f"-{letter}"))
        option = entry.options.get(f"-{letter}")
        if option is not None and option.takes_value and rest:
            spread.append(rest.popleft())
    return [*spread, *rest]
