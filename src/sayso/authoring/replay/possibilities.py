"""Every decision that a logged call may get, whatever redaction left out of it.

The real engine runs once for each way in which the conditions on hidden values can come out.
"""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache
from itertools import product
from typing import Any

from msgspec.structs import replace

from sayso.authoring.replay.logged import LoggedCall
from sayso.authoring.replay.probes import ArgumentProbe, command_result, pattern_result
from sayso.authoring.replay.redacted import OMITTED_WORD
from sayso.policy.conditions.compiled import Test
from sayso.policy.engine import PolicyEngine
from sayso.policy.match import NO, UNKNOWN, YES
from sayso.policy.match_input import MatchInput
from sayso.policy.rule import DECISIONS, PolicyRule
from sayso.policy.shell.line import read_command

_MOST_WORLDS = 2000
_PLAIN_WORDS = re.compile(r"(?:[\w./=:@%+,-]+ )*", re.A)
# A hidden stretch of shell may be one more word, another command, a redirection, or past understanding.
_ENDINGS = ("", f"; {OMITTED_WORD}", f" > {OMITTED_WORD}", f' "{OMITTED_WORD}')


def engine_of(rules: Iterable[PolicyRule]) -> PolicyEngine:
    """An engine for `decisions`. The default tier is in it only if it is among the rules."""
    return PolicyEngine(
        [_guessing(rule) if rule.conditions.tests else rule for rule in rules], defaults=False
    )


def decisions(logged: LoggedCall, *engines: PolicyEngine) -> set[tuple[str, ...]]:
    """What the engines may decide together: a tuple for each possibility, with a decision for each engine."""
    call, context = logged.call, logged.context
    if not logged.hidden:
        return {tuple(engine.check(call, context).decision for engine in engines)}
    reads_shell = any(engine.chain_for(call, context).reads_shell for engine in engines)
    guarded = logged.names_own_files()
    found: set[tuple[str, ...]] = set()
    scripts: list[list[int]] = [[]]
    for _ in range(_MOST_WORLDS):
        world = _World(call.args, scripts.pop(), scripts)
        command = call.args.get("command")
        if reads_shell and isinstance(command, str) and OMITTED_WORD in command:
            world["command"] = (
                _sure_start(command) + OMITTED_WORD + _ENDINGS[world.pick("", range(len(_ENDINGS)))]
            )
        each = [engine.check(replace(call, args=world), context).decision for engine in engines]
        found.add(tuple("ask_user" if guarded and one == "allow" else one for one in each))
        if not scripts:
            return found
    return set(product(DECISIONS, repeat=len(engines)))


class _World(dict[str, Any]):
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


@lru_cache(maxsize=16_384)
def _guessing(rule: PolicyRule) -> PolicyRule:
    twin = PolicyRule.from_table(
        rule.raw, rule.tier, rule.file, rule.line, source=rule.source, tighten_only=rule.tighten_only
    )
    twin.conditions.tests = tuple(
        (key, _guessing_test(rule, key, test)) for key, test in rule.conditions.tests
    )
    return twin


def _guessing_test(rule: PolicyRule, key: str, test: Test) -> Test:
    broad, name = rule.decision != "allow", key.removeprefix("args.")
    spec = rule.raw["args"][name] if name != key else rule.raw[key]
    probe = ArgumentProbe(name, spec, broad) if name != key else None
    # The same condition in two rules gets the same guess.
    question, choices = (key, repr(spec), broad), (NO, YES, UNKNOWN) if broad else (NO, YES)

    def guess(subject: MatchInput) -> int:
        world = subject.args
        if not isinstance(world, _World):
            return test(subject)
        if probe:
            result, about = probe.result(world.logged, subject.workspace), None
        elif key == "argsPattern":
            result, about = pattern_result(spec, test, subject), repr(subject.pattern_args)
        else:
            result, about = command_result(key, spec, broad, test, subject), repr(subject.part)
        return world.pick((question, about), choices) if result is None else result

    return guess


def _sure_start(command: str) -> str:
    """The first words, as far as nothing that follows can change what they mean."""
    words = _PLAIN_WORDS.match(command.partition(OMITTED_WORD)[0])
    return words[0] if words and read_command(words[0] + OMITTED_WORD)[0].understood else ""
