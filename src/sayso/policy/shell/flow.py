"""Following a line from command to command: the folders that it may be in, and its variables."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from sayso.policy.shell import builtins, variables
from sayso.policy.shell.call import HOLE, UNKNOWN, Arg, Call
from sayso.policy.shell.disk import ShellDisk, TooMuchToFollow
from sayso.policy.shell.expansion import Expander
from sayso.policy.shell.line import Line
from sayso.policy.shell.program import run_program
from sayso.policy.shell.syntax import Block, Chain, Compound, Pipeline, Redirect, Simple, plain_text

_MOST_CALLS, _MOST_FOLDERS, _MOST_ROUNDS = 5000, 16, 4

# Conditions are not evaluated, so the shell may be in any of several folders, each with its variables.
States = dict[str, dict[str, Arg]]


class ExitStates(NamedTuple):
    success: States
    failure: States
    output: list[Arg] | None = None  # the file names that were printed, if nothing else was

    @property
    def either(self) -> States:
        return merge(self.success, self.failure)


def merge(*many: States) -> States:
    """A variable that differs between two ways to the same folder is unknown."""
    merged: States = {}
    for cwd, values in (pair for states in many for pair in states.items()):
        other = merged.setdefault(cwd, values)
        if other is not values:
            # One that is set on only one way may still hold the environment's value, so it counts as not set.
            both = values.keys() & other.keys()
            merged[cwd] = {name: values[name] if values[name] == other[name] else UNKNOWN for name in both}
    if len(merged) > _MOST_FOLDERS:
        raise TooMuchToFollow
    return merged


class Walker:
    def __init__(self, line: Line, disk: ShellDisk) -> None:
        self._line, self._disk = line, disk
        self.calls: dict[Simple, list[Call]] = {}
        self.lost = False  # the folder is no longer known
        self.is_concurrent = bool(re.search(r"[<>]\(", line.text))  # commands run side by side
        self._allowance = _MOST_CALLS
        self._loops: list[list[States]] = []  # for each loop, where `break` and `continue` left it
        self._last: States = {disk.start: {}}

    def block(self, block: Block, states: States) -> ExitStates:
        outcome = ExitStates(states, {})
        for chain in block:
            before = outcome.either
            outcome = self._chain(chain, before)
            if chain.background:
                self.is_concurrent = True
                outcome = ExitStates(before, {})
        return outcome if len(block) == 1 else outcome._replace(output=None)

    def _chain(self, chain: Chain, states: States) -> ExitStates:
        outcome = self._pipeline(chain.pipelines[0], states)
        for pipeline in chain.pipelines[1:]:
            if pipeline.operator == "&&":
                then = self._pipeline(pipeline, outcome.success)
                outcome = ExitStates(then.success, merge(outcome.failure, then.failure))
            else:
                then = self._pipeline(pipeline, outcome.failure)
                outcome = ExitStates(merge(outcome.success, then.success), then.failure)
        return outcome

    def _pipeline(self, pipeline: Pipeline, states: States) -> ExitStates:
        outcome = self._command(pipeline.commands[0], states, None, piped=False)
        for command in pipeline.commands[1:]:
            self.is_concurrent = True
            last = self._command(command, states, outcome.output, piped=True)
            after = merge(states, last.either)  # zsh runs the last command in the shell itself
            outcome = ExitStates(after, after, last.output)
        return ExitStates(outcome.failure, outcome.success) if pipeline.negated else outcome

    def _command(
        self, command: Simple | Compound, states: States, names: list[Arg] | None, *, piped: bool
    ) -> ExitStates:
        if not states:
            # It seems that this is never reached. Judging it anyway keeps a mistake about that harmless.
            self._command(command, self._last, None, piped=piped)
            return ExitStates({}, {})
        self._last = states
        if isinstance(command, Compound):
            return self._compound(command, states)
        outcomes = [self._simple(command, cwd, values, names, piped=piped) for cwd, values in states.items()]
        if len(outcomes) == 1:
            return outcomes[0]
        outputs = [each.output for each in outcomes]
        return ExitStates(
            merge(*(each.success for each in outcomes)),
            merge(*(each.failure for each in outcomes)),
            outputs[0] if outputs.count(outputs[0]) == len(outputs) else None,
        )

    def _start(self, command: Simple, cwd: str, values: dict[str, Arg]) -> tuple[Call, Expander]:
        self._allowance -= 1
        if self._allowance < 0:
            raise TooMuchToFollow
        call = Call(self._disk, cwd)
        self.calls.setdefault(command, []).append(call)
        if self.lost:
            call.give_up()
        return call, Expander(call, values, lambda block: self.block(block, {cwd: values}).output)

    def _simple(
        self, command: Simple, cwd: str, values: dict[str, Arg], names: list[Arg] | None, *, piped: bool
    ) -> ExitStates:
        call, expander = self._start(command, cwd, values)
        call.input, call.fed, call.piped = names, "" if piped else None, piped
        call.run = lambda args: run_program(call, args)
        call.run_script = lambda text: self._script(command, call, text)
        declares = builtins.declares(command)
        args = [arg for word in command.words[: 1 if declares else None] for arg in expander.arguments(word)]
        _redirect(call, expander, command.redirects)
        assigned = dict(values)
        for name, word in command.assignments:
            inner = Expander(call, assigned, lambda block: self.block(block, {cwd: assigned}).output)
            if name == "IFS" and args[:1] == [Arg("read")]:
                inner.text(word)  # it holds for that command alone
            else:
                assigned[name] = builtins.assign(call, inner, name, word, exported=bool(args))
        if command.assignments and any(
            plain_text(each.target) is None and not each.is_text for each in command.redirects
        ):
            call.give_up()  # shells differ on whether the redirection sees the new value
        if not args:
            return ExitStates({cwd: assigned}, {cwd: assigned})
        if declares:
            values = builtins.declare(call, expander, command, values)
        elif args[0].text in builtins.STATEFUL:
            # An assignment before a builtin can outlast it.
            values = {**values, **{name: UNKNOWN for name, _ in command.assignments}}
            outcome = self._builtin(call, args, values)
            # A command whose redirection fails is not run.
            is_sure = all(each.opens_nothing for each in command.redirects)
            return outcome if is_sure else ExitStates(outcome.success, merge(outcome.failure, {cwd: values}))
        else:
            call.run(args)
            if any(program[0] in builtins.STATEFUL for program in call.programs):  # as in `command cd x`
                call.give_up()
                self.lost = True
        quiet = all(
            each.opens_nothing and each.descriptor == "2" and each.operator == ">"
            for each in command.redirects
        )
        return ExitStates({cwd: values}, {cwd: values}, call.output if quiet and call.known else None)

    def _builtin(self, call: Call, args: Sequence[Arg], values: dict[str, Arg]) -> ExitStates:
        name, cwd = args[0].text, call.cwd
        here = {cwd: values}
        call.programs.append(tuple(arg.shown for arg in args))
        if name in ("cd", "pushd", "popd"):
            moved = builtins.change_folder(call, args, values)
            if moved is None:
                self.lost = True
                return ExitStates(here, here)
            return ExitStates(
                {moved[0]: moved[1]},
                {} if self._disk.is_surely_folder(moved[0]) else here,
            )
        if name in ("break", "continue"):
            for exits in self._loops:
                exits.append(here)
        after = {cwd: builtins.other(call, args, values)}
        return ExitStates({}, {}) if name == "exit" and call.known else ExitStates(after, after)

    def _script(self, command: Simple, call: Call, text: str) -> None:
        block = self._line.scripts.get(command, {}).get(text)
        if not block or call.elsewhere:
            call.inline_code(text)
        else:
            self.block(block, {call.cwd: {}})

    def _compound(self, command: Compound, states: States) -> ExitStates:
        items: list[Arg] = []
        for cwd, values in states.items() if command.first and (command.words or command.redirects) else ():
            assert command.first is not None
            call, expander = self._start(command.first, cwd, values)
            _redirect(call, expander, command.redirects)
            items += [arg for word in command.words for arg in expander.arguments(word)]
        outcome = self._inside(command, states, items)
        # A command whose redirection fails is not run.
        return ExitStates(outcome.success, merge(outcome.failure, states if command.redirects else {}))

    def _inside(self, command: Compound, states: States, items: list[Arg]) -> ExitStates:
        if command.kind == "group":
            return self.block(command.blocks[0], states)
        if command.kind == "if":
            after = self._if(command.blocks, states)
        elif command.kind == "for" and command.variable:
            after = self._for(command, states, items)
        elif command.kind in ("for", "while"):
            after = self._repeat(command.blocks, states)
        elif command.kind == "case":
            after = states
            for block in command.blocks:  # `;&` falls through to the next
                after = merge(after, self.block(block, after).either)
        else:
            self.block(command.blocks[0], states)
            after = states
        return ExitStates(after, after)

    def _if(self, blocks: list[Block], states: States) -> States:
        ends = []
        for condition, body in zip(blocks[::2], blocks[1::2], strict=False):
            tested = self.block(condition, states)
            ends.append(self.block(body, tested.success).either)
            states = tested.failure
        return merge(*ends, self.block(blocks[-1], states).either if len(blocks) % 2 else states)

    def _for(self, command: Compound, states: States, items: list[Arg]) -> States:
        assert command.first is not None
        name, seen = command.variable, [states]
        for call in self.calls.get(command.first, ()):
            variables.note_set(call, name, UNKNOWN, exported=False)
        if not items or not all(item.known for item in items):  # it may run any number of times
            value = items[0] if len(set(items)) == 1 and items[0].below else UNKNOWN
            return self._repeat(command.blocks, states, {name: value})
        for item in items:
            self._loops.append([])
            # A glob may match less than it seems to, so any round may be the first.
            start = {cwd: {**values, name: item} for cwd, values in merge(*seen).items()}
            seen = [merge(*seen, self.block(command.blocks[0], start).either, *self._loops.pop())]
        return seen[0]

    def _repeat(self, blocks: list[Block], states: States, assigned: dict[str, Arg] | None = None) -> States:
        """Until a round changes nothing, and twice at least: the second sees the first one's files."""
        for number in range(_MOST_ROUNDS):
            self._loops.append([])
            now = {cwd: {**values, **(assigned or {})} for cwd, values in states.items()}
            seen = [states]
            for block in blocks:
                now = self.block(block, now).either
                seen.append(now)
            after = merge(*seen, *self._loops.pop())
            if after == states and number:
                return after
            states = after
        raise TooMuchToFollow


def _redirect(call: Call, expander: Expander, redirects: list[Redirect]) -> None:
    for redirect in redirects:
        operator, is_input = redirect.operator, redirect.operator.startswith("<")
        if is_input:
            call.input, call.fed, call.piped = None, None if redirect.opens_nothing else "", False
        if redirect.is_text:
            call.fed = expander.text(redirect.target).text.replace(HOLE, "*")
            continue
        # An input that is given another descriptor can be opened again for writing, as /dev/stdout.
        if is_input and (operator == "<&" or redirect.descriptor not in ("", "0")):
            call.give_up()
        for target in expander.arguments(redirect.target):
            if operator.endswith("&") and re.fullmatch(r"\d+-?|-", target.text):
                if target.text not in ("1", "2", "-"):
                    call.give_up()
                continue
            if is_input:
                call.stream("read", target)
            if ">" in operator:
                call.stream("write", target)
                if target.text.startswith("!"):  # zsh's `>! file`
                    call.give_up()
