"""Every decision that a logged call may get, whatever the log leaves out.

The real engine runs once for each way in which the conditions on hidden values can come out.
"""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Sequence
from itertools import product
from typing import Any
from weakref import WeakSet

from msgspec.structs import replace

from sayso.authoring.replay.hidden_touches import hides_aims, hides_touches
from sayso.authoring.replay.logged import LoggedCall
from sayso.authoring.replay.probes import ArgumentProbe, command_result, pattern_result
from sayso.authoring.replay.redacted import OMITTED_WORD
from sayso.policy.call import Context, ToolCall
from sayso.policy.chain import RuleChain
from sayso.policy.conditions.compiled import TOUCH_KEYS, Test
from sayso.policy.engine import PolicyEngine
from sayso.policy.facts import Facts
from sayso.policy.match import NO, UNKNOWN, YES
from sayso.policy.match_input import MatchInput
from sayso.policy.rule import DECISIONS, PolicyRule
from sayso.policy.shell.line import read_command

_MOST_SCENARIOS = 2000
_LONGEST_START = 300  # of a cut command; it is parsed again for each scenario
_PLAIN_WORDS = re.compile(r"(?:[\w./=:@%+,-]+ )*", re.A)
# A hidden stretch of shell may be one more word, another command, a redirection, or past understanding.
_ENDINGS = ("", f"; {OMITTED_WORD}", f" > {OMITTED_WORD}", f' "{OMITTED_WORD}')


class ReplayEngine(PolicyEngine):
    """An engine for `decisions`. The default tier is in it only if it is among the rules."""

    def __init__(self, rules: Iterable[PolicyRule]) -> None:
        super().__init__(rules, defaults=False)
        self._adapted: WeakSet[RuleChain] = WeakSet()

    def chain_for(self, call: ToolCall, context: Context) -> RuleChain:
        chain = super().chain_for(call, context)
        if chain not in self._adapted:
            self._adapted.add(chain)
            for bound in {*chain.bound_rules, *chain.allow_rules}:
                bound.tests = tuple((key, _with_guesses(bound.rule, key, test)) for key, test in bound.tests)
        return chain


def decisions(logged: LoggedCall, *engines: ReplayEngine) -> set[tuple[str, ...]]:
    """What the engines may decide together: a tuple for each possibility, with a decision for each engine."""
    vouching_is_open = logged.vouched is None and any(each.needs_vouching(logged.context) for each in engines)
    found: set[tuple[str, ...]] = set()
    for vouched in (False, True) if vouching_is_open else (logged.vouched,):
        found |= _decisions_given(logged, Facts(vouched=vouched), engines)
    return found


def _decisions_given(
    logged: LoggedCall, facts: Facts, engines: Sequence[ReplayEngine]
) -> set[tuple[str, ...]]:
    call, context = logged.call, logged.context
    if not logged.hidden:
        return {tuple(engine.evaluate(call, context, facts).decision for engine in engines)}
    reads_shell = any(engine.chain_for(call, context).reads_shell for engine in engines)
    guarded = logged.names_own_files()
    found: set[tuple[str, ...]] = set()
    untried: list[list[int]] = [[]]
    for _ in range(_MOST_SCENARIOS):
        args = _Scenario(call.args, untried.pop(), untried)
        command = call.args.get("command")
        if reads_shell and isinstance(command, str) and OMITTED_WORD in command:
            ending = _ENDINGS[args.pick("ending", range(len(_ENDINGS)))]
            args["command"] = _sure_start(command) + OMITTED_WORD + ending
        each = [engine.evaluate(replace(call, args=args), context, facts).decision for engine in engines]
        found.add(tuple("ask_user" if guarded and one == "allow" else one for one in each))
        if not untried:
            return found
    return set(product(DECISIONS, repeat=len(engines)))


class _Scenario(dict[str, Any]):
    """Arguments that carry one set of guesses: those of `script`, and after them each first choice."""

    def __init__(self, logged: Any, script: list[int], untried: list[list[int]]) -> None:
        super().__init__(logged)
        self.logged, self._script, self._untried = logged, script, untried
        self._guesses: dict[Hashable, int] = {}

    def pick(self, question: Hashable, choices: Sequence[int]) -> int:
        if question not in self._guesses:
            made = list(self._guesses.values())
            if len(made) < len(self._script):
                self._guesses[question] = self._script[len(made)]
            else:
                self._guesses[question] = choices[0]
                self._untried += ([*made, other] for other in choices[1:])
        return self._guesses[question]


def _with_guesses(rule: PolicyRule, key: str, test: Test) -> Test:
    """The test, except that it takes the scenario's guess where a hidden value decides."""
    if key == "vouched":
        return test
    broad = rule.decision != "allow"
    arguments = rule.raw.get("args", {})
    probes = {
        name: ArgumentProbe(name, spec, broad)
        for name, spec in arguments.items()
        if key in ("narrow", f"args.{name}")
    }
    is_only_touch_key = broad and len(rule.raw.keys() & TOUCH_KEYS) == 1
    if key.startswith("args."):
        spec = arguments[key.removeprefix("args.")]
    elif key == "narrow" or (key in TOUCH_KEYS and not is_only_touch_key):
        spec = rule.raw  # one test stands for several keys
    else:
        spec = rule.raw[key]
    # The same condition in two rules gets the same guess.
    question, choices = (key, repr(spec), broad), (NO, YES, UNKNOWN) if broad else (NO, YES)

    def seen_result(subject: MatchInput, logged: Any) -> int | None:
        results = [probe.result(logged, subject.workspace) for probe in probes.values()]
        if key.startswith("args."):
            return results[0]
        if key == "narrow":
            is_open = None in results or hides_touches(subject) or hides_aims(subject)
            return NO if NO in results else None if is_open else test(subject)
        if key in (*TOUCH_KEYS, "only"):
            return None if hides_touches(subject, key if is_only_touch_key else None) else test(subject)
        if key == "argsPattern":
            return pattern_result(spec, test, subject)
        return command_result(key, spec, broad, test, subject)

    def guess(subject: MatchInput) -> int:
        scenario = subject.args
        if not isinstance(scenario, _Scenario):
            return test(subject)
        result = seen_result(subject, scenario.logged)
        if result is not None:
            return result
        # One guess serves all the parts of a command, except for the keys that read a part's own text.
        about = subject.pattern_args if key == "argsPattern" else key.startswith("command") and subject.part
        return scenario.pick((question, repr(about)), choices)

    return guess


def _sure_start(command: str) -> str:
    """The first words, as far as nothing that follows can change what they mean."""
    words = _PLAIN_WORDS.match(command.partition(OMITTED_WORD)[0][:_LONGEST_START])
    return words[0] if words and read_command(words[0] + OMITTED_WORD)[0].understood else ""
